"""Checks a factorisation with random probes, and makes it again another way if it fails them.

A library's `info` proves nothing: cuSOLVER's syevd reports success with vectors that are far from
orthogonal. A probe is a product with a few vectors, so it costs O(n²) against the work's O(n³).
It is worked out in double precision. Leading axes are a batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from teleflop.arrays import DType
from teleflop.errors import FactorisationFailed, LibraryFailed, Overflow
from teleflop_worker.backends.interface import Array, Backend, Flag
from teleflop_worker.backends.lines import lines_of

_PROBES = 4
_EPSILONS = 100

Factorise = Callable[..., Sequence[Array]]
"""The factors of a matrix, which stays as it is. `robust` asks for the other algorithm."""

Measure = Callable[..., ArrayLike]
"""The relative errors that probes find, given a matrix and its factors."""


@dataclass(frozen=True)
class Factors:
    """Factors that have passed, perhaps of the matrix over `root` squared, in double precision."""

    backend: Backend
    arrays: Sequence[Array]
    dtype: DType
    root: Array | None = None

    def restored(self, factor: Array, degree: float = 0) -> Array:
        """A factor for the matrix as it was given. It grows as the matrix to the `degree`."""
        if self.root is None:
            return factor
        for _ in range(round(2 * degree)):
            factor = factor * (self.root if factor.ndim > 1 else self.root.reshape(1))
        dtype = self.dtype if factor.dtype.kind == "c" else self.dtype.real
        factor = self.backend.cast(factor, dtype)
        if not self.backend.xp.isfinite(factor).all():
            raise Overflow(f"The factors of a do not fit {dtype}. Scale a down.", field="a")
        return factor


def verified(
    backend: Backend, a: Array, factorise: Factorise, measure: Measure, *, algorithms: int = 1
) -> Factors:
    """The first factors to pass: of `a` itself, or scaled and in double precision."""
    dtype, limit = DType.of(a.dtype), _limit(a)
    root, failure = None, ""
    for attempt in range(1 + algorithms):
        if attempt == 1:
            a, root = _scaled(backend, a)
        try:
            with backend.library_errors():
                arrays = factorise(a, robust=attempt == 2)
        except LibraryFailed as error:
            failure = error.detail
            continue
        if (found := float(np.max(measure(a, *arrays)))) <= limit:  # NaN is not.
            return Factors(backend, arrays, dtype, root)
        failure = f"The factors have a relative error of {found:.2g}, and {limit:.2g} is allowed."
        del arrays
    raise FactorisationFailed(
        f"a could not be factorised, not even scaled and in double precision. {failure}", field="a"
    )


def _limit(a: Array) -> float:
    """Single precision has little to spare, and has double precision to fall back on."""
    real, sides = np.finfo(a.dtype), a.shape[-2:]
    return float(_EPSILONS * real.eps * (math.sqrt(min(sides)) if real.bits < 64 else max(sides)))


def _scaled(backend: Backend, a: Array) -> tuple[Array, Array]:
    """In double precision, with the largest entry near 1, and the root of the divisor."""
    xp = backend.xp
    a = xp.ascontiguousarray(backend.cast(a, DType.of(np.result_type(a.dtype, np.float64))))
    largest = backend.download(xp.abs(a.view(np.float64)).max(axis=(-2, -1), keepdims=True))
    root = backend.upload(np.ldexp(1.0, np.frexp(largest)[1] // 2))
    return a * (1 / root) * (1 / root), root


@lru_cache(maxsize=32)
def probes(backend: Backend, n: int, dtype: np.dtype[Any]) -> Array:
    """Columns for a matrix of this dtype to multiply. They are the same every time."""
    normals = np.random.default_rng([n, 0x7E1EF]).standard_normal((n, min(n, _PROBES)))
    return backend.upload(normals.astype(np.result_type(dtype, np.float64)))


def relative_errors(
    backend: Backend, found: Array, expected: Array, *also: Array
) -> NDArray[np.float64]:
    """For each item, the Frobenius norm of the difference over that of `expected`, and `also`."""
    axes = [found.ndim - 2, found.ndim - 1]
    arrays = (found - expected, expected, *also)
    norms = [backend.arrays.reduce("norm", *lines_of(x, axes)) for x in arrays]
    error, *sizes = map(backend.download, norms)
    size = sum(sizes)
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(size), np.where(error == 0, 0, error / size), np.inf)


def residual(backend: Backend, a: Array, *factors: Array) -> float:
    """How far `a` is from the product of the factors. A vector among them is a diagonal."""
    if a.shape[0] < a.shape[1]:  # Probes go on the shorter side.
        return residual(backend, a.T, *(factor.T for factor in reversed(factors)))
    times = backend.arrays.thin_product
    found = x = probes(backend, a.shape[1], a.dtype)
    for factor in reversed(factors):
        found = factor[:, None] * found if factor.ndim == 1 else times(factor, found)
    return float(relative_errors(backend, found, times(a, x)))


def orthogonality(backend: Backend, q: Array) -> float:
    """An estimate of the 2-norm of the worst row of q.H @ q - I."""
    x, times = probes(backend, q.shape[1], q.dtype), backend.arrays.thin_product
    return float(np.abs(backend.download(times(q, times(q, x), trans=Flag.CONJ_TRANS) - x)).max())
