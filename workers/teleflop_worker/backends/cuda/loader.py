"""Loads compiled kernels onto the GPU."""

import weakref
from collections import deque
from collections.abc import Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import Thread
from typing import Any

import cupy
from cuda.bindings import driver as bindings
from cupy.cuda import driver

from teleflop_worker.backends.cuda.compiler import KERNELS, cached_cubin
from teleflop_worker.backends.cuda.launcher import Kernel
from teleflop_worker.backends.cuda.signatures import parameters


class Loader:
    """Its kernels run on `stream`."""

    def __init__(self, stream: int) -> None:
        self._stream = stream
        capability = cupy.cuda.Device().compute_capability
        self._arch, self._is_recording = f"sm_{capability}", False
        self._can_overlap = int(capability) >= 90 and cupy.cuda.runtime.driverGetVersion() >= 12030
        self.kernel = cache(self._load)
        self.in_use: MutableSequence[object] = deque(maxlen=0)
        """Is given what a launch needs and a cache may drop, for a CUDA graph to hold on to."""

    def compile_ahead(self, source: str, **defines: int | str) -> None:
        """Into the cache on disk, while the worker goes on."""
        Thread(target=cached_cubin, args=(source, self._arch, defines)).start()

    def _load(self, source: str, name: str, **defines: int | str) -> Kernel:
        """The `extern "C"` kernel `name` of `kernels/<source>`."""
        module = _module(source, self._arch, **defines)
        return self._kernel(module, name, (KERNELS / source).read_text(), defines)

    def generated(self, text: str, name: str) -> Kernel:
        """A kernel from text. There is no end of those, so each is unloaded when it is dropped."""
        module = driver.moduleLoadData(cached_cubin(f"{name}.cu", self._arch, {}, text))
        kernel = self._kernel(module, name, text, {})
        weakref.finalize(kernel, _unload, module).atexit = False
        return kernel

    @contextmanager
    def recording(self, held: list[object]) -> Iterator[None]:
        """Launches go into a CUDA graph, and what they need into `held`."""
        self.in_use, self._is_recording = held, True
        try:
            yield
        finally:
            self.in_use, self._is_recording = deque(maxlen=0), False

    def _kernel(self, module: int, name: str, text: str, defines: Mapping[str, Any]) -> Kernel:
        # This launch costs the host a quarter of what cuda.bindings' does, and far less than
        # RawKernel's or cuda.core's, which look at the type of every argument.
        launch = driver.launchKernel
        if "await_predecessor()" in text and self._can_overlap:
            launch = self._launch_early
        function = driver.moduleGetFunction(module, name)
        return Kernel(launch, function, parameters(text, name, defines), self._stream)

    def _launch_early(self, function: int, *launch: int) -> None:
        """As a programmatic dependent launch, which saves a graph about a microsecond."""
        if not self._is_recording:
            driver.launchKernel(function, *launch)
            return
        config = _early_launch(*launch[:-2])
        if status := bindings.cuLaunchKernelEx(config, function, *launch[-2:])[0]:
            raise driver.CUDADriverError(int(status))


@lru_cache(maxsize=256)
def _early_launch(*launch: int) -> Any:
    early, config = bindings.CUlaunchAttribute(), bindings.CUlaunchConfig()
    early.id = bindings.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    early.value.programmaticStreamSerializationAllowed = 1
    config.gridDimX, config.gridDimY, config.gridDimZ = launch[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ = launch[3:6]
    config.sharedMemBytes, config.hStream = launch[6:]
    config.attrs, config.numAttrs = [early], 1
    return config


@cache
def _module(source: str, arch: str, **defines: int | str) -> int:
    return int(driver.moduleLoadData(cached_cubin(source, arch, defines)))


def _unload(module: int) -> None:
    cupy.cuda.runtime.deviceSynchronize()  # Its last launch may still be waiting.
    driver.moduleUnload(module)
