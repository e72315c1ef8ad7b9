"""Downloads an array into a file."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from teleflop.arrays import DType
from teleflop.client._progress import progress
from teleflop.client._transfer import download_file
from teleflop.formats.suffixes import format_by_suffix

if TYPE_CHECKING:
    from teleflop.client._remote_array import RemoteArray

_BITS_IN_ONE_REQUEST = 2**23


def save_array(
    array: "RemoteArray",
    target: str | os.PathLike[str] | BinaryIO,
    format: str | None,
    sample_rate: int | None,
    header: bool | None,
) -> None:
    """As `RemoteArray.save` describes."""
    query = {"format": format, "sample_rate": sample_rate, "header": "true" if header else None}
    if not isinstance(target, str | os.PathLike):
        array._http.copy(array._data_path, query, target)
        return
    path = Path(target)
    query["format"] = format or format_by_suffix(path, array._spec)
    if header is None and not format and array.columns and query["format"] in ("csv", "tsv"):
        query["header"] = "true"
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as file:
            array._http.copy(array._data_path, query, file)
        return
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        _download(array, draft, query)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _download(array: "RemoteArray", path: Path, query: Mapping[str, Any]) -> None:
    format = query["format"]
    is_digits = array._fields.get("radix") == 10 and format in (None, "decimal")
    if is_digits and not array.shape and array._fields["bits"] > _BITS_IN_ONE_REQUEST:
        download_file(array._http, array._data_path, query, path)
        return
    is_sized = array.dtype != DType.BIGINT and format in (None, "npy", "raw")
    size = array._spec.nbytes if is_sized else None
    with progress("Downloading", size) as report, path.open("wb") as file:
        array._http.copy(array._data_path, query, file, report)
