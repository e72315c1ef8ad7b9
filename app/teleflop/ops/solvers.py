"""Linear solvers and factorisations. NaN or infinity in what they read fails the job."""

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import ShapeMismatch
from teleflop.ops.blas.options import Uplo
from teleflop.ops.checks import (
    FLOATING,
    floating_dtype,
    matrix,
    require_integer,
    require_real,
    require_shape,
    square,
)
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Operand, Scalar

_A = [[4, 2], [2, 10]]


def _solution_shape(a: Operand, b: Operand) -> Shape:
    """b holds vectors exactly when it has one axis fewer than a."""
    *batch, rows, columns = a.shape
    sides = b.shape[len(batch) + 1 :]
    fits = len(b.shape) - len(a.shape) in (-1, 0) and b.shape[len(batch)] == rows
    if not (fits and all(n in (1, m) for m, n in zip(batch, b.shape, strict=False))):
        vectors = [*batch, rows]
        raise ShapeMismatch(
            f"b has shape {list(b.shape)}, but {a.name} has {list(a.shape)}, so b must have "
            f"{vectors}, or one more axis for several right-hand sides.",
            field="b",
        )
    return (*batch, columns, *sides)


class Solver(Op):
    dtypes = FLOATING
    can_fail = True

    def giving(self, a: Operand, b: Operand | None = None, **casts: DType) -> Signature:
        """An output's name settles its dtype and its shape."""
        dtype, batch, (m, n) = floating_dtype([a, b]), a.shape[:-2], a.shape[-2:]
        result, k = a.shape if b is None else _solution_shape(a, b), min(m, n)
        like_a = {"result": result, "lu": a.shape, "vectors": a.shape, "sign": batch}
        like_a |= {"q": (m, k), "r": (k, n), "u": (m, k), "vh": (k, n)}
        real = {"residual": batch, "rcond": batch, "logabsdet": batch, "values": (k,), "s": (k,)}
        specs = {name: Spec(dtype, shape) for name, shape in like_a.items()}
        specs |= {name: Spec(dtype.real, shape) for name, shape in real.items()}
        specs["pivots"] = Spec(DType.INT32, a.shape[:-1])
        scratch = 2 * Spec(dtype, a.shape).nbytes  # a copy of a, and the magnitudes of another
        return Signature({o: specs[o] for o in self.outputs}, dtype, casts, scratch=scratch)


class Solve(Solver):
    """Solves a @ result = b by Gaussian elimination with partial pivoting.

    `residual` is the backward error |b - a @ x| / (|a| |x| + |b|), of the worst right-hand side.
    `rcond` estimates 1 / (|a| |inv(a)|). Both are in the 1-norm. An exactly singular matrix fails
    the job, and one whose rcond is below the dtype's epsilon warns with ill_conditioned.
    """

    name = "solve"
    outputs = ("result", "residual", "rcond")
    example = {"a": _A, "b": [8, 22]}
    answer = {"result": [1, 2], "residual": 0, "rcond": 0.25}

    a: Operand
    """Shape [..., n, n]. The leading axes are a batch."""
    b: Operand
    """Shape [..., n] or [..., n, k]: it holds vectors when it has one axis fewer than a."""

    def check(self) -> Signature:
        square(self.a, batched=True)
        return self.giving(self.a, self.b)


class OfSquare(Solver):
    a: Operand
    """Shape [..., n, n]. The leading axes are a batch."""

    def check(self) -> Signature:
        square(self.a, batched=True)
        return self.giving(self.a)


class Lu(OfSquare):
    """The factors of solve, to keep for lu_solve, as in scipy.linalg.lu_factor.

    `lu` holds U, and below the diagonal L. Row i was swapped with row pivots[i].
    """

    name = "lu"
    outputs = ("lu", "pivots", "rcond")
    example, answer = {"a": _A}, {"lu": [[4, 2], [0.5, 9]], "pivots": [0, 1], "rcond": 0.25}


class LuSolve(Solver):
    """Solves a @ result = b from the outputs of lu, at no second factorisation."""

    name = "lu_solve"
    pure = True
    example = {"lu": [[4, 2], [0.5, 9]], "pivots": [0, 1], "b": [8, 22]}
    answer = {"result": [1, 2]}

    lu: Operand
    pivots: Operand
    b: Operand
    """As for solve."""

    def check(self) -> Signature:
        square(self.lu, batched=True)
        require_integer(self.pivots)
        require_shape(self.pivots, self.lu.shape[:-1], "lu has one for each row")
        return self.giving(self.lu, self.b, pivots=DType.INT64)


class Inv(OfSquare):
    """The inverse of a. It fails and warns as solve does."""

    name = "inv"
    outputs = ("result", "rcond")
    example, answer = {"a": [[2, 0], [0, 4]]}, {"result": [[0.5, 0], [0, 0.25]], "rcond": 0.5}


class Slogdet(OfSquare):
    """The determinant, as sign * exp(logabsdet). A singular matrix gives 0 and -Infinity."""

    name = "slogdet"
    outputs = ("sign", "logabsdet")
    example, answer = {"a": [[0, 1], [1, 0]]}, {"sign": -1, "logabsdet": 0}


class OfHermitian(Solver):
    a: Operand
    uplo: Uplo = Uplo.UPPER

    def check(self) -> Signature:
        square(self.a)
        return self.giving(self.a)


class Cholesky(OfHermitian):
    """The factor U of a = U.H @ U, or L of a = L @ L.H, for a Hermitian positive definite a."""

    name = "cholesky"
    example, answer = {"a": _A}, {"result": [[2, 1], [0, 3]]}


class CholeskySolve(Solver):
    """Solves a @ result = b from the output of cholesky."""

    name = "cholesky_solve"
    pure = True
    example, answer = {"factor": [[2, 1], [0, 3]], "b": [8, 22]}, {"result": [1, 2]}

    factor: Operand
    b: Operand
    """Shape [n] or [n, k]."""
    uplo: Uplo = Uplo.UPPER

    def check(self) -> Signature:
        square(self.factor)
        return self.giving(self.factor, self.b)


class Lstsq(Solver):
    """The x that minimises |b - a @ x|, and among several the shortest, in the 2-norm.

    The rank is judged once the columns are scaled alike, so their units do not matter.
    """

    name = "lstsq"
    outputs = ("result", "residual_norm", "rank")
    example = {"a": [[1, 0], [1, 1], [1, 2]], "b": [1, 3, 5]}
    answer = {"result": [1, 2], "residual_norm": 0, "rank": 2}

    a: Operand
    """Shape [m, n]."""
    b: Operand
    """Shape [m] or [m, k]."""
    rcond: Scalar | None = None
    """Singular values up to this fraction of the largest count as zero. The default is the
    larger of sqrt(min(m, n)) epsilons of the dtype and max(m, n) epsilons of float64."""

    def check(self) -> Signature:
        matrix(self.a)
        require_real(self.rcond, why="it is a ratio of singular values")
        dtype = floating_dtype([self.a, self.b], [self.rcond] if self.rcond else [])
        outputs = {
            "result": Spec(dtype, _solution_shape(self.a, self.b)),
            "residual_norm": Spec(dtype.real, self.b.shape[1:]),
            "rank": Spec(DType.INT64, ()),
        }
        scratch = 4 * Spec(dtype, self.a.shape).size * (16 if dtype.is_complex else 8)
        return Signature(outputs, dtype, {"rcond": DType.FLOAT64}, scratch=scratch)


class Reduced(Solver):
    pure = True

    a: Operand

    def check(self) -> Signature:
        matrix(self.a)
        return self.giving(self.a)


class Qr(Reduced):
    """a = q @ r, reduced: q has min(m, n) orthonormal columns, and r is upper triangular."""

    name = "qr"
    outputs = ("q", "r")
    example, answer = {"a": [[3], [4]]}, {"q": [[-0.6], [-0.8]], "r": [[-5]]}


class Svd(Reduced):
    """a = u @ diag(s) @ vh, reduced, with s descending."""

    name = "svd"
    outputs = ("u", "s", "vh")
    example, answer = {"a": [[0, 2], [3, 0]]}, {"s": [3, 2]}


class Eigh(OfHermitian):
    """The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors as columns."""

    name = "eigh"
    outputs = ("values", "vectors")
    pure = True
    example, answer = {"a": [[2, 1], [1, 2]]}, {"values": [1, 3]}
