"""The format `csr`: a sparse matrix as it is stored, its values, its indices and its indptr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from teleflop.arrays import SPARSE, Csr, Layout, index_dtype
from teleflop.arrays.sparse import ascends
from teleflop.errors import InvalidRequest, UnreadableFile
from teleflop.formats.options import ReadOptions

_BLOCK = 2**18


def declared(options: ReadOptions, nbytes: int) -> Layout:
    """The layout of a file of this length."""
    fields = {"dtype": options.dtype, "shape": options.lengths(), "nnz": options.nnz}
    for name, value in fields.items():
        if value is None:
            raise InvalidRequest("format=csr needs dtype, shape and nnz.", field=name)
    layout = Layout.declared(fields)
    if nbytes != layout.nbytes:
        raise UnreadableFile(
            f"The file has {nbytes} bytes, but {layout.nnz} entries of {layout.dtype} in "
            f"{layout.shape[0]} rows take {layout.nbytes}, with indices of "
            f"{index_dtype(layout.shape, layout.spec.size)}."
        )
    return layout


def read(layout: Layout, data: memoryview) -> Csr:
    matrix = SPARSE.unpack(layout, data)
    with unreadable():
        return Csr.checked(layout.shape, matrix.data, matrix.indices, matrix.indptr)


def is_canonical(layout: Layout, read: Callable[[str, int, int], NDArray[Any]]) -> bool:
    """Whether a file can be stored as it is. `read` gives a stretch of one of its vectors."""
    (rows, columns), nnz, end = layout.shape, layout.spec.size, 0
    for top in range(0, rows + 1, _BLOCK):
        indptr = read("indptr", top, min(top + _BLOCK, rows) + 1)
        if indptr[0] != end or indptr[-1] > nnz or (indptr[1:] < indptr[:-1]).any():
            return False
        end = int(indptr[-1])
        for start in range(indptr[0], end, _BLOCK):
            indices = read("indices", start, min(start + _BLOCK + 1, end))
            if (
                indices.min() < 0
                or indices.max() >= columns
                or not ascends(indices, indptr - start)
            ):
                return False
    return end == nnz


@contextmanager
def unreadable() -> Iterator[None]:
    """Around the checks of a sparse matrix from any file."""
    try:
        yield
    except InvalidRequest as error:
        raise UnreadableFile(f"The sparse matrix is damaged. {error.detail}") from None
