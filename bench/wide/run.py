"""Times every op, layer, loss, optimizer, transform, file format and subcommand against PyTorch.

A case is named family/subject/size/dtype/layout/pass/mode, such as op/sum.axis0/large/f32/transposed/backward/compiled.
Its ratio is PyTorch's time, with the fastest build and thread count, divided by xgrad's time. The report has a summary,
and lists the cases with the lowest ratios.
"""
import argparse
import fnmatch
import json
import pathlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from typing import Any, NamedTuple

sys.path.append(str(pathlib.Path(__file__).parents[1]))
import environments  # noqa: E402

NAME_FIELDS = ["family", "subject", "size", "dtype", "layout", "pass", "mode"]
# Without these, glibc returns large buffers to the OS after each call, and PyTorch's times include page faults.
MALLOC_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


class Comparison(NamedTuple):
    name: str
    xgrad_microseconds: float
    torch_microseconds: float

    @property
    def ratio(self) -> float:
        return self.torch_microseconds / self.xgrad_microseconds

    def get_field(self, field: str) -> str:
        return self.name.split("/")[NAME_FIELDS.index(field)]


def strip_mode(name: str) -> str:
    return name.rpartition("/")[0]


def run_json_lines(command: list[object], input_records: Iterable[object] = (), **variables: str) -> list[Any]:
    """Runs `command` with `input_records` as JSON lines on stdin, and parses the JSON lines that it prints."""
    process = subprocess.run(list(map(str, command)),
                             input="".join(f"{json.dumps(record)}\n" for record in input_records),
                             env=environments.get_variables() | variables, stdout=subprocess.PIPE, text=True,
                             check=True)
    return [json.loads(line) for line in process.stdout.splitlines()]


def measure_cases(program: str, filters: list[str], milliseconds: float, times: dict[str, Any]) -> None:
    """Updates `times` with xgrad's times and any missing PyTorch times. None marks a case that PyTorch lacks."""
    with tempfile.TemporaryDirectory() as directory:
        cases = run_json_lines([program, directory, milliseconds, *filters])
        times["xgrad"] |= {case["name"]: case["us"] for case in cases}
        torch_cases = {strip_mode(case["name"]): case for case in cases}
        untimed_cases = {name: case | {"name": name} for name, case in torch_cases.items()
                         if name not in times["torch"]}
        times["torch"] |= dict.fromkeys(untimed_cases)
        for build in environments.TORCH_BUILDS if untimed_cases else []:
            script = pathlib.Path(__file__).with_name("time_pytorch.py")
            command = [environments.ensure_python(build), script, directory, milliseconds]
            for timing in run_json_lines(command, untimed_cases.values(), **MALLOC_VARIABLES):
                name = timing["name"]
                times["torch"][name] = min(timing["us"], times["torch"][name] or timing["us"])


def format_summary(title: str, rows: list[Comparison]) -> str:
    def format_geomean(subset: list[Comparison]) -> str:
        return f"{statistics.geometric_mean(row.ratio for row in subset):.2f}×" if subset else ""

    slower_fraction = sum(row.ratio < 1 for row in rows) / len(rows)
    large = [row for row in rows if row.get_field("size") == "large"]
    return f"{title:<12}{len(rows):>7}{format_geomean(rows):>10}{format_geomean(large):>13}{slower_fraction:>9.1%}"


def print_report(rows: list[Comparison], worst_count: int) -> None:
    print(f"{'':<12}{'cases':>7}{'geomean':>10}{'large only':>13}{'slower':>9}\n{format_summary('all', rows)}")
    for field in NAME_FIELDS:
        values = dict.fromkeys(row.get_field(field) for row in rows)
        if field != "subject" and len(values) > 1:
            print()
            for value in values:
                print(format_summary(value, [row for row in rows if row.get_field(field) == value]))
    print(f"\n{'ratio':>7}{'xgrad µs':>12}{'PyTorch µs':>12}")
    for row in sorted(rows, key=lambda row: row.ratio)[:worst_count]:
        print(f"{row.ratio:>7.2f}{row.xgrad_microseconds:>12.2f}{row.torch_microseconds:>12.2f}  {row.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", help="path of the `wide` executable; without it, only saved times are reported")
    parser.add_argument("--rows", type=pathlib.Path, metavar="FILE.json",
                        help="saves the times to this file, and reuses the PyTorch times already in it")
    parser.add_argument("--worst", type=int, default=30, metavar="N", help="number of lowest-ratio cases to list")
    parser.add_argument("--ms", type=float, default=1.5, help="minimum measurement time per case, in milliseconds")
    parser.add_argument("filters", nargs="*", metavar="FILTER",
                        help="glob pattern to find in case names; a case runs if any filter matches")
    arguments = parser.parse_intermixed_args()

    cache_path, filters = arguments.rows, arguments.filters or [""]
    times = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {"xgrad": {}, "torch": {}}
    if arguments.program:
        measure_cases(arguments.program, filters, arguments.ms, times)
        if cache_path:
            cache_path.write_text(json.dumps(times, indent=0))
    selected_names = [name for name in times["xgrad"]
                      if any(fnmatch.fnmatchcase(name, f"*{pattern}*") for pattern in filters)]
    rows = [Comparison(name, times["xgrad"][name], torch_microseconds) for name in selected_names
            if (torch_microseconds := times["torch"][strip_mode(name)])]
    if rows:
        print_report(rows, arguments.worst)
    skipped_count = len(selected_names) - len(rows)
    print(f"\n{skipped_count} of {len(selected_names)} cases have no PyTorch equivalent, and are excluded.")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"wide: {error}")
