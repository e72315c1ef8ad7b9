"""Loads compiled kernels onto the GPU."""

import weakref
from collections import deque
from collections.abc import MutableSequence
from functools import cache
from threading import Thread

import cupy
from cupy.cuda import driver

from teleflop_worker.backends.cuda.compiler import KERNELS, cached_cubin
from teleflop_worker.backends.cuda.launcher import Kernel
from teleflop_worker.backends.cuda.signatures import parameters


class Loader:
    """Its kernels run on `stream`."""

    def __init__(self, stream: int) -> None:
        self._stream = stream
        self._arch = f"sm_{cupy.cuda.Device().compute_capability}"
        self.kernel = cache(self._load)
        self.in_use: MutableSequence[object] = deque(maxlen=0)
        """Is given what a launch needs and a cache may drop, for a CUDA graph to hold on to."""

    def compile_ahead(self, source: str, **defines: int | str) -> None:
        """Into the cache on disk, while the worker goes on."""
        Thread(target=cached_cubin, args=(source, self._arch, defines)).start()

    def _load(self, source: str, name: str, **defines: int | str) -> Kernel:
        """The `extern "C"` kernel `name` of `kernels/<source>`."""
        module = _module(source, self._arch, **defines)
        return self._kernel(module, name, parameters((KERNELS / source).read_text(), name, defines))

    def generated(self, text: str, name: str) -> Kernel:
        """A kernel from text. There is no end of those, so each is unloaded when it is dropped."""
        module = driver.moduleLoadData(cached_cubin(f"{name}.cu", self._arch, {}, text))
        kernel = self._kernel(module, name, parameters(text, name, {}))
        weakref.finalize(kernel, _unload, module).atexit = False
        return kernel

    def _kernel(self, module: int, name: str, signature: list[str]) -> Kernel:
        # This launch costs the host a quarter of what cuda.bindings' does, and far less than
        # RawKernel's or cuda.core's, which look at the type of every argument.
        function = driver.moduleGetFunction(module, name)
        return Kernel(driver.launchKernel, function, signature, self._stream)


@cache
def _module(source: str, arch: str, **defines: int | str) -> int:
    return int(driver.moduleLoadData(cached_cubin(source, arch, defines)))


def _unload(module: int) -> None:
    cupy.cuda.runtime.deviceSynchronize()  # Its last launch may still be waiting.
    driver.moduleUnload(module)
