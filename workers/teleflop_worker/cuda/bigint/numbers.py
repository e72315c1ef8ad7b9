"""Big integers in device memory."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from teleflop.arrays import Shape
from teleflop.arrays.bigints import Radix
from teleflop_worker.cuda.bigint.device import NULL, THREADS, Array, Gpu

WORD_DIGITS = {2: 32, 10: 9}

_STRUCT = np.dtype([(name, np.int64) for name in ("words", "count", "stride", "size")])
_RUN = 8
_LARGEST_BLOCK = 1024


def words_for(radix: Radix, digits: int) -> int:
    """The words that hold this many digits and a sign."""
    return -(-digits // WORD_DIGITS[radix]) + 1


class Numbers:
    """A batch of numbers, as kernels/bigint/words.cuh lays it out. `words` has a row for each.

    The host never reads them to learn their lengths or signs. It knows that each is below
    radix^`digits` in magnitude, and that none is negative unless `signed`.
    """

    __slots__ = ("count", "digits", "gpu", "radix", "signed", "size", "struct", "words")

    def __init__(self, gpu: Gpu, words: Array, radix: Radix, digits: int, signed: bool) -> None:
        self.gpu, self.words = gpu, words
        self.radix: Radix = radix
        self.digits, self.signed = digits, signed
        self.count: int = words.shape[0]
        self.size: int = words.shape[1]
        stride = 0 if self.count == 1 else words.strides[0] // 4
        self.struct = np.array((gpu.address(words), self.count, stride, self.size), _STRUCT)

    @classmethod
    def empty(cls, gpu: Gpu, count: int, radix: Radix, digits: int, signed: bool) -> Self:
        size = -(-words_for(radix, digits) // 4) * 4  # Kernels store four words at a time.
        return cls(gpu, gpu.xp.empty((count, size), np.uint32), radix, digits, signed)

    def rows(self, rows: slice) -> "Numbers":
        """A view of some of the numbers. A single number stands for every row."""
        if self.count == 1:
            return self
        return Numbers(self.gpu, self.words[rows], self.radix, self.digits, self.signed)

    def known(self, digits: int, *, signed: bool) -> "Numbers":
        """A view with what the caller knows of the values. It drops only words of sign."""
        digits = min(digits, self.digits)
        words = self.words[:, : words_for(self.radix, digits)]
        return Numbers(self.gpu, words, self.radix, digits, signed)

    def write_carried(self, source: str, name: str, *args: object) -> Self:
        """Fill these new numbers by a kernel that is built on carry.cuh."""
        if self.count:
            warps = -(-self.size // (32 * _RUN))
            threads = 32 * warps if 32 * warps <= _LARGEST_BLOCK else THREADS
            blocks = self.count * -(-self.size // (threads * _RUN))
            outcomes = self.gpu.xp.zeros(blocks, np.uint32) if blocks > self.count else NULL
            kernel = self.gpu.kernel(source, name, RADIX=self.radix)
            kernel((blocks,), (threads,), (self.struct, outcomes, *args))
        return self


@dataclass(eq=False)
class DeviceBigInts:
    """One big integer (shape `()`) or a batch (shape `(n,)`) on the GPU."""

    shape: Shape
    numbers: Numbers
    home: Radix
    """The radix that it is downloaded in: that of the longest operand that it came from."""
    measured: int
    """The most bits that were ever seen, rather than bounded, in it or in what it came from."""
    shortest: int | None = None
    """The digits of the shortest magnitude, once that has been measured."""
    twin: Numbers | None = field(default=None, repr=False)
    """The same values in the other radix, once an operation has needed them."""

    @property
    def nbytes(self) -> int:
        return sum(int(form.words.nbytes) for form in (self.numbers, self.twin) if form)
