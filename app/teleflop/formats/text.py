"""Decodes a text file."""

import sys
from functools import partial

import chardet

from teleflop.errors import UnreadableFile

# Left to choose among all code pages, chardet takes a short table for Thai or Hebrew.
_DETECTED = ["utf-8", "utf-8-sig", "windows-1252"]
_DETECTED += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_detect = partial(chardet.detect, max_bytes=sys.maxsize, include_encodings=_DETECTED)
_DOS_END_OF_FILE = b"\x1a"


def to_utf8(data: bytes, encoding: str | None) -> bytes:
    """The text as UTF-8. A byte that does not decode becomes U+FFFD, which is in no number."""
    data = data.removesuffix(_DOS_END_OF_FILE)
    # chardet needs 16 bytes to know UTF-16 or UTF-32, and a text keeps its encoding when repeated.
    encoding = encoding or _detect(data * 8 if len(data) < 16 else data)["encoding"]
    if encoding is None:
        raise UnreadableFile(
            "The file is not .npy, .npz, .mat, WAV or text. For bare bytes, pass format=raw and "
            "dtype. If it is text, pass its encoding=."
        )
    text = data.decode(encoding, "replace")
    del data  # It may be gigabytes.
    return text.removeprefix("\ufeff").encode(errors="replace")
