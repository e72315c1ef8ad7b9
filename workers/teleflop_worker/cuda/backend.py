"""The GPU as a device: the first one that CUDA_VISIBLE_DEVICES leaves to this process."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from teleflop.arrays import PART_BYTES, DType
from teleflop.jobs import Device
from teleflop_worker.backend import Array, Backend
from teleflop_worker.cuda.arrays.kernels import CudaArrays
from teleflop_worker.cuda.bigint import CudaIntegers
from teleflop_worker.cuda.blas import Cublas
from teleflop_worker.cuda.fft import Cufft
from teleflop_worker.cuda.lapack import Cusolver
from teleflop_worker.cuda.modules import c_real, kernel, launch
from teleflop_worker.curand import Curand, Law

T = TypeVar("T")

_STATES = {
    "philox": "curandStatePhilox4_32_10_t",
    "xorwow": "curandStateXORWOW_t",
    "mrg32k3a": "curandStateMRG32k3a_t",
}


class _Staging(threading.local):
    """A thread's pinned buffer and stream. Pinned copies are six times as fast as pageable ones."""

    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._buffer = cupyx.empty_pinned(PART_BYTES, np.uint8)

    def buffer(self, nbytes: int) -> NDArray[np.uint8]:
        if nbytes > len(self._buffer):
            self._buffer = cupyx.empty_pinned(nbytes, np.uint8)
        return self._buffer[:nbytes]  # type: ignore[no-any-return]

    def copy(self, target: int, source: int, nbytes: int) -> None:
        runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, self.stream.ptr)
        self.stream.synchronize()


class CudaBackend(Backend):
    device = Device.CUDA
    xp = cupy

    def __init__(self) -> None:
        self._stream = cupy.cuda.Stream()
        self._stream.use()
        self._staging = _Staging()
        self.name = runtime.getDeviceProperties(0)["name"].decode()
        self.memory_bytes = runtime.memGetInfo()[1]
        self.blas = blas = Cublas(self._stream.ptr)
        self.lapack = Cusolver(self._stream.ptr, blas)
        self.fft = self._cufft = Cufft(self._stream.ptr, blas)
        self.bigint = CudaIntegers()
        self.arrays = CudaArrays(self._stream.ptr)
        is_cuda12 = runtime.runtimeGetVersion() < 13000
        self.curand = Curand(
            "nvidia-curand-cu12" if is_cuda12 else "nvidia-curand", self._stream.ptr
        )
        # Fail now, not in a user's job, if this GPU cannot run what we compile.
        self.cast(cupy.zeros(1, np.int64), DType.FLOAT64)
        self.synchronize()

    def upload(self, array: NDArray[Any]) -> Array:
        target = cupy.empty(array.shape, array.dtype, "C" if array.flags.c_contiguous else "F")
        if array.size:
            target.set(array, self._stream)
        return target

    def download(self, array: Array) -> NDArray[Any]:
        if isinstance(array, np.ndarray):
            return array
        if not (array.flags.c_contiguous and array.size):
            return np.asarray(array.get(order="A"))
        # A loop's condition comes this way at every pass, and `get` takes longer than the copy.
        host = np.empty(array.shape, array.dtype)
        array.data.copy_to_host_async(host.ctypes.data, host.nbytes, self._stream)
        self._stream.synchronize()
        return host

    def fill(self, raw: Array, read: Callable[[memoryview], object]) -> None:
        buffer = self._staging.buffer(raw.size)
        read(buffer.data)
        self._staging.copy(raw.data.ptr, buffer.ctypes.data, raw.size)

    def drain(self, raw: Array, write: Callable[[memoryview], T]) -> T:
        buffer = self._staging.buffer(raw.size)
        self._staging.copy(buffer.ctypes.data, raw.data.ptr, raw.size)
        return write(buffer.data)

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def cast(self, array: Array, dtype: DType) -> Array:
        array = self.contiguous(array)
        result = cupy.empty(array.shape, dtype.numpy, "C" if array.flags.c_contiguous else "F")
        convert = kernel("cast.cu", "cast", FROM=array.dtype.name, TO=dtype.value)
        launch(convert, array.size, array, result)
        return result

    def mirror(self, a: Array, *, upper: bool, conjugate: bool) -> None:
        if tiles := -(-len(a) // 32):
            parts = 2 if a.dtype.kind == "c" else 1
            mirror = kernel("mirror.cu", "mirror", REAL=c_real(a.dtype), PARTS=parts)
            flags = np.bool(upper == a.flags.c_contiguous), np.bool(conjugate)
            mirror((tiles, tiles), (32, 8), (a, np.int64(len(a)), *flags))

    def draw_streams(
        self, law: Law, shape: Sequence[int], seed: int, first: int, offset: int
    ) -> Array:
        result = cupy.empty(shape, law.dtype.numpy)
        value = c_real(result.dtype) if law.dtype.is_inexact else "unsigned"
        variant = {"STATE": _STATES[law.generator], "VALUE": value, "DRAW": law.distribution.value}
        counters = np.array([seed, first, offset], np.uint64)
        p, q, *_ = np.array([*law.parameters, 0, 0], np.float64)
        draw = kernel("streams.cu", "draw_streams", **variant)
        launch(draw, shape[0], result, *counters, p, q, np.int64(shape[1]))
        return result

    def stretch(self, uniforms: Array, low: float, high: float) -> None:
        stretch = kernel("stretch.cu", "stretch", REAL=c_real(uniforms.dtype))
        launch(stretch, uniforms.size, uniforms, *np.array([low, high], uniforms.dtype))

    def reserve(self, nbytes: int) -> None:
        # Outputs stay resident, so the pool keeps growing. In slabs, that costs next to nothing.
        slab = self.memory_bytes // 128
        is_short = cupy.get_default_memory_pool().free_bytes() < 2 * nbytes + slab // 8
        with contextlib.suppress(MemoryError):  # A step will find that out.
            cupy.cuda.alloc(max(nbytes, slab) if is_short else nbytes)  # and back into the pool

    def synchronize(self) -> None:
        self._stream.synchronize()

    def drop_caches(self) -> None:
        self._cufft.drop_plans()
        self.random.drop_generators()
        cupy.get_default_memory_pool().free_all_blocks()
