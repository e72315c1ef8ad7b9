"""Big integers in host memory, packed as they are stored."""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self, SupportsIndex

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

Radix = Literal[2, 10]

_LEADING_DIGITS = 40
_POWERS_OF_TWO = np.array([2**k for k in range(64)], np.uint64)


@dataclass(frozen=True, eq=False)
class BigInts:
    """One big integer (shape `()`) or a batch of them (shape `(n,)`), of any lengths.

    `magnitudes` holds the absolute values one after another, without leading zeros, so that zero
    takes no room. In radix 2 each is 64-bit little-endian words, lowest first. In radix 10 each is
    ASCII digits, highest first: decimal input is kept as it came, because converting it costs more
    than multiplying it. `sizes` counts each number's words or digits, and carries its sign.
    """

    shape: tuple[int, ...]
    radix: Radix
    sizes: NDArray[np.int64]
    magnitudes: NDArray[np.uint8]

    @classmethod
    def of(cls, values: Iterable[SupportsIndex], shape: tuple[int, ...], radix: Radix = 2) -> Self:
        """Pack Python's or gmpy2's integers."""
        sizes, magnitudes = array("q"), bytearray()
        for value in values:
            number, start = mpz(value), len(magnitudes)
            if radix == 2:
                size = -(-number.bit_length() // 64)
                magnitudes += abs(number).to_bytes(8 * size, "little")
            else:
                magnitudes += abs(number).digits().lstrip("0").encode()
                size = len(magnitudes) - start
            sizes.append(-size if number < 0 else size)
        return cls(shape, radix, np.array(sizes, np.int64), np.frombuffer(magnitudes, np.uint8))

    def pieces(self) -> Iterator[tuple[bool, memoryview]]:
        """For each number, whether it is negative, and the bytes of its magnitude."""
        unit = 8 if self.radix == 2 else 1
        view, start = self.magnitudes.data, 0
        for size in self.sizes.tolist():
            stop = start + abs(size) * unit
            yield size < 0, view[start:stop]
            start = stop

    def numbers(self) -> Iterator[mpz]:
        """The values. From radix 10 this is a conversion, which takes a second for 10^7 digits."""
        for negative, piece in self.pieces():
            number = _magnitude(piece, self.radix)
            yield -number if negative else number

    def lengths(self) -> NDArray[np.int64]:
        """The digits of each magnitude, in its own radix."""
        sizes = np.abs(self.sizes)
        if self.radix == 10 or not sizes.any():
            return sizes
        top = self.magnitudes.view(np.uint64)[np.cumsum(sizes) - 1]
        return np.where(sizes, 64 * (sizes - 1) + _POWERS_OF_TWO.searchsorted(top, "right"), 0)

    def bits(self) -> int:
        """The bit length of the largest magnitude."""
        lengths = self.lengths()
        longest = int(lengths.max(initial=0))
        if self.radix == 2 or longest == 0:
            return longest
        ends, digits = np.cumsum(lengths)[lengths == longest], self.magnitudes.data
        rivals = (digits[end - longest : end] for end in ends.tolist())
        return _decimal_bits(max(rivals, key=bytes) if len(ends) > 1 else next(rivals))


def _magnitude(piece: memoryview, radix: Radix) -> mpz:
    return mpz.from_bytes(bytes(piece), "little") if radix == 2 else mpz(bytes(piece) or b"0")


def _decimal_bits(digits: memoryview) -> int:
    """The bit length of a decimal number, from its leading digits wherever they settle it."""
    rest = len(digits) - _LEADING_DIGITS
    if rest > 0:
        lead = _magnitude(digits[:_LEADING_DIGITS], 10)
        with gmpy2.context(precision=256):
            scale = rest * gmpy2.log2(10)
            low, high = (math.floor(gmpy2.log2(end) + scale) for end in (lead, lead + 1))
        if low == high:
            return int(low) + 1
    return int(_magnitude(digits, 10).bit_length())
