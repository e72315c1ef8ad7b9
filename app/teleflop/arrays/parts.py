"""How the bytes of an array are cut up to be stored and moved."""

from collections.abc import Sequence

INLINE_BYTES = 64 * 1024
"""An array of up to this many bytes lives in Redis, and a reply carries its values."""

PART_BYTES = 8 * 2**20
"""The largest part of a larger array. Each part is a file, and they move side by side."""

BUFFER_BLOCK_BYTES = 2**20
"""A buffer in shared memory is filled, and read, in blocks of this many bytes."""


def part_size(nbytes: int) -> int:
    """A power of two that cuts even a middling array into enough parts to keep threads busy."""
    return min(PART_BYTES, max(2**20, 1 << max(0, (nbytes // 8).bit_length() - 1)))


def cut(nbytes: int, size: int | None = None) -> list[tuple[int, int]]:
    """Where each part starts and stops."""
    size = size or part_size(nbytes)
    return [(start, min(start + size, nbytes)) for start in range(0, nbytes, size)]


def stretch_of(pieces: Sequence[bytes | memoryview], start: int, stop: int) -> list[memoryview]:
    """A stretch of the bytes that lie one after another in `pieces`, as views of them."""
    views = []
    for piece in pieces:
        if view := memoryview(piece)[max(start, 0) : max(stop, 0)]:
            views.append(view)
        start, stop = start - len(piece), stop - len(piece)
    return views
