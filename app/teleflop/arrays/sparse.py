"""Sparse matrices in host memory, as they are stored: compressed sparse rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays.dtypes import DType
from teleflop.errors import InvalidRequest, UnsupportedDtype

SPARSE_DTYPES = (DType.FLOAT32, DType.FLOAT64, DType.COMPLEX64, DType.COMPLEX128)

_BLOCK = 2**20  # Entries are checked so many at a time, to spare memory.


def index_dtype(shape: tuple[int, ...], nnz: int) -> np.dtype[Any]:
    """That of `indices` and of `indptr`. cuSPARSE counts up to one past each of these."""
    return np.dtype(np.int32 if max(*shape, nnz) < 2**31 - 1 else np.int64)


def sparse_dtype(dtype: Any) -> DType:
    """From NumPy's or its name, if a sparse matrix can have it."""
    name = dtype if isinstance(dtype, DType) or dtype == "bigint" else np.dtype(dtype).name
    if name not in SPARSE_DTYPES:
        raise UnsupportedDtype(f"A sparse matrix is {', '.join(SPARSE_DTYPES)}, not {name}.")
    return DType(name)


@dataclass(frozen=True, eq=False)
class Csr:
    """Row i has the entries from `indptr[i]` to `indptr[i + 1]`, as in SciPy.

    Their columns ascend strictly, and both arrays of integers have the `index_dtype`. An entry may
    be zero.
    """

    shape: tuple[int, ...]
    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]

    @classmethod
    def checked(
        cls, shape: tuple[int, ...], data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any]
    ) -> Self:
        """From a user's vectors, whose integers nobody else may change. Duplicates add."""
        check_compressed(shape, len(data), indices, indptr)
        if not ascends(indices, indptr):
            data, indices, indptr = _sorted_and_summed(data, indices, indptr)
        index = index_dtype(shape, len(data))
        return cls(shape, data, indices.astype(index, copy=False), indptr.astype(index, copy=False))

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From any matrix of SciPy's, which is left as it is. Integers and bools become float64."""
        shape = tuple(map(int, matrix.shape))
        if matrix.format == "coo":  # SciPy's conversions trust the indices.
            _check_coordinates(shape, matrix.row, matrix.col)
        elif matrix.format in ("csc", "bsr"):
            down, across = getattr(matrix, "blocksize", (1, 1))
            grid, indices = (shape[0] // down, shape[1] // across), matrix.indices
            check_compressed(grid, len(matrix.data), indices, matrix.indptr, matrix.format == "csc")
        if matrix.dtype.kind in "biu":
            matrix = matrix * 1.0  # astype would sum the caller's duplicates, in place.
        sparse_dtype(matrix.dtype)
        matrix = matrix.tocsr()
        return cls.checked(shape, matrix.data, matrix.indices, matrix.indptr)

    @property
    def nnz(self) -> int:
        return len(self.data)

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.indices.nbytes + self.indptr.nbytes


def check_compressed(
    shape: tuple[int, ...],
    nnz: int,
    indices: NDArray[Any],
    indptr: NDArray[Any],
    by_columns: bool = False,
) -> None:
    """Refuse the integers of compressed rows, or columns, that lead outside the matrix."""
    axes = list(zip(("row", "column"), shape, strict=True))
    (major, count), (minor, length) = reversed(axes) if by_columns else axes
    if len(indices) != nnz or len(indptr) != count + 1:
        raise InvalidRequest(
            f"{nnz} entries in {count} {major}s need {nnz} indices and {count + 1} offsets in "
            f"indptr, but there are {len(indices)} and {len(indptr)}."
        )
    if indptr[0] != 0 or indptr[-1] != nnz or (indptr[1:] < indptr[:-1]).any():
        raise InvalidRequest(f"indptr must rise from 0 to {nnz}, the number of entries.")
    if nnz and not 0 <= indices.min() <= indices.max() < length:
        at = int(np.argmax((indices < 0) | (indices >= length)))
        raise InvalidRequest(
            f"{major.title()} {np.searchsorted(indptr, at, 'right') - 1} has the {minor} "
            f"{indices[at]}, but the matrix has {length} {minor}s, counted from 0."
        )


def _check_coordinates(shape: tuple[int, ...], *coordinates: NDArray[Any]) -> None:
    for axis, length, indices in zip(("row", "column"), shape, coordinates, strict=True):
        if indices.size and not 0 <= indices.min() <= indices.max() < length:
            at = int(np.argmax((indices < 0) | (indices >= length)))
            raise InvalidRequest(
                f"Entry {at} has the {axis} {indices[at]}, but the matrix has {length} {axis}s, "
                "counted from 0."
            )


def ascends(indices: NDArray[Any], indptr: NDArray[Any]) -> bool:
    """Whether the column falls, or repeats, only where a row starts."""
    for start in range(0, len(indices), _BLOCK):
        block = indices[start : start + _BLOCK + 1]
        rises = block[1:] > block[:-1]
        first, last = indptr.searchsorted(np.array([start + 1, start + len(block)], indptr.dtype))
        rises[indptr[first:last] - (start + 1)] = True
        if not rises.all():
            return False
    return True


def _sorted_and_summed(
    data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """A shape's lengths multiply to at most 2^56, so an entry's place fits one integer."""
    width, rows = int(indices.max()) + 1, np.arange(len(indptr), dtype=np.int64)
    places = np.repeat(rows[:-1] * width, np.diff(indptr).astype(np.int64))
    places += indices.astype(np.int64, copy=False)
    order = np.argsort(places, kind="stable")
    places = places[order]
    firsts = np.flatnonzero(np.r_[True, places[1:] != places[:-1]])
    with np.errstate(all="ignore"):
        sums, places = np.add.reduceat(data[order], firsts), places[firsts]
    return sums, places % width, np.searchsorted(places, rows * width)
