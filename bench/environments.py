"""Installs the peer libraries from conda-forge, each in its own environment under the directory $XGRAD_PEERS."""
import hashlib
import os
import pathlib
import shutil
import subprocess
import sys

CACHE_DIRECTORY = pathlib.Path(os.environ.get("XGRAD_PEERS", "~/.cache/xgrad/peers")).expanduser().resolve()
PACKAGES = {
    "jax": ["python=3.12", "jax", "jaxlib=*=cpu*", "numpy"],
    "torch-mkl": ["python=3.13", "pytorch=2.14.1=cpu_mkl*", "numpy", "safetensors"],
    "torch-openblas": ["python=3.12", "pytorch=2.13.0=cpu_generic*", "libopenblas=*=*openmp*", "numpy"],
    "pyod": ["python=3.12", "pyod=2.0.7", "pytorch=2.13.0=cpu_generic*", "libopenblas=*=*openmp*", "tqdm"],
}
TORCH_BUILDS = ["torch-mkl", "torch-openblas"]
AVX2_VARIABLES = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def get_variables() -> dict[str, str]:
    """Returns the environment variables for a benchmark process.

    Removes OpenBLAS overrides, so that peers select their fastest kernels, or limits peers to AVX2 if XGRAD_ISA=avx2.
    """
    overrides = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    inherited = {name: value for name, value in os.environ.items() if name not in overrides}
    return inherited | AVX2_VARIABLES if os.environ.get("XGRAD_ISA") == "avx2" else inherited


def ensure_python(name: str) -> pathlib.Path:
    """Returns the Python interpreter of the environment `name`, and installs the environment if it is missing."""
    interpreter = CACHE_DIRECTORY / name / "bin" / "python"
    if not interpreter.exists():
        if not shutil.which("micromamba"):
            sys.exit("compare: installing the peers requires micromamba on the PATH; see "
                     "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html")
        print(f"compare: installing {name} in {CACHE_DIRECTORY}", file=sys.stderr)
        subprocess.run(["micromamba", "create", "--yes", "--prefix", str(CACHE_DIRECTORY / name), "--override-channels",
                        "--channel", "conda-forge", *PACKAGES[name]], stdout=sys.stderr, check=True)
    return interpreter


def ensure_libtorch_benchmark(name: str) -> pathlib.Path:
    """Returns time_libtorch.cpp built against LibTorch in the environment `name`. Builds are cached by source hash."""
    prefix = ensure_python(name).parents[1]
    source = pathlib.Path(__file__).parent / "peers" / "time_libtorch.cpp"
    binary = prefix / "bin" / f"time_libtorch-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    if not binary.exists():
        print(f"compare: building {source.name} against {name}", file=sys.stderr)
        include_flags = [f"-I{prefix}/include", f"-I{prefix}/include/torch/csrc/api/include"]
        link_flags = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltorch", "-ltorch_cpu", "-lc10"]
        subprocess.run(["g++", "-std=c++20", "-O2", str(source), *include_flags, *link_flags, "-o", str(binary)],
                       check=True)
    return binary
