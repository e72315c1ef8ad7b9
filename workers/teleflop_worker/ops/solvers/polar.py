"""The SVD by way of the polar decomposition, which is nearly all products of matrices.

On a GPU that is several times quicker than QR iteration, even in double precision. But its error
is always relative to the largest singular value, whereas QR iteration often gets the tiny ones of
a graded matrix right. So its factors are used only where that difference cannot show.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import LibraryFailed
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.stacks import one_by_one
from teleflop_worker.ops.solvers.verification import scaled

LEAST_ORDER = 128
_ROUNDINGS = 16  # QR iteration errs by more than so many of each entry.


def suits(backend: Backend, a: Array) -> bool:
    return bool(backend.lapack.polar_svd) and min(a.shape[-2:]) >= LEAST_ORDER


def polar_svd(backend: Backend, a: Array) -> Sequence[Array]:
    """Of matrices that are not wide. Raises LibraryFailed where QR iteration may do better."""
    return one_by_one(backend.xp, partial(_of_one, backend), a)


def _of_one(backend: Backend, a: Array) -> Sequence[Array]:
    assert backend.lapack.polar_svd
    dtype, (a, root) = DType.of(a.dtype), scaled(backend, a)
    u, s, vh, perturbation = backend.lapack.polar_svd(a)
    error = (np.finfo(np.float64).eps + perturbation) * s[0]
    # To first order, rounding the entries of a can move each singular value by eps |u|' |a| |v|.
    sensitivities = (abs(u) * (abs(a) @ abs(vh).T)).sum(axis=0)
    is_resolved = (error <= _ROUNDINGS * float(np.finfo(dtype.numpy).eps) * sensitivities).all()
    # They are eigenvalues of the other factor, so those that are only rounding can be negative.
    if not (is_resolved and s[-1] >= 0 and (s[:-1] >= s[1:]).all()):
        raise LibraryFailed("The polar decomposition does not resolve every singular value.")
    s = s * root[0] * root[0]
    return backend.cast(u, dtype), backend.cast(s, dtype.real), backend.cast(vh, dtype)
