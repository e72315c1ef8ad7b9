"""Iterative solvers of linear systems. NaN or infinity in an operand fails the job."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from pydantic import Field

from teleflop.arrays import DType, Spec
from teleflop.ops.checks import FLOATING, floating_dtype, matrix, require_length, square
from teleflop.ops.op import Int, Op, Signature
from teleflop.ops.operand import Form, Operand
from teleflop.ops.sparse import piece_bytes, sorting_bytes

MAX_ITERATIONS, MAX_RESTART = 10**9, 1000

_NonNegative = Annotated[
    float, Field(ge=0, allow_inf_nan=False, json_schema_extra={"format": "double"})
]

_VECTOR_BYTES_A_MICROSECOND, _LEAST_PASS_MICROSECONDS = 2e6, 20


class Preconditioner(StrEnum):
    """`jacobi` divides by the diagonal. `ilu0` and `ic0` are the incomplete LU and Cholesky factors
    within the pattern of a, which for a dense one is its elements that are not zero."""

    NONE = "none"
    JACOBI = "jacobi"
    ILU0 = "ilu0"
    IC0 = "ic0"


class Iterative(Op):
    dtypes = FLOATING
    outputs = ("result", "iterations", "residual")
    takes_sparse = ("a",)
    can_fail = True
    forms = {"b": Form.VECTOR, "x0": Form.VECTOR}
    plain_integers: ClassVar[tuple[str, ...]] = ("maxiter", "iterations")
    vectors: ClassVar[int]
    """Those that a pass holds. It reads and writes about twice as many."""

    a: Operand
    """A sparse or dense matrix."""
    b: Operand
    """A vector."""
    rtol: _NonNegative | None = None
    """The default is 1e-8 in double precision, and 1e-5 in single."""
    maxiter: Annotated[Int, Field(ge=0, le=MAX_ITERATIONS)] | None = None
    """The most passes. The default is 10 for each unknown."""

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        moved = 2 * cls.vectors * specs["result"].nbytes
        return _LEAST_PASS_MICROSECONDS + moved / _VECTOR_BYTES_A_MICROSECOND

    @classmethod
    def passes(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> int:
        """About what Poisson's equation takes on a square."""
        usual = 3 * math.isqrt(outputs["result"].size) if options["rtol"] else MAX_ITERATIONS
        return max(1, min(int(options["maxiter"]), usual))

    def solving(self, dtype: DType, scratch: int, **options: int) -> Signature:
        rows, columns = self.a.shape
        require_length(self.b, rows, f"a has {rows} rows")
        outputs = {
            "result": Spec(dtype, (columns,)),
            "iterations": Spec(DType.INT64, ()),
            "residual": Spec(dtype.real, ()),
        }
        rtol = 1e-5 if dtype.real is DType.FLOAT32 else 1e-8
        defaults = {"rtol": rtol, "maxiter": min(10 * columns, MAX_ITERATIONS)}
        # The start, the state and a pass; and in double precision, the true residuals.
        double = 16 if dtype.is_complex else 8
        scratch += max(rows, columns) * (3 * self.vectors * dtype.numpy.itemsize + 8 * double)
        if self.a.nnz:
            scratch += self.a.nnz * double * (dtype.real is DType.FLOAT32)
            scratch += piece_bytes(dtype, max(rows, columns), self.a.nnz)
        return Signature(
            outputs, dtype, options=defaults | self.options() | options, scratch=scratch
        )


class _OfSquare(Iterative):
    example = {"a": [[4, 2], [2, 10]], "b": [8, 22]}
    answer = {"result": [1, 2]}

    x0: Operand | None = None
    """Where to start. The default is 0."""
    atol: _NonNegative = 0
    preconditioner: Preconditioner = Preconditioner.NONE

    def check(self) -> Signature:
        return self.solving(*self.system())

    def system(self) -> tuple[DType, int]:
        """The dtype, and the preconditioner's bytes."""
        n, dtype = square(self.a), floating_dtype([self.a, self.b, self.x0])
        require_length(self.x0, n, f"a has {n} columns")
        if self.preconditioner in (Preconditioner.NONE, Preconditioner.JACOBI):
            return dtype, 0
        return dtype, sorting_bytes(dtype, n * n if self.a.nnz is None else self.a.nnz)


class Cg(_OfSquare):
    """Solves a @ result = b by conjugate gradients, for a symmetric or Hermitian definite a.

    It stops when |b - a @ result| <= max(rtol * |b|, atol). `residual` is |b - a @ result| / |b|,
    computed afresh in double precision. Stopping short warns with not_converged, and also with
    not_positive_definite where a or the preconditioner has shown itself indefinite or singular.
    """

    name, vectors = "cg", 6


class Minres(_OfSquare):
    """As cg, by MINRES, for a symmetric or Hermitian a that may be indefinite.

    The preconditioner must be positive definite, so jacobi takes the diagonal's magnitudes.
    """

    name, vectors = "minres", 11


class Bicgstab(_OfSquare):
    """As cg, by BiCGSTAB, for any square a. A pass takes two products.

    After a breakdown it starts again from where it stands. If that fails it warns with breakdown.
    """

    name, vectors = "bicgstab", 10


class Gmres(_OfSquare):
    """As cg, by restarted GMRES, for any square a. maxiter counts products, and not restarts."""

    name, vectors = "gmres", 5
    plain_integers = (*Iterative.plain_integers, "restart")

    restart: Annotated[Int, Field(ge=1, le=MAX_RESTART)] = 20
    """The passes between restarts. It keeps so many vectors, and each pass reads them all."""

    def check(self) -> Signature:
        dtype, scratch = self.system()
        n = self.a.shape[0]
        restart = min(self.restart, n, MAX_RESTART if self.maxiter is None else self.maxiter)
        basis = Spec(dtype, (restart + 1, n + restart))
        return self.solving(dtype, scratch + basis.nbytes, restart=restart)


class Lsmr(Iterative):
    """The x that minimises |b - a @ x|^2 + damp^2 |x|^2, by LSMR, for an a of any shape or rank.

    Of several it gives the shortest. With r for b - a @ x and damp's terms, it stops when
    |r| <= rtol * |b|, or when the gradient a^H @ r is within rtol * |a| |r| or within its rounding.
    Stopping short warns with not_converged. `residual` is |b - a @ x| / |b|, computed afresh.
    """

    name, vectors = "lsmr", 9
    example = {"a": [[1, 0], [0, 2], [0, 2]], "b": [3, 1, 3]}
    answer = {"result": [3, 1]}

    damp: _NonNegative = 0

    def check(self) -> Signature:
        matrix(self.a)
        dtype = floating_dtype([self.a, self.b])
        transposes = 2 if dtype.real is DType.FLOAT32 else 1
        return self.solving(dtype, transposes * sorting_bytes(dtype, self.a.nnz or 0))
