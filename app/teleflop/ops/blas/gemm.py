"""The general matrix product, as BLAS has it and as NumPy does."""

import math
from enum import StrEnum

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import ShapeMismatch, UnsupportedDtype
from teleflop.ops.arrays.options import NUMBERS, common_dtype
from teleflop.ops.blas.options import Routine, Trans
from teleflop.ops.checks import FLOATING, broadcast, matrices, wrong_shape
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Operand, Scalar, default


class Precision(StrEnum):
    """`tf32` lets a GPU round float32 inputs to 11 significant bits, for its tensor cores."""

    FULL = "full"
    TF32 = "tf32"


def _stacked(shape: Shape, batch: Shape) -> int:
    """The elements of a stack's copy, which BLAS needs if it is broadcast or column-major."""
    return math.prod((*batch, *shape[-2:])) if math.prod(shape[:-2]) != 1 else 0


class Gemm(Routine):
    """Matrix times matrix: alpha * op(a) @ op(b) + beta * c.

    Leading axes are a batch, and broadcast as in NumPy. float16 is accumulated in float32.
    """

    name = "gemm"
    dtypes = (DType.FLOAT16, *FLOATING)
    example = {"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]], "alpha": 2}
    answer = {"result": [[38, 44], [86, 100]]}

    a: Operand
    """op(a) has shape [..., m, k]."""
    b: Operand
    """op(b) has shape [..., k, n]."""
    c: Operand | None = None
    """Shape [..., m, n]. Not read where beta is 0."""
    alpha: Scalar = default(1)
    beta: Scalar = default(1)
    trans_a: Trans = Trans.NONE
    trans_b: Trans = Trans.NONE
    precision: Precision = Precision.FULL

    def check(self) -> Signature:
        self.check_beta(self.beta, self.c, "c")
        dtype = self.common_dtype()
        if self.precision is Precision.TF32 and dtype.real is not DType.FLOAT32:
            raise UnsupportedDtype(
                f"tf32 applies to float32 and complex64, but the operands are {dtype}.",
                field="precision",
            )
        batch_a, *sides_a = matrices(self.a)
        batch_b, *sides_b = matrices(self.b)
        m, k = self.trans_a.applied(*sides_a)
        rows, n = self.trans_b.applied(*sides_b)
        if rows != k:
            advice = self.trans_b.advice("trans_b", n == k)
            advice = advice or self.trans_a.advice("trans_a", m == rows)
            raise ShapeMismatch(
                f"op(b) has {rows} rows, but op(a) has {k} columns: a has shape "
                f"{list(self.a.shape)} and b has shape {list(self.b.shape)}.{advice}",
                field="b",
            )
        batches = {"a": batch_a, "b": batch_b}
        if self.c is not None:
            batches["c"], *sides_c = matrices(self.c)
            if sides_c != [m, n]:
                raise ShapeMismatch(
                    f"c has shape {list(self.c.shape)}, but the product is {m} by {n}.", field="c"
                )
        result = Spec(dtype, (*broadcast("batch axes", **batches), m, n))
        scalar = DType.FLOAT32 if dtype is DType.FLOAT16 else dtype
        # BLAS conjugates only what it also transposes, so such a matrix may be turned first.
        copies = sum(
            _stacked(x.shape, result.shape[:-2])
            or math.prod(x.shape) * (trans is Trans.CONJUGATE and dtype.is_complex)
            for x, trans in ((self.a, self.trans_a), (self.b, self.trans_b))
        )
        scalars, scratch = {"alpha": scalar, "beta": scalar}, copies * dtype.numpy.itemsize
        return Signature({"result": result}, dtype, scalars, scratch=scratch)


class Matmul(Op):
    """a @ b, as in NumPy. Integers are exact and wrap around, and bools give bools.

    Leading axes are a batch, and broadcast. A vector counts as a row in a, and as a column in b.
    """

    name = "matmul"
    dtypes = NUMBERS
    pure = True
    plain_integers = ("a", "b", "result")
    example = {"a": {"dtype": "int8", "shape": [2, 2], "data": [1, 2, 100, 4]}, "b": [2, 1]}
    answer = {"result": [4, -52]}

    a: Operand
    """Shape [..., m, k] or [k]."""
    b: Operand
    """Shape [..., k, n] or [k]."""

    def check(self) -> Signature:
        a, b, dtype = self.a.shape, self.b.shape, common_dtype(self.a, self.b)
        if not (a and b):
            raise wrong_shape(self.b if a else self.a, "a vector or a matrix")
        if (rows := b[-2:][0]) != a[-1]:
            raise ShapeMismatch(
                f"b has {rows} rows, but a has {a[-1]} columns: a has shape {list(a)} and b has "
                f"shape {list(b)}.",
                field="b",
            )
        batch = broadcast("batch axes", a=a[:-2], b=b[:-2])
        result = Spec(dtype, (*batch, *a[-2:-1], *b[1:][-1:]))
        copies = _stacked(a, batch) + _stacked(b, batch)
        if dtype.is_inexact:
            return Signature({"result": result}, dtype, scratch=copies * dtype.numpy.itemsize)
        # Integers are multiplied in digits of two bytes, each of which is held as a float64.
        digits = -(-dtype.numpy.itemsize // 2)
        held = 3 * math.prod(a) + (1 + digits) * math.prod(b) + 3 * result.size
        return Signature({"result": result}, dtype, scratch=8 * (held + copies))
