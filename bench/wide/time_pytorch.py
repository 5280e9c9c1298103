"""Times PyTorch on the cases that it reads as JSON lines from stdin.

Usage: time_pytorch.py SCRATCH_DIRECTORY MILLISECONDS
"""
import functools
import json
import os
import pathlib
import sys
import time
import warnings
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

import pytorch_cases
from pytorch_cases import Function, Step
from pytorch_io_cases import make_command_step, make_file_step

SCRATCH_DIRECTORY, MIN_SECONDS = pathlib.Path(sys.argv[1]), float(sys.argv[2]) / 1e3


def measure_microseconds_per_call(step: Step) -> float:
    """Returns the minimum over at least three rounds, as session.cpp does. A round is 0.1 ms or one call, if longer."""

    def measure_round(call_count: int) -> float:
        start = time.perf_counter()
        for _ in range(call_count):
            step()
        return (time.perf_counter() - start) / call_count

    best_seconds = total_seconds = measure_round(1)
    call_count, round_count = max(1, int(1e-4 / best_seconds)), 1
    while round_count < 3 or total_seconds < MIN_SECONDS:
        seconds = measure_round(call_count)
        best_seconds = min(best_seconds, seconds)
        total_seconds += seconds * call_count
        round_count += 1
    return best_seconds * 1e6


@functools.lru_cache(16)
def load_input(file_name: str, strides: tuple[int, ...]) -> Tensor:
    """Loads an input that xgrad saved, with its original strides. Broadcast axes have a stride of 0."""
    values = torch.from_numpy(np.load(SCRATCH_DIRECTORY / file_name))
    distinct_index = tuple(slice(None) if stride else slice(1) for stride in strides)
    x = torch.empty_strided(values.shape, strides, dtype=values.dtype)
    x[distinct_index].copy_(values[distinct_index])
    return x


def make_pass_step(direction: str, function: Function, inputs: list[Tensor], sources: list[Tensor]) -> Step | None:
    """Returns a step that runs the forward pass, or both passes. Returns None if the output has no gradient."""
    forward = functools.partial(function, *inputs)
    if direction == "forward":
        return forward
    sources = [x.requires_grad_() for x in sources if x.is_floating_point()]
    result = forward()
    if not result.requires_grad:
        return None
    upstream = torch.rand(result.shape, dtype=result.dtype)
    return lambda: torch.autograd.grad(forward(), sources, upstream, allow_unused=True)


def make_step(name: str, inputs: list[Tensor]) -> Step | None:
    family, subject, size, dtype, _, direction = name.split("/")
    torch.set_grad_enabled(direction != "forward")
    if family == "op":
        return make_pass_step(direction, pytorch_cases.OPS[subject], inputs, inputs)
    if family == "loss":
        return make_pass_step(direction, pytorch_cases.LOSSES[subject], inputs, inputs[:1])
    if family == "layer":
        module, function = pytorch_cases.make_layer(subject, inputs[0])
        module.to(torch.float32 if dtype == "f32" else torch.float64)
        return make_pass_step(direction, function, inputs, [*inputs, *module.parameters()])
    if family == "optim":
        parameters = [x.clone().requires_grad_() for x in inputs]
        for weight, gradient in zip(parameters, inputs):
            weight.grad = gradient.clone()
        return pytorch_cases.OPTIMIZER_STEPS[subject](parameters)
    if family == "transform":
        x, weight1, weight2 = inputs
        return lambda: pytorch_cases.TRANSFORMS[subject](
            lambda point: F.linear(F.linear(point, weight1).tanh(), weight2).tanh(), x)
    if family == "file":
        return make_file_step(SCRATCH_DIRECTORY, subject, size, *inputs)
    return make_command_step(SCRATCH_DIRECTORY, subject)


def time_case(case: dict[str, Any]) -> float | None:
    name = case["name"]
    step = make_step(name, [load_input(file_name, tuple(strides)).detach() for file_name, strides in case["inputs"]])
    if not step:
        return None
    result = step()
    if isinstance(result, Tensor) and not name.startswith("optim") and [result.numel()] != case["results"]:
        raise ValueError(f"PyTorch's output has {result.numel()} elements, but xgrad's has {case['results']}")
    is_serial = "/tiny/" in name or name.startswith("file")
    times = []
    for thread_count in sorted({1, 1 if is_serial else 2, 1 if is_serial else len(os.sched_getaffinity(0))}):
        torch.set_num_threads(thread_count)
        times.append(measure_microseconds_per_call(step))
    return min(times)


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    torch.set_flush_denormal(True)
    for case in map(json.loads, sys.stdin):
        try:
            if microseconds := time_case(case):
                print(json.dumps({"name": case["name"], "us": microseconds}))
        except (KeyError, RuntimeError, ValueError) as error:
            print(f"wide: PyTorch cannot run {case['name']}: {error!r}", file=sys.stderr)


if __name__ == "__main__":
    main()
