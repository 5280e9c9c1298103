"""Runs clang-tidy on a build's translation units: run_clang_tidy.py BUILD_DIRECTORY JOB_COUNT COMMAND...

Most of clang-tidy's time goes into third-party headers, so the preset "lint" makes each target one translation unit.
The largest start first, so that all jobs end at about the same time.
"""
import concurrent.futures
import json
import pathlib
import re
import subprocess
import sys
import time

# The kernels are checked for one instruction set. The embedded CUDA kernels are generated during the build.
EXCLUDED_PATHS = re.compile(r"/xgrad_avx\d+\.dir/|/embedded\.cpp$")


def count_sources(path: pathlib.Path) -> int:
    """Returns the number of source files in a unity file, or 1 for any other file."""
    return path.read_text().count("#include") if path.parent.name == "Unity" else 1


def main(build_directory: str, job_count: str, *command: str) -> int:
    entries = json.loads(pathlib.Path(build_directory, "compile_commands.json").read_text())
    paths = {pathlib.Path(entry["file"]) for entry in entries if not EXCLUDED_PATHS.search(entry["file"])}

    def check_file(path: pathlib.Path) -> bool:
        start = time.monotonic()
        result = subprocess.run([*command, "-p", build_directory, path], capture_output=True, text=True)
        diagnostics = result.stdout + result.stderr if result.returncode else ""
        print(f"{time.monotonic() - start:6.1f} s {path}\n{diagnostics}", end="", flush=True)
        return result.returncode == 0

    with concurrent.futures.ThreadPoolExecutor(int(job_count)) as executor:
        results = list(executor.map(check_file, sorted(paths, key=count_sources, reverse=True)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
