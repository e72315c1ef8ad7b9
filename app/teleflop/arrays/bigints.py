"""Big integers in host memory, packed as they are stored."""

import io
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any, Literal, Self, SupportsIndex

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from teleflop.errors import InvalidRequest

Radix = Literal[2, 10]

UNIT_BYTES = {2: 8, 10: 1}
"""The bytes of what a size counts, in each radix."""

_ZERO = ord("0")
_LITTLE: Literal["little"] = "little"
_LEADING_DIGITS = 40
_MANY = 256  # numbers, which repay NumPy's calls
_BLOCK_BYTES, _OBJECT_BYTES = 2**18, 48
"""Numbers are converted a block at a time. Fresh memory for them all costs as much as the work."""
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
        if radix == 2 and isinstance(values, list | tuple | range) and len(values) >= _MANY:
            kind, *others = set(map(type, values))
            if kind in (int, mpz) and not others:
                return cls(shape, 2, *_words_in_bulk(values, kind))
        sizes = array("q")
        pieces = (_words if radix == 2 else _digits)(values, sizes)
        # BytesIO shares the bytes that it is given and that it gives, so one number is not copied.
        packed = io.BytesIO(next(pieces, b""))
        packed.seek(0, io.SEEK_END)
        packed.writelines(pieces)
        magnitudes = np.frombuffer(packed.getvalue(), np.uint8)
        return cls(shape, radix, np.frombuffer(sizes, np.int64), magnitudes)

    @classmethod
    def checked(
        cls, shape: tuple[int, ...], radix: Radix, sizes: NDArray[np.int64], data: NDArray[np.uint8]
    ) -> Self:
        """The numbers in a user's buffers, which nobody else may change. They may be padded."""
        [(counts, _)] = checked_ends([sizes], radix, len(data))
        if radix == 10 and len(data) and not _ZERO <= data.min() <= data.max() <= _ZERO + 9:
            at = int(np.argmax(data - _ZERO > 9))
            raise InvalidRequest(
                f"In radix 10 the magnitudes are ASCII digits, but byte {at} is {data[at]:#04x}."
            )
        if radix == 10:
            counts, data = _unpadded(counts, data, _ZERO)
        else:
            counts, words = _unpadded(counts[::-1], data.view(np.uint64)[::-1], 0)
            counts, data = counts[::-1], np.ascontiguousarray(words[::-1]).view(np.uint8)
        return cls(shape, radix, counts * np.sign(sizes), data)

    def pieces(self) -> Iterator[tuple[bool, memoryview]]:
        """For each number, whether it is negative, and the bytes of its magnitude."""
        view, start, unit = self.magnitudes.data, 0, UNIT_BYTES[self.radix]
        for size in self.sizes.tolist():
            stop = start + abs(size) * unit
            yield size < 0, view[start:stop]
            start = stop

    def numbers(self) -> Iterator[mpz]:
        """The values. From radix 10 this is a conversion, which takes a second for 10^7 digits."""
        for negative, piece in self.pieces():
            number = _magnitude(piece, self.radix)
            yield -number if negative else number

    def integers(self) -> list[int]:
        """The values as Python's integers."""
        if self.radix == 10:
            return list(map(int, self.numbers()))
        widths, numbers = 8 * np.abs(self.sizes), list[int]()
        for rows, span in _blocks(widths):
            # BytesIO gives a lone number the bytes that it was given, and not a copy.
            pieces = map(io.BytesIO(self.magnitudes[span].tobytes()).read, widths[rows].tolist())
            numbers += map(int.from_bytes, pieces, repeat(_LITTLE))
        del pieces
        for index in np.flatnonzero(self.sizes < 0).tolist():
            numbers[index] = -numbers[index]
        return numbers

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


def checked_ends(
    blocks: Iterable[NDArray[np.int64]], radix: Radix, nbytes: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each block of a user's sizes, how long each magnitude is and where it ends.

    Together they must account for exactly `nbytes` of magnitudes.
    """
    total, seen, reached = nbytes // UNIT_BYTES[radix], 0, 0
    room = f"the {total} {'words' if radix == 2 else 'digits'} of the magnitudes"
    for sizes in blocks:
        if len(wrong := np.flatnonzero((sizes < -total) | (sizes > total))):
            at = wrong[0]
            raise InvalidRequest(f"Number {seen + at} has the size {sizes[at]}, beyond {room}.")
        counts = np.abs(sizes)
        ends = reached + np.cumsum(counts)
        # No count is above the total, so a running sum passes the total before it can wrap.
        seen, reached = seen + len(sizes), int(ends.max(initial=reached))
        if reached > total:
            raise InvalidRequest(f"The sizes add up to more than {room}.")
        yield counts, ends
    if reached < total:
        raise InvalidRequest(f"The sizes add up to less than {room}.")


def _unpadded(
    counts: NDArray[np.int64], units: NDArray[Any], zero: int
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Runs of `counts` units, each without the zeros that it starts with."""
    starts, filled = np.cumsum(counts) - counts, np.flatnonzero(counts)
    padded = filled[units[starts[filled]] == zero]
    if not len(padded):
        return counts, units
    is_zero = np.append(units == zero, False)
    stops = np.flatnonzero(is_zero[:-1] > is_zero[1:]) + 1
    starts, padding = starts[padded], np.zeros_like(counts)
    padding[padded] = np.minimum(
        stops[stops.searchsorted(starts, "right")] - starts, counts[padded]
    )
    runs = np.column_stack([padding, counts - padding]).ravel()
    return counts - padding, units[np.tile([False, True], len(counts)).repeat(runs)]


def _words(values: Iterable[SupportsIndex], sizes: "array[int]") -> Iterator[bytes]:
    """Each magnitude in radix 2, as its size is noted. A detour through GMP takes twice as long."""
    for value in values:
        number = value if type(value) is int else mpz(value)
        size = (number.bit_length() + 63) >> 6
        if number < 0:
            sizes.append(-size)
            yield (-number).to_bytes(8 * size, "little")
        else:
            sizes.append(size)
            yield number.to_bytes(8 * size, "little")


def _words_in_bulk(
    numbers: Sequence[Any], kind: Any
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The same for numbers of one type, all at hand: no line of Python runs for each."""
    sizes = (np.fromiter(map(kind.bit_length, numbers), np.int64, len(numbers)) + 63) >> 6
    widths = 8 * sizes
    magnitudes = np.empty(widths.sum(), np.uint8)
    for rows, span in _blocks(widths):
        if min(block := numbers[rows]) < 0:
            sizes[rows] *= [-1 if number < 0 else 1 for number in block]
            block = list(map(abs, block))
        pieces = map(kind.to_bytes, block, widths[rows].tolist(), repeat(_LITTLE))
        magnitudes.data[span] = b"".join(pieces)
    return sizes, magnitudes


def _blocks(widths: NDArray[np.int64]) -> list[tuple[slice, slice]]:
    """For numbers of so many bytes each: which of them each block has, and which bytes."""
    if len(widths) < _MANY:
        return [(slice(None), slice(None))]
    ends = np.cumulative_sum(widths, include_initial=True)
    labels = (ends[1:] + _OBJECT_BYTES * np.arange(len(widths))) // _BLOCK_BYTES
    cuts = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(widths)]
    return [(slice(start, stop), slice(ends[start], ends[stop])) for start, stop in pairwise(cuts)]


def _digits(values: Iterable[SupportsIndex], sizes: "array[int]") -> Iterator[bytes]:
    """Each magnitude in radix 10, as its size is noted."""
    for number in map(mpz, values):
        digits = abs(number).digits().lstrip("0").encode()
        sizes.append(-len(digits) if number < 0 else len(digits))
        yield digits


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
