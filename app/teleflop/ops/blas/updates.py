"""BLAS level 2: updates of rank 1 and 2."""

from teleflop.arrays import DType, Shape
from teleflop.ops.blas.options import PACKING, Routine, Storage, Uplo
from teleflop.ops.checks import require_length, require_shape, vector
from teleflop.ops.op import Signature
from teleflop.ops.operand import Operand, Scalar, default


class Ger(Routine):
    """The outer product: alpha * x[i] * y[j] + a[i, j]."""

    name = "ger"
    example, answer = {"x": [1, 2], "y": [3, 4, 5]}, {"result": [[3, 4, 5], [6, 8, 10]]}

    x: Operand
    y: Operand
    a: Operand | None = None
    alpha: Scalar = default(1)
    conjugate: bool = False
    """Whether y is conjugated."""

    def check(self) -> Signature:
        shape = (vector(self.x), vector(self.y))
        require_shape(self.a, shape, "of the lengths of x and y")
        return self.giving(shape)

    def copied(self, result: Shape, dtype: DType) -> list[Shape]:
        return [self.y.shape] * (self.conjugate and dtype.is_complex)


class Syr(Routine):
    """alpha * outer(x, x) + a, for a symmetric matrix."""

    name = "syr"
    example, answer = {"x": [1, 2]}, {"result": [[1, 2], [2, 4]]}

    x: Operand
    a: Operand | None = None
    """Its other triangle is returned as it was. Without a, an unpacked result has both."""
    alpha: Scalar = default(1)
    uplo: Uplo = Uplo.UPPER

    def check(self) -> Signature:
        n = vector(self.x)
        shape = (n, n) if self.storage is Storage.DENSE else (n * (n + 1) // 2,)
        require_shape(self.a, shape, f"x has {n} elements")
        return self.giving(shape)


Spr = Syr.stored(Storage.PACKED, "spr", f"syr for {PACKING}.", twin="hpr")


class Her(Syr):
    """alpha * outer(x, conj(x)) + a, for a Hermitian matrix and a real alpha."""

    name, real_scalars = "her", ("alpha",)
    example, answer = {"x": [1, "2j"]}, {"result": [[1, -2j], [2j, 4]]}


Hpr = Her.stored(Storage.PACKED, "hpr", "her for a packed matrix.")


class Syr2(Syr):
    """alpha * (outer(x, y) + outer(y, x)) + a, for a symmetric matrix."""

    name = "syr2"
    example, answer = {"x": [1, 2], "y": [1, 0]}, {"result": [[2, 2], [2, 0]]}

    y: Operand

    def check(self) -> Signature:
        require_length(self.y, vector(self.x), f"x has {self.x.shape[0]}")
        return super().check()


Spr2 = Syr2.stored(Storage.PACKED, "spr2", "syr2 for a packed matrix.", twin="hpr2")


class Her2(Syr2):
    """alpha * outer(x, conj(y)) + conj(alpha) * outer(y, conj(x)) + a, for a Hermitian matrix."""

    name = "her2"
    example, answer = {"x": [1, "2j"], "y": [1, 0]}, {"result": [[2, -2j], [2j, 0]]}


Hpr2 = Her2.stored(Storage.PACKED, "hpr2", "her2 for a packed matrix.")
