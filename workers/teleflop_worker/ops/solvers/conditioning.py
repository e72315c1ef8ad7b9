"""What the solvers check before they start, and how they estimate the condition number.

A stack of column-major matrices is a C-ordered array of shape [batch, columns, rows].
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import Shape
from teleflop.errors import NotFinite
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.context import Context

Solver = Callable[[Array, bool], None]
"""Overwrites a stack of vectors with inv(a), or its conjugate transpose, times them."""

_EXACT_UP_TO = 16  # The whole inverse then costs less than the estimate,
_EXACT_WORK = 64**3  # and so it does below this much work, since each round waits for the device.
_MAX_ROUNDS = 5
_SMALL = 64 * 64  # elements, which are copied and checked sooner than kernels are launched


def on_host_if_small(backend: Backend, array: Array) -> Array:
    """For a check whose verdict the host waits for in any case."""
    return backend.download(array) if array.size <= _SMALL else array


def require_finite(backend: Backend, **arrays: Array) -> None:
    """Before a solver runs, because some of them never return from NaN."""
    for name, array in arrays.items():
        if not (finite := _is_finite(backend, array)).all():
            index = np.unravel_index(int(finite.argmin()), array.shape)
            raise NotFinite(
                f"{name}{list(map(int, index))} is NaN or infinite. A solver needs finite input.",
                field=name,
            )


def are_finite(backend: Backend, array: Array) -> bool:
    return bool(_is_finite(backend, array).all())


def _is_finite(backend: Backend, array: Array) -> Array:
    array = on_host_if_small(backend, array)
    return (np if isinstance(array, np.ndarray) else backend.xp).isfinite(array)


def column_sums(backend: Backend, stack: Array) -> Array:
    """The 1-norm of each column, in float64."""
    with np.errstate(all="ignore"):
        return abs(on_host_if_small(backend, stack)).sum(axis=-1, dtype=np.float64)


def one_norms(backend: Backend, stack: Array) -> NDArray[np.float64]:
    return backend.download(column_sums(backend, stack).max(axis=-1))


def identities(backend: Backend, count: int, n: int, dtype: Any) -> Array:
    if count * n * n <= _SMALL and count:
        return backend.upload(np.tile(np.eye(n, dtype=dtype), (count, 1, 1)))
    return backend.xp.broadcast_to(backend.xp.eye(n, dtype=dtype), (count, n, n)).copy()


def inverse_norms(backend: Backend, solve: Solver, like: Array) -> NDArray[np.float64]:
    """A lower bound on each |inv(a)|, nearly always within a factor of 3, from a few solves.

    This is Hager's method, with Higham's extra vector for the matrices that mislead it.
    """
    xp, (count, _, n) = backend.xp, like.shape
    if n <= _EXACT_UP_TO or count * n**3 <= _EXACT_WORK:
        solve(inverses := identities(backend, count, n, like.dtype), False)
        return one_norms(backend, inverses)

    def solved(vectors: NDArray[Any], adjoint: bool = False) -> NDArray[Any]:
        on_device = xp.array(vectors.astype(like.dtype).reshape(count, 1, n))
        solve(on_device, adjoint)
        return backend.download(on_device).reshape(count, n)

    def norms(vectors: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.abs(vectors).sum(axis=1, dtype=np.float64))

    y = solved(np.full((count, n), 1 / n))
    best, tried = norms(y), np.full(count, -1)
    for _ in range(_MAX_ROUNDS - 1):
        gradient = np.abs(solved(np.where(y == 0, 1, np.sign(y)), adjoint=True))
        if np.all((steepest := gradient.argmax(axis=1)) == tried):
            break
        y, tried = solved(np.arange(n) == steepest[:, None]), steepest
        best, before = np.maximum(best, norms(y)), best
        if not np.any(best > 1.1 * before):
            break
    alternating = np.linspace(1, 2, n) * (-1) ** np.arange(n)
    return np.asarray(np.maximum(best, norms(solved(np.tile(alternating, (count, 1)))) / (1.5 * n)))


def checked_rcond(
    context: Context, norms: NDArray[Any], of_inverses: NDArray[Any], dtype: Any, batch: Shape
) -> NDArray[Any]:
    """The reciprocal condition numbers, with a warning where one promises no correct digit."""
    with np.errstate(all="ignore"):
        rcond = np.minimum(np.nan_to_num(1 / of_inverses / norms), 1)
    if len(poor := np.flatnonzero(rcond < np.finfo(dtype).eps)):
        context.diagnostics.warn(
            "ill_conditioned",
            f"{item('a', poor, batch)} is singular to the precision of {np.dtype(dtype)}: rcond is "
            f"{rcond[poor[0]]:.2g}, so the result may have no correct digit.",
        )
    return np.asarray(rcond, np.finfo(dtype).dtype).reshape(batch)


def item(name: str, indices: NDArray[Any], batch: Shape) -> str:
    """Names the first of these items of a batch, as in "a[3] (and 2 more)"."""
    if not batch:
        return name
    more = f" (and {len(indices) - 1} more)" if len(indices) > 1 else ""
    return f"{name}{list(map(int, np.unravel_index(indices[0], batch)))}{more}"
