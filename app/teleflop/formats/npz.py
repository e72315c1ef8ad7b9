"""NumPy's .npz: a zip archive of .npy files."""

import warnings
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import HostArray, Spec
from teleflop.errors import UnreadableFile, UnsupportedDtype, quoted
from teleflop.formats.binary import HEAD_BYTES, read_npy_header
from teleflop.formats.expansion import check_array, damage
from teleflop.formats.members import pick
from teleflop.settings import Limits

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile expands the others without bound.
_SPARSE_MEMBERS = {"format", "shape", "data"}


def read_npz(file: IO[bytes], name: str | None, limits: Limits) -> tuple[HostArray, list[str]]:
    with damage(".npz"), zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        members = {each.removesuffix(".npy"): each for each in names if each.endswith(".npy")}
        if not members:
            is_sheet = "xl/workbook.xml" in names or "content.xml" in names
            raise UnreadableFile(
                "The file is a spreadsheet. Save the sheet as CSV."
                if is_sheet
                else "The zip archive holds no .npy file. Unpack it, and upload one file."
            )
        if any(archive.getinfo(each).compress_type not in _METHODS for each in members.values()):
            raise UnreadableFile("The archive is not compressed as NumPy does it. Unpack it.")
        if name is None and members.keys() > _SPARSE_MEMBERS:
            from teleflop.formats.sparse_npz import read_sparse_npz  # It imports SciPy.

            return read_sparse_npz(archive, partial(_read_member, archive, limits), limits), []
        objections = {key: _objection(archive, member) for key, member in members.items()}
        name, skipped = pick(name and name.removesuffix(".npy"), objections)
        return _read_member(archive, limits, name), skipped


def _read_member(archive: zipfile.ZipFile, limits: Limits, name: str) -> NDArray[Any]:
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        expands = info.compress_type != zipfile.ZIP_STORED
        return read_npy(member, info.file_size, limits, expands=expands)


def read_npy(file: IO[bytes], size: int, limits: Limits, *, expands: bool) -> NDArray[Any]:
    """A .npy file of `size` bytes from inside an archive."""
    header = read_npy_header(file.read(HEAD_BYTES))
    check_array(Spec(header.dtype, header.shape or ()), limits, expands=expands)
    header.layout(size - header.length)  # which refuses any other size
    file.seek(0)
    with damage(".npy"), warnings.catch_warnings(action="ignore"):  # about files from Python 2
        array = np.lib.format.read_array(file)
    header.normalise(array.ravel("K").view(np.uint8).data)
    return array.view(header.dtype.numpy)


def _objection(archive: zipfile.ZipFile, name: str) -> str | None:
    """Why a member is no numeric array. A damaged one fails the whole file."""
    with archive.open(name) as member:
        try:
            read_npy_header(member.read(HEAD_BYTES))
        except (UnreadableFile, UnsupportedDtype) as error:
            if "damaged" in error.detail:
                raise UnreadableFile(f"In {quoted(name)}: {error.detail}") from None
            return error.detail
    return None
