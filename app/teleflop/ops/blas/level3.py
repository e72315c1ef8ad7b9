"""BLAS level 3, for symmetric, Hermitian and triangular matrices."""

from teleflop.arrays import DType, Shape
from teleflop.errors import InvalidRequest, ShapeMismatch
from teleflop.ops.blas.options import Routine, Side, Trans, Uplo
from teleflop.ops.checks import matrix, require_shape, square
from teleflop.ops.op import Signature
from teleflop.ops.operand import Operand, Scalar, default

_A = [[1, 2], [0, 3]]


class Sided(Routine):
    a: Operand
    """Square."""
    b: Operand
    """Its shape is the result's."""
    alpha: Scalar = default(1)
    side: Side = Side.LEFT
    uplo: Uplo = Uplo.UPPER

    def check(self) -> Signature:
        n, (rows, columns) = square(self.a), matrix(self.b)
        is_left = self.side is Side.LEFT
        meeting, other = (rows, columns) if is_left else (columns, rows)
        if meeting != n:
            advice = f' Did you mean side="{"right" if is_left else "left"}"?' if other == n else ""
            raise ShapeMismatch(
                f"b has {meeting} {'rows' if is_left else 'columns'}, but a is {n} by {n}.{advice}",
                field="b",
            )
        return self.giving(self.b.shape)


class Symm(Sided):
    """alpha * a @ b + beta * c, or alpha * b @ a + beta * c, for a symmetric a."""

    name = "symm"
    example, answer = {"a": _A, "b": [[1], [1]]}, {"result": [[3], [5]]}

    c: Operand | None = None
    """Not read where beta is 0."""
    beta: Scalar = default(1)

    def check(self) -> Signature:
        signature = super().check()
        self.check_beta(self.beta, self.c, "c")
        require_shape(self.c, self.b.shape, "b has")
        return signature


class Hemm(Symm):
    """symm for a Hermitian a. Its diagonal is taken as real."""

    name = "hemm"
    example = {"a": [[1, "2j"], [0, 3]], "b": [[1], [1]]}
    answer = {"result": [[1 + 2j], [3 - 2j]]}

    def copied(self, result: Shape, dtype: DType) -> list[Shape]:
        return [self.a.shape] * dtype.is_complex


class Trmm(Sided):
    """alpha * op(a) @ b, or alpha * b @ op(a), for a triangular a."""

    name = "trmm"
    example, answer = {"a": _A, "b": [[1], [2]]}, {"result": [[5], [6]]}

    trans: Trans = Trans.NONE
    unit_diagonal: bool = False
    """Whether the diagonal is taken as ones, and not read."""


class Trsm(Trmm):
    """Solves op(a) @ result = alpha * b, or result @ op(a) = alpha * b, for a triangular a.

    A zero on its diagonal fails the job.
    """

    name = "trsm"
    pure = False
    example, answer = {"a": _A, "b": [[5], [6]]}, {"result": [[1], [2]]}


class Syrk(Routine):
    """alpha * op(a) @ op(a).T + beta * c, for a symmetric c."""

    name = "syrk"
    example, answer = {"a": _A}, {"result": [[5, 6], [6, 9]]}

    a: Operand
    c: Operand | None = None
    """Its other triangle is returned as it was. Without c, the result has both."""
    alpha: Scalar = default(1)
    beta: Scalar = default(1)
    uplo: Uplo = Uplo.UPPER
    trans: Trans = Trans.NONE

    def check(self) -> Signature:
        n = self.trans.applied(*matrix(self.a))[0]
        signature = self.giving((n, n))
        self.check_beta(self.beta, self.c, "c")
        require_shape(self.c, (n, n), f"op(a) has {n} rows")
        allowed = Trans.CONJUGATE if self.real_scalars else Trans.TRANSPOSE
        if signature.dtype.is_complex and self.trans not in (Trans.NONE, allowed):
            raise InvalidRequest(
                f'On complex numbers, {self.name} takes trans="none" or "{allowed}".', field="trans"
            )
        return signature


class Herk(Syrk):
    """alpha * op(a) @ op(a).H + beta * c, for a Hermitian c and real alpha and beta."""

    name, real_scalars = "herk", ("alpha", "beta")
    example, answer = {"a": [[1], ["2j"]]}, {"result": [[1, -2j], [2j, 4]]}


class Syr2k(Syrk):
    """alpha * (op(a) @ op(b).T + op(b) @ op(a).T) + beta * c, for a symmetric c."""

    name = "syr2k"
    example, answer = {"a": [[1], [2]], "b": [[1], [0]]}, {"result": [[2, 2], [2, 0]]}

    b: Operand
    """Of the same shape as a."""

    def check(self) -> Signature:
        signature = super().check()
        require_shape(self.b, self.a.shape, "a has")
        return signature

    def copied(self, result: Shape, dtype: DType) -> list[Shape]:
        return [self.b.shape]


class Her2k(Syr2k):
    """alpha * op(a) @ op(b).H + conj(alpha) * op(b) @ op(a).H + beta * c, for a real beta."""

    name, real_scalars = "her2k", ("beta",)
    example, answer = {"a": [[1], ["2j"]], "b": [[1], [0]]}, {"result": [[2, -2j], [2j, 0]]}
