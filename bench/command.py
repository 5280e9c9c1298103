"""Times xgrad commands end to end: on Fashion-MNIST against PyTorch, on labeled tables against PyOD, and on a large CSV
file.
"""
import argparse
import json
import os
import pathlib
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import environments

PEERS_DIRECTORY = pathlib.Path(__file__).parent / "peers"
FASHION_MNIST_DIRECTORY = pathlib.Path("/usr/share/datasets/fashion-mnist")


@dataclass
class CommandResult:
    metrics: Any
    seconds: float
    first_log_seconds: float  # time until the first line on stderr, which `train` prints after loading its input
    peak_mb: float


def run_command(*command: object) -> CommandResult:
    """Runs a program that prints one JSON object, and measures its wall time and peak resident memory."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.PIPE, text=True,
                                   env=environments.get_variables())
        assert process.stderr
        log = process.stderr.readline()
        first_log_seconds = time.perf_counter() - start
        log += process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            raise SystemExit(log)
        output.seek(0)
        return CommandResult(json.load(output), seconds, first_log_seconds, usage.ru_maxrss * 1024 / 1e6)


def time_images(xgrad: str, scratch_directory: pathlib.Path) -> None:
    paths = [FASHION_MNIST_DIRECTORY / f"{split}-images-idx3-ubyte.gz" for split in ("train", "t10k")]
    result = run_command(xgrad, "train", paths[0], "--test", paths[1], "--latent", 32, "--json",
                         "-o", scratch_directory / "model", "--report", scratch_directory / "report.html")
    peer_command = [environments.ensure_python("torch-openblas"), PEERS_DIRECTORY / "fit_images.py", *paths]
    peer_metrics = run_command(*peer_command).metrics
    print(f"Fashion-MNIST: test MSE {result.metrics['test_mse']:.5f} in {result.seconds:.1f} s; "
          f"PyTorch {peer_metrics['test_mse']:.5f} in {peer_metrics['seconds']:.1f} s of training")


def time_tables(xgrad: str, scratch_directory: pathlib.Path, directory: pathlib.Path) -> None:
    tables, seeds = sorted(directory.glob("*.csv")), range(3)
    results = [
        run_command(xgrad, "train", table, "--task", "anomaly", "--label", "label", "--seed", seed,
                    "-o", scratch_directory / "model", "--json")
        for table in tables for seed in seeds
    ]
    peer_command = [environments.ensure_python("pyod"), PEERS_DIRECTORY / "fit_tables.py", len(seeds), *tables]
    peer_metrics = run_command(*peer_command).metrics
    mean_roc_auc = statistics.mean(result.metrics["roc_auc"] for result in results)
    seconds_per_seed = sum(result.seconds for result in results) / len(seeds)
    print(f"{len(tables)} tables: mean ROC AUC {mean_roc_auc:.3f} in {seconds_per_seed:.2f} s")
    for name, metrics in peer_metrics.items():
        print(f"  PyOD's {name}: {metrics['roc_auc']:.3f} in {metrics['seconds']:.2f} s of fitting")


def time_large_file(xgrad: str, scratch_directory: pathlib.Path) -> None:
    column_count, rows_per_block = 30, 10_000
    rng = random.Random(0)
    header = ",".join(f"x{column}" for column in range(column_count)) + "\n"
    block = "".join(",".join(f"{rng.gauss(0, 1):.6g}" for _ in range(column_count)) + "\n"
                    for _ in range(rows_per_block))
    table = scratch_directory / "large.csv"
    for block_count in (37, 370):
        with table.open("w") as file:
            file.writelines([header, *[block] * block_count])
        megabytes, f32_megabytes = table.stat().st_size / 1e6, block_count * rows_per_block * column_count * 4 / 1e6
        train = run_command(xgrad, "train", table, "--task", "anomaly", "-o", scratch_directory / "model", "--json")
        score = run_command(xgrad, "score", scratch_directory / "model", table, "-o", os.devnull, "--json")
        print(f"{megabytes:.0f} MB of CSV: loaded at {megabytes / train.first_log_seconds:.0f} MB/s; "
              f"train {train.seconds:.1f} s, peak memory {train.peak_mb / f32_megabytes:.2f} times the f32 data; "
              f"score {score.seconds:.1f} s, peak memory {score.peak_mb:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--xgrad", required=True, help="path of the xgrad executable")
    parser.add_argument("tables", nargs="*", type=pathlib.Path, metavar="DIRECTORY",
                        help="a directory of numeric CSV files whose `label` column is 1 for outliers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        time_images(arguments.xgrad, pathlib.Path(scratch_directory))
        for directory in arguments.tables:
            time_tables(arguments.xgrad, pathlib.Path(scratch_directory), directory)
        time_large_file(arguments.xgrad, pathlib.Path(scratch_directory))


if __name__ == "__main__":
    main()
