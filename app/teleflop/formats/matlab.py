"""MATLAB's .mat: versions 4 to 7 through SciPy, and 7.3, which is HDF5, through h5py.

Both libraries can crash on a damaged file, so this runs only in a process that may die.
"""

import io
import struct
import warnings
from collections.abc import Iterator
from typing import IO, Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

from teleflop.arrays import Csr, DType, Spec
from teleflop.arrays.sparse import check_compressed
from teleflop.errors import UnreadableFile
from teleflop.formats.csr import unreadable
from teleflop.formats.expansion import DEFLATE_RATIO, check_array, damage, measure
from teleflop.formats.hdf5 import PAIR, is_own, own_dataset, values_of
from teleflop.formats.members import pick
from teleflop.formats.sparse import check_matrix, to_csr
from teleflop.settings import Limits

_CLASSES = {
    "double": DType.FLOAT64,
    "sparse": DType.FLOAT64,
    "single": DType.FLOAT32,
    "logical": DType.BOOL,
} | {dtype.value: dtype for dtype in DType if dtype.numpy.kind in "iu"}
_HEADER_BYTES, _TAG_BYTES = 128, 8
_COMPRESSED = 15
_SHORT_READ = 1024  # which expands to a megabyte at most


def read_mat(
    file: IO[bytes], name: str | None, limits: Limits, *, sparse: bool
) -> tuple[NDArray[Any] | Csr, list[str]]:
    with damage(".mat"), warnings.catch_warnings(action="ignore"):
        version, _ = scipy.io.matlab.matfile_version(file)
        if version == 2:
            return _read_hdf5(file, name, limits, sparse)
        elements = list(_elements(file)) if version else []
        listed = [_describe(file, start, length) for start, _, length in elements]
        listed = listed or scipy.io.whosmat(file)  # version 4
        variables = {each: rest for each, *rest in listed if each != "__function_workspace__"}
        name, skipped = pick(
            name, {each: _objection(kind) for each, (_, kind) in variables.items()}
        )
        shape, kind = variables[name]
        spec = Spec(_CLASSES[kind], tuple(map(int, shape)))
        expands = spec.nbytes > file.seek(0, io.SEEK_END)
        if kind == "sparse" or (kind == "logical" and expands and len(shape) == 2):  # It may be.
            check_matrix(spec.dtype, spec.shape, 0, limits, sparse=sparse)
        else:
            check_array(spec, limits, expands=expands)
        if elements:
            _check_expansion(file, *elements[[each[0] for each in listed].index(name)], limits)
        # The option mat_dtype would give the class too, but it drops imaginary parts.
        values = scipy.io.loadmat(file, variable_names=[name])[name]
        dtype = _complex(spec.dtype) if values.dtype.kind == "c" else spec.dtype
        if scipy.sparse.issparse(values):
            return _stored(values, dtype, limits, sparse), skipped
        return np.asarray(values, dtype.numpy), skipped


def _objection(kind: str) -> str | None:
    return (
        None if kind in _CLASSES else f"Its class is {kind[:40]}. Save the numbers by themselves."
    )


def _complex(dtype: DType) -> DType:
    if not dtype.is_inexact:
        raise UnreadableFile("The array holds complex integers. Save it as double.")
    return dtype.complex


def _stored(matrix: Any, dtype: DType, limits: Limits, sparse: bool) -> NDArray[Any] | Csr:
    """A matrix of SciPy's, in the layout that was asked for."""
    check_matrix(dtype, matrix.shape, len(matrix.data), limits, sparse=sparse)
    matrix.data = np.asarray(matrix.data, dtype.numpy)
    if sparse:
        return to_csr(matrix)
    if matrix.format == "csc":
        with unreadable():  # toarray trusts the indices.
            check_compressed(matrix.shape, len(matrix.data), matrix.indices, matrix.indptr, True)
    return matrix.toarray()  # type: ignore[no-any-return]


def _elements(file: IO[bytes]) -> Iterator[tuple[int, int, int]]:
    """The start, type and length of each variable in a file of versions 5 to 7."""
    size = file.seek(0, io.SEEK_END)
    file.seek(_HEADER_BYTES - 2)
    tag = "<II" if file.read(2) == b"IM" else ">II"
    while (start := file.tell() + _TAG_BYTES) <= size:
        kind, length = struct.unpack(tag, file.read(_TAG_BYTES))
        if start + length > size:
            raise EOFError(f"a variable takes {length} bytes, but only {size - start} follow")
        yield start, kind, length
        file.seek(start + length)


def _describe(file: IO[bytes], start: int, length: int) -> Any:
    """One variable's name, shape and class. SciPy expands all that it is given to find them."""
    file.seek(0)
    header = file.read(_HEADER_BYTES)
    file.seek(start - _TAG_BYTES)
    element = file.read(_TAG_BYTES + min(length, _SHORT_READ))
    try:
        return scipy.io.whosmat(io.BytesIO(header + element))[0]
    except TypeError:  # A string, table or datetime has no shape, and SciPy finds no name for it.
        return f"the object at byte {start}", (), "string, table or datetime"


def _check_expansion(file: IO[bytes], start: int, kind: int, length: int, limits: Limits) -> None:
    """Measure a compressed variable, which may belie its shape."""
    if kind == _COMPRESSED and length * DEFLATE_RATIO > limits.max_expanded_bytes:
        file.seek(start)
        measure(file, limits)


def _read_hdf5(
    file: IO[bytes], name: str | None, limits: Limits, sparse: bool
) -> tuple[NDArray[Any] | Csr, list[str]]:
    with h5py.File(file, "r") as root:
        objections = {
            each: _hdf5_objection(root, each) for each in root if not each.startswith("#")
        }
        name, skipped = pick(name, objections)
        node = root[name]
        dtype = _CLASSES[_class_of(node)]
        if "MATLAB_sparse" in node.attrs:
            return _sparse_hdf5(node, dtype, limits, sparse), skipped
        if node.attrs.get("MATLAB_empty"):  # The dataset holds the shape.
            shape = tuple(_values(root, name, DType.UINT64, limits).ravel()[:33].tolist())
            if 0 not in shape:
                raise ValueError("an empty array has a shape that is not")
            check_array(Spec(dtype, shape), limits, expands=False)
            return np.empty(shape, dtype.numpy), skipped
        return _values(root, name, dtype, limits).T, skipped  # HDF5 lists the axes in reverse.


def _hdf5_objection(root: Any, name: str) -> str | None:
    if not is_own(root, name):
        return "It is a link, and links are not followed."
    return _objection(_class_of(root[name]))


def _class_of(node: Any) -> str:
    kind = node.attrs.get("MATLAB_class", "unknown")
    return kind.decode(errors="replace") if isinstance(kind, bytes) else str(kind)


def _values(group: Any, name: str, dtype: DType, limits: Limits) -> NDArray[Any]:
    dataset = own_dataset(group, name)
    is_complex = dataset.dtype.names == PAIR
    stored = dataset.dtype["real"] if is_complex else dataset.dtype
    if not (np.can_cast(stored, dtype.numpy) or (dtype is DType.BOOL and stored.kind in "iu")):
        raise ValueError(f"its {dtype} is stored as {stored}")
    return values_of(dataset, _complex(dtype) if is_complex else dtype, limits)


def _sparse_hdf5(group: Any, dtype: DType, limits: Limits, sparse: bool) -> NDArray[Any] | Csr:
    """Compressed columns: `jc` says where each starts in `ir`, the rows, and `data`."""
    starts = _values(group, "jc", DType.UINT64, limits).ravel().view(np.int64)
    shape = (int(group.attrs["MATLAB_sparse"]), len(starts) - 1)
    check_matrix(dtype, shape, max(0, int(starts[-1])), limits, sparse=sparse)
    if not starts.any():
        return _stored(scipy.sparse.csc_array(shape), dtype, limits, sparse)
    rows = _values(group, "ir", DType.UINT64, limits).ravel().view(np.int64)
    values = _values(group, "data", dtype, limits).ravel()
    matrix = scipy.sparse.csc_array((values, rows, starts), shape)
    return _stored(matrix, DType.of(values.dtype), limits, sparse)
