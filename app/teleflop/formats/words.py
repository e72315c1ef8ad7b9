"""The format `words`: big integers as they are stored in radix 2, their words and then their sizes.

An upload is stored before it is checked, so the checks read it a part at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import (
    BIG_INTEGERS,
    BigInts,
    DType,
    Layout,
    Shape,
    check_shape,
    checked_ends,
    to_bytes,
)
from teleflop.errors import InvalidRequest, UnreadableFile
from teleflop.formats.options import ReadOptions

_BLOCK_SIZES = 2**16


def declared(options: ReadOptions, nbytes: int) -> Layout:
    """The layout of a file of this length. Its `bits` is only a bound."""
    shape = check_shape(options.lengths() or (), DType.BIGINT)
    with _unreadable(shape):
        return Layout.declared({"dtype": DType.BIGINT, "shape": shape, "nbytes": nbytes})


def measured(
    layout: Layout, starts: Sequence[int], read_part: Callable[[int], memoryview]
) -> Layout | None:
    """The layout with its exact `bits`, or None if a number has a leading zero word.

    The file is in parts, which begin at the bytes `starts`.
    """
    firsts, split = np.array(starts) // 8, layout.buffers["sizes"].start
    bits = 0

    @lru_cache(2)  # One holds sizes, and the other their words.
    def words(part: int) -> NDArray[np.uint64]:
        return np.frombuffer(read_part(part), np.uint64)

    def blocks() -> Iterator[NDArray[np.int64]]:
        for part in range(firsts.searchsorted(split // 8, "right") - 1, len(firsts)):
            sizes = words(part)[max(split // 8 - firsts[part], 0) :].view(np.int64)
            yield from np.split(sizes, range(_BLOCK_SIZES, len(sizes), _BLOCK_SIZES))

    with _unreadable(layout.shape):
        for counts, ends in checked_ends(blocks(), 2, split):
            counts, tops = counts[counts > 0], ends[counts > 0] - 1
            parts = firsts.searchsorted(tops, "right") - 1
            for part in np.unique(parts).tolist():
                here = slice(*parts.searchsorted([part, part + 1]))
                leading, lengths = words(part)[tops[here] - firsts[part]], counts[here]
                if not leading.all():
                    return None
                longest = int(lengths.max())
                top = int(leading[lengths == longest].max())
                bits = max(bits, 64 * (longest - 1) + top.bit_length())
    return replace(layout, bits=bits)


def read(layout: Layout, data: memoryview) -> BigInts:
    """The numbers in a whole file, without their leading zero words."""
    with _unreadable(layout.shape):
        return BIG_INTEGERS.received(layout, data)


def write(numbers: BigInts) -> Iterator[bytes]:
    """Numbers that are stored in decimal."""
    return map(bytes, to_bytes(BigInts.of(numbers.numbers(), numbers.shape))[1])


@contextmanager
def _unreadable(shape: Shape) -> Iterator[None]:
    try:
        yield
    except InvalidRequest as error:
        cause = f"The file is not the words of big integers of shape {list(shape)}."
        raise UnreadableFile(f"{cause} {error.detail}") from None
