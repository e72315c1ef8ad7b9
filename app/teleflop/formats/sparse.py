"""What the readers of sparse files share: the limits, and the choice of layout."""

from itertools import count, pairwise
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from teleflop.arrays import SPARSE, SPARSE_DTYPES, Csr, DType, Shape, Spec
from teleflop.arrays.sparse import check_compressed
from teleflop.errors import TooLarge
from teleflop.formats.csr import unreadable
from teleflop.formats.expansion import check_array
from teleflop.settings import Limits

_CACHED_ENTRIES, _BAND_ROWS = 2**21, 2**12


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
    """From a matrix of SciPy's, whose indices are a file's. It is used up."""
    with unreadable():
        if matrix.format != "csc" or not _is_scattered(matrix):
            return Csr.of(matrix)
        check_compressed(matrix.shape, len(matrix.data), matrix.indices, matrix.indptr, True)
        return Csr.of(_by_rows(matrix))


def _is_scattered(matrix: Any) -> bool:
    """Whether it is large, and its entries jump between far rows, as a graph's do but no grid's."""
    if (nnz := len(matrix.data)) < max(_CACHED_ENTRIES, matrix.shape[0]):
        return False
    return bool(np.median(np.abs(np.diff(matrix.indices[nnz // 2 :][: 2**16]))) > _BAND_ROWS)


def _by_rows(matrix: Any) -> Any:
    """CSC as CSR. In one pass, as SciPy does it, each entry of a large one may miss the cache.

    So the entries are first sorted into bands of rows, and then each band by itself.
    """
    (height, width), within = matrix.shape, matrix.indices.astype(np.uint16)
    within &= _BAND_ROWS - 1
    matrix.indices //= _BAND_ROWS
    bands, grid = (matrix.indices, matrix.indptr), (-(-height // _BAND_ROWS), width)
    within = scipy.sparse.csc_array((within, *bands), grid).tocsr().data
    banded = scipy.sparse.csc_array((matrix.data, *bands), grid).tocsr()
    data, columns = banded.data, banded.indices
    indptr = np.zeros(height + 1, banded.indptr.dtype)
    for top, (start, stop) in zip(count(0, _BAND_ROWS), pairwise(banded.indptr)):
        at, length = slice(start, stop), min(_BAND_ROWS, height - top)
        entries = scipy.sparse.coo_array((data[at], (within[at], columns[at])), (length, width))
        entries.has_canonical_format = True  # Duplicates are to stay, so that the band still fits.
        band = entries.tocsr()
        data[at], columns[at] = band.data, band.indices
        indptr[top + 1 : top + length + 1] = band.indptr[1:] + start
    return scipy.sparse.csr_array((data, columns, indptr), matrix.shape)


def compressed(array: NDArray[Any]) -> Csr:
    """The elements of a dense matrix that are not zero."""
    SPARSE.check_shape(array.shape)
    return Csr.of(scipy.sparse.csr_array(np.asarray(array, _stored(DType.of(array.dtype)).numpy)))


def _stored(dtype: DType) -> DType:
    return dtype if dtype in SPARSE_DTYPES else DType.FLOAT64
