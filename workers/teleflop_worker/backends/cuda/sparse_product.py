"""A sparse matrix times a dense one, summed in an order that follows from its pattern alone."""

from typing import Any, NamedTuple

import cupy

from teleflop.ops.sparse import COLUMNS_AT_ONCE, SHORT_ROW
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.cuda.launcher import THREADS, Kernel, blocks_for
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.entries import in_pieces
from teleflop_worker.backends.interface import Array, Backend

_ELEMENTS_AT_ONCE = 2**18
"""A matrix with few rows takes more columns at a time, to give a launch this much to do."""


class _Level(NamedTuple):
    indptr: Array
    rows: int
    column_major: Kernel
    row_major: Kernel


class Product:
    """Long rows are cut into short pieces, which share the work evenly. Each further level adds up
    the sums of the one before, again in pieces, until one is left for each row."""

    def __init__(self, backend: Backend, loader: Loader, a: DeviceCsr) -> None:
        """`a` has entries, and must outlive this."""
        self._entries = a.data.data.ptr, a.indices.data.ptr
        self._levels = []
        for n, indptr in enumerate(in_pieces(backend, a.indptr, SHORT_ROW)):
            variant = {"DTYPE": a.dtype.name, "INDEX": indptr.dtype.name, "WEIGHTED": int(n == 0)}
            kernels = (
                loader.kernel("sparse/short_rows.cu", name, **variant)
                for name in ("column_major", "row_major")
            )
            self._levels.append(_Level(indptr, len(indptr) - 1, *kernels))
        self._rows = a.shape[0]
        self._width = max(COLUMNS_AT_ONCE, _ELEMENTS_AT_ONCE // self._levels[0].rows)
        self.footprint = sum(x.indptr.nbytes for x in self._levels if x.indptr is not a.indptr)

    def __call__(self, x: Array) -> Array:
        """x is contiguous and not empty, and the result has its order."""
        columns = x.size // len(x)
        by_rows = columns > 1 and x.flags.c_contiguous
        y = cupy.ndarray((self._rows, *x.shape[1:]), x.dtype, None, None, "C" if by_rows else "F")

        def from_column(array: Array, first: int) -> tuple[int, int]:
            """An address, and the pitch."""
            start, pitch = (first, columns) if by_rows else (first * len(array), len(array))
            return array.data.ptr + start * array.itemsize, pitch

        for first in range(0, columns, self._width):
            width, source = min(self._width, columns - first), from_column(x, first)
            held: list[Any] = []  # The sums that a level reads, and those that it writes.
            for level in self._levels:
                if level is self._levels[-1]:
                    target = from_column(y, first)
                else:
                    del held[:-1]
                    held.append(cupy.cuda.alloc(level.rows * width * x.itemsize))
                    target = held[-1].ptr, width if by_rows else level.rows
                if by_rows:
                    kernel, blocks = level.row_major, blocks_for(level.rows * width)
                else:
                    kernel, blocks = level.column_major, blocks_for(level.rows) * width
                matrix = *self._entries, level.indptr.data.ptr, level.rows
                kernel(blocks, THREADS, *matrix, width, *source, *target)
                source = target
        return y
