"""The .npz files of `scipy.sparse.save_npz`. SciPy's own reader heeds no limit."""

import zipfile
from collections.abc import Callable
from typing import Any

import scipy.sparse
from numpy.typing import NDArray

from teleflop.arrays import Csr, DType
from teleflop.errors import UnreadableFile, quoted
from teleflop.formats.expansion import check_bytes
from teleflop.formats.sparse import check_matrix, to_csr
from teleflop.settings import Limits


def read_sparse_npz(
    archive: zipfile.ZipFile, read_member: Callable[[str], NDArray[Any]], limits: Limits
) -> Csr:
    def integers(name: str) -> NDArray[Any]:
        if (array := read_member(name)).dtype.kind not in "iu":
            raise UnreadableFile(f"The sparse matrix has {name} of {array.dtype}, not of integers.")
        return array

    check_bytes(sum(info.file_size for info in archive.infolist()), limits)
    shape, data = tuple(integers("shape").ravel()[:33].tolist()), read_member("data")
    check_matrix(DType.of(data.dtype), shape, data.size, limits, sparse=True)
    vectors: tuple[Any, ...]
    match format := _format(archive):
        case "csr" | "csc" | "bsr":
            vectors = data, integers("indices"), integers("indptr")
        case "coo" if "coords.npy" in archive.namelist():
            vectors = data, tuple(integers("coords"))
        case "coo":
            vectors = data, (integers("row"), integers("col"))
        case "dia":  # SciPy would wrap an offset that its index dtype cannot hold.
            offsets = integers("offsets")
            inside = (offsets > -shape[0]) & (offsets < shape[1])
            vectors = data[inside], offsets[inside].astype("int64")
        case _:
            raise UnreadableFile(
                f"The sparse matrix has the format {quoted(format)}. Save its CSR."
            )
    return to_csr(getattr(scipy.sparse, f"{format}_array")(vectors, shape))


def _format(archive: zipfile.ZipFile) -> str:
    """The member is one string, of bytes or of UTF-32, behind the line of its header."""
    with archive.open("format.npy") as member:
        return member.read(1024).rpartition(b"\n")[2].replace(b"\0", b"").decode(errors="replace")
