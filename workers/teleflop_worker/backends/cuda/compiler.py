"""Compiles our kernels with NVRTC, which needs no GPU.

CuPy turns on flush-to-zero in everything it compiles, whatever it is told. So every kernel that
does floating-point arithmetic or casts is built here, and CuPy only loads the finished cubin.
"""

import contextlib
import hashlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from threading import get_native_id

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions
from cuda.pathfinder import find_nvidia_header_directory

from teleflop.settings import cache_dir

KERNELS = Path(__file__).parent / "kernels"
MAX_CACHED = 4096

_CUDA12_WHEELS = {
    "curand": ("nvidia-curand-cu12", "nvidia/curand/include"),
    "cudart": ("nvidia-cuda-runtime-cu12", "nvidia/cuda_runtime/include"),
}


def compile_cubin(
    source: str, arch: str, defines: Mapping[str, int | str], text: str | None = None
) -> bytes:
    """The machine code of `kernels/<source>`, or of `text`, for an architecture such as "sm_90"."""
    options = ProgramOptions(
        name=source,
        arch=arch,
        std="c++17",
        ftz=False,
        fma=text is None,  # Else the bits of a step would depend on what it is fused with.
        include_path=[str(KERNELS), *(_curand_headers() if source == "streams.cu" else [])],
        define_macro=[(name, str(value)) for name, value in defines.items()] or None,
    )
    program = Program(text or (KERNELS / source).read_text(), "c++", options)
    return bytes(program.compile("cubin").code)


def cached_cubin(
    source: str, arch: str, defines: Mapping[str, int | str], text: str | None = None
) -> bytes:
    """The same from the user's cache, which keeps the MAX_CACHED that were loaded last."""
    recipe = repr((_toolchain(), source, arch, sorted(defines.items()), text))
    path = cache_dir() / "kernels" / f"{hashlib.sha256(recipe.encode()).hexdigest()[:32]}.cubin"
    with contextlib.suppress(FileNotFoundError):
        os.utime(path)
        return path.read_bytes()
    cubin, draft = (
        compile_cubin(source, arch, defines, text),
        path.with_suffix(f".{get_native_id()}"),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(cubin)
    draft.replace(path)
    if len(cached := list(path.parent.glob("*.cubin"))) > MAX_CACHED:
        with contextlib.suppress(FileNotFoundError):  # Another worker is doing the same.
            for old in sorted(cached, key=os.path.getmtime)[: -MAX_CACHED * 3 // 4]:
                old.unlink()
    return cubin


@cache
def _toolchain() -> str:
    """Changes with the compiler, its options and any kernel source or header."""
    digest = hashlib.sha256(repr(nvrtc.nvrtcVersion()[1:]).encode())
    for path in [Path(__file__), *sorted(KERNELS.rglob("*.cu*"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _curand_headers() -> list[str]:
    """cuRAND's device API, and the C++ library that it needs. CuPy carries a copy of that."""
    folders = [_headers(name) for name in ("curand", "cudart", "cccl")]
    if (cupy := importlib.util.find_spec("cupy")) and cupy.origin:
        folders.append(str(Path(cupy.origin).parent / "_core/include/cupy/_cccl/libcudacxx"))
    return [folder for folder in folders if folder]


def _headers(library: str) -> str | None:
    """A search finds CUDA 13's first, and every installation has its cuRAND for the CPU backend."""
    if nvrtc.nvrtcVersion()[1] == 12 and library in _CUDA12_WHEELS:
        wheel, folder = _CUDA12_WHEELS[library]
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return str(importlib.metadata.distribution(wheel).locate_file(folder))
    found: str | None = find_nvidia_header_directory(library)
    return found
