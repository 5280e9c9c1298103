"""Checks the dependency rules of docs/architecture.md. Run it in the repository's root: check_layers.py FILE..."""
import functools
import pathlib
import posixpath
import re
import sys
from collections.abc import Iterator

# The layers, lowest first. A file belongs to the layer of its longest matching prefix, and may include its own layer
# and lower ones. Prefixes on one line form one layer.
LAYERS = """
    autodiff/support/
    autodiff/ir/
    autodiff/backend/
    autodiff/runtime/
    autodiff/primitives/ autodiff/ops/
    autodiff/backward/
    autodiff/compile/
    autodiff/transforms/
    autodiff/extension.hpp
    include/xgrad/autodiff.hpp

    autodiff/cpu/threading/
    autodiff/cpu/kernels/
    autodiff/cpu/isa/
    autodiff/cpu/gemm/
    autodiff/cpu/loop/
    autodiff/cpu/conv/
    autodiff/cpu/lowering/
    autodiff/cpu/
    autodiff/cuda/

    optim/ include/xgrad/optim.hpp
    nn/ include/xgrad/nn.hpp
    include/xgrad/xgrad.hpp

    io/text/
    io/file/
    io/array/
    io/table/
    io/csv/
    io/image/
    include/xgrad/io.hpp

    train/data/
    train/distributed/
    train/

    tabular/schema/
    tabular/loading/
    tabular/model/
    tabular/report/
    include/xgrad/train.hpp

    mpi/ include/xgrad/mpi.hpp
    cli/
"""
LAYER_INDICES = {prefix: index for index, line in enumerate(LAYERS.splitlines()) for prefix in line.split()}
CHECKED_DIRECTORIES = {prefix.partition("/")[0] for prefix in LAYER_INDICES}

# Only files inside a backend may include its headers.
BACKENDS = ("autodiff/cpu/", "autodiff/cuda/")
# These may include only the engine's public headers, and not each other.
ENGINE_CLIENTS = ("nn/", "optim/")
PUBLIC_HEADER_LIST = "cmake/public_headers.txt"

# Regular expressions for code outside comments and string literals, and the only directory where each may match.
RESTRICTED_CODE = {
    r"<mpi\.h>": "mpi/",
    r"<xsimd/|/cpu/isa/": "autodiff/cpu/isa/",
    r"intrin\.h>|<arm_neon\.h>|<omp\.h>|pragma omp": "autodiff/cpu/",
    r"\bcpu::|\bdetail::cpu\b|\bnamespace cpu\b": "autodiff/cpu/",
    r"<cuda\w*\.h>|<cublas|<nvrtc": "autodiff/cuda/",
    r"\bcuda::|\bdetail::cuda\b|\bnamespace cuda\b": "autodiff/cuda/",
    r"\bnode(_ref)?\(\)|\bMemoryOrder\b|\bdetail::(this_thread|get_context)\b": "autodiff/",
}
COMMAND_LINE_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
# A CSS custom property looks like a flag: var(--name) or --name: value.
CSS_PROPERTY = re.compile(r"var\(--[\w-]+|(?:^|(?<=[{;]))\s*--[\w-]+:", re.MULTILINE)

INCLUDE = re.compile(r'^[ \t]*#\s*include\s*(?:<(xgrad/[^>]+)>|"([^"]+)")', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?P<string>\bR"(?P<delimiter>\w*)\(.*?\)(?P=delimiter)"|"(?:\\.|[^"\\\n])*")"""
    r"""|'(?:\\[^'\n]*'?|[^'\\\n])'""", re.DOTALL)

Violation = tuple[int, str]  # an offset in the file's text, and a message


@functools.cache
def read_public_headers() -> frozenset[str]:
    lines = pathlib.Path(PUBLIC_HEADER_LIST).read_text().splitlines()
    return frozenset(line for line in lines if line and not line.startswith("#"))


def find_layer(path: str) -> str | None:
    prefixes = [prefix for prefix in LAYER_INDICES if path.startswith(prefix)]
    return max(prefixes, key=len) if prefixes else None


def resolve_include(path: str, include: re.Match[str]) -> str:
    """Returns the path, relative to the repository's root, of the header that the file at `path` includes."""
    name = include[1] or include[2]
    if not name.startswith("xgrad/"):
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
    return f"include/{name}" if name.count("/") == 1 else name.removeprefix("xgrad/")


def get_include_error(path: str, header: str) -> str | None:
    layer, header_layer = find_layer(path), find_layer(header)
    if layer is None or header_layer is None:
        return f"{header} is in no layer"
    if LAYER_INDICES[header_layer] > LAYER_INDICES[layer]:
        return f"{layer} must not include {header}, because {header_layer} is a higher layer"
    if any(header.startswith(backend) and not path.startswith(backend) for backend in BACKENDS):
        return f"{header} is private to its backend"
    if path.startswith(ENGINE_CLIENTS) and header_layer != layer:
        if not header.startswith(("autodiff/", "include/xgrad/autodiff.hpp")):
            return f"{layer} must not include {header}"
        if header not in read_public_headers() | {"autodiff/extension.hpp"}:
            return f"{layer} must not include {header}, which is not in {PUBLIC_HEADER_LIST}"
    if path in read_public_headers() and header not in read_public_headers():
        return f"this public header includes {header}, which is not in {PUBLIC_HEADER_LIST}"
    return None


def find_violations(path: str, text: str) -> Iterator[Violation]:
    if find_layer(path) is None:
        yield 0, "the file is in no layer; add its directory to LAYERS in .ci/check_layers.py"
        return
    for include in INCLUDE.finditer(text):
        if error := get_include_error(path, resolve_include(path, include)):
            yield include.start(), error

    code = COMMENT_OR_LITERAL.sub(lambda token: " " * len(token[0]), text)
    for pattern, directory in RESTRICTED_CODE.items():
        if not path.startswith(directory):
            yield from ((use.start(), f"'{use[0]}' is allowed only in {directory}")
                        for use in re.finditer(pattern, code))

    # The CUDA backend passes flags to NVRTC.
    if not path.startswith(("cli/", "autodiff/cuda/")):
        for token in COMMENT_OR_LITERAL.finditer(text):
            if token["string"] and (flag := COMMAND_LINE_FLAG.search(CSS_PROPERTY.sub("", token["string"]))):
                yield token.start(), f"the flag '{flag[0]}' is allowed only in cli/; use an OptionHint"


def check_files(paths: list[str]) -> Iterator[str]:
    for header in sorted(read_public_headers()):
        if not pathlib.Path(header).is_file():
            yield f"{PUBLIC_HEADER_LIST}: {header} does not exist"
    for path in paths:
        if path.partition("/")[0] in CHECKED_DIRECTORIES:
            text = pathlib.Path(path).read_text()
            for offset, message in sorted(find_violations(path, text)):
                line_number = text.count("\n", 0, offset) + 1
                yield f"{path}:{line_number}: {message}"


if __name__ == "__main__":
    sys.exit("\n".join(check_files(sys.argv[1:])) or None)
