"""Sends an owner's events as server-sent events."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from teleflop.db.notices import Notices
from teleflop.errors import TeleflopError
from teleflop.gateway.bodies import hang_up
from teleflop.gateway.replies import event_json, json_bytes
from teleflop.queue.events import Batch, EventReader

MEDIA_TYPE = "text/event-stream"
KEEP_ALIVE_SECONDS = 15.0

_GATHER_SECONDS = 0.02  # between reads, so that a stream costs a run of short jobs little
_HEADERS = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no"}
_MISSED = {"detail": "Some events are no longer kept. GET /v1/jobs tells how the jobs stand."}


class EventStream(Response):
    """It lasts until the caller hangs up, the gateway stops, or it has `wait`ed and caught up."""

    media_type = MEDIA_TYPE

    def __init__(
        self, reader: EventReader, first: Batch, notices: Notices, wait: float | None
    ) -> None:
        self.status_code = 200
        self.init_headers(_HEADERS)
        self._reader, self._first, self._notices = reader, first, notices
        self._ends = time.monotonic() + (math.inf if wait is None else wait)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            if scope["method"] != "HEAD":
                async with asyncio.TaskGroup() as tasks:
                    sending = tasks.create_task(self._send(send))
                    listening = tasks.create_task(hang_up(receive))
                    sending.add_done_callback(lambda _: listening.cancel())
                    listening.add_done_callback(lambda _: sending.cancel())
        finally:
            await self._reader.close()
        await send({"type": "http.response.body"})

    async def _send(self, send: Send) -> None:
        async for text in self._texts():
            await send({"type": "http.response.body", "body": text, "more_body": True})

    async def _texts(self) -> AsyncIterator[bytes]:
        batch = self._first
        # After a gap, no id may come before the word of it: the connection could break between.
        ready = _message("ready", {}, None if batch.has_gap else batch.after)
        yield b"retry: 1000\n" + ready + _messages(batch)
        while not self._notices.is_closing and (batch.events or time.monotonic() < self._ends):
            if batch.events:
                await asyncio.sleep(_GATHER_SECONDS)
            try:
                wait = min(KEEP_ALIVE_SECONDS, self._ends - time.monotonic())
                batch = await self._reader.read(wait)
            except TeleflopError as error:
                yield _message("problem", error.to_problem())
                return
            yield _messages(batch) or b": keep-alive\n\n"


def _messages(batch: Batch) -> bytes:
    missed = [_message("missed", _MISSED, batch.after)] if batch.has_gap else []
    numbered = enumerate(batch.events, batch.after + 1)
    return b"".join([*missed, *(_message("job", event_json(each), n) for n, each in numbered)])


def _message(name: str, data: Any, id: int | None = None) -> bytes:
    """JSON has no line break of its own, so no label can start a field."""
    numbered = b"" if id is None else b"id: %d\n" % id
    return b"event: %b\n%bdata: %b\n" % (name.encode(), numbered, json_bytes(data))
