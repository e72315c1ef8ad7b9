"""An HTTP connection that asks, while the other end is silent, whether to go on waiting."""

import io
import time
from collections.abc import Callable, Sequence
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any

_JOINED_BYTES = 2**17  # A longer piece is not worth copying behind the last.

Body = bytes | memoryview | list[memoryview]

OnSilence = Callable[[float], None]
"""Is told since when nothing has moved, each time that the socket times out. It raises to stop."""


class Connection(HTTPConnection):
    """It can send a request's head and body in one packet, so that a gateway wakes only once."""

    on_silence: OnSilence | None = None
    _held: list[bytes | memoryview] | None = None

    def end_with(self, body: Sequence[bytes | memoryview]) -> None:
        self._held = short = list[bytes | memoryview]()
        self.endheaders()
        self._held = None
        for piece in body:
            if len(piece) <= _JOINED_BYTES:
                short.append(piece)
            else:
                self.send(b"".join(short))
                self.send(piece)
                short.clear()
        self.send(b"".join(short))

    def send(self, data: Any) -> None:
        if self._held is not None:
            self._held.append(data)
            return
        rest = memoryview(data)
        while rest:
            rest = rest[_patiently(self.sock.send, rest, self.on_silence) :]

    def response_class(self, sock: Any, *args: Any, **options: Any) -> HTTPResponse:  # type: ignore[override]
        reader: Any = _Reader(sock, self.on_silence)
        return HTTPResponse(reader, *args, **options)


class SecureConnection(Connection, HTTPSConnection):
    pass


class _Reader(io.RawIOBase):
    """A socket's own file cannot be read again once it has timed out."""

    def __init__(self, sock: Any, on_silence: OnSilence | None) -> None:
        self._receive, self._on_silence = sock.recv_into, on_silence
        self._file = sock.makefile("rb", 0)  # which keeps the socket open for the reply's body

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return _patiently(self._receive, buffer, self._on_silence)

    def close(self) -> None:
        self._file.close()
        super().close()


def _patiently(move: Callable[[Any], int], buffer: Any, on_silence: OnSilence | None) -> int:
    since = time.monotonic()
    while True:
        try:
            return move(buffer)
        except TimeoutError as error:
            if error.errno or not on_silence:  # With a number, the system has given up on the peer.
                raise
        on_silence(since)
