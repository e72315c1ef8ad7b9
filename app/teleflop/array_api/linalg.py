"""The standard's linear algebra extension. Where `np.linalg` conforms, it is that very function."""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from teleflop.client.array.core import Array
from teleflop.client.array.functions import linalg as _linalg

_NUMPYS = """
    cholesky cross det diagonal eigh eigvalsh inv matmul matrix_norm matrix_power matrix_rank
    matrix_transpose outer qr slogdet solve svd svdvals tensordot trace vecdot vector_norm
"""

_members = {name: getattr(_numpy.linalg, name) for name in _NUMPYS.split()}
globals().update(_members)

__all__ = ["eig", "eigvals", "pinv", *_members]


def eig(x: Array, /) -> _linalg.EigResult:
    """The results are complex, whatever their values."""
    return _linalg.complex_eig(x)


def eigvals(x: Array, /) -> Array:
    return _linalg.complex_eigvals(x)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Any:
    """The default is max(m, n) epsilons, and not NumPy's 1e-15."""
    return _linalg.pinv(x, rtol=rtol)


if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
