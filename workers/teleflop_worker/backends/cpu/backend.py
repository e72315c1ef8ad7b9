"""The CPU as a device."""

import contextlib
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.errors import LibraryFailed
from teleflop.jobs import Device
from teleflop_worker.backends.cpu.arrays import NumpyArrays
from teleflop_worker.backends.cpu.bigint import GmpIntegers
from teleflop_worker.backends.cpu.blas import ScipyBlas
from teleflop_worker.backends.cpu.curand import HostCurand
from teleflop_worker.backends.cpu.lapack import ScipyLapack
from teleflop_worker.backends.cpu.streams import draw_streams
from teleflop_worker.backends.host_memory import HostMemory
from teleflop_worker.backends.interface import Array, Backend

T = TypeVar("T")


class ScipyFourier:
    def transform(self, kind: str, x: Array, lengths: Sequence[int], scale: float) -> Array:
        unscaled = "forward" if kind.startswith("i") else "backward"
        axes = range(-len(lengths), 0)
        result = getattr(scipy.fft, f"{kind}n")(x, lengths, axes, unscaled, workers=-1)
        if scale != 1:
            result.view(result.real.dtype)[...] *= scale
        return result


class CpuBackend(Backend):
    device = Device.CPU
    xp = np
    draw_streams = staticmethod(draw_streams)

    def __init__(self) -> None:
        np.seterr(all="ignore")  # Infinity and NaN are answers, as on a GPU.
        self.name = _processor()
        self._memory = HostMemory()
        self.memory_bytes = self._memory.read().total
        self.blas = ScipyBlas()
        self.lapack = ScipyLapack()
        self.fft = ScipyFourier()
        self.arrays = NumpyArrays()
        self.curand = HostCurand()

    def integers(self) -> GmpIntegers:
        return GmpIntegers()

    def upload(self, array: NDArray[Any]) -> Array:
        return np.require(array, requirements="A")

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def fill(self, raw: Array, start: int, stop: int, read: Callable[[memoryview], object]) -> None:
        read(raw.data[start:stop])

    def drain(self, raw: Array, start: int, stop: int, write: Callable[[memoryview], T]) -> T:
        return write(raw.data[start:stop])

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def cast(self, array: Array, dtype: DType) -> Array:
        return array.astype(dtype.numpy)

    def mirror(self, a: Array, *, upper: bool, conjugate: bool) -> None:
        kept, n = a if upper else a.mT, a.shape[-1]
        np.copyto(kept, kept.mT.conj() if conjugate else kept.mT, where=np.tri(n, k=-1, dtype=bool))
        if conjugate and a.dtype.kind == "c":
            a.imag[..., range(n), range(n)] = 0

    def stretch(self, uniforms: Array, low: float, high: float) -> None:
        start, stop = np.array([low, high], uniforms.dtype)
        uniforms *= stop - start
        uniforms += start
        np.clip(uniforms, np.nextafter(start, stop), stop, out=uniforms)

    @contextlib.contextmanager
    def library_errors(self) -> Iterator[None]:
        try:
            yield
        except np.linalg.LinAlgError as error:
            raise LibraryFailed(f"LAPACK failed: {error}") from error

    def drop_caches(self) -> None:
        self.random.drop_generators()


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else f"{platform.machine()} CPU"
