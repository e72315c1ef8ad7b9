"""Moves large arrays in parallel parts, with a progress bar at a terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import cut, part_size, stretch_of
from teleflop.client._deadlines import cleaning_up
from teleflop.client._http import Http
from teleflop.client._lanes import in_parallel
from teleflop.client._progress import progress
from teleflop.formats.binary import NPY_MAGIC

STANDARD_INPUT = Path("/dev/stdin")

_WHOLE_BYTES = 3 * 2**20  # Up to here, the two extra requests cost more than parts save.
_WHOLE_TEXT_BYTES = 64 * 2**20
_MAX_RANGES = 128
_BINARY = {"Content-Type": "application/octet-stream"}


def upload(http: Http, pieces: Sequence[memoryview], query: dict[str, Any]) -> Any:
    """Store the file that these make up, and give the Array that describes it."""
    # The parts of a file that must be parsed are read again, which a short one does not repay.
    nbytes, head = sum(map(len, pieces)), pieces[0][: len(NPY_MAGIC)]
    is_binary = query.get("format") in ("raw", "words", "csr") or head == NPY_MAGIC
    if nbytes <= (_WHOLE_BYTES if is_binary else _WHOLE_TEXT_BYTES):
        with progress("Uploading", None):
            return http.json("POST", "/v1/arrays", query, list(pieces), _BINARY, converts=True)
    begun = http.json("POST", "/v1/uploads", query | {"size": nbytes})
    path, size = f"/v1/uploads/{begun['id']}", begun["part_size"]

    def put(start: int, stop: int) -> None:
        body = stretch_of(pieces, start, stop)
        http.json("PUT", f"{path}/parts/{start // size}", None, body, _BINARY)

    try:
        in_parallel(http, "Uploading", put, cut(nbytes, size))
    except BaseException as cause:
        with cleaning_up(cause, "The parts that have gone up are left to expire."):
            http.json("DELETE", path)
        raise
    return http.json("POST", f"{path}/complete", converts=True)


def download(http: Http, path: str, query: Mapping[str, Any], into: NDArray[np.uint8]) -> None:
    def fetch(start: int, stop: int) -> None:
        http.read_range(path, query, into.data[start:stop], start)

    # A range of whole parts is read from the disk only once.
    size = part_size(len(into))
    spans = cut(len(into), size * max(1, len(into) // size // _MAX_RANGES))
    in_parallel(http, "Downloading", fetch, spans)


def download_file(http: Http, path: str, query: Mapping[str, Any], target: Path) -> None:
    """For a body that is served as it is stored. Any other would be converted for each range."""

    def fetch(start: int, stop: int) -> None:
        http.read_range(path, query, data := np.empty(stop - start, np.uint8).data, start)
        with target.open("r+b") as file:
            file.seek(start)
            file.write(data)

    target.write_bytes(b"")
    in_parallel(http, "Downloading", fetch, cut(http.length(path, query)))
