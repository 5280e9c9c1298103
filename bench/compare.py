"""Times xgrad, JAX, PyTorch and LibTorch in one run, and prints the times and speedups as Markdown."""
import argparse
import json
import os
import pathlib
import subprocess
import sys
from dataclasses import dataclass

import environments
from chart import render_bar_chart

PEERS_DIRECTORY = pathlib.Path(__file__).parent / "peers"
FAMILIES = {"libtorch": "LibTorch", "torch": "PyTorch", "jax": "JAX", "peer_bf16": "a peer in bf16"}
# Maps each chart series to the xgrad modes that it includes and the peer families that it compares them with.
COMPARISONS = {
    "eager, against LibTorch and PyTorch": (["eager"], ["libtorch", "torch"]),
    "compiled or frozen, against the fastest peer": (["compiled", "frozen"], ["libtorch", "torch", "jax"]),
    "compiled in bf16, against the fastest peer in any precision": (["bf16"], list(FAMILIES)),
}


@dataclass
class Timing:
    workload: str
    runner: str  # an xgrad mode, or a peer such as jax-0.7.2-scan
    microseconds: float
    gflops: float | None

    @property
    def family(self) -> str:
        return "peer_bf16" if "-bf16" in self.runner else self.runner.partition("-")[0]


def run_benchmark(*command: object) -> list[Timing]:
    """Runs a program that prints one JSON line per timing."""
    command_line = list(map(str, command))
    print("compare:", *command_line, file=sys.stderr)
    output = subprocess.run(command_line, env=environments.get_variables(), stdout=subprocess.PIPE, text=True,
                            check=True).stdout
    return [
        Timing(record["workload"], record.get("mode") or record["peer"], record["us_per_step"], record.get("gflops"))
        for record in map(json.loads, output.splitlines())
    ]


def load_networks() -> dict[str, dict[str, object]]:
    """Loads the MLP specifications from $WORKLOADS, or by default from peers/workloads.json."""
    return json.loads(pathlib.Path(os.environ.get("WORKLOADS", PEERS_DIRECTORY / "workloads.json")).read_text())


def make_peer_commands(workloads: list[str], bf16_workloads: list[str]) -> list[list[object]]:
    """Returns the commands that time each peer on the `workloads` that it implements, and on `bf16_workloads` in bf16.

    Installs missing peer environments.
    """
    networks = load_networks()
    jax_workloads = [name for name in workloads if name in [*networks, "op-chain", "mixture", "pinn"]]
    torch_workloads = [*jax_workloads, *(name for name in workloads if name in ("conv-net", "lstm", "transformer"))]
    # time_libtorch.cpp hard-codes the default networks, so it is skipped when WORKLOADS selects another file.
    libtorch_workloads = [] if "WORKLOADS" in os.environ else jax_workloads
    commands: list[list[object]] = []
    if jax_workloads:
        script = [environments.ensure_python("jax"), PEERS_DIRECTORY / "time_jax.py"]
        commands += [[*script, mode, *jax_workloads] for mode in ("jit", "scan")]
        if jax_bf16_workloads := [name for name in jax_workloads if name in bf16_workloads]:
            commands.append([*script, "bf16", *jax_bf16_workloads])
    for build in environments.TORCH_BUILDS if torch_workloads or bf16_workloads else []:
        script = [environments.ensure_python(build), PEERS_DIRECTORY / "time_torch.py"]
        if bf16_workloads:
            commands.append([*script, "bf16", 2, *bf16_workloads])
        if torch_workloads:
            commands += [[*script, "eager", thread_count, *torch_workloads] for thread_count in (1, 2)]
        if libtorch_workloads:
            commands.append([environments.ensure_libtorch_benchmark(build), *libtorch_workloads])
    return commands


def compute_medians(timings: list[Timing]) -> list[Timing]:
    """Returns the median timing of each (workload, runner) pair."""
    groups: dict[tuple[str, str], list[Timing]] = {}
    for timing in timings:
        groups.setdefault((timing.workload, timing.runner), []).append(timing)
    return [sorted(group, key=lambda timing: timing.microseconds)[len(group) // 2] for group in groups.values()]


def find_fastest(timings: list[Timing], families: list[str]) -> Timing | None:
    candidates = [timing for timing in timings if timing.family in families]
    return min(candidates, key=lambda timing: timing.microseconds) if candidates else None


def compute_speedup(timings: list[Timing], modes: list[str], families: list[str]) -> float | None:
    xgrad, peer = find_fastest(timings, modes), find_fastest(timings, families)
    return peer.microseconds / xgrad.microseconds if xgrad and peer else None


def format_table(timings: list[Timing], peak_gflops: float) -> str:
    """Formats the timings of one workload as a Markdown table."""
    rows = [[timings[0].workload, "µs per step", "speedup", "fraction of FMA peak"], ["---", *["---:"] * 3]]
    for timing in (timing for timing in timings if timing.family not in FAMILIES):
        baselines = (find_fastest(timings, families) for modes, families in COMPARISONS.values()
                     if timing.runner in modes)
        baseline = next(baselines, None)
        speedup = f"{baseline.microseconds / timing.microseconds:.2f}× {FAMILIES[baseline.family]}" if baseline else ""
        peak_fraction = f"{timing.gflops / peak_gflops:.0%}" if timing.gflops else ""
        rows.append([f"xgrad, {timing.runner}", f"{timing.microseconds:,.2f}", speedup, peak_fraction])
    for family, name in FAMILIES.items():
        if best := find_fastest(timings, [family]):
            rows.append([f"{name}, {best.runner.removeprefix(family + '-')}", f"{best.microseconds:,.2f}", "", ""])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", required=True, help="path of the xgrad benchmark executable")
    parser.add_argument("--chart", type=pathlib.Path, metavar="FILE.svg", help="also write the speedups as a bar chart")
    parser.add_argument("--rounds", type=int, default=1, help="number of rounds; the median of each is reported")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="workloads to time (default: all)")
    arguments = parser.parse_intermixed_args()

    xgrad_command = [arguments.bench, "--json", *arguments.workloads, *(["fma-peak"] if arguments.workloads else [])]
    timings = run_benchmark(*xgrad_command)
    workloads = list(dict.fromkeys(timing.workload for timing in timings if timing.workload != "fma-peak"))
    bf16_workloads = [timing.workload for timing in timings if timing.runner == "bf16"]
    peer_commands = make_peer_commands(workloads, bf16_workloads)
    for command in peer_commands + [xgrad_command, *peer_commands] * (arguments.rounds - 1):
        timings += run_benchmark(*command)
    timings = compute_medians(timings)
    peak_gflops = next(timing.gflops for timing in timings if timing.workload == "fma-peak" and timing.gflops)

    by_workload = {name: [timing for timing in timings if timing.workload == name] for name in workloads}
    print(f"FMA peak: {peak_gflops:.0f} GFLOP/s. Each peer's time is the best of its builds, modes and thread counts.")
    for group in by_workload.values():
        print(f"\n{format_table(group, peak_gflops)}")
    if arguments.chart:
        series = {
            label: {name: value for name, group in by_workload.items()
                    if (value := compute_speedup(group, *comparison))}
            for label, comparison in COMPARISONS.items()
        }
        nonempty_series = {label: bars for label, bars in series.items() if bars}
        arguments.chart.write_text(render_bar_chart(nonempty_series), "utf-8")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"compare: {error}")
