"""A batch of big integers of one radix in device memory, as kernels/bigint/words.cuh has it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from teleflop.arrays.bigints import Radix
from teleflop_worker.backends.cuda.bigint.gpu import NULL, Gpu, Memory
from teleflop_worker.backends.cuda.launcher import THREADS, WARP, blocks_for
from teleflop_worker.backends.interface import Array

WORD_DIGITS = {2: 32, 10: 9}

_RUN = 8
_LARGEST_BLOCK = 1024


def words_for(radix: Radix, digits: int) -> int:
    """The words that hold this many digits and a sign."""
    return -(-digits // WORD_DIGITS[radix]) + 1


@dataclass(eq=False, slots=True)
class Numbers:
    """`count` numbers of `size` words, which start `stride` words apart.

    The host does not read them to learn their lengths or signs. It knows that each is below
    radix^`digits` in magnitude, and that none is negative unless `signed`.
    """

    gpu: Gpu
    memory: Memory
    count: int
    stride: int
    size: int
    radix: Radix
    digits: int
    signed: bool
    fields: tuple[int, int, int, int] = field(init=False)
    """The kernels' `struct Numbers`. With a stride of 0, one number stands for every row."""

    def __post_init__(self) -> None:
        self.fields = self.memory.ptr, self.count, 0 if self.count == 1 else self.stride, self.size

    @classmethod
    def empty(cls, gpu: Gpu, count: int, radix: Radix, digits: int, signed: bool) -> Self:
        size = -(-words_for(radix, digits) // 4) * 4  # Kernels store four words at a time.
        return cls(gpu, gpu.allocate(4 * count * size), count, size, size, radix, digits, signed)

    @classmethod
    def of_words(cls, gpu: Gpu, words: Array, digits: int, *, signed: bool) -> Self:
        """Binary numbers from the rows of a contiguous matrix."""
        count, size = words.shape
        return cls(gpu, gpu.memory_of(words), count, size, size, 2, digits, signed)

    @property
    def words(self) -> Array:
        shape, strides = (self.count, self.size), (4 * self.stride, 4)
        return self.gpu.array_of(self.memory, shape, np.uint32, strides)

    def rows(self, start: int, stop: int, step: int = 1) -> Self:
        """A view of some of the numbers. A single number stands for all."""
        if self.count == 1:
            return self
        count = len(range(start, min(stop, self.count), step))
        memory = self.memory + 4 * start * self.stride if count else self.memory
        return replace(self, memory=memory, count=count, stride=step * self.stride)

    def known(self, digits: int, *, signed: bool) -> Self:
        """A view with what the caller knows of the values. It drops only words of sign."""
        digits = min(digits, self.digits)
        size = min(self.size, words_for(self.radix, digits))
        return replace(self, size=size, digits=digits, signed=signed)

    def each_word(self, source: str, name: str, *arguments: int) -> Self:
        """Run a kernel that has a thread for each word of these numbers."""
        kernel = self.gpu.kernel(source, name, RADIX=self.radix)
        kernel(blocks_for(self.count * self.size), THREADS, *self.fields, *arguments)
        return self

    def each_run(self, source: str, name: str, *arguments: int) -> Self:
        """Fill these new numbers by a kernel that is built on carry.cuh."""
        runs = blocks_for(self.size, _RUN)
        if self.count > 1 and runs <= WARP:
            threads, blocks = THREADS, blocks_for(self.count, THREADS // runs)
        else:
            threads = WARP * blocks_for(runs, WARP) if runs <= _LARGEST_BLOCK else THREADS
            blocks = self.count * blocks_for(runs, threads)
        carries = self.gpu.zeroed(4 * blocks) if blocks > self.count else None
        kernel = self.gpu.kernel(source, name, RADIX=self.radix)
        kernel(blocks, threads, *self.fields, NULL if carries is None else carries.ptr, *arguments)
        return self


Binary = Callable[[Numbers, Numbers], Numbers]
"""An operation on two batches, such as their product."""
