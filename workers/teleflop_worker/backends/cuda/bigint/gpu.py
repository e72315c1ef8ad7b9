"""The little that the big-integer code needs of a GPU: memory and kernels.

CuPy's arrays take the host longer to make than a short product takes the GPU. So this goes beneath
them, to the memory pool.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.backends.cuda.launcher import THREADS, Kernel, blocks_for
from teleflop_worker.backends.interface import Array

Memory = Any
"""Device memory that lives as long as this object. Its address is `ptr`."""

NULL = 0

# Fresh host memory fills ten times slower than pinned memory from CuPy's pool, which keeps it.
_PINNED_BYTES = (2**20, 2**27)


class Gpu:
    """`xp` is CuPy, and `kernel` a Loader's. The tests derive one that runs kernels on the CPU."""

    def __init__(
        self, xp: Any, kernel: Callable[..., Kernel], refusal: Callable[[], None] = lambda: None
    ) -> None:
        self.xp, self.kernel = xp, kernel
        self.refuse_while_recording = refusal
        """Comes before a transfer, and before work that is kept: recorded work may never run."""

    def allocate(self, nbytes: int) -> Memory:
        return self.xp.cuda.alloc(nbytes)

    def zeroed(self, nbytes: int) -> Memory:
        memory, words = self.allocate(nbytes), nbytes // 4
        self.kernel("bigint/clear.cu", "clear")(blocks_for(words), THREADS, memory.ptr, words)
        return memory

    def memory_of(self, array: Array) -> Memory:
        return array.data

    def array_of(self, memory: Memory, shape: tuple[int, ...], dtype: Any, strides: Any) -> Array:
        return self.xp.ndarray(shape, dtype, memory, strides)

    def to_host(self, array: Array) -> NDArray[Any]:
        self.refuse_while_recording()
        self.xp.cuda.runtime.deviceSynchronize()  # Whichever stream makes the array.
        if not _PINNED_BYTES[0] <= array.nbytes <= _PINNED_BYTES[1]:
            return np.asarray(array.get())
        pinned = self.xp.cuda.alloc_pinned_memory(array.nbytes)
        return np.asarray(array.get(out=np.ndarray(array.shape, array.dtype, pinned)))

    def to_device(self, array: Array) -> Memory:
        self.refuse_while_recording()
        return self.memory_of(self.xp.asarray(array))

    @cached_property
    def one(self) -> Memory:
        """The words of the number 1, in either radix."""
        return self.to_device(np.array([1, 0], np.uint32))
