"""Downloads an array into a file."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from teleflop.arrays import DType, Spec
from teleflop.client._http import Http
from teleflop.client._progress import progress
from teleflop.client._transfer import download_file
from teleflop.formats.suffixes import format_by_suffix

_BITS_IN_ONE_REQUEST = 2**23


class Source(NamedTuple):
    """Where an array's data is, and what the service has said of it."""

    http: Http
    path: str
    spec: Spec
    fields: Mapping[str, Any]


def save_array(
    array: Source,
    target: str | os.PathLike[str] | BinaryIO,
    format: str | None,
    sample_rate: int | None,
    header: bool | None,
) -> None:
    """As `RemoteArray.save` describes."""
    query = {"format": format, "sample_rate": sample_rate, "header": "true" if header else None}
    if not isinstance(target, str | os.PathLike):
        array.http.copy(array.path, query, target)
        return
    path = Path(target)
    query["format"] = format or format_by_suffix(path, array.spec)
    has_names = array.fields.get("columns")
    if header is None and not format and has_names and query["format"] in ("csv", "tsv"):
        query["header"] = "true"
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as file:
            array.http.copy(array.path, query, file)
        return
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        _download(array, draft, query)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _download(array: Source, path: Path, query: Mapping[str, Any]) -> None:
    format = query["format"]
    is_digits = array.fields.get("radix") == 10 and format in (None, "decimal")
    if is_digits and not array.spec.shape and array.fields["bits"] > _BITS_IN_ONE_REQUEST:
        download_file(array.http, array.path, query, path)
        return
    is_sized = array.spec.dtype != DType.BIGINT and format in (None, "npy", "raw")
    size = array.spec.nbytes if is_sized else None
    with progress("Downloading", size) as report, path.open("wb") as file:
        array.http.copy(array.path, query, file, report)
