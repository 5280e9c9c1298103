"""The file and subcommand cases, implemented with NumPy, safetensors and PyTorch. Imports and startup are not timed."""
import importlib.util
import os
import pathlib
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pytorch_cases import Step


def write_atomically(write: Callable[[pathlib.Path], object], path: pathlib.Path) -> None:
    """Writes to a temporary file, syncs it and renames it to `path`, as xgrad does."""
    temporary = path.with_stem("temporary")
    write(temporary)
    with temporary.open("rb") as file:
        os.fsync(file)
    temporary.rename(path)


def read_csv(path: pathlib.Path) -> Tensor:
    return torch.from_numpy(np.loadtxt(path, np.float32, delimiter=",", skiprows=1))


def write_csv(path: pathlib.Path, table: Tensor) -> None:
    np.savetxt(path, table.numpy(), "%.8g", ",", header="x")


def make_file_step(directory: pathlib.Path, subject: str, size: str, table: Tensor) -> Step | None:
    extension, _, operation = subject.partition(".")
    read_path, write_path = directory / f"{size}.{extension}", directory / f"peer.{extension}"
    write: Callable[[pathlib.Path], object]
    read: Step
    if extension == "safetensors":
        if not importlib.util.find_spec("safetensors"):
            return None
        from safetensors.torch import load_file, save_file
        # load_file only maps the file; clone() forces the read.
        write, read = partial(save_file, {"x": table}), lambda: load_file(read_path)["x"].clone()
    elif extension == "npy":
        write, read = partial(np.save, arr=table.numpy()), lambda: torch.from_numpy(np.load(read_path))
    else:
        write, read = partial(write_csv, table=table), partial(read_csv, read_path)
    return read if operation == "read" else partial(write_atomically, write, write_path)


def make_autoencoder() -> nn.Sequential:
    encoder = nn.Sequential(nn.Linear(32, 64), nn.SiLU(), nn.Linear(64, 8))
    decoder = nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, 32))
    return nn.Sequential(encoder, decoder)


def run_train(data_path: pathlib.Path, model_path: pathlib.Path) -> None:
    table = read_csv(data_path)
    mean, scale = table.mean(0), table.std(0)
    inputs, model = (table - mean) / scale, make_autoencoder()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(4):
        for batch in inputs[torch.randperm(len(inputs) * 9 // 10)].split(128):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch), batch).backward()
            optimizer.step()
    write_atomically(partial(torch.save, (model.state_dict(), mean, scale)), model_path)


@torch.no_grad()
def run_inference(subcommand: str, model_path: pathlib.Path, data_path: pathlib.Path) -> None:
    model = make_autoencoder()
    state, mean, scale = torch.load(model_path)
    model.load_state_dict(state)
    table = read_csv(data_path)
    result = table if subcommand == "decode" else model[0]((table - mean) / scale)
    if subcommand != "encode":
        result = model[1](result) * scale + mean
    if subcommand == "score":
        errors = ((result - table) / scale).square()
        result = torch.column_stack([errors.mean(1), *errors.topk(3)])
    write_atomically(partial(write_csv, table=result), model_path.with_name("output.csv"))


def make_command_step(directory: pathlib.Path, subcommand: str) -> Step | None:
    data_path, model_path = directory / "data.csv", directory / "model.pt"
    if subcommand == "info":
        return None
    if subcommand == "train":
        return partial(run_train, data_path, model_path)
    if not model_path.exists():
        run_train(data_path, model_path)
    input_path = directory / "codes.csv" if subcommand == "decode" else data_path
    return partial(run_inference, subcommand, model_path, input_path)
