"""Times the MLP workloads on the GPU against PyTorch and JAX, and at batch size 8,192 against peak matmul throughput.

The Python that runs this script must have CUDA builds of both PyTorch and JAX.
"""
import argparse
import json
import subprocess
import sys
import tempfile

from compare import PEERS_DIRECTORY, Timing, load_networks, run_benchmark

LARGE_BATCH_SIZE = 8192
PEER_MODES = [("time_torch.py", mode, 1) for mode in ("eager", "compile", "graph", "compile-graph")] + [
    ("time_jax.py", mode) for mode in ("jit", "scan")
]


def time_large_batch(bench_path: str, networks: dict[str, dict[str, object]]) -> list[Timing]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as workloads_file:
        json.dump({name: spec | {"batch": LARGE_BATCH_SIZE} for name, spec in networks.items()}, workloads_file)
        workloads_file.flush()
        return run_benchmark("env", f"WORKLOADS={workloads_file.name}", bench_path, "--json", "--cuda",
                             "--mode", "compiled", *networks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", required=True, help="path of the xgrad benchmark executable")
    bench_path = parser.parse_args().bench
    networks = load_networks()

    (matmul_timing,) = run_benchmark(bench_path, "--json", "--cuda", f"matmul-{LARGE_BATCH_SIZE}")
    peak_gflops = matmul_timing.gflops or 0
    peak_fractions = {timing.workload: (timing.gflops or 0) / peak_gflops
                      for timing in time_large_batch(bench_path, networks)}
    xgrad_timings = run_benchmark(bench_path, "--json", "--cuda", *networks)
    peer_timings = [
        timing
        for script, *mode in PEER_MODES
        for timing in run_benchmark("env", "DEVICE=cuda", sys.executable, PEERS_DIRECTORY / str(script),
                                    *mode, *networks)
    ]
    all_timings = xgrad_timings + peer_timings

    print(f"Peak throughput: {peak_gflops:,.0f} GFLOP/s, on an f32 square matmul of size {LARGE_BATCH_SIZE:,}. "
          "Times are µs per step.\n")
    print("| |", " | ".join(networks), "|\n| ---", *["| ---:"] * len(networks), "|")
    for runner in dict.fromkeys(timing.runner for timing in all_timings):
        times = {timing.workload: f"{timing.microseconds:,.1f}" for timing in all_timings if timing.runner == runner}
        print(f"| {runner} |", " | ".join(times.get(name, "") for name in networks), "|")
    compiled_times = {timing.workload: timing.microseconds for timing in xgrad_timings if timing.runner == "compiled"}
    speedups = [min(timing.microseconds for timing in peer_timings if timing.workload == name) / compiled_times[name]
                for name in networks]
    print("| compiled speedup over the fastest peer |", " | ".join(f"{speedup:.2f}" for speedup in speedups), "|")
    print(f"| fraction of peak at batch size {LARGE_BATCH_SIZE:,} |",
          " | ".join(f"{peak_fractions[name]:.0%}" for name in networks), "|")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"gpu: {error}")
