"""Loads our compiled kernels onto the GPU."""

from functools import cache
from typing import Any

import cupy

from teleflop_worker.cuda.compiler import cached_cubin


@cache
def kernel(source: str, name: str, **defines: int | str) -> Any:
    """The `extern "C"` kernel `name` of `kernels/<source>`, as a `cupy.RawKernel`."""
    return _module(source, **defines).get_function(name)


@cache
def _module(source: str, **defines: int | str) -> Any:
    arch = f"sm_{cupy.cuda.Device().compute_capability}"
    return cupy.RawModule(path=str(cached_cubin(source, arch, defines)))
