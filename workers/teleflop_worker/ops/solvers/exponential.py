"""The matrix exponential. Leading axes are a batch.

The method is Algorithm 5.1 of Al-Mohy and Higham, "A new scaling and squaring algorithm for the
matrix exponential" (2009), with exact norms. It all runs in double precision. A stack shares the
degree of its Padé approximant, and each matrix has its own number of squarings.
"""

import math
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.errors import Overflow
from teleflop_worker.backends.interface import Array, Backend, Flag
from teleflop_worker.ops.solvers import conditioning
from teleflop_worker.ops.solvers.lu_factors import lu_in_place
from teleflop_worker.ops.solvers.matrices import column_major, transposed

_THETAS = {
    3: 1.495585217958292e-2,
    5: 2.539398330063230e-1,
    7: 9.504178996162932e-1,
    9: 2.097847961257068,
    13: 4.25,
}
"""By degree, the size of matrix up to which the approximant's backward error is below rounding."""

_LARGEST_EXPONENT = 80  # With larger entries, the powers whose norms are needed might overflow.

Powers = Callable[[int], Array]
"""The even powers of a stack."""


def expm(backend: Backend, *, a: Array) -> Array:
    if a.size == 0:
        return a
    conditioning.require_finite(backend, a=a)
    xp, dtype, n = backend.xp, DType.of(a.dtype), a.shape[-1]
    stack = backend.cast(a, DType.of(np.result_type(a.dtype, np.float64))).reshape(-1, n, n)
    is_lower = ~xp.triu(stack, 1).any(axis=(1, 2), keepdims=True)
    with np.errstate(all="ignore"):
        result = _exponentials(backend, stack := xp.where(is_lower, transposed(stack), stack))
        result = xp.where(is_lower, transposed(result), result)
        result = backend.cast(xp.ascontiguousarray(result), dtype)
    if len(large := np.flatnonzero(~backend.download(xp.isfinite(result).all(axis=(1, 2))))):
        raise Overflow(
            f"The exponential of {conditioning.item('a', large, a.shape[:-2])} overflows {dtype}. "
            "That of a - c * eye(n) is smaller by the factor exp(c).",
            field="a",
        )
    return result.reshape(a.shape)


def _exponentials(backend: Backend, a: Array) -> Array:
    xp, (result, squarings) = backend.xp, _approximants(backend, a)
    upper = np.flatnonzero(~backend.download(xp.tril(a, -1).any(axis=(1, 2))))
    for left in range(squarings.max(), -1, -1):
        if len(items := np.flatnonzero(squarings > left)):
            roots = result[chosen := backend.upload(items)]
            result[chosen] = roots @ roots
        if len(items := upper[squarings[upper] >= left]):
            _set_exact_band(xp, result, a, backend.upload(items), left)
    return result


def _approximants(backend: Backend, a: Array) -> tuple[Array, NDArray[Any]]:
    """The exponential of each matrix over 2^s, and those s."""
    largest = backend.xp.maximum(abs(a.real), abs(a.imag)).max(axis=(1, 2))
    halvings = np.maximum(np.frexp(backend.download(largest))[1] - _LARGEST_EXPONENT, 0)
    a = a * _per_item(backend, np.ldexp(1.0, -halvings))
    known = {2: a @ a}

    def power(k: int) -> Array:
        for each in range(max(known) + 2, k + 1, 2):
            known[each] = known[each - 2] @ known[2]
        return known[k]

    degree, more = _degree_and_squarings(backend, a, power)
    scale = _per_item(backend, np.ldexp(1.0, -more))
    powers = [known[k] * scale**k for k in range(2, 7 if degree == 13 else degree, 2)]
    known.clear()
    b = [math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1)]
    even = _polynomial(backend.xp, b[0::2], powers)
    odd = (a * scale) @ _polynomial(backend.xp, b[1::2], powers)
    del powers, a
    factors, pivots, _ = lu_in_place(backend, column_major(even - odd, copy=False))
    backend.lapack.getrs(factors, pivots, x := column_major(even + odd, copy=False), Flag.NO_TRANS)
    return transposed(x), halvings + more


def _degree_and_squarings(backend: Backend, a: Array, power: Powers) -> tuple[int, NDArray[Any]]:
    """The norms of powers can be far below the powers of the norm, and that spares squarings."""

    @cache
    def size(k: int) -> NDArray[np.float64]:
        root, next_root = (_norms(backend, power(p)) ** (1 / p) for p in (k, k + 2))
        return np.maximum(root, next_root)

    logs = _log_norms_of_magnitudes(backend, a, 2 * max(_THETAS) + 1)

    def against_cancellation(m: int) -> NDArray[np.float64]:
        """The squarings that bring the error's leading term below rounding, even for |a|."""
        leading = -math.log2(math.comb(2 * m, m) * math.factorial(2 * m + 1))
        return np.asarray(np.fmax((leading + logs[2 * m] - logs[0] + 53) / (2 * m), 0))

    for m, k in ((3, 4), (5, 4), (7, 6), (9, 6)):
        if np.all(size(k) <= _THETAS[m]) and not against_cancellation(m).any():
            return m, np.zeros(len(a), int)
    needed = np.log2(np.minimum(size(6), size(8)) / _THETAS[13])
    return 13, np.ceil(np.maximum(needed, against_cancellation(13))).astype(int)


def _log_norms_of_magnitudes(backend: Backend, a: Array, count: int) -> NDArray[np.float64]:
    """Row k has log2 of the 1-norms of |a|^(k + 1). Those take only products with a vector."""
    xp, magnitudes = backend.xp, abs(a)
    sums, growths = xp.ones((len(a), 1, a.shape[-1])), []
    for _ in range(count):
        sums = sums @ magnitudes
        growths.append(sums.max(axis=2, keepdims=True))
        sums /= growths[-1]
    return np.cumsum(np.log2(backend.download(xp.stack(growths))[..., 0, 0]), axis=0)


def _polynomial(xp: ModuleType, b: list[float], powers: list[Array]) -> Array:
    """b[0] + b[1] x + b[2] x² + ..., given at least the first half of those powers of x."""
    total = sum(weight * x for weight, x in zip(b[1:], powers, strict=False))
    if rest := b[1 + len(powers) :]:
        total += powers[-1] @ sum(weight * x for weight, x in zip(rest, powers, strict=True))
    return total + b[0] * xp.eye(powers[0].shape[-1])


def _set_exact_band(xp: ModuleType, result: Array, a: Array, items: Array, halvings: int) -> None:
    """The diagonal and superdiagonal of exp(a / 2^halvings), for upper triangular items."""
    items, i = items[:, None], xp.arange(a.shape[-1])
    diagonal, above = (a[items, i[: len(i) - k], i[k:]] * 0.5**halvings for k in (0, 1))
    result[items, i, i] = xp.exp(diagonal)
    # (exp(x) - exp(y)) / (x - y), in a form that neither cancels nor overflows needlessly.
    x, y = diagonal[:, :-1], diagonal[:, 1:]
    half_gap = x / 2 - y / 2
    close = xp.exp(x / 2 + y / 2) * xp.where(abs(half_gap) < 1e-8, 1, xp.sinh(half_gap) / half_gap)
    slopes = xp.where(abs(half_gap) < 1, close, (xp.exp(x) / 2 - xp.exp(y) / 2) / half_gap)
    result[items, i[:-1], i[1:]] = above * slopes


def _norms(backend: Backend, stack: Array) -> NDArray[np.float64]:
    return conditioning.one_norms(backend, transposed(stack))


def _per_item(backend: Backend, numbers: NDArray[Any]) -> Array:
    return backend.upload(numbers)[:, None, None]
