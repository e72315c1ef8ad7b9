"""The standard's linear algebra extension. Where `np.linalg` conforms, it is that very function."""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from teleflop.client.array.core import Array
from teleflop.client.array.functions import linalg as _linalg

_NUMPYS = """
    cross det diagonal eigh eigvalsh matmul matrix_norm matrix_power matrix_rank
    matrix_transpose outer qr slogdet svd svdvals tensordot trace vecdot vector_norm
"""

_members = {name: getattr(_numpy.linalg, name) for name in _NUMPYS.split()}
globals().update(_members)

__all__ = ["cholesky", "eig", "eigvals", "expm", "inv", "pinv", "solve", *_members]


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """Unlike NumPy's, this and the next two raise LinAlgError only once a value is needed."""
    return _linalg.cholesky(x, upper=upper)


def inv(x: Array, /) -> Any:
    return _linalg.inv(x)


def solve(x1: Array, x2: Array, /) -> Any:
    return _linalg.solve(x1, x2)


def eig(x: Array, /) -> _linalg.EigResult:
    """The results are complex, whatever their values."""
    return _linalg.complex_eig(x)


def eigvals(x: Array, /) -> Array:
    return _linalg.complex_eigvals(x)


def expm(x: Array, /) -> Array:
    """The matrix exponential, as in scipy.linalg. The standard does not have it."""
    return _linalg.expm(x)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Any:
    """The default is max(m, n) epsilons, and not NumPy's 1e-15."""
    return _linalg.pinv(x, rtol=rtol)


if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
