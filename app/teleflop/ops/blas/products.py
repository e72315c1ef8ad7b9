"""BLAS level 2: a matrix times a vector, and triangular solves."""

from teleflop.arrays import DType, Shape
from teleflop.ops.blas.options import PACKING, Routine, Storage, Trans, Uplo
from teleflop.ops.checks import matrix, require_length, require_shape, vector
from teleflop.ops.op import Count, Signature
from teleflop.ops.operand import Operand, Scalar, default

BAND, PACKED = Storage.BAND, Storage.PACKED
_A = [[1, 2], [0, 3]]


class _OfMatrixAndVector(Routine):
    a: Operand
    x: Operand

    def copied(self, result: Shape, dtype: DType) -> list[Shape]:
        """No flag turns a band over. A row-major matrix is conjugated through its vectors."""
        if self.storage is BAND:
            return [self.a.shape]
        return [self.x.shape, result] * dtype.is_complex


class Product(_OfMatrixAndVector):
    y: Operand | None = None
    """Not read where beta is 0."""
    alpha: Scalar = default(1)
    beta: Scalar = default(1)

    def times_vector(self, rows: int, columns: int, advice: str = "") -> Signature:
        self.check_beta(self.beta, self.y, "y")
        require_length(self.x, columns, f"the matrix has {columns} columns", advice)
        require_length(self.y, rows, f"the matrix has {rows} rows")
        return self.giving((rows,))


class Gemv(Product):
    """Matrix times vector: alpha * op(a) @ x + beta * y."""

    name = "gemv"
    example, answer = {"a": [[1, 2], [3, 4]], "x": [1, 1]}, {"result": [3, 7]}

    trans: Trans = Trans.NONE

    def check(self) -> Signature:
        rows, columns = self.trans.applied(*self.sides())
        return self.times_vector(rows, columns, self.trans.advice("trans", vector(self.x) == rows))

    def sides(self) -> tuple[int, int]:
        return matrix(self.a)


class Gbmv(Gemv):
    """gemv for an m by n band matrix A, given as a[ku + i - j, j] = A[i, j]."""

    name, storage = "gbmv", BAND
    plain_integers = ("kl", "ku", "m")
    example, answer = {"a": [[0, 2], [1, 3]], "x": [1, 1], "kl": 0, "ku": 1}, {"result": [3, 3]}

    kl: Count
    """The diagonals below the main one."""
    ku: Count
    """The diagonals above it. a has shape [kl + ku + 1, n]."""
    m: Count | None = None
    """The rows of A. The default is n."""

    def sides(self) -> tuple[int, int]:
        n = matrix(self.a)[1]
        require_shape(self.a, (self.kl + self.ku + 1, n), "a band has kl + ku + 1 rows")
        return n if self.m is None else self.m, n


class Symv(Product):
    """alpha * a @ x + beta * y, for a symmetric matrix."""

    name = "symv"
    example, answer = {"a": _A, "x": [1, 1]}, {"result": [3, 5]}

    uplo: Uplo = Uplo.UPPER

    def check(self) -> Signature:
        n = self.storage.order_of(self.a)
        return self.times_vector(n, n)


_IN_BAND = "a band of shape [k + 1, n]: a[k + i - j, j] = A[i, j], or a[i - j, j] if lower"
Sbmv = Symv.stored(BAND, "sbmv", f"symv for {_IN_BAND}.", twin="hbmv")
Spmv = Symv.stored(PACKED, "spmv", f"symv for {PACKING}.", twin="hpmv")


class Hemv(Symv):
    """alpha * a @ x + beta * y, for a Hermitian matrix. Its diagonal is taken as real."""

    name = "hemv"
    example = {"a": [[1, "2j"], [0, 3]], "x": [1, 1]}
    answer = {"result": [1 + 2j, 3 - 2j]}


Hbmv = Hemv.stored(BAND, "hbmv", "hemv for a band, stored as for sbmv.")
Hpmv = Hemv.stored(PACKED, "hpmv", "hemv for a packed matrix, stored as for spmv.")


class Trmv(_OfMatrixAndVector):
    """op(a) @ x, for a triangular matrix."""

    name = "trmv"
    example, answer = {"a": _A, "x": [1, 2]}, {"result": [5, 6]}

    uplo: Uplo = Uplo.UPPER
    trans: Trans = Trans.NONE
    unit_diagonal: bool = False
    """Whether the diagonal is taken as ones, and not read."""

    def check(self) -> Signature:
        n = self.storage.order_of(self.a)
        require_length(self.x, n, f"the matrix has {n} columns")
        return self.giving((n,))


Tbmv = Trmv.stored(BAND, "tbmv", "trmv for a band, stored as for sbmv.")
Tpmv = Trmv.stored(PACKED, "tpmv", "trmv for a packed matrix, stored as for spmv.")


class Trsv(Trmv):
    """Solves op(a) @ result = x, for a triangular matrix. A zero on its diagonal fails the job."""

    name = "trsv"
    pure = False
    example, answer = {"a": _A, "x": [5, 6]}, {"result": [1, 2]}

    def copied(self, result: Shape, dtype: DType) -> list[Shape]:
        return [*super().copied(result, dtype), result, result]  # the diagonal, and its check


Tbsv = Trsv.stored(BAND, "tbsv", "trsv for a band, stored as for sbmv.")
Tpsv = Trsv.stored(PACKED, "tpsv", "trsv for a packed matrix, stored as for spmv.")
