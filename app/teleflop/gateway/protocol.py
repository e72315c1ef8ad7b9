"""What we change in uvicorn's HTTP. It relies on uvicorn's internals, whose version is pinned."""

import asyncio
from collections.abc import Callable
from typing import Any

import httptools
from starlette.requests import ClientDisconnect
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 2**20


class Protocol(HttpToolsProtocol):
    """uvicorn's, which would buffer headers without end, wait for a stalled peer for ever, and
    drop the body of a request that offers an Upgrade.
    """

    def __init__(self, idle_seconds: float, **options: Any) -> None:
        super().__init__(**options)
        self._idle_seconds = idle_seconds
        self._head_bytes: int | None = 0  # None once the headers are complete
        self._progress = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_idle(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._progress += 1
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        self._unset_keepalive_if_required()
        try:
            self._parse(data)
        except httptools.HttpParserError as error:
            is_callback = isinstance(error, httptools.HttpParserCallbackError)
            self._refuse("its URL cannot be read" if is_callback else str(error))
        if (self._head_bytes or 0) > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are longer than 1 MiB.")

    def _parse(self, data: bytes | memoryview) -> None:
        """The parser takes what follows an offer to upgrade for another protocol, and cannot be
        told that we decline. So a new parser is given the same head without the offer.
        """
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                data = memoryview(data)[upgrade.args[0] :]
            if self.parser.get_method() == b"CONNECT":
                self._refuse("CONNECT is for proxies")
                return
            head = self._head_without_upgrade()
            self._start_parser()
            self.parser.feed_data(head)

    def _start_parser(self) -> None:
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's

    def is_receiving(self, scope: Scope) -> bool:
        """Whether some of this request's body has yet to come from the socket."""
        cycle = self.cycle
        return cycle.scope is scope and cycle.more_body and not self.transport.is_closing()

    async def receive_rest(self, target: memoryview, advance: Callable[[int], None]) -> None:
        """Read what is left of a body of known length from the socket straight into `target`.

        The parser and ASGI would copy each byte four times, which makes a large gemm from NumPy
        and back a third slower. `advance` is told of each new stretch.
        """
        parsed, self.cycle.body = self.cycle.body, bytearray()
        target[: len(parsed)] = parsed
        advance(len(parsed))

        def note(nbytes: int) -> None:
            self._progress += 1
            advance(nbytes)

        def resume() -> None:
            self._switch_to(self)
            self._start_parser()
            self.on_message_complete()

        self._switch_to(sink := _Sink(self, target[len(parsed) :], note, resume))
        if not await sink.is_filled:
            raise ClientDisconnect

    def _switch_to(self, protocol: asyncio.BaseProtocol) -> None:
        self.flow.pause_reading()  # uvloop looks at the protocol's kind as it starts to read.
        self.transport.set_protocol(protocol)
        self.flow.resume_reading()

    def _head_without_upgrade(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        headers = (b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(headers))

    def _refuse(self, cause: str) -> None:
        self.logger.warning(message := f"Invalid HTTP request received: {cause}.")
        self.send_400_response(message)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self.parser.should_upgrade():
            self.scope["connection"] = self  # type: ignore[typeddict-unknown-key]
            super().on_headers_complete()
            self.headers = []  # Or trailers would join the request's headers.

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def resume_writing(self) -> None:
        self._progress += 1
        super().resume_writing()

    def _check_idle(self, before: tuple[int, int] | None) -> None:
        """Drop a connection that has been idle since the last check, unless we owe the reply."""
        is_answering = self.cycle and not self.cycle.response_complete
        is_our_turn = is_answering and (self.flow.read_paused or not self.cycle.more_body)
        state = None
        if self.flow.write_paused or not is_our_turn:
            state = self._progress, self.transport.get_write_buffer_size()
        if state and state == before:
            self.transport.abort()
        self._idle_timer = self.loop.call_later(self._idle_seconds, self._check_idle, state)


class _Sink(asyncio.BufferedProtocol):
    """Has a connection until `target` is full."""

    def __init__(
        self,
        owner: Protocol,
        target: memoryview,
        advance: Callable[[int], None],
        give_back: Callable[[], None],
    ) -> None:
        self._owner, self._rest, self._advance, self._give_back = owner, target, advance, give_back
        self.is_filled: asyncio.Future[bool] = owner.loop.create_future()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._rest

    def buffer_updated(self, nbytes: int) -> None:
        self._rest = self._rest[nbytes:]
        self._advance(nbytes)
        if not self._rest:
            self._give_back()
            self._end(is_filled=True)

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.connection_lost(exc)
        self._end(is_filled=False)

    def resume_writing(self) -> None:
        self._owner.resume_writing()

    def _end(self, *, is_filled: bool) -> None:
        self._rest, self._advance = memoryview(b""), lambda _: None  # They hold the target.
        if not self.is_filled.done():
            self.is_filled.set_result(is_filled)
