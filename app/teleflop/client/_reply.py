"""A reply as it arrives on a socket. Any failure is an OSError."""

import socket
from collections.abc import Iterator

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

NOT_HTTP = "the reply is not HTTP"

_CUT_SHORT = "the connection closed before the reply ended"
_BLOCK_BYTES = _MAX_HEAD_BYTES = 2**16


class Reply:
    """Read up to its body. httptools parses it, and calls the `on_` methods."""

    def __init__(self, connection: socket.socket) -> None:
        self.status, self.reason, self.headers = 0, "", dict[str, str]()
        self._connection, self._parser = connection, HttpResponseParser(self)
        self._blocks: list[bytes] = []
        self._is_complete = self._keeps_alive = False
        received = 0
        while not self.status:
            if received == _MAX_HEAD_BYTES:
                raise ConnectionError(NOT_HTTP)
            received += self._receive(_MAX_HEAD_BYTES - received)

    @property
    def is_reusable(self) -> bool:
        return self._is_complete and self._keeps_alive

    def blocks(self) -> Iterator[bytes]:
        while self._blocks or not self._is_complete:
            yield from self._blocks
            self._blocks.clear()
            if not self._is_complete:
                self._receive()

    def read_into(self, buffer: memoryview) -> None:
        """A body whose Content-Length is the buffer's. The parser would copy it twice."""
        filled = len(first := b"".join(self._blocks))
        buffer[:filled] = first
        while filled < len(buffer):
            if not (count := self._connection.recv_into(buffer[filled:])):
                raise ConnectionError(_CUT_SHORT)
            filled += count
        self._is_complete = True

    def _receive(self, most: int = _BLOCK_BYTES) -> int:
        if not (data := self._connection.recv(most)):
            if not self.status or self.headers.keys() & {"content-length", "transfer-encoding"}:
                raise ConnectionError(_CUT_SHORT)
            self._is_complete = True
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            raise ConnectionError(NOT_HTTP) from None
        return len(data)

    def on_status(self, reason: bytes) -> None:
        self.reason += reason.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode().lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status, self._keeps_alive = status, self._parser.should_keep_alive()

    def on_body(self, block: bytes) -> None:
        self._blocks.append(block)

    def on_message_complete(self) -> None:
        self._is_complete = bool(self.status)
