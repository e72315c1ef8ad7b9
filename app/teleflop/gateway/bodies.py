"""Reads request bodies as they arrive, within their limits."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from starlette.requests import Request
from starlette.types import Receive

from teleflop.errors import InvalidRequest, TooLarge
from teleflop.formats.json_text import parse_json
from teleflop.gateway.spool import Spool
from teleflop.settings import Limits
from teleflop.storage.context import StorageContext

Chunks = AsyncIterator[bytes]

_MAX_OPTIONS_BYTES = 128 * 1024
_MAX_FORM_PARTS = 64
_MAX_HEADER_BYTES = 2048  # for each of a part's headers, of which the parser takes 8


@dataclass
class ByteLimit:
    """Bytes that may still be read under one of the settings' limits."""

    what: str
    setting: str
    limit: int
    used: int = 0

    def check(self, nbytes: int) -> None:
        if self.used + nbytes > self.limit:
            raise TooLarge(
                f"{self.what} is larger than the limit of {self.limit} bytes "
                f"(TELEFLOP_{self.setting.upper()})."
                + (" Upload large arrays as .npy or raw bytes." if "json" in self.setting else "")
            )

    def spend(self, nbytes: int) -> None:
        self.check(nbytes)
        self.used += nbytes

    async def read(self, chunks: Chunks, into: Spool) -> None:
        async for chunk in chunks:
            self.spend(len(chunk))
            into.add(chunk)


def array_limit(limits: Limits) -> ByteLimit:
    return ByteLimit("The array", "max_array_bytes", limits.max_array_bytes)


def announced_length(request: Request) -> int | None:
    length = request.headers.get("content-length")
    return int(length) if length else None


async def read_json_body(request: Request, storage: StorageContext) -> bytes:
    limit = ByteLimit("The JSON body", "max_json_bytes", storage.settings.max_json_bytes)
    limit.check(announced_length(request) or 0)
    with Spool(storage.folder) as spool:
        await limit.read(request.stream(), spool)
        return b"".join(await spool.take())


async def read_options_body(request: Request, storage: StorageContext) -> dict[str, object]:
    """Query parameters that come as a JSON object."""
    body = await read_json_body(request, storage)
    if len(body) > _MAX_OPTIONS_BYTES:
        raise InvalidRequest("The body takes only options. Send the file's parts with PUT.")
    options = parse_json(body, storage.settings.max_json_depth) if body else {}
    if not isinstance(options, dict):
        raise InvalidRequest("The body must be empty, or a JSON object of options.")
    if isinstance(shape := options.get("shape"), list):
        options["shape"] = ",".join(map(str, shape[:100]))
    return options


@dataclass(frozen=True)
class FormPart:
    name: str
    is_file: bool
    chunks: Chunks
    """To be read to its end before the next part is asked for."""


class Form:
    """A multipart body, part by part. Starlette's own reader copies every file twice."""

    def __init__(self, request: Request) -> None:
        kind, options = parse_options_header(request.headers.get("content-type", ""))
        if kind != "multipart/form-data" or not options.get("boundary"):
            raise InvalidRequest("This route takes multipart/form-data, as `curl -F` sends it.")
        self._events = _parsed(request.stream(), options["boundary"].encode("latin-1"))

    async def parts(self) -> AsyncIterator[FormPart]:
        for _ in range(_MAX_FORM_PARTS + 1):
            if not isinstance(head := await anext(self._events, None), MultipartSegment):
                return
            if not head.name:
                raise _malformed("a part has no name")
            name = head.name.encode("latin-1").decode(errors="replace")[:100]
            yield FormPart(name, head.filename is not None, self._data())
        raise TooLarge(f"The form has more than {_MAX_FORM_PARTS} parts.")

    async def _data(self) -> Chunks:
        while isinstance(event := await anext(self._events), bytes):
            yield event


async def _parsed(body: Chunks, boundary: bytes) -> AsyncIterator[object]:
    """Each part's head, data and None. A gzip checksum may follow the last, so all is read."""
    # Latin-1 takes any bytes, so a file's name may be in any encoding.
    parser = PushMultipartParser(
        boundary, max_header_size=_MAX_HEADER_BYTES, header_charset="latin-1"
    )
    chunk = b""
    try:
        async for chunk in body:  # The last is empty, which has the parser check for the end.
            for event in parser.parse(chunk):
                yield event
    except MultipartError as error:
        raise _malformed(error if chunk else "it stops before its closing boundary") from None


def _malformed(cause: object) -> InvalidRequest:
    return InvalidRequest(f"The multipart body is malformed: {cause}.")


async def hang_up(receive: Receive) -> None:
    """Ends when the caller closes the connection."""
    while (await receive())["type"] != "http.disconnect":
        pass
