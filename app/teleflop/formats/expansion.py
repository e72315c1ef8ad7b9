"""Guards for files that are smaller than their arrays: compressed ones, and sparse ones."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from teleflop.arrays import Spec, check_shape
from teleflop.errors import TeleflopError, TooLarge, UnreadableFile
from teleflop.settings import Limits

GZIP_MAGIC = b"\x1f\x8b"
DEFLATE_RATIO = 1032
"""No deflated stream grows by more than this."""

_STEP_BYTES = 2**20
_SHORT_READ = 1024  # which expands to a megabyte at most


def check_bytes(nbytes: int, limits: Limits, setting: str = "max_expanded_bytes") -> None:
    if nbytes > (limit := getattr(limits, setting)):
        raise TooLarge(
            f"Expanded, the file comes to at least {nbytes} bytes, and the limit is {limit} "
            f"(TELEFLOP_{setting.upper()})."
        )


def check_array(spec: Spec, limits: Limits, *, expands: bool) -> None:
    """Refuse an array by what its file says of it, before any of it is read."""
    check_shape(spec.shape)
    if expands:
        check_bytes(spec.nbytes, limits)
    limits.check("The array", spec)


def measure(deflated: IO[bytes], limits: Limits) -> None:
    """Refuse a zlib stream that expands too far, keeping none of it."""
    stream, expanded = zlib.decompressobj(), 0
    while not stream.eof and (piece := deflated.read(_SHORT_READ)):
        check_bytes(expanded := expanded + len(stream.decompress(piece)), limits)


@contextmanager
def damage(kind: str) -> Iterator[None]:
    """Around a library's reader. On a damaged file they raise nearly every kind of exception."""
    try:
        yield
    except (TeleflopError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise UnreadableFile(f"The {kind} file is truncated or damaged: {cause}.") from None


def gunzip_head(head: bytes, nbytes: int) -> bytes:
    """The first bytes of what a gzip file holds. This is quick, whatever the file."""
    found = b""
    with damage("gzip"):
        while head.startswith(GZIP_MAGIC) and len(found) < nbytes:  # Members follow one another.
            member = zlib.decompressobj(wbits=31)
            found += member.decompress(head, nbytes - len(found))
            head = member.unused_data
            if not (found or member.eof):
                raise EOFError("it ends before its content starts")
    return found


def gunzip(file: IO[bytes], limits: Limits, setting: str) -> IO[bytes]:
    """What a gzip file holds, to be read within `damage`.

    One that could pass a limit is first measured, keeping nothing.
    """
    tightest = min(("max_expanded_bytes", setting), key=lambda name: getattr(limits, name))
    could_pass = file.seek(0, io.SEEK_END) * DEFLATE_RATIO > getattr(limits, tightest)
    file.seek(0)
    content = gzip.GzipFile(fileobj=file, mode="rb")
    with damage("gzip"):
        while could_pass and content.read(_STEP_BYTES):
            check_bytes(content.tell(), limits, tightest)
        content.seek(0)
    return cast("IO[bytes]", content)
