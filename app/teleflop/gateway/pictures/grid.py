"""Gathers the extremes of a matrix into cells, from ranges of its memory."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Places = int | NDArray[np.int64]
"""The flat index in memory of the first of a stretch of elements, or that of each element."""


class Flag(IntEnum):
    """What a cell holds. READ stays on the server."""

    NOTHING_FINITE = 1
    NAN = 2
    POSITIVE_INFINITY = 4
    NEGATIVE_INFINITY = 8
    READ = 16


class Grid:
    """Cells of `steps` elements over a row-major matrix of `shape`. A stack is overlaid."""

    def __init__(self, shape: Sequence[int], steps: Sequence[int]) -> None:
        self._shape, self.steps = shape, list(steps)
        cells = [-(-length // step) for length, step in zip(shape, steps, strict=True)]
        self.low, self.high = np.full(cells, np.nan), np.full(cells, np.nan)
        self.flags = np.zeros(cells, np.uint8)
        self.counts = dict.fromkeys(Flag, 0)

    def add(self, places: Places, values: Floats) -> None:
        if isinstance(places, np.ndarray):
            edges, cells = np.arange(len(values)), self._cells(places)
        else:
            edges, cells = self._runs(places, places + len(values))
        flags = self.flags.ravel()
        flags[cells] |= Flag.READ.value
        self.counts[Flag.READ] += len(values)
        if not (finite := np.isfinite(values)).all():
            for flag, found in (
                (Flag.NAN, np.isnan(values)),
                (Flag.POSITIVE_INFINITY, values == np.inf),
                (Flag.NEGATIVE_INFINITY, values == -np.inf),
            ):
                self.counts[flag] += int(np.count_nonzero(found))
                flags[cells[np.logical_or.reduceat(found, edges)]] |= flag.value
            values = np.where(finite, values, np.nan)
        for extreme, kept in ((np.fmin, self.low), (np.fmax, self.high)):
            of_runs = values if len(edges) == len(values) else extreme.reduceat(values, edges)
            extreme.at(kept.ravel(), cells, of_runs)

    def close_gaps(self) -> None:
        """After sampling, join neighbouring cells until something was read in each."""
        while not self.flags.all() and self.flags.size > 1:
            axis = max(
                (axis for axis, cells in enumerate(self.flags.shape) if cells > 1),
                key=lambda axis: _pairs(np.bitwise_or, self.flags, axis).astype(bool).mean(),
            )
            self.low, self.high = _pairs(np.fmin, self.low, axis), _pairs(np.fmax, self.high, axis)
            self.flags = _pairs(np.bitwise_or, self.flags, axis)
            self.steps[axis] *= 2

    def _cells(self, places: NDArray[np.int64]) -> NDArray[Any]:
        (rows, columns), (down, across) = np.divmod(places, self._shape[1]), self.steps
        return np.ravel_multi_index((rows // down, columns // across), self.flags.shape)

    def _runs(self, start: int, stop: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Cuts a range into runs that each lie in one cell: their offsets, and those cells."""
        (height, length), (down, across) = self._shape, self.steps
        rows = np.arange(start // length, (stop - 1) // length + 1)[:, None]
        columns = np.arange(self.flags.shape[1])
        edges = (rows * length - start + columns * across).ravel()
        cells = (rows % height // down * len(columns) + columns).ravel()
        inside = slice(edges.searchsorted(0, "right") - 1, edges.searchsorted(stop - start))
        edges[inside.start] = 0
        return edges[inside], cells[inside]


def _pairs(function: np.ufunc, cells: NDArray[Any], axis: int) -> NDArray[Any]:
    return function.reduceat(cells, np.arange(0, cells.shape[axis], 2), axis)
