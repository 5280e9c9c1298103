"""Writes pytorch.txt, the reference results for the C++ tests. Requires PyTorch.

To add a family of cases, write a module with a `generate_cases()` function, and list the module in `main`.
"""

import warnings
from pathlib import Path

import torch

import attention
import convolution
import layers
import losses
import ops
import optimizers
import recurrent
import training
from cases import format_case


def main() -> None:
    warnings.simplefilter("ignore")  # edge cases, such as the variance of an empty tensor, warn
    lines = [f"# Made by generate.py with PyTorch {torch.__version__}. Each line: case name:dtype:shape:values ..."]
    modules = (ops, losses, training, layers, optimizers, attention, recurrent, convolution)
    lines += [format_case(case) for module in modules for case in module.generate_cases()]
    Path(__file__).with_name("pytorch.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
