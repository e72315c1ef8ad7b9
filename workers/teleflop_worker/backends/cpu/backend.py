"""The CPU as a device."""

import contextlib
import math
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.errors import LibraryFailed
from teleflop.jobs import Device
from teleflop_worker.backends.cpu.arrays import NumpyArrays
from teleflop_worker.backends.cpu.bigint import GmpIntegers
from teleflop_worker.backends.cpu.blas import ScipyBlas
from teleflop_worker.backends.cpu.curand import HostCurand
from teleflop_worker.backends.cpu.fft import ScipyFourier
from teleflop_worker.backends.cpu.lapack import ScipyLapack
from teleflop_worker.backends.cpu.sparse import ScipySparse
from teleflop_worker.backends.cpu.streams import draw_streams
from teleflop_worker.backends.cpu.tiles import TILE, cuts
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.backends.host_memory import HostMemory
from teleflop_worker.backends.interface import Array, Backend

T = TypeVar("T")


class CpuBackend(Backend):
    device = Device.CPU
    xp = np
    draw_streams = staticmethod(draw_streams)

    def __init__(self) -> None:
        np.seterr(all="ignore")  # Infinity and NaN are answers, as on a GPU.
        self.name = _processor()
        self.memory_bytes = HostMemory().read().total
        self.blas = ScipyBlas()
        self.lapack = ScipyLapack()
        self.fft: ScipyFourier = ScipyFourier()
        self.sparse = ScipySparse()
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

    def copy(self, target: Array, source: Array) -> None:
        target[:] = source

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def cast(self, array: Array, dtype: DType) -> Array:
        return array.astype(dtype.numpy)

    def mirror(self, a: Array, *, upper: bool, conjugate: bool) -> None:
        kept, n = a if upper else a.mT, a.shape[-1]
        for rows in cuts(n, TILE // max(1, n)):
            source = kept.mT[..., rows, : rows.stop]
            is_below = np.tri(rows.stop - rows.start, rows.stop, rows.start - 1, dtype=bool)
            source = source.conj() if conjugate else source
            np.copyto(kept[..., rows, : rows.stop], source, where=is_below)
        if conjugate and a.dtype.kind == "c":
            a.imag[..., range(n), range(n)] = 0

    def draw(self, sampler: Sampler, shape: Sequence[int], seed: int, offset: int) -> Array:
        result = np.empty(math.prod(shape), sampler.dtype.numpy)
        # Cut at multiples of a tile along the stream, no piece has to be joined from two rounds.
        ends = (0, *range(-offset % TILE or TILE, result.size, TILE), result.size)
        for start, stop in pairwise(ends):
            result[start:stop] = self.random.pseudo(sampler, seed, offset + start, stop - start)
        return result.reshape(shape)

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
        self.fft.drop_plans()
        self.random.drop_generators()


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else f"{platform.machine()} CPU"
