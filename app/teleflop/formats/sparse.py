"""What the readers of sparse files share: the limits, and the choice of layout."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from teleflop.arrays import SPARSE, SPARSE_DTYPES, Csr, DType, Shape, Spec
from teleflop.errors import TooLarge
from teleflop.formats.csr import unreadable
from teleflop.formats.expansion import check_array
from teleflop.settings import Limits


def check_matrix(dtype: DType, shape: Shape, nnz: int, limits: Limits, *, sparse: bool) -> None:
    """Refuse a file's sparse matrix by its size in the layout that was asked for."""
    if sparse:
        SPARSE.check_shape(shape)
        check_array(Spec(_stored(dtype), shape, nnz=nnz), limits, expands=True)
        return
    try:
        check_array(Spec(dtype, shape), limits, expands=True)
    except TooLarge as error:
        advice = "That is as a dense array. Pass sparse=true to keep the matrix sparse."
        raise TooLarge(f"{error.detail} {advice}") from None


def to_csr(matrix: Any) -> Csr:
    """From a matrix of SciPy's, whose indices are a file's."""
    with unreadable():
        return Csr.of(matrix)


def compressed(array: NDArray[Any]) -> Csr:
    """The elements of a dense matrix that are not zero."""
    SPARSE.check_shape(array.shape)
    return Csr.of(scipy.sparse.csr_array(np.asarray(array, _stored(DType.of(array.dtype)).numpy)))


def _stored(dtype: DType) -> DType:
    return dtype if dtype in SPARSE_DTYPES else DType.FLOAT64
