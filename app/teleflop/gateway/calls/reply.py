"""Sends a call's job as a header, and behind it the bytes of its outputs."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from teleflop.arrays import BUFFER_BLOCK_BYTES
from teleflop.errors import TeleflopError, Unavailable
from teleflop.formats.calls import HEADER_LENGTH
from teleflop.gateway.downloads import stored_bytes
from teleflop.gateway.host_link import lend
from teleflop.gateway.replies import job_json, json_bytes
from teleflop.gateway.routing import ApiRequest
from teleflop.jobs import Status
from teleflop.queue.records import JobRecord
from teleflop.storage.blobs import Buffer
from teleflop.storage.shared import SharedBuffer, SharedMemory

MEDIA_TYPE = "application/octet-stream"

_PIECE_BYTES = 4 * BUFFER_BLOCK_BYTES
_EAGER_SECONDS, _COPY_SECONDS = 0.01, 5.0

Piece = bytes | Callable[[], AsyncIterator[Buffer]]


class Streamed(Response):
    """Its pieces go to the socket as they are. `afterwards` runs if all of them have gone."""

    def __init__(
        self,
        pieces: list[Piece],
        nbytes: int,
        status: int,
        headers: Mapping[str, str],
        afterwards: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(None, status, {**headers, "Content-Length": str(nbytes)}, MEDIA_TYPE)
        self._pieces, self._afterwards = pieces, afterwards

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        more = {"type": "http.response.body", "more_body": True}
        for piece in self._pieces:
            if isinstance(piece, bytes):
                await send(more | {"body": piece})
            else:
                async for block in piece():
                    await send(more | {"body": block})
        await send({"type": "http.response.body"})
        if self._afterwards:
            await self._afterwards()


async def call_reply(
    request: ApiRequest, job: JobRecord, memory: SharedMemory | None, most_bytes: int | None
) -> Response:
    """Large outputs that come to more than `most_bytes` are only named, to be fetched in ranges."""
    service, owner, outputs = request.service, request.owner, job.report.outputs
    large = {name: each for name, each in outputs.items() if not each.layout.is_small}
    large_bytes = sum(each.layout.nbytes for each in large.values())
    carries_large = most_bytes is None or large_bytes <= most_bytes
    buffer = None
    if job.report.buffer:
        if not (memory and (buffer := memory.open(job.report.buffer))):
            raise Unavailable("The outputs were not collected in time. Make the call again.")
        if carries_large:
            buffer.release()
        else:
            lend(buffer, owner, "outputs")
    pieces: list[Piece] = []
    described: dict[str, Any] = {}
    offset = in_buffer = 0
    for name, output in outputs.items():
        described[name] = fields = output.layout.described() | {"layout": output.layout.kind.layout}
        piece: Piece | None = job.values.get(output.ref)
        if name not in large or not (buffer or carries_large):
            fields["ref"] = output.ref
        elif buffer:
            span = in_buffer, (in_buffer := in_buffer + output.layout.nbytes)
            if carries_large:
                piece = partial(filled_pieces, buffer, *span)
            else:
                fields |= {"buffer": buffer.id, "offset": span[0]}
        else:
            array = await service.arrays.open(owner, output.ref)
            piece = partial(stored_bytes, service.storage.blobs, array)
        if piece is not None:
            fields["offset"], offset = offset, offset + output.layout.nbytes
            pieces.append(piece)
    header = json_bytes(job_json(job, outputs=described))
    status = 200 if job.status.is_final else 202
    headers = {HEADER_LENGTH: str(len(header)), "Location": f"/v1/jobs/{job.id}"}
    if not large:
        return Response(b"".join([header, *pieces]), status, headers, MEDIA_TYPE)  # type: ignore[list-item]

    async def forget() -> None:
        with contextlib.suppress(TeleflopError):  # It then expires.
            await service.jobs.delete(owner, job.id)

    service.maintenance.counts["bytes downloaded"] += offset
    is_delivered = job.status is Status.SUCCEEDED and (buffer or carries_large)
    afterwards = forget if is_delivered else None
    return Streamed([header, *pieces], len(header) + offset, status, headers, afterwards)


async def filled_pieces(buffer: SharedBuffer, start: int, stop: int) -> AsyncIterator[Buffer]:
    """A stretch of a buffer, each piece as soon as the worker has filled it."""
    for first in range(start, stop, _PIECE_BYTES):
        last, began = min(first + _PIECE_BYTES, stop), time.monotonic()
        while not buffer.is_filled(first, last):
            if (waited := time.monotonic() - began) > _COPY_SECONDS:
                raise Unavailable("The worker stopped while it copied a call's outputs.")
            await asyncio.sleep(0 if waited < _EAGER_SECONDS else 0.002)
        yield buffer.data.data[first:last]
