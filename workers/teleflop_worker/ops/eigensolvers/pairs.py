"""eigsh and svds. Their values and residuals are computed afresh, from their vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.errors import FactorisationFailed, NotHermitian, Overflow
from teleflop.ops.eigensolvers import basis_size
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.eigensolvers.lanczos import Bidiagonalisation, Process, Tridiagonalisation
from teleflop_worker.ops.eigensolvers.scaled_matrix import ScaledMatrix, norms
from teleflop_worker.ops.eigensolvers.search import Search
from teleflop_worker.ops.solvers.verification import orthogonality
from teleflop_worker.ops.sparse import Matrix

_ENDS = {"largest": [1], "smallest": [-1], "largest_magnitude": [1, -1]}

# For single and for double precision, relative to the norm of the matrix.
_AIMS = {32: 1e-10, 64: 1e-14}
_LIMITS = {32: 1e-6, 64: 1e-12}
_ASYMMETRIES = {32: 1e-5, 64: 1e-10}
_SKEW = 1e-10  # of the vectors. With more, a small residual would not rule out a false copy.


def eigsh(context: Context, *, a: Matrix, k: int, which: str, maxiter: int) -> dict[str, Array]:
    matrix = ScaledMatrix(context.backend, a)
    _require_hermitian(context.backend, matrix)
    process = Tridiagonalisation(context.backend, matrix, basis_size(k, a.shape))
    values, residuals, [rows] = _pairs(context, matrix, process, k, _ENDS[which], maxiter)
    return {"values": values, "vectors": rows.T, "residuals": residuals}


def svds(context: Context, *, a: Matrix, k: int, maxiter: int) -> dict[str, Array]:
    matrix = ScaledMatrix(context.backend, a)
    process = Bidiagonalisation(context.backend, matrix, basis_size(k, a.shape))
    s, residuals, sides = _pairs(context, matrix, process, k, _ENDS["largest"], maxiter)
    v, u = reversed(sides) if matrix.is_turned else sides
    return {"u": u.T, "s": s, "vh": v.conj(), "residuals": residuals}


def _require_hermitian(backend: Backend, a: ScaledMatrix) -> None:
    x = a.probe()
    difference = float(norms(backend, a.times(x) - a.times(x, adjoint=True)))
    asymmetry = difference / float(norms(backend, x)) / a.norm
    if asymmetry > _ASYMMETRIES[np.finfo(a.given_dtype.numpy).bits]:
        raise NotHermitian(
            f"a is not Hermitian: it differs from its conjugate transpose by about {asymmetry:.1g} "
            "of its norm. eigsh reads both triangles. eig takes any dense square matrix.",
            field="a",
        )


def _pairs(
    context: Context, a: ScaledMatrix, process: Process, k: int, ends: list[int], maxiter: int
) -> tuple[Array, Array, list[Array]]:
    """Ascending values, their residuals, and for each basis their vectors as rows."""
    backend, dtype, info = context.backend, a.given_dtype, np.finfo(a.given_dtype.numpy)
    with np.errstate(divide="ignore", invalid="ignore"):  # The vector after the last may be 0 / 0.
        is_finished = Search(context, process, k, ends, _AIMS[info.bits])(maxiter)
    sides = [x.rows[:k] / norms(backend, x.rows[:k])[:, None] for x in process.bases]
    if not all(orthogonality(backend, rows.T) <= _SKEW for rows in sides):
        raise FactorisationFailed("The Lanczos vectors have lost their orthogonality.", field="a")
    values = _rayleigh_quotients(backend, a, sides)
    order = np.argsort(values, kind="stable")
    values = _as_given(values[order], a)
    sides = [backend.cast(rows[backend.upload(order)], dtype) for rows in sides]
    rounded = [backend.cast(rows, a.dtype) for rows in sides]
    residuals = _residuals(backend, a, np.ldexp(values.astype(float), -a.exponent), rounded)
    spacing = np.ldexp(float(info.smallest_subnormal), -a.exponent)  # of the values, at the least
    limit = _LIMITS[info.bits] + spacing / process.norm
    worst = residuals.max() / process.norm
    if worst > limit or not is_finished:
        cause = "" if is_finished else f"Values may be missing after maxiter={maxiter}. "
        context.diagnostics.warn(
            "not_converged",
            f"{cause}The largest residual is {worst:.2g} of the norm of a, and {limit:.2g} counts "
            "as converged.",
        )
    return backend.upload(values), backend.upload(_as_given(residuals, a)), sides


def _rayleigh_quotients(backend: Backend, a: ScaledMatrix, sides: Sequence[Array]) -> NDArray[Any]:
    each = [(u.conj() * a.times(v)).sum() for v, u in zip(sides[0], sides[-1], strict=True)]
    values = backend.download(backend.xp.stack(each)).real
    return values if len(sides) == 1 else abs(values)  # Rounding can make a 0 negative.


def _residuals(
    backend: Backend, a: ScaledMatrix, values: NDArray[Any], sides: Sequence[Array]
) -> NDArray[Any]:
    xp, found = backend.xp, []
    for value, v, u in zip(values.tolist(), sides[0], sides[-1], strict=True):
        rests = [a.times(v) - value * u]
        if len(sides) > 1:
            rests.append(a.times(u, adjoint=True) - value * v)
        found.append(norms(backend, xp.concatenate(rests)))
    return backend.download(xp.stack(found))


def _as_given(values: NDArray[Any], a: ScaledMatrix) -> NDArray[Any]:
    """In the scale and the precision of the operand."""
    with np.errstate(over="ignore"):
        values = np.ldexp(values, a.exponent).astype(a.given_dtype.real.numpy)
    if not np.isfinite(values).all():
        raise Overflow(f"The values do not fit {a.given_dtype.real}. Scale a down.", field="a")
    return np.asarray(values)
