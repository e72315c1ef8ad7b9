"""Decodes a request's body as it arrives, so that routes and their limits see only its content."""

import asyncio
import zlib
from collections.abc import AsyncIterator

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive, Scope

from teleflop.errors import InvalidRequest, TooLarge, UnsupportedEncoding, quoted
from teleflop.formats.expansion import GZIP_MAGIC
from teleflop.gateway.bodies import ByteLimit, Chunks
from teleflop.settings import Limits

_HEADERS = (b"content-encoding", b"transfer-encoding")
_INPUT_BYTES = 2**16  # zlib copies whatever it leaves unread.
_OUTPUT_BYTES = 2**18  # Other requests get a turn after this much.
_SPARE_BYTES = 2**20


def decoded(scope: Scope, receive: Receive, limits: Limits) -> Receive:
    """`receive`, for the decoded body. Headers that describe the encoded one leave `scope`."""
    if not any(name in _HEADERS for name, _ in scope["headers"]):
        return receive
    headers = Headers(scope=scope)
    if (transfer := _codings(headers, "transfer-encoding")) not in ([], ["chunked"]):
        raise _unsupported("Transfer-Encoding", transfer, "Use chunked, or a Content-Length.")
    content = [coding for coding in _codings(headers, "content-encoding") if coding != "identity"]
    has_body = transfer or int(headers.get("content-length", 0))
    if not (content and has_body and scope["method"] in ("POST", "PUT", "PATCH")):
        return receive
    if content not in (["gzip"], ["x-gzip"]):
        raise _unsupported("Content-Encoding", content, "Send the body as it is, or in gzip.")
    stale = (b"content-encoding", b"content-length")
    scope["headers"] = [header for header in scope["headers"] if header[0] not in stale]
    messages = _gunzip(Request(scope, receive).stream(), limits)

    async def receive_decoded() -> Message:
        return await anext(messages, None) or await receive()

    return receive_decoded


def _codings(headers: Headers, name: str) -> list[str]:
    codings = (coding.strip().lower() for coding in ",".join(headers.getlist(name)).split(","))
    return [coding for coding in codings if coding]


def _unsupported(header: str, codings: list[str], remedy: str) -> UnsupportedEncoding:
    detail = f"The {header} {quoted(', '.join(codings))} is not supported. {remedy}"
    return UnsupportedEncoding(detail, field=header)


async def _gunzip(chunks: Chunks, limits: Limits) -> AsyncIterator[Message]:
    """Member after member, ending only once the last checksum has matched.

    `gzip` itself can only pull from a file. What zlib holds back at the end of a piece comes with
    the next, since a trailer must follow.
    """
    content = ByteLimit("The decoded body", "max_expanded_bytes", limits.max_expanded_bytes)
    member, received = zlib.decompressobj(wbits=31), 0
    async for chunk in chunks:
        for start in range(0, len(chunk), _INPUT_BYTES):
            received += len(piece := chunk[start : start + _INPUT_BYTES])
            while piece:
                if member.eof:
                    if not GZIP_MAGIC.startswith(piece[:2]):
                        raise _damaged("has other bytes after its end")
                    member = zlib.decompressobj(wbits=31)
                try:
                    body = member.decompress(piece, _OUTPUT_BYTES)
                except zlib.error as error:
                    raise _damaged(f"is damaged, or is not gzip ({error})") from None
                piece = member.unused_data if member.eof else member.unconsumed_tail
                if body:
                    content.spend(len(body))
                    yield {"type": "http.request", "body": body, "more_body": True}
                    await asyncio.sleep(0)
            if received > 2 * content.used + _SPARE_BYTES:  # Empty blocks reach no other limit.
                raise TooLarge(
                    "The gzip body is over 1 MiB longer than twice its content. Send it as it is."
                )
    if received and not member.eof:
        raise _damaged("is truncated")
    yield {"type": "http.request", "body": b"", "more_body": False}


def _damaged(cause: str) -> InvalidRequest:
    return InvalidRequest(f"The Content-Encoding is gzip, but the body {cause}.")
