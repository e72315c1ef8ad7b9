"""Cuts an array of shape [outer, length, inner] into tiles, so that NumPy's temporaries are small.

A line runs along the middle axis. A group is some whole lines, and a tile is a stretch of a group.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import Shape

TILE = 2**16
"""Elements. So many stay in a cache, and take longer than Python does to ask for them."""
_LEAST_WIDTH = 256  # neighbouring lines, so that memory is read in runs

Index = tuple[slice, slice, slice]


def cuts(length: int, most: int = TILE) -> list[slice]:
    """Even nothing has one."""
    most = max(1, most)
    return [slice(start, min(length, start + most)) for start in range(0, length or 1, most)]


def groups(shape: Shape) -> Iterator[Index]:
    outer, length, inner = (max(1, n) for n in shape)
    width = min(inner, max(_LEAST_WIDTH, TILE // length))
    return product(cuts(outer, TILE // (length * width)), [slice(None)], cuts(inner, width))


def stretches(shape: Shape) -> list[slice]:
    """Along the lines of a group of this shape."""
    return cuts(shape[1], TILE // max(1, shape[0] * shape[2]))


def tiles(shape: Shape) -> Iterator[Index]:
    """Those of a line come in order."""
    for outer, _, inner in groups(shape):
        own = outer.stop - outer.start, shape[1], inner.stop - inner.start
        yield from ((outer, along, inner) for along in stretches(own))


def by_groups(reduce: Callable[[NDArray[Any]], NDArray[Any]], cube: NDArray[Any]) -> NDArray[Any]:
    """The [outer, inner] values that `reduce` gives for the lines of each group."""
    if cube.size <= TILE:
        return reduce(cube)
    result = None
    for index in groups(cube.shape):
        values = reduce(group := cube[index])
        result = np.empty(cube.shape[::2], values.dtype) if result is None else result
        result[index[::2]] = values.reshape(group.shape[::2])
    assert result is not None
    return result
