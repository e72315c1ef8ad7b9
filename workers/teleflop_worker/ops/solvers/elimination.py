"""What is built on Gaussian elimination with partial pivoting. Leading axes are a batch."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.errors import InvalidRequest, SingularMatrix
from teleflop_worker.backends.interface import Array, Backend, Flag
from teleflop_worker.ops.blas.gemm import gemm
from teleflop_worker.ops.blas.storage import check_diagonal
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.solvers import conditioning
from teleflop_worker.ops.solvers.lu_factors import lu_in_place, verified_lu
from teleflop_worker.ops.solvers.matrices import column_major, right_hand_sides

# Elimination all but always leaves a backward error near epsilon. Far more means that it did not.
_RESIDUAL_EPSILONS = 100


class _Factors:
    """The LU factors of a batch, as a stack of column-major matrices."""

    def __init__(
        self, context: Context, a: Array, *, may_be_singular: bool = False, probed: bool = True
    ) -> None:
        self._context = context
        self._backend = backend = context.backend
        self.batch, self.n = a.shape[:-2], a.shape[-1]
        self.stack = column_major(a, copy=not probed)
        self.pivots = backend.xp.empty(self.stack.shape[:2], np.int32)
        self.norms = np.zeros(len(self.stack))
        self.is_singular = np.zeros(len(self.stack), bool)
        if a.size == 0:
            return
        self.norms = conditioning.one_norms(backend, self.stack)
        if not np.isfinite(self.norms).all():
            conditioning.require_finite(backend, a=a)
        factorise = verified_lu if probed else lu_in_place
        self.stack, self.pivots, zero_pivots = factorise(backend, self.stack)
        self.is_singular = zero_pivots > 0
        if len(singular := np.flatnonzero(zero_pivots)) and not may_be_singular:
            raise SingularMatrix(
                f"{conditioning.item('a', singular, self.batch)} is singular: pivot "
                f"{zero_pivots[singular[0]] - 1} is exactly 0. lstsq can solve such a system.",
                field="a",
            )

    def rcond(self, of_inverses: NDArray[Any] | None = None) -> Array:
        backend, dtype = self._backend, self.stack.dtype
        if self.stack.size == 0:
            return backend.xp.ones(self.batch, np.finfo(dtype).dtype)
        if of_inverses is None:
            of_inverses = conditioning.inverse_norms(backend, self._solve_for_norm, self.stack)
        # Only slogdet gets here with an exactly singular item, and it has an exact answer for it.
        norms, of_inverses = (np.where(self.is_singular, 1, x) for x in (self.norms, of_inverses))
        return backend.upload(
            conditioning.checked_rcond(self._context, norms, of_inverses, dtype, self.batch)
        )

    def _solve_for_norm(self, vectors: Array, adjoint: bool) -> None:
        trans = Flag.CONJ_TRANS if adjoint else Flag.NO_TRANS
        if vectors.size > self.n:
            self._backend.lapack.getrs(self.stack, self.pivots, vectors, trans)
            return
        # The row swaps do not change the norm, and on a GPU they take longer than the solves.
        halves = [(Flag.LOWER, trans, Flag.UNIT), (Flag.UPPER, trans, Flag.NON_UNIT)]
        for flags in reversed(halves) if adjoint else halves:
            stored = (self.n, self.stack, self.n)
            self._backend.blas.call("trsv", vectors.dtype, *flags, *stored, vectors, 1)


def solve(context: Context, *, a: Array, b: Array) -> dict[str, Array]:
    backend = context.backend
    conditioning.require_finite(backend, b=b)
    factors = _Factors(context, a, probed=False)  # The solution's own residual is the check.
    columns, restored = right_hand_sides(backend, a, b)
    x = _substituted(backend, factors.stack, factors.pivots, columns)
    return {
        "result": restored(x),
        "rcond": factors.rcond(),
        "residual": _backward_errors(context, a, x, columns, factors),
    }


def lu(context: Context, *, a: Array) -> dict[str, Array]:
    factors = _Factors(context, a)
    return {
        "rcond": factors.rcond(),
        "lu": factors.stack.reshape(a.shape).swapaxes(-1, -2),
        "pivots": (factors.pivots - 1).reshape(a.shape[:-1]),
    }


def lu_solve(backend: Backend, *, lu: Array, pivots: Array, b: Array) -> Array:
    conditioning.require_finite(backend, lu=lu, b=b)
    check_diagonal("lu", backend.download(lu.diagonal(0, -2, -1).copy()))
    rows = backend.download(pivots)
    if np.any((rows < 0) | (rows >= lu.shape[-1])):  # LAPACK would reach outside the matrix.
        raise InvalidRequest(
            f"pivots must lie between 0 and {lu.shape[-1] - 1}, as lu gives them.", field="pivots"
        )
    stack = column_major(lu, copy=False)
    from_one = backend.upload(np.ascontiguousarray(rows + 1, np.int32).reshape(stack.shape[:2]))
    columns, restored = right_hand_sides(backend, lu, b)
    return restored(_substituted(backend, stack, from_one, columns))


def inv(context: Context, *, a: Array) -> dict[str, Array]:
    backend, factors, of_inverses = context.backend, _Factors(context, a), None
    inverses = conditioning.identities(backend, len(factors.stack), factors.n, a.dtype)
    if a.size:
        backend.lapack.getrs(factors.stack, factors.pivots, inverses, Flag.NO_TRANS)
        of_inverses = conditioning.one_norms(backend, inverses)
    result = inverses.reshape(a.shape).swapaxes(-1, -2).copy(order="C")
    return {"result": result, "rcond": factors.rcond(of_inverses)}


def slogdet(context: Context, *, a: Array) -> dict[str, Array]:
    backend, factors = context.backend, _Factors(context, a, may_be_singular=True)
    factors.rcond()  # for its warning
    diagonal = backend.download(factors.stack.diagonal(0, 1, 2).copy())
    diagonal = diagonal.astype(np.result_type(a.dtype, np.float64))
    swaps = np.count_nonzero(backend.download(factors.pivots) != np.arange(factors.n) + 1, axis=1)
    with np.errstate(all="ignore"):
        sign = np.where(factors.is_singular, 0, np.sign(diagonal).prod(axis=1) * (-1) ** swaps)
        size = np.where(factors.is_singular, -np.inf, np.log(np.abs(diagonal)).sum(axis=1))
    return {
        "sign": backend.upload(sign.astype(a.dtype).reshape(factors.batch)),
        "logabsdet": backend.upload(size.astype(np.finfo(a.dtype).dtype).reshape(factors.batch)),
    }


def _substituted(backend: Backend, stack: Array, pivots: Array, columns: Array) -> Array:
    x = column_major(columns, copy=True)
    if x.size:
        backend.lapack.getrs(stack, pivots, x, Flag.NO_TRANS)
    return backend.xp.ascontiguousarray(x.swapaxes(1, 2)).reshape(columns.shape)


def _backward_errors(context: Context, a: Array, x: Array, b: Array, factors: _Factors) -> Array:
    backend, real = context.backend, np.finfo(a.dtype)
    if x.size == 0:
        return backend.xp.zeros(factors.batch, real.dtype)
    scalars = {"alpha": np.array(-1, a.dtype), "beta": np.array(1, a.dtype)}
    rest = gemm(backend, a=a, b=x, c=b, **scalars, trans_a="none", trans_b="none", precision="full")
    of_rest, of_x, of_b = (
        backend.download(conditioning.column_sums(backend, column_major(near, copy=False)))
        for near in (conditioning.on_host_if_small(backend, each) for each in (rest, x, b))
    )
    with np.errstate(all="ignore"):
        ratios = np.where(of_rest == 0, 0, of_rest / (factors.norms[:, None] * of_x + of_b))
    errors = np.nan_to_num(ratios, nan=np.inf, posinf=np.inf).max(axis=1)
    limit = _RESIDUAL_EPSILONS * math.sqrt(factors.n) * real.eps
    if len(poor := np.flatnonzero(errors > limit)):
        context.diagnostics.warn(
            "large_residual",
            f"The solution for {conditioning.item('a', poor, factors.batch)} has a backward error "
            f"of {errors[poor[0]]:.2g}: elimination overflowed or was unstable. Try lstsq.",
        )
    return backend.upload(errors.astype(real.dtype).reshape(factors.batch))
