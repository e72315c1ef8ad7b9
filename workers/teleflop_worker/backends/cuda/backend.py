"""The GPU as a device: the first one that CUDA_VISIBLE_DEVICES leaves to this process."""

import contextlib
import math
from collections.abc import Sequence

import cupy
import numpy as np
from cupy.cuda import runtime

from teleflop.arrays import INLINE_BYTES, DType
from teleflop.jobs import Device
from teleflop_worker.backends.cuda import philox
from teleflop_worker.backends.cuda.arrays.kernels import CudaArrays
from teleflop_worker.backends.cuda.bigint.gpu import Gpu
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.product import Multiplier
from teleflop_worker.backends.cuda.blas import Cublas
from teleflop_worker.backends.cuda.fft import Cufft
from teleflop_worker.backends.cuda.graphs import CudaRecorder
from teleflop_worker.backends.cuda.lapack import Cusolver
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for, c_real, strided_blocks
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.cuda.sparse import CudaSparse
from teleflop_worker.backends.cuda.staging import StagedBackend, refuse_while_recording
from teleflop_worker.backends.cuda.statuses import library_errors
from teleflop_worker.backends.curand import Curand, Sampler
from teleflop_worker.backends.interface import Array

_STATES = {
    "philox": "curandStatePhilox4_32_10_t",
    "xorwow": "curandStateXORWOW_t",
    "mrg32k3a": "curandStateMRG32k3a_t",
}


class CudaBackend(StagedBackend):
    device = Device.CUDA
    xp = cupy
    library_errors = staticmethod(library_errors)

    def __init__(self) -> None:
        # Entered, and never left. After a mere `use`, any `with` block on a stream would end by
        # making the default stream current, and CuPy has such blocks of its own.
        stream = cupy.cuda.Stream().__enter__()
        loader = Loader(stream.ptr)
        super().__init__(stream, loader)
        self._kernel = loader.kernel
        self._nothing = self._kernel("nothing.cu", "nothing")
        self.name = runtime.getDeviceProperties(0)["name"].decode()
        self.memory_bytes = runtime.memGetInfo()[1]
        self.blas = blas = Cublas(stream.ptr, loader, self.upload)
        self.lapack = Cusolver(stream.ptr, blas)
        self.fft: Cufft = Cufft(stream.ptr, blas, loader)
        self.multiplier = Multiplier(Gpu(cupy, loader.kernel, refuse_while_recording))
        loader.compile_ahead("bigint/rows.cu")  # These would hold up a first product for seconds.
        loader.compile_ahead("bigint/product.cu", RADIX=2)
        self.arrays = CudaArrays(loader)
        self.sparse = CudaSparse(self, loader, stream.ptr)
        self.recorder: CudaRecorder = CudaRecorder(self, loader, stream.ptr)
        is_cuda12 = runtime.runtimeGetVersion() < 13000
        self.curand = Curand("nvidia-curand-cu12" if is_cuda12 else "nvidia-curand", stream.ptr)
        # Fail now, not in a user's job, if this GPU cannot run what we compile.
        self.cast(cupy.zeros(1, np.int64), DType.FLOAT64)
        self.synchronize()

    def integers(self) -> CudaIntegers:
        return CudaIntegers(self.multiplier)

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def cast(self, array: Array, dtype: DType) -> Array:
        array = self.contiguous(array)
        result = cupy.empty(array.shape, dtype.numpy, "C" if array.flags.c_contiguous else "F")
        kernel = self._kernel("cast.cu", "cast", FROM=array.dtype.name, TO=dtype.value)
        kernel(strided_blocks(array.size), THREADS, array.data.ptr, result.data.ptr, array.size)
        return result

    def mirror(self, a: Array, *, upper: bool, conjugate: bool) -> None:
        parts, from_upper = 2 if a.dtype.kind == "c" else 1, upper == a.flags.c_contiguous
        kernel = self._kernel("mirror.cu", "mirror", REAL=c_real(a.dtype), PARTS=parts)
        blocks = math.prod(a.shape[:-2]) * blocks_for(a.shape[-1], 32) ** 2
        kernel(blocks, THREADS, a.data.ptr, a.shape[-1], from_upper, conjugate)

    def draw(self, sampler: Sampler, shape: Sequence[int], seed: int, offset: int) -> Array:
        if philox.can_draw(sampler):
            return philox.draw(self._loader, sampler, shape, seed, offset)
        return super().draw(sampler, shape, seed, offset)

    def draw_streams(
        self, sampler: Sampler, shape: Sequence[int], seed: int, first: int, offset: int
    ) -> Array:
        result = cupy.empty(shape, sampler.dtype.numpy)
        value = c_real(result.dtype) if sampler.dtype.is_inexact else "unsigned"
        variant = {
            "STATE": _STATES[sampler.generator],
            "VALUE": value,
            "DRAW": sampler.distribution.value,
        }
        (streams, draws), (p, q, *_) = shape, (*sampler.parameters, 0, 0)
        kernel = self._kernel("streams.cu", "draw_streams", **variant)
        arguments = result.data.ptr, seed, first, offset, p, q, draws, streams
        kernel(strided_blocks(streams), THREADS, *arguments)
        return result

    def stretch(self, uniforms: Array, low: float, high: float) -> None:
        kernel = self._kernel("stretch.cu", "stretch", REAL=c_real(uniforms.dtype))
        kernel(strided_blocks(uniforms.size), THREADS, uniforms.data.ptr, low, high, uniforms.size)

    def wake(self) -> None:
        self._nothing(1, THREADS, 0)

    def reserve(self, nbytes: int) -> None:
        if nbytes <= INLINE_BYTES:  # These are not kept, so the last job's memory is there.
            return
        # Outputs stay resident, so the pool keeps growing. In slabs, that costs next to nothing.
        slab = self.memory_bytes // 128
        is_short = cupy.get_default_memory_pool().free_bytes() < 2 * nbytes + slab // 8
        with contextlib.suppress(MemoryError):  # A step will find that out.
            cupy.cuda.alloc(max(nbytes, slab) if is_short else nbytes)  # and back into the pool

    def synchronize(self) -> None:
        runtime.deviceSynchronize()  # Every stream, since a library may have work on its own.
        self._stream.use()  # It may have left another one current, too.

    def drop_caches(self) -> None:
        self.recorder.kept.clear()
        self.fft.drop_plans()
        self.random.drop_generators()
        cupy.get_default_memory_pool().free_all_blocks()
