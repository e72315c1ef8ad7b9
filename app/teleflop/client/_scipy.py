"""SciPy's sparse matrices. The client needs SciPy only to give one back."""

import sys
from typing import Any

from teleflop.arrays import SPARSE, Csr, check_shape


def is_scipy(value: Any) -> bool:
    """Whoever has a sparse matrix has imported its module."""
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return bool(issparse and issparse(value))


def is_sparse(value: Any) -> bool:
    """Whether it is such a matrix, or a handle, an Array or a lazy array of one."""
    return str(getattr(value, "layout", "")) == SPARSE.layout or is_scipy(value)


def from_scipy(matrix: Any) -> Csr:
    SPARSE.check_shape(check_shape(matrix.shape))
    return Csr.of(matrix)


def to_scipy(matrix: Csr) -> Any:
    """A `csr_array` that shares the vectors."""
    try:
        from scipy.sparse import csr_array
    except ImportError as error:
        raise ImportError(
            "The result is a sparse matrix, which needs SciPy. Install that, or use submit and "
            "save the output as .npz."
        ) from error
    return csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
