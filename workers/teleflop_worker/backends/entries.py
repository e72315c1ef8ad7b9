"""Reads and builds sparse matrices entry by entry, with the array kernels of any backend."""

from collections.abc import Iterator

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


def in_pieces(backend: Backend, indptr: Array, longest: int) -> Iterator[Array]:
    """The offsets of each level of a sum over every row, in runs of at most `longest` terms.

    The first level's terms are the entries, and the last one's runs are the rows. This waits.
    """
    while backend.download((indptr[1:] - indptr[:-1]).max()) > longest:
        firsts = _offsets(backend, -((indptr[:-1] - indptr[1:]) // longest))
        pieces = backend.xp.arange(_last(backend, firsts) + 1, dtype=np.int64)
        rows = backend.arrays.searchsorted(firsts[1:], pieces, "right")
        pieces -= picked(backend, firsts, rows)
        yield (picked(backend, indptr, rows) + pieces * longest).astype(indptr.dtype)
        indptr = firsts.astype(indptr.dtype)
    yield indptr


def multiplied(backend: Backend, a: DeviceCsr, b: DeviceCsr) -> DeviceCsr:
    """a @ b, by expanding its terms, sorting them by place and compressing those of each place.

    That last is a sparse product: of a's factors, in a row for each place, with the values of b.
    """
    xp, width = backend.xp, b.shape[1]
    firsts = _offsets(backend, picked(backend, b.indptr[1:] - b.indptr[:-1], a.indices))
    count = _last(backend, firsts)
    index = index_dtype((b.nnz, a.nnz), count)
    of_b = xp.arange(count, dtype=np.int64)
    of_a = backend.arrays.searchsorted(firsts[1:], of_b, "right").astype(index)
    of_b += picked(backend, picked(backend, b.indptr, a.indices) - firsts[:-1], of_a)
    of_b = of_b.astype(index)
    places = picked(backend, rows_of(backend, a) * width, of_a)
    places += picked(backend, b.indices, of_b)

    order = xp.argsort(places, kind="stable")
    places, of_a, of_b = (picked(backend, each, order) for each in (places, of_a, of_b))
    del order
    is_edge = xp.ones(count + 1, bool)
    is_edge[1:-1] = places[1:] != places[:-1]
    edges = nonzeros(backend, is_edge).astype(index)
    places = picked(backend, places, edges[:-1])

    factors = DeviceCsr((len(places), b.nnz), picked(backend, a.data, of_a), of_b, edges)
    sums = backend.sparse.product(factors, b.data)
    return assembled(backend, (a.shape[0], width), places // width, places % width, sums)


def _offsets(backend: Backend, counts: Array) -> Array:
    """0 and the running sums, as int64."""
    sums = backend.arrays.scan("sum", counts, Lines(1, len(counts), 1, counts.shape, "C"))
    return backend.xp.concatenate([backend.xp.zeros(1, np.int64), sums])


def _last(backend: Backend, vector: Array) -> int:
    return int(backend.download(vector[-1:]).item())
