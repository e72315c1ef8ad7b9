"""The format `csr`: a sparse matrix as it is stored, its values, its indices and its indptr."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from teleflop.arrays import SPARSE, Csr, Layout, index_dtype
from teleflop.arrays.sparse import ascends, check_compressed
from teleflop.errors import InvalidRequest, UnreadableFile
from teleflop.formats.options import ReadOptions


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


def is_canonical(layout: Layout, integers: memoryview) -> bool:
    """Whether a file can be stored as it is, judging by all that follows its values."""
    nnz = layout.spec.size
    indices, indptr = np.split(np.frombuffer(integers, index_dtype(layout.shape, nnz)), [nnz])
    with unreadable():
        check_compressed(layout.shape, nnz, indices, indptr)
    return ascends(indices, indptr)


@contextmanager
def unreadable() -> Iterator[None]:
    """Around the checks of a sparse matrix from any file."""
    try:
        yield
    except InvalidRequest as error:
        raise UnreadableFile(f"The sparse matrix is damaged. {error.detail}") from None
