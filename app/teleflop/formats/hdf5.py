"""One dataset of an HDF5 file, through h5py. Nothing outside the file is ever opened.

The library can crash on a damaged file, so this runs only in a process that may die.
"""

import io
import math
from typing import IO, Any

import h5py
import numpy as np
from h5py import h5z
from numpy.typing import NDArray

from teleflop.arrays import DType, Spec
from teleflop.errors import UnreadableFile, listed, plain
from teleflop.formats.expansion import DEFLATE_RATIO, check_array, check_bytes, damage, measure
from teleflop.formats.members import pick
from teleflop.formats.parsed import Parsed
from teleflop.settings import Limits

# For any other filter HDF5 looks for plug-ins.
_COMPRESSIONS = {h5z.FILTER_DEFLATE, h5z.FILTER_LZF, h5z.FILTER_SZIP}
_FILTERS = {h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32, h5z.FILTER_NBIT, h5z.FILTER_SCALEOFFSET}
_CHUNK_COST = 4096  # The bytes that HDF5 takes to track a chunk, however small.
_ELSEWHERE = "Its values are in other files, which are not read."
PAIR = ("real", "imag")
"""MATLAB's fields of a complex number. h5py knows only its own."""


def read_hdf5(file: IO[bytes], name: str | None, limits: Limits) -> Parsed:
    with damage("HDF5"), h5py.File(file, "r") as root:
        objections: dict[str, str | None] = {}

        def visit(path: str, link: Any) -> None:
            if isinstance(link, h5py.SoftLink):
                objections[path] = (
                    f"It is a link. Pass name={plain(link.path[:200])} for its target."
                )
            elif not isinstance(link, h5py.HardLink):
                objections[path] = _ELSEWHERE
            elif isinstance(node := root[path], h5py.Dataset):
                objections[path] = _objection(node)

        root.visititems_links(visit)
        name, skipped = pick(name and name.lstrip("/"), objections)
        dataset = own_dataset(root, name)
        is_pair = dataset.dtype.names == PAIR
        dtype = DType.of(dataset.dtype["real"]).complex if is_pair else DType.of(dataset.dtype)
        if attributes := list(dataset.attrs):  # Such as netCDF's scale_factor.
            skipped.append(f"Its attributes, which are not applied: {listed(attributes, 12)}")
        return Parsed(values_of(dataset, dtype, limits), skipped)


def _objection(dataset: Any) -> str | None:
    if _is_elsewhere(dataset):
        return _ELSEWHERE
    dtype = dataset.dtype
    is_pair = dtype.names == PAIR and dtype["real"] == dtype["imag"] and dtype["real"].kind == "f"
    if dtype.kind not in "biufc" and not is_pair:
        return f"Its dtype is {str(dtype)[:80]}. Save the numbers as a dataset of their own."
    return "It has no shape." if dataset.shape is None else None


def _is_elsewhere(dataset: Any) -> bool:
    """Even to tell its shape, a virtual dataset may open its sources."""
    return bool(dataset.is_virtual or dataset.external)


def is_own(group: Any, name: str) -> bool:
    return isinstance(group.get(name, getlink=True), h5py.HardLink)


def own_dataset(group: Any, name: str) -> Any:
    """A dataset that lies wholly in this file."""
    if not is_own(group, name) or _is_elsewhere(dataset := group[name]):
        raise UnreadableFile(
            "The array's values are missing, or in other files, which are not read."
        )
    return dataset


def values_of(dataset: Any, dtype: DType, limits: Limits) -> NDArray[Any]:
    expands = dataset.id.get_storage_size() < dataset.nbytes
    check_array(Spec(dtype, dataset.shape), limits, expands=expands)
    if dataset.chunks:
        _check_chunks(dataset, dtype, limits)
    if dataset.dtype.names != PAIR:
        return np.asarray(dataset[()], dtype.numpy)
    pairs = np.dtype([(part, dtype.real.numpy) for part in PAIR])
    return np.asarray(dataset[()], pairs).view(dtype.numpy)


def _check_chunks(dataset: Any, dtype: DType, limits: Limits) -> None:
    """A chunk is expanded whole. It may be larger than its array, or than it claims to be."""
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
    compressions = [each for each in filters if each not in _FILTERS]
    if compressions[1:] or not _COMPRESSIONS.issuperset(compressions):
        raise UnreadableFile(
            f"The array is compressed in a way that is not read (HDF5's filter "
            f"{compressions[-1]}). Save it with gzip, as h5repack -f GZIP=4 does."
        )
    check_bytes(Spec(dtype, dataset.chunks).nbytes, limits)
    count = math.prod(-(-n // step) for n, step in zip(dataset.shape, dataset.chunks, strict=True))
    check_bytes(_CHUNK_COST * (count - 1), limits)

    def check(chunk: Any) -> None:
        is_deflated = not chunk.filter_mask >> filters.index(h5z.FILTER_DEFLATE) & 1
        if is_deflated and chunk.size * DEFLATE_RATIO > limits.max_expanded_bytes:
            measure(io.BytesIO(dataset.id.read_direct_chunk(chunk.chunk_offset)[1]), limits)

    if h5z.FILTER_DEFLATE in filters:
        dataset.id.chunk_iter(check)
