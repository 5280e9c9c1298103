"""The reference case type, its serialization, and the input generators that all case modules use."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

DTYPE_LETTERS = {torch.bool: "b", torch.int64: "i", torch.float32: "f", torch.float64: "d"}


class Case(NamedTuple):
    name: str
    tensors: dict[str, Tensor]


def format_case(case: Case) -> str:
    """Returns the line of pytorch.txt for `case`: its name, then one key:dtype:shape:values field per tensor."""

    def format_field(name: str, tensor: Tensor) -> str:
        digits = 13 if tensor.dtype == torch.float64 else 7
        values = ",".join(f"{value:.{digits}g}" for value in tensor.detach().double().flatten().tolist())
        return f"{name}:{DTYPE_LETTERS[tensor.dtype]}:{','.join(map(str, tensor.shape))}:{values}"

    return " ".join([case.name, *(format_field(name, tensor) for name, tensor in case.tensors.items())])


def enumerate_tensors(prefix: str, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}{index}": tensor for index, tensor in enumerate(tensors)}


def draw_uniform(rng: random.Random, shape: Sequence[int], low: float = -2, high: float = 2) -> Tensor:
    """Draws multiples of 1/16 in [low, high]: they are short in decimal, exact in f32, and often produce ties."""
    sixteenths = [rng.randint(math.ceil(low * 16), math.floor(high * 16)) for _ in range(math.prod(shape))]
    return torch.tensor(sixteenths, dtype=torch.float64).reshape(tuple(shape)) / 16


def randomize_parameters(rng: random.Random, module: nn.Module) -> None:
    """Converts `module` to f64, and draws its parameters from [-1, 1]."""
    for parameter in module.double().parameters():
        parameter.data = draw_uniform(rng, parameter.shape, -1, 1)


def copy_state(module: nn.Module) -> dict[str, Tensor]:
    """Returns a copy of the state dict, with keys of the form state.NAME."""
    return {f"state.{key}": value.clone() for key, value in module.state_dict().items()}


def compute_gradients(output: Tensor, sources: dict[str, Tensor], upstream: Tensor | None = None) -> dict[str, Tensor]:
    """Returns the gradient of `output` for each source, with keys of the form d.NAME."""
    gradients = torch.autograd.grad(output, list(sources.values()), upstream)
    return {f"d.{key}": gradient for key, gradient in zip(sources, gradients)}


def make_upstream(result: Tensor) -> Tensor:
    """Returns the upstream gradient for `result`. It must match the one in the C++ op tests."""
    return (1.25 - 0.5 * (torch.arange(result.numel()) % 7)).to(result.dtype).reshape(result.shape)
