"""Sparse matrices: making them, and their sums and products."""

import math
from collections.abc import Mapping
from typing import Any

from teleflop.arrays import SPARSE, SPARSE_DTYPES, DType, Shape, Spec, check_shape
from teleflop.errors import ShapeMismatch, TooLarge, about
from teleflop.ops.blas.options import Trans
from teleflop.ops.checks import (
    floating_dtype,
    refuse_bigint,
    require_integer,
    require_length,
    require_shape,
    vector,
    wrong_shape,
)
from teleflop.ops.op import Ints, Op, Signature
from teleflop.ops.operand import Form, Operand, Scalar, default

MAX_PRODUCT_COUNT = 2**31 - 2
"""Of the rows, the columns and the entries in a product of two sparse matrices, and in each."""
TERMS_AT_ONCE = 2**25
"""Such a product is made in blocks of rows that have about this many terms."""
SHORT_ROW, COLUMNS_AT_ONCE = 63, 32
"""With a dense operand, a GPU sums rows in pieces of so many entries, for so many of its columns.
The first is odd, to spread the pieces over the banks of shared memory."""

_SORTING_BYTES = 64  # for each entry, besides its value

_SORTED, _TERMS, _DENSE_TERMS = 2e3, 3e3, 2e5  # in a microsecond

_EXAMPLE = [[1, 0, 2], [0, 3, 0]]


def _matrix(operand: Operand) -> Spec:
    """A dense one serves as a sparse one of its elements that are not zero."""
    if len(operand.shape) != 2:
        raise wrong_shape(operand, "one matrix")
    nnz = math.prod(operand.shape) if operand.nnz is None else operand.nnz
    return Spec(floating_dtype([operand]), operand.shape, nnz=nnz)


def _sparse(dtype: DType, shape: Shape, nnz: int) -> Spec:
    return Spec(dtype, shape, nnz=min(nnz, math.prod(shape)))


def sorting_bytes(dtype: DType, entries: int) -> int:
    return entries * (_SORTING_BYTES + 2 * dtype.numpy.itemsize)


def piece_bytes(dtype: DType, rows: int, entries: int, columns: int = 1) -> int:
    """What a product with a dense operand takes, to cut rows into pieces and hold their sums."""
    sums = 2 * min(columns, COLUMNS_AT_ONCE) * dtype.numpy.itemsize
    return (rows + entries // SHORT_ROW) * (_SORTING_BYTES + sums)


class _SparseOp(Op):
    dtypes = SPARSE_DTYPES
    takes_sparse = ("a", "b")
    pure = True

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        return sum(spec.size for spec in specs.values() if spec.nnz) / _SORTED


class SparseMatmul(_SparseOp):
    """op(a) @ b, for a sparse a. The result is sparse if b is, and then stores no zeros.

    Where both are sparse, they and the result have fewer than 2^31 - 1 rows, columns and entries.
    """

    name = "sparse_matmul"
    pure = False
    example = {"a": _EXAMPLE, "b": [1, 10, 100]}
    answer = {"result": [201, 30]}

    a: Operand
    """op(a) has shape [m, k]. A dense one counts as a sparse one without its zeros."""
    b: Operand
    """A dense vector [k], or a dense or sparse matrix [k, n]."""
    trans: Trans = Trans.NONE

    @classmethod
    def is_pure_for(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> bool:
        return outputs["result"].nnz is None

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        b = specs["b"]
        return specs["a"].size * b.size / (b.shape[0] or 1) / (_TERMS if b.nnz else _DENSE_TERMS)

    def check(self) -> Signature:
        a, b, dtype = _matrix(self.a), self.b, floating_dtype([self.a, self.b])
        if len(b.shape) not in (1, 2):
            raise wrong_shape(b, "a vector or one matrix")
        m, k = self.trans.applied(*a.shape)
        if b.shape[0] != k:
            raise ShapeMismatch(
                f"b has shape {list(b.shape)}, but op(a) has {k} columns: a has shape "
                f"{list(a.shape)}.{self.trans.advice('trans', m == b.shape[0])}",
                field="b",
            )
        shape = (m, *b.shape[1:])
        scratch = sorting_bytes(dtype, a.size) if self.trans is not Trans.NONE else 0
        if b.nnz is None:
            scratch += piece_bytes(dtype, m, a.size, math.prod(b.shape[1:]))
            return Signature({"result": Spec(dtype, shape)}, dtype, scratch=scratch)
        if max(*shape, k) > MAX_PRODUCT_COUNT:
            raise too_many(f"The matrices have shapes {list(a.shape)} and {list(b.shape)}")
        # Any bound on the entries is far too large, so the plan has a guess.
        terms = a.size * b.nnz // max(k, 1)
        scratch += sorting_bytes(dtype, min(terms, TERMS_AT_ONCE))
        result = _sparse(dtype, shape, min(terms, a.size + b.nnz))
        return Signature({"result": result}, dtype, scratch=scratch, may_grow=True)


def too_many(found: str) -> TooLarge:
    return TooLarge(
        f"{found}. A product of two sparse matrices is limited to {MAX_PRODUCT_COUNT} rows, "
        "columns and entries. Multiply a by a dense b, or a block of its rows at a time."
    )


class SparseAdd(_SparseOp):
    """alpha * a + beta * b, for sparse matrices. The result is sparse, and stores no zeros."""

    name = "sparse_add"
    example = {"a": _EXAMPLE, "b": [[1, 0, 0], [0, 0, 4]], "beta": -1}
    answer = {"result": [[0, 0, 2], [0, 3, -4]]}

    a: Operand
    """Shape [m, n]. A dense one counts as a sparse one without its zeros."""
    b: Operand
    """Likewise."""
    alpha: Scalar = default(1)
    beta: Scalar = default(1)

    def check(self) -> Signature:
        entries = _matrix(self.a).size + _matrix(self.b).size
        require_shape(self.b, self.a.shape, "a has")
        dtype = floating_dtype([self.a, self.b], [self.alpha, self.beta])
        result = _sparse(dtype, self.a.shape, entries)
        return Signature({"result": result}, dtype, scratch=sorting_bytes(dtype, entries))


class _Unary(_SparseOp):
    a: Operand
    """Shape [m, n]. A dense one counts as a sparse one without its zeros."""


class SparseTranspose(_Unary):
    """The transpose of a sparse matrix, as a sparse matrix."""

    name = "sparse_transpose"
    example = {"a": _EXAMPLE}
    answer = {"result": [[1, 0], [0, 3], [2, 0]]}

    def check(self) -> Signature:
        a = _matrix(self.a)
        result = _sparse(a.dtype, a.shape[::-1], a.size)
        return Signature({"result": result}, a.dtype, scratch=sorting_bytes(a.dtype, a.size))


class SparseDiagonal(_Unary):
    """The main diagonal of a sparse matrix, as a dense vector."""

    name = "sparse_diagonal"
    example = {"a": _EXAMPLE}
    answer = {"result": [1, 3]}

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        return 0

    def check(self) -> Signature:
        a = _matrix(self.a)
        return Signature({"result": Spec(a.dtype, (min(a.shape),))}, a.dtype)


class SparseToDense(_Unary):
    """A sparse matrix as a dense one."""

    name = "sparse_to_dense"
    example = {"a": _EXAMPLE}
    answer = {"result": _EXAMPLE}

    def check(self) -> Signature:
        a = _matrix(self.a)
        result = Spec(a.dtype, a.shape)
        return Signature({"result": result}, a.dtype, scratch=sorting_bytes(a.dtype, a.size))


class SparseFromCoo(_SparseOp):
    """The sparse matrix that has values[i] at (rows[i], columns[i]).

    The entries may come in any order. Those at one place add, and zeros are stored.
    """

    name = "sparse_from_coo"
    can_fail = True
    forms = {"rows": Form.VECTOR, "columns": Form.VECTOR, "values": Form.VECTOR}
    index_fields = ("rows", "columns")
    plain_integers = ("shape",)
    example = {"rows": [1, 0, 1], "columns": [2, 0, 2], "values": [5, 7, 1], "shape": [2, 3]}
    answer = {"result": [[7, 0, 0], [0, 0, 6]]}

    rows: Operand
    """A vector of indices."""
    columns: Operand
    """Likewise."""
    values: Operand
    """A vector of the same length."""
    shape: Ints
    """[m, n]."""

    def check(self) -> Signature:
        entries, dtype = vector(self.values), floating_dtype([self.values])
        with about("shape"):
            SPARSE.check_shape(shape := check_shape(self.shape))
        indices = {"rows": self.rows, "columns": self.columns}
        for each in indices.values():
            require_integer(each)
            refuse_bigint(each)
            require_length(each, entries, f"values has {entries}")
        dtypes = {name: each.dtype or DType.INT64 for name, each in indices.items()}
        result = _sparse(dtype, shape, entries)
        return Signature({"result": result}, dtype, dtypes, scratch=sorting_bytes(dtype, entries))
