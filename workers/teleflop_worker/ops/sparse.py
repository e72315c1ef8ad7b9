"""Sparse matrices. An entry's place is its position in the dense matrix, in row-major order."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest, TooLarge
from teleflop.ops.sparse import MAX_PRODUCT_COUNT, TERMS_AT_ONCE, too_many
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.entries import assembled, nonzeros, picked, rows_of, without_zeros
from teleflop_worker.backends.interface import Array, Backend, Flag, Scalar
from teleflop_worker.backends.lines import Lines
from teleflop_worker.ops.arrays.elementwise import evaluate
from teleflop_worker.ops.context import Context

Matrix = DeviceCsr | Array

_TRANS = {"none": Flag.NO_TRANS, "transpose": Flag.TRANS, "conjugate": Flag.CONJ_TRANS}


def sparse_matmul(context: Context, *, a: Matrix, b: Matrix, trans: str) -> Matrix:
    backend = context.backend
    a = as_sparse(backend, a)
    if not isinstance(b, DeviceCsr):
        return backend.sparse.product(a, b, _TRANS[trans])
    if max(a.nnz, b.nnz) > MAX_PRODUCT_COUNT:
        raise too_many(f"The matrices have {a.nnz} and {b.nnz} entries")
    if trans != "none":
        a = backend.sparse.transpose(a, _TRANS[trans])
    shape, blocks, nnz = (a.shape[0], b.shape[1]), [], 0
    if not (a.nnz and b.nnz):
        nowhere = backend.xp.empty(0, np.int64)
        return _at_places(backend, shape, nowhere, backend.xp.empty(0, a.dtype))
    for rows in _blocks(backend, a, b):
        blocks.append(without_zeros(backend, backend.sparse.multiply(rows, b)))
        nnz += blocks[-1].nnz
        _check_size(Spec(DType.of(a.dtype), shape, nnz=nnz), context.growth_limit)
        context.progress()
    return _stacked(backend, shape, blocks)


def sparse_add(backend: Backend, *, a: Matrix, b: Matrix, alpha: Scalar, beta: Scalar) -> DeviceCsr:
    terms = [(as_sparse(backend, a), alpha), (as_sparse(backend, b), beta)]
    places = backend.xp.concatenate([_places(backend, each) for each, _ in terms])
    values = backend.xp.concatenate([_scaled(backend, each.data, by) for each, by in terms])
    return without_zeros(backend, _summed(backend, a.shape, places, values))


def sparse_transpose(backend: Backend, *, a: Matrix) -> DeviceCsr:
    return backend.sparse.transpose(as_sparse(backend, a))


def sparse_diagonal(backend: Backend, *, a: Matrix) -> Array:
    return backend.sparse.diagonal(as_sparse(backend, a))


def sparse_to_dense(backend: Backend, *, a: Matrix) -> Array:
    if not isinstance(a, DeviceCsr):
        return a
    result = backend.xp.zeros(a.shape, a.dtype)
    _scatter(backend, "set", result.ravel(), _places(backend, a), a.data)
    return result


def sparse_from_coo(
    backend: Backend, *, rows: Array, columns: Array, values: Array, shape: Sequence[int]
) -> DeviceCsr:
    m, n = shape
    rows, columns = _checked(backend, "rows", rows, m), _checked(backend, "columns", columns, n)
    return _summed(backend, (m, n), _place(backend, rows, columns, n), values)


def as_sparse(backend: Backend, a: Matrix) -> DeviceCsr:
    if isinstance(a, DeviceCsr):
        return a
    places = nonzeros(backend, values := a.ravel())
    return _at_places(backend, a.shape, places, picked(backend, values, places))


def _checked(backend: Backend, field: str, indices: Array, length: int) -> Array:
    """As int64, in which a uint64 that is too large is negative."""
    wide = backend.cast(indices, DType.INT64)
    is_outside = evaluate(backend, "(i < 0) | (i >= n)", i=wide, n=np.array(length))
    if len(outside := nonzeros(backend, is_outside)):
        at = backend.download(outside[:1]).item()
        raise InvalidRequest(
            f"{field}[{at}] is {backend.download(indices[at : at + 1]).item()}, but the matrix "
            f"has {length} {field}, counted from 0.",
            field=field,
        )
    return wide


def _place(backend: Backend, rows: Array, columns: Array, width: int) -> Array:
    return evaluate(backend, "i * n + j", i=rows, j=columns, n=np.array(width))


def _places(backend: Backend, a: DeviceCsr) -> Array:
    return _place(backend, rows_of(backend, a), a.indices, a.shape[1])


def _at_places(backend: Backend, shape: Shape, places: Array, values: Array) -> DeviceCsr:
    """The places ascend strictly."""
    named = {"p": places, "n": np.array(shape[1])}
    rows, columns = evaluate(backend, "p // n", **named), evaluate(backend, "p % n", **named)
    return assembled(backend, shape, rows, columns, values)


def _summed(backend: Backend, shape: Shape, places: Array, values: Array) -> DeviceCsr:
    """The places come in any order, and may repeat."""
    xp = backend.xp
    ordered = xp.sort(places)
    before = xp.concatenate([backend.upload(np.array([-1])), ordered])[:-1]
    distinct = picked(
        backend, ordered, nonzeros(backend, evaluate(backend, "p != q", p=ordered, q=before))
    )
    del ordered, before
    sums = xp.zeros(len(distinct), values.dtype)
    _scatter(backend, "add", sums, backend.arrays.searchsorted(distinct, places, "left"), values)
    return _at_places(backend, shape, distinct, sums)


def _scatter(backend: Backend, mode: str, vector: Array, positions: Array, values: Array) -> None:
    if len(values):
        lines, unused = Lines(1, len(vector), 1, vector.shape, "C"), backend.xp.empty((), bool)
        backend.arrays.scatter(mode, vector, lines, positions.view(np.uint64), values, unused)


def _scaled(backend: Backend, values: Array, factor: Scalar) -> Array:
    """Times a complex 1, an infinity would gain a NaN."""
    return evaluate(backend, "where(k == 1, x, k * x)", x=values, k=factor)


def _blocks(backend: Backend, a: DeviceCsr, b: DeviceCsr) -> Iterator[DeviceCsr]:
    """The rows of a, in runs that each have entries, and give a @ b a bounded number of terms."""
    lengths = evaluate(backend, "q - p", p=b.indptr[:-1], q=b.indptr[1:])
    lines = Lines(1, a.nnz, 1, (a.nnz,), "C")
    terms = backend.arrays.scan("sum", picked(backend, lengths, a.indices), lines)
    marks = backend.xp.arange(0, backend.download(terms[-1:]).item(), TERMS_AT_ONCE, np.int64)[1:]
    entries = backend.arrays.searchsorted(terms, marks, "right").astype(a.indptr.dtype)
    del lengths, terms
    # A run starts with the row that has the entry at which a mark is passed.
    rows = backend.arrays.searchsorted(a.indptr[1:], entries, "right")
    firsts, starts = backend.download(rows), backend.download(picked(backend, a.indptr, rows))
    cuts = {
        (0, 0),
        (a.shape[0], a.nnz),
        *zip(firsts[starts > 0].tolist(), starts[starts > 0].tolist(), strict=True),
    }
    for (first, start), (end, stop) in pairwise(sorted(cuts)):
        indptr = _shifted(backend, a.indptr[first : end + 1], -start)
        yield DeviceCsr(
            (end - first, a.shape[1]),
            a.data[start:stop].copy(),
            a.indices[start:stop].copy(),
            indptr,
        )


def _stacked(backend: Backend, shape: Shape, blocks: Sequence[DeviceCsr]) -> DeviceCsr:
    if len(blocks) == 1:
        return blocks[0]
    starts = accumulate((block.nnz for block in blocks), initial=0)
    ends = [
        _shifted(backend, block.indptr[1:], start)
        for block, start in zip(blocks, starts, strict=False)
    ]
    data, indices = [block.data for block in blocks], [block.indices for block in blocks]
    return DeviceCsr(
        shape, *map(backend.xp.concatenate, (data, indices, [blocks[0].indptr[:1], *ends]))
    )


def _shifted(backend: Backend, offsets: Array, by: int) -> Array:
    return evaluate(backend, "p + k", p=offsets, k=np.array(by, offsets.dtype))


def _check_size(so_far: Spec, limit: int | None) -> None:
    if so_far.size > MAX_PRODUCT_COUNT:
        raise too_many(f"The product has at least {so_far.size} entries")
    if limit and so_far.nbytes > limit:
        raise TooLarge(
            f"The product has at least {so_far.size} entries, which is past the limit of {limit} "
            "bytes (TELEFLOP_MAX_ARRAY_BYTES)."
        )
