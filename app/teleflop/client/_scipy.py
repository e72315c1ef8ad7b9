"""SciPy's sparse matrices. The client needs SciPy only to give one back."""

import sys
from dataclasses import replace
from typing import Any

from teleflop.arrays import SPARSE, Csr, check_shape
from teleflop.arrays.sparse import sparse_dtype
from teleflop.errors import InvalidRequest


def is_scipy(value: Any) -> bool:
    """Whoever has a sparse matrix has imported its module."""
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return bool(issparse and issparse(value))


def is_sparse(value: Any) -> bool:
    """Whether it is such a matrix, or a handle, an Array or a lazy array of one."""
    return str(getattr(value, "layout", "")) == SPARSE.layout or is_scipy(value)


def from_scipy(matrix: Any, dtype: Any = None) -> Csr:
    if matrix.ndim != 2:
        raise InvalidRequest(
            f"A sparse matrix has two axes, not the shape {list(matrix.shape)}. Make this dense "
            "with toarray(), or a matrix with reshape."
        )
    check_shape(matrix.shape)
    csr = Csr.of(matrix)
    if dtype is None:
        return csr
    return replace(csr, data=csr.data.astype(sparse_dtype(dtype).numpy, copy=False))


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
