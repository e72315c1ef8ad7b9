"""Reads and builds sparse matrices entry by entry, with the array kernels of any backend."""

import numpy as np

from teleflop.arrays import DType, Shape, index_dtype
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.lines import Lines


def picked(backend: Backend, vector: Array, positions: Array) -> Array:
    """vector[positions], which are known to be in range."""
    return backend.arrays.take(
        vector, Lines(1, len(vector), 1, positions.shape, "C"), positions, None
    )


def rows_of(backend: Backend, a: DeviceCsr) -> Array:
    """The row of each entry, as int64."""
    entries = backend.xp.arange(a.nnz, dtype=a.indptr.dtype)
    return backend.arrays.searchsorted(a.indptr[1:], entries, "right")


def assembled(
    backend: Backend, shape: Shape, rows: Array, columns: Array, data: Array
) -> DeviceCsr:
    """From entries in row-major order, no two of which have one place."""
    every_row = backend.xp.arange(shape[0] + 1, dtype=rows.dtype)
    indptr, index = (
        backend.arrays.searchsorted(rows, every_row, "left"),
        index_dtype(shape, len(data)),
    )
    return DeviceCsr(
        shape, data, columns.astype(index, copy=False), indptr.astype(index, copy=False)
    )


def nonzeros(backend: Backend, vector: Array) -> Array:
    """The positions of the elements that are not zero. This waits for the device."""
    is_nonzero = vector if vector.dtype == np.bool else backend.cast(vector, DType.BOOL)
    lines = Lines(1, len(vector), 1, vector.shape, "C")
    counts = backend.arrays.scan("sum", is_nonzero, lines)
    count = int(backend.download(counts[-1:]).sum())
    return backend.arrays.searchsorted(counts, backend.xp.arange(count, dtype=np.int64), "right")


def without_zeros(backend: Backend, a: DeviceCsr) -> DeviceCsr:
    if len(kept := nonzeros(backend, a.data)) == a.nnz:
        return a
    vectors = rows_of(backend, a), a.indices, a.data
    return assembled(backend, a.shape, *[picked(backend, each, kept) for each in vectors])
