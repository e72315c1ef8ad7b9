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
from teleflop.ops.solvers import LEAST_POLAR
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.stacks import one_by_one
from teleflop_worker.ops.solvers.verification import scaled

_ROUNDINGS = 16  # QR iteration errs by more than so many of each entry.


def suits(backend: Backend, a: Array) -> bool:
    return bool(backend.lapack.polar_svd) and min(a.shape[-2:]) >= LEAST_POLAR


def polar_svd(backend: Backend, a: Array) -> Sequence[Array]:
    """Of matrices that are not wide. Raises LibraryFailed where QR iteration may do better."""
    return one_by_one(backend.xp, partial(_of_one, backend), a)


def _of_one(backend: Backend, a: Array) -> Sequence[Array]:
    assert backend.lapack.polar_svd
    dtype, (a, root) = DType.of(a.dtype), scaled(backend, a)
    if not float(abs(a).max()):
        raise LibraryFailed("The polar iteration divides by the norm, which is 0.")
    u, s, vh, perturbation = backend.lapack.polar_svd(a)
    # To first order, rounding the entries of a can move each singular value by eps |u|' |a| |v|.
    # CuPy takes seconds to compile a reduction, so a product sums, and the host does the rest.
    sensitivities = backend.upload(np.ones((1, len(a)))) @ (abs(u) * (abs(a) @ abs(vh).T))
    allowed = _ROUNDINGS * float(np.finfo(dtype.numpy).eps) * backend.download(sensitivities)
    values = backend.download(s)
    is_resolved = np.all((np.finfo(np.float64).eps + perturbation) * values[0] <= allowed)
    # They are eigenvalues of the other factor, so those that are only rounding can be negative.
    if not (is_resolved and np.all(np.diff(values, append=0) <= 0)):
        raise LibraryFailed("The polar decomposition does not resolve every singular value.")
    s = s * root[0] * root[0]
    return backend.cast(u, dtype), backend.cast(s, dtype.real), backend.cast(vh, dtype)
