"""LU factors of a stack of column-major matrices, and their check."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dlaswp

from teleflop_worker.backends.interface import Array, Backend, Flag, Part
from teleflop_worker.ops.solvers.verification import probes, relative_errors, verified

Lu = tuple[Array, Array, NDArray[Any]]
"""The factors, the pivots, and each item's first zero pivot or 0. Pivots count from 1."""


def lu_in_place(backend: Backend, stack: Array) -> Lu:
    pivots = backend.xp.empty(stack.shape[:2], np.int32)
    return stack, pivots, backend.download(backend.lapack.getrf(stack, pivots))


def verified_lu(backend: Backend, stack: Array) -> Lu:
    times = partial(backend.arrays.thin_product, trans=Flag.TRANS)

    def measure(stack: Array, factors: Array, pivots: Array, zero_pivots: NDArray[Any]) -> Any:
        x, rows = probes(backend, stack.shape[1], stack.dtype), _row_order(backend, pivots)
        expected = times(stack, x).reshape(-1, x.shape[1]).take(rows, axis=0)
        y = times(factors, x, part=Part.UPPER)
        # U may be far larger than the matrix, and then so is the rounding in a true product.
        errors = relative_errors(backend, times(factors, y, part=Part.UNIT_LOWER), expected, y)
        return np.where(zero_pivots, 0, errors)

    found = verified(backend, stack, lambda a, robust: lu_in_place(backend, a.copy()), measure)
    factors, pivots, zero_pivots = found.arrays
    if found.root is not None:
        is_upper = backend.xp.tri(stack.shape[1], dtype=bool)  # An item is stored as its transpose.
        root = backend.xp.where(is_upper, found.root, 1)  # L does not grow with the matrix.
        factors = found.restored(factors * root * root)
    return backend.xp.ascontiguousarray(factors), pivots, zero_pivots


def _row_order(backend: Backend, pivots: Array) -> Array:
    """Which row of the whole stack the swaps bring to each place."""
    xp, (count, n) = backend.xp, pivots.shape
    if count <= 16 * n:  # Few long runs of swaps are quicker on the host.
        rows = np.arange(count * n, dtype=np.float64).reshape(count, n, 1)
        swapped = list(map(dlaswp, rows, backend.download(pivots) - 1))
        return backend.upload(np.array(swapped, np.int64).reshape(count, n))
    order = xp.arange(count * n)
    for row in range(n):
        here = xp.arange(row, count * n, n)
        there = here + (pivots[:, row] - 1 - row)
        order[here], order[there] = order[there], order[here]
    return order.reshape(count, n)
