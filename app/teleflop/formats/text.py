"""Decodes a text file."""

import io
import sys
from collections.abc import Iterator
from functools import partial
from typing import IO

import chardet

from teleflop.errors import UnreadableFile

# Left to choose among all code pages, chardet takes a short table for Thai or Hebrew.
_DETECTED = ["utf-8", "utf-8-sig", "windows-1252"]
_DETECTED += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_detect = partial(chardet.detect, max_bytes=sys.maxsize, include_encodings=_DETECTED)
_DOS_END_OF_FILE = b"\x1a"
_PIECE = 2**20


def to_utf8(data: bytes, encoding: str | None) -> bytes:
    """The text as UTF-8. A byte that does not decode becomes U+FFFD, which is in no number."""
    data = data.removesuffix(_DOS_END_OF_FILE)
    text = data.decode(encoding or _encoding_of(data), "replace")
    del data  # It may be gigabytes.
    return text.removeprefix("\ufeff").encode(errors="replace")


def utf8_pieces(file: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """The same in pieces of whole lines, which all end in LF. The first decides the encoding."""
    if not encoding:
        head = file.read(_PIECE).removesuffix(_DOS_END_OF_FILE)
        encoding = "utf-8" if head.isascii() and b"\0" not in head else _encoding_of(head)
        file.seek(0)
    with io.TextIOWrapper(file, encoding, "replace") as lines:
        while text := lines.read(_PIECE) + lines.readline():
            piece = text.removeprefix("\ufeff").encode(errors="replace")
            yield piece if piece.endswith(b"\n") else piece.removesuffix(_DOS_END_OF_FILE) + b"\n"


def _encoding_of(data: bytes) -> str:
    # chardet needs 16 bytes to know UTF-16 or UTF-32, and a text keeps its encoding when repeated.
    encoding = _detect(data * 8 if len(data) < 16 else data)["encoding"]
    if encoding is None:
        raise UnreadableFile(
            "The file is not .npy, .npz, .mat, HDF5, WAV, PNG, TIFF, JPEG or text. For bare bytes, "
            "pass format=raw and dtype. If it is text, pass its encoding=."
        )
    return encoding
