"""Linear solvers and factorisations. NaN or infinity in what they read fails the job."""

import math
from dataclasses import replace
from enum import StrEnum
from typing import ClassVar

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import ShapeMismatch
from teleflop.ops.blas.options import Uplo
from teleflop.ops.checks import (
    FLOATING,
    broadcast,
    floating_dtype,
    matrices,
    matrix,
    require_integer,
    require_real,
    require_shape,
    square,
    wrong_shape,
)
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Form, Operand, Scalar

LARGEST_JACOBI = 32
"""cuSOLVER's batched Jacobi methods take no longer side..."""
JACOBI_AT_ONCE = 2**13
"""...and a workspace that grows with the batch."""
LEAST_POLAR = 128
"""From this shorter side on, a GPU takes an SVD by way of the polar decomposition."""

_A = [[4, 2], [2, 10]]


def holds_vectors(a: Shape, b: Shape) -> bool:
    """Whether right-hand sides of shape `b` are vectors, and not matrices."""
    return len(b) in (1, len(a) - 1)


def _solution_shape(a: Operand, b: Operand) -> Shape:
    rows, columns = a.shape[-2:]
    axis = len(b.shape) - (1 if holds_vectors(a.shape, b.shape) else 2)
    if axis < 0 or b.shape[axis] != rows:
        raise ShapeMismatch(
            f"b has shape {list(b.shape)}, but {a.name} has {list(a.shape)}, so b must have "
            f"{list(a.shape[:-1])}, or one more axis for several right-hand sides.",
            field="b",
        )
    batch = broadcast("batch axes", **{a.name: a.shape[:-2], "b": b.shape[:axis]})
    return (*batch, columns, *b.shape[axis + 1 :])


def _wide_bytes(dtype: DType, *shape: int) -> int:
    return math.prod(shape) * (16 if dtype.is_complex else 8)


def _vector_bytes(dtype: DType, a: Shape) -> int:
    """The probes of each matrix and its products with them, and a few numbers about it."""
    *batch, m, n = a
    return 6 * _wide_bytes(dtype, *batch, max(m, n), min(m, n, 4)) + 64 * math.prod(batch)


class Solver(Op):
    dtypes = FLOATING
    can_fail = True
    copies: ClassVar[tuple[float, float]] = (4.25, 0)
    """What a factorisation holds on its second try, which is in double precision, with its
    library's workspace: so many copies of a, and so many squares of its shorter side."""
    uses_jacobi: ClassVar[bool] = False
    """Whether a GPU does on a stack of small matrices, each padded to the largest that it takes."""

    def factorising(self, a: Operand, dtype: DType, outputs: dict[str, Spec]) -> Signature:
        *batch, m, n = a.shape
        whole, squares = (_wide_bytes(dtype, *batch, k, min(m, n)) for k in (max(m, n), min(m, n)))
        scratch = int(self.copies[0] * whole + self.copies[1] * squares)
        # A square factor of the longer side, which only some options ask for.
        longer = (x.shape for x in outputs.values() if x.size > math.prod(a.shape))
        scratch += 3 * sum(_wide_bytes(dtype, *shape) for shape in longer)
        if self.uses_jacobi and batch and min(m, n) <= LARGEST_JACOBI:
            count = min(math.prod(batch), JACOBI_AT_ONCE)
            scratch += 4 * _wide_bytes(dtype, count, LARGEST_JACOBI, LARGEST_JACOBI)
        return Signature(outputs, dtype, scratch=scratch + _vector_bytes(dtype, a.shape))

    def giving(self, a: Operand, b: Operand | None = None, **casts: DType) -> Signature:
        """An output's name settles its dtype and its shape."""
        dtype, batch = floating_dtype([a, b]), a.shape[:-2]
        like_a = {"result": a.shape if b is None else _solution_shape(a, b), "lu": a.shape}
        specs = {name: Spec(dtype, shape) for name, shape in (like_a | {"sign": batch}).items()}
        specs |= dict.fromkeys(("residual", "rcond", "logabsdet"), Spec(dtype.real, batch))
        specs["pivots"] = Spec(DType.INT32, a.shape[:-1])
        outputs = {name: specs[name] for name in self.outputs}
        if b is None:
            return self.factorising(a, dtype, outputs)
        # A column-major copy of a, the magnitudes of another, and the same for the right sides.
        result, is_checked = specs["result"], "residual" in outputs
        scratch = 2 * Spec(dtype, a.shape).nbytes + _vector_bytes(dtype, a.shape) // 2
        scratch += (5 if is_checked else 3) * result.nbytes
        scratch += is_checked * 64 * result.size // (a.shape[-1] or 1)  # the norms of each side
        return Signature(outputs, dtype, casts, scratch=scratch)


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
    """Shape [..., n] or [..., n, k]: it holds vectors when it has one axis, or one fewer than a.
    The batch axes broadcast, and `residual` and `rcond` have those of a."""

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
    index_outputs = ("pivots",)
    example, answer = {"a": _A}, {"lu": [[4, 2], [0.5, 9]], "pivots": [0, 1], "rcond": 0.25}


class LuSolve(Solver):
    """Solves a @ result = b from the outputs of lu, at no second factorisation."""

    name = "lu_solve"
    pure = True
    forms = {"pivots": Form.VECTOR}
    index_fields = ("pivots",)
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
    copies = (5.25, 0)
    example, answer = {"a": [[0, 1], [1, 0]]}, {"sign": -1, "logabsdet": 0}


class Cholesky(OfSquare):
    """The factor U of a = U.H @ U, or L of a = L @ L.H, for a Hermitian positive definite a."""

    name = "cholesky"
    example, answer = {"a": _A}, {"result": [[2, 1], [0, 3]]}

    uplo: Uplo = Uplo.UPPER


class CholeskySolve(Solver):
    """Solves a @ result = b from the output of cholesky."""

    name = "cholesky_solve"
    pure = True
    example, answer = {"factor": [[2, 1], [0, 3]], "b": [8, 22]}, {"result": [1, 2]}

    factor: Operand
    b: Operand
    """As for solve."""
    uplo: Uplo = Uplo.UPPER

    def check(self) -> Signature:
        square(self.factor, batched=True)
        return self.giving(self.factor, self.b)


class Lstsq(Solver):
    """The x that minimises |b - a @ x|, and among several the shortest, in the 2-norm.

    The rank is judged once the columns are scaled alike, so their units do not matter.
    """

    name = "lstsq"
    outputs = ("result", "residual_norm", "rank")
    plain_integers = ("rank",)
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
        if len(self.b.shape) > 2:
            raise wrong_shape(self.b, "a vector or one matrix")
        require_real(self.rcond, why="it is a ratio of singular values")
        dtype = floating_dtype([self.a, self.b], [self.rcond] if self.rcond else [])
        outputs = {
            "result": Spec(dtype, _solution_shape(self.a, self.b)),
            "residual_norm": Spec(dtype.real, self.b.shape[1:]),
            "rank": Spec(DType.INT64, ()),
        }
        # It factorises a, and then R, which is as large as a wide a. All is in double precision.
        (m, n), sides = self.a.shape, math.prod(self.b.shape[1:])
        held = 6 * m * n + min(m, n) * (4 * n + 3 * min(m, n)) + (5 * m + 4 * n + 4) * sides
        scratch = _wide_bytes(dtype, held) + _vector_bytes(dtype, self.a.shape)
        return Signature(outputs, dtype, {"rcond": DType.FLOAT64}, scratch=scratch)


class Orthogonal(Solver):
    pure = True

    a: Operand
    """Shape [..., m, n]. The leading axes are a batch."""


class QrMode(StrEnum):
    """q has min(m, n) columns if it is `reduced`, and is square if it is `complete`."""

    REDUCED = "reduced"
    COMPLETE = "complete"


class Qr(Orthogonal):
    """a = q @ r, where q has orthonormal columns and r is upper triangular."""

    name = "qr"
    copies = (4, 0)
    outputs = ("q", "r")
    example, answer = {"a": [[3], [4]]}, {"q": [[-0.6], [-0.8]], "r": [[-5]]}

    mode: QrMode = QrMode.REDUCED

    def check(self) -> Signature:
        (batch, m, n), dtype = matrices(self.a), floating_dtype([self.a])
        k = m if self.mode is QrMode.COMPLETE else min(m, n)
        outputs = {"q": Spec(dtype, (*batch, m, k)), "r": Spec(dtype, (*batch, k, n))}
        return self.factorising(self.a, dtype, outputs)


class Svd(Orthogonal):
    """a = u @ diag(s) @ vh, with s descending."""

    name = "svd"
    copies, uses_jacobi = (4, 3), True
    outputs = ("u", "s", "vh")
    example, answer = {"a": [[0, 2], [3, 0]]}, {"s": [3, 2]}

    full_matrices: bool = False
    """Whether u and vh are square. Otherwise they have min(m, n) columns and rows."""

    def check(self) -> Signature:
        (batch, m, n), dtype = matrices(self.a), floating_dtype([self.a])
        columns, rows = (m, n) if self.full_matrices else (min(m, n),) * 2
        outputs = {
            "u": Spec(dtype, (*batch, m, columns)),
            "s": Spec(dtype.real, (*batch, min(m, n))),
            "vh": Spec(dtype, (*batch, rows, n)),
        }
        usual, k = self.factorising(self.a, dtype, outputs), min(m, n)
        for_polar = 2 * _wide_bytes(dtype, k, k) if k >= LEAST_POLAR else 0  # of one matrix
        return replace(usual, scratch=usual.scratch + for_polar)


class Svdvals(Orthogonal):
    """The singular values alone, descending."""

    name = "svdvals"
    copies, uses_jacobi = (4.5, 3), True
    example, answer = {"a": [[0, 2], [3, 0]]}, {"result": [3, 2]}

    def check(self) -> Signature:
        (batch, m, n), dtype = matrices(self.a), floating_dtype([self.a])
        return self.factorising(self.a, dtype, {"result": Spec(dtype.real, (*batch, min(m, n)))})


class Eigenproblem(OfSquare):
    pure = True

    def check(self) -> Signature:
        square(self.a, batched=True)
        dtype, shape = floating_dtype([self.a]), self.a.shape
        values, vectors = (dtype.real, dtype) if self.is_hermitian else (dtype.complex,) * 2
        specs = Spec(values, shape[:-1]), Spec(vectors, shape)
        return self.factorising(self.a, dtype, dict(zip(self.outputs, specs, strict=False)))


class Eigvalsh(Eigenproblem):
    """The eigenvalues alone of a Hermitian matrix, ascending."""

    name = "eigvalsh"
    copies, uses_jacobi = (7, 0), True
    is_hermitian = True
    example, answer = {"a": [[2, 1], [1, 2]]}, {"result": [1, 3]}

    uplo: Uplo = Uplo.UPPER


class Eigh(Eigvalsh):
    """The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors as columns."""

    name = "eigh"
    copies = (6, 0)
    outputs = ("values", "vectors")
    answer = {"values": [1, 3]}


class Eigvals(Eigenproblem):
    """The eigenvalues alone of any square matrix. They are complex, and in no set order."""

    name = "eigvals"
    copies = (11, 0)  # Those of a real matrix become complex.
    example, answer = {"a": [[0, -1], [1, 0]]}, {"result": [1j, -1j]}


class Eig(Eigvals):
    """The eigenvalues of any square matrix, and its eigenvectors as columns of length 1.

    Both are complex, and in no set order. Up to order 64, a GPU worker's host does the work.
    """

    name = "eig"
    outputs = ("values", "vectors")
    answer = {"values": [1j, -1j]}


class Expm(OfSquare):
    """The matrix exponential, I + a + a @ a / 2 + ..., by scaling and squaring.

    It is worked out in double precision. One that does not fit the dtype fails with overflow.
    """

    name = "expm"
    pure = True
    copies = (12, 0)
    example, answer = {"a": [[0, 2], [0, 0]]}, {"result": [[1, 2], [0, 1]]}
