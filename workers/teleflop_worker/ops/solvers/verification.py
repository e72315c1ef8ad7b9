"""Checks a factorisation with random probes, and makes it again another way if it fails them.

A library's `info` proves nothing: cuSOLVER's syevd reports success with vectors that are far from
orthogonal. A probe is a product with a few vectors, so it costs O(n²) against the work's O(n³).
It is worked out in double precision. Leading axes are a batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from teleflop.arrays import DType
from teleflop.errors import FactorisationFailed, LibraryFailed, Overflow
from teleflop_worker.backends.interface import Array, Backend, Flag
from teleflop_worker.backends.lines import lines_of
from teleflop_worker.backends.stacks import Routine
from teleflop_worker.ops.solvers.matrices import transposed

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
            factor = factor * (self.root if factor.ndim == self.root.ndim else self.root[..., 0])
        dtype = self.dtype.complex if factor.dtype.kind == "c" else self.dtype.real
        factor = self.backend.cast(factor, dtype)
        if not self.backend.xp.isfinite(factor).all():
            raise Overflow(f"The factors of a do not fit {dtype}. Scale a down.", field="a")
        return factor


def verified(
    backend: Backend,
    a: Array,
    factorise: Factorise,
    measure: Measure,
    *,
    algorithms: int = 1,
    shortcut: Routine | None = None,
) -> Factors:
    """The first factors to pass: by the shortcut, of `a` itself, or scaled and in double."""
    dtype, limit = DType.of(a.dtype), _limit(a)
    root, failure = None, ""
    for attempt in range(-1 if shortcut else 0, 1 + algorithms):
        if attempt == 1:
            a, root = scaled(backend, a)
        routine = shortcut if shortcut and attempt < 0 else partial(factorise, robust=attempt == 2)
        try:
            with backend.library_errors():
                arrays = routine(a)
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


def scaled(backend: Backend, a: Array) -> tuple[Array, Array]:
    """In double precision, with the largest entry near 1, and the root of the divisor."""
    xp = backend.xp
    a = xp.ascontiguousarray(_in_double(backend, a))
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
    norms = [_norms(backend, x) for x in (found - expected, expected, *also)]
    error, *sizes = map(backend.download, norms)
    size = sum(sizes)
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(size), np.where(error == 0, 0, error / size), np.inf)


def residual(backend: Backend, a: Array, *factors: Array) -> float:
    """How far `a` is from the product of the factors. One with an axis fewer is a diagonal."""
    if a.shape[-2] < a.shape[-1]:  # Probes go on the shorter side.
        turned = (transposed(x) if x.ndim == a.ndim else x for x in reversed(factors))
        return residual(backend, transposed(a), *turned)
    found = x = probes(backend, a.shape[-1], a.dtype)
    for each in reversed(factors):
        found = each[..., None] * found if each.ndim < a.ndim else _times(backend, each, found)
    return float(relative_errors(backend, found, _times(backend, a, x)).max())


def orthogonality(backend: Backend, q: Array) -> float:
    """An estimate of the 2-norm of the worst row of q.H @ q - I."""
    x = probes(backend, q.shape[-1], q.dtype)
    return _largest(backend, _times(backend, q, _times(backend, q, x), Flag.CONJ_TRANS) - x)


def eigenvector_error(backend: Backend, a: Array, values: Array, vectors: Array) -> float:
    """The mean |a @ v - value * v| over the norm of `a`, or the worst error in the norm of a v."""
    n, (a, values) = a.shape[-1], _normalised(backend, a, values)
    a, x = backend.cast(a, DType.COMPLEX128), probes(backend, n, vectors.dtype)
    left = _times(backend, a, _times(backend, vectors, x))
    rest = _norms(backend, left - _times(backend, vectors, values[..., None] * x)) / math.sqrt(n)
    lengths = backend.arrays.reduce("norm", *lines_of(vectors, [a.ndim - 2]))
    return _largest(backend, rest, lengths - 1)


def norm_error(backend: Backend, a: Array, singular_values: Array) -> float:
    """Singular values have the Frobenius norm of their matrix."""
    a, values = _normalised(backend, a, singular_values)
    return _largest(backend, _norms(backend, values[..., None]) - _norms(backend, a))


def trace_error(backend: Backend, a: Array, eigenvalues: Array) -> float:
    """Eigenvalues add up to the trace of `a`, and their squares to that of its square."""
    a, values = _normalised(backend, a, eigenvalues)
    first = (a.diagonal(0, -2, -1) - values).sum(axis=-1) / math.sqrt(a.shape[-1])
    second = ((a * transposed(a)).sum(axis=-1) - values * values).sum(axis=-1)
    return _largest(backend, first, second)


def _times(backend: Backend, a: Array, x: Array, trans: Flag = Flag.NO_TRANS) -> Array:
    row_major = backend.xp.ascontiguousarray
    return backend.arrays.thin_product(row_major(a) if a.ndim > 2 else a, row_major(x), trans=trans)


def _norms(backend: Backend, a: Array) -> Array:
    return backend.arrays.reduce("norm", *lines_of(a, [a.ndim - 2, a.ndim - 1]))


def _largest(backend: Backend, *errors: Array) -> float:
    """It is NaN if any error is."""
    return float(np.max([np.abs(backend.download(x)).max() for x in errors]))


def _in_double(backend: Backend, a: Array) -> Array:
    return backend.cast(a, DType.of(np.result_type(a.dtype, np.float64)))


def _normalised(backend: Backend, a: Array, values: Array) -> tuple[Array, Array]:
    """In double precision and over the norm of `a`. They are NaN where that overflows."""
    xp, a = backend.xp, _in_double(backend, a)
    norms = _norms(backend, a)
    norms = xp.where(norms == 0, 1, xp.where(xp.isfinite(norms), norms, np.nan))[..., None]
    return a / norms[..., None], _in_double(backend, values) / norms
