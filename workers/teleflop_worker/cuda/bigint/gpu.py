"""The little that the big-integer code needs of a GPU: memory and kernels.

Through CuPy's arrays and RawKernel, the five launches of a short product take twice as long as
its kernels. So this goes beneath them: to the memory pool, and to the driver's launch.
"""

import struct
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any
"""An array in device memory."""

Memory = Any
"""Device memory that lives as long as this object. Its address is `ptr`."""

THREADS = 256
NULL = 0

# Fresh host memory fills ten times slower than pinned memory from CuPy's pool, which keeps it.
_PINNED_BYTES = (2**20, 2**27)

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0  # The driver's CU_LAUNCH_PARAM_ keys.


class Kernel:
    """A kernel whose parameters are all made of 64-bit fields. One thread launches it at a time."""

    def __init__(self, gpu: "Gpu", function: int) -> None:
        self._launch, self._function = gpu.launch, function
        self._buffer = np.zeros(32, np.int64)  # The size of the parameters, then themselves.
        size = self._buffer.ctypes.data
        self._extra = np.array([_BUFFER_POINTER, size + 8, _BUFFER_SIZE, size, _END], np.uintp)
        self._extra_address = self._extra.ctypes.data

    def __call__(self, blocks: int, threads: int, *arguments: Any) -> None:
        """An argument is an int, Memory, or a structure that lists its `fields`."""
        if blocks == 0:
            return
        fields: list[int] = []
        for argument in arguments:
            if isinstance(argument, int):
                fields.append(argument)
            else:
                fields += getattr(argument, "fields", None) or (argument.ptr,)
        _packer(len(fields))(self._buffer, 0, 8 * len(fields), *fields)
        self._launch(self._function, blocks, threads, self._extra_address)

    def over(self, count: int, *arguments: Any) -> None:
        """Launch at least `count` threads."""
        self(-(-count // THREADS), THREADS, *arguments)


@cache
def _packer(fields: int) -> Any:
    return struct.Struct(f"{fields + 1}q").pack_into


class Gpu:
    """CuPy's current device and stream. The tests derive one that runs the kernels on the CPU."""

    def __init__(self) -> None:
        import cupy  # Here, so that the rest of the package can be tested where CuPy is missing.

        self.xp: Any = cupy
        self.allocate = cupy.cuda.alloc
        self.kernel = cache(self.load)

    def load(self, source: str, name: str, **defines: int) -> Kernel:
        from teleflop_worker.cuda.modules import kernel

        return Kernel(self, kernel(f"bigint/{source}", name, **defines).kernel.ptr)

    def launch(self, function: int, blocks: int, threads: int, extra: int) -> None:
        cuda = self.xp.cuda
        stream = cuda.get_current_stream().ptr
        cuda.driver.launchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, NULL, extra)

    def zeroed(self, nbytes: int) -> Memory:
        memory = self.allocate(nbytes)
        memory.memset_async(0, nbytes)
        return memory

    def memory_of(self, array: Array) -> Memory:
        return array.data

    def array_of(self, memory: Memory, shape: tuple[int, ...], dtype: Any, strides: Any) -> Array:
        return self.xp.ndarray(shape, dtype, memory, strides)

    def to_host(self, array: Array) -> NDArray[Any]:
        if not _PINNED_BYTES[0] <= array.nbytes <= _PINNED_BYTES[1]:
            return np.asarray(array.get())
        pinned = self.xp.cuda.alloc_pinned_memory(array.nbytes)
        return np.asarray(array.get(out=np.ndarray(array.shape, array.dtype, pinned)))

    def to_device(self, array: Array) -> Memory:
        return self.memory_of(self.xp.asarray(array))

    @cached_property
    def one(self) -> Memory:
        """The words of the number 1, in either radix."""
        return self.to_device(np.array([1, 0], np.uint32))
