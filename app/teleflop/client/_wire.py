"""One HTTP/1.1 connection.

The general libraries take longer over a request than the service takes over a small job, and copy
every byte of a download. This sends a request in one call, and receives straight into an array.
"""

import itertools
import socket
import ssl
from collections.abc import Iterator

_SERIALS = itertools.count()
_BLOCK_BYTES = 2**20
_HEAD_BYTES = 2**16
_JOINED_BYTES = 2**17  # A longer body is not worth copying behind its headers.


class Wire:
    """Any failure is an OSError, after which the connection is of no more use."""

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        self._socket = socket.create_connection((host, port), timeout=10)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if tls:
                self._socket = tls.wrap_socket(self._socket, server_hostname=host)
            self._socket.settimeout(None)
        except BaseException:
            self.close()
            raise
        self.serial = next(_SERIALS)
        self._waiting = b""
        self.status = 0
        self.headers: dict[str, str] = {}
        self.length: int | None = None
        """Of the reply's body, if it says."""
        self.is_reusable = False

    def close(self) -> None:
        self._socket.close()

    def __del__(self) -> None:
        if hasattr(self, "_socket"):
            self.close()

    def ask(self, head: bytes, body: bytes | memoryview) -> None:
        """Send a request, and read its reply up to the body."""
        self.is_reusable, is_sent = False, False
        try:
            if len(body) <= _JOINED_BYTES:
                self._socket.sendall(head + body)
            else:
                self._socket.sendall(head)
                self._socket.sendall(body)
            is_sent = True
        except ConnectionError:
            pass  # A refusal may have come before the end.
        self._read_head()
        while self.status < 200:
            self._read_head()
        self._is_kept = is_sent and "close" not in self.headers.get("connection", "").lower()

    def blocks(self) -> Iterator[bytes]:
        """The body."""
        if self.length is not None:
            yield from self._exactly(self.length)
        elif "chunked" in self.headers.get("transfer-encoding", "").lower():
            while size := _number(self._through(b"\r\n").partition(b";")[0], 16):
                yield from self._exactly(size)
                self._through(b"\r\n")
            while self._through(b"\r\n"):
                pass
        else:
            yield self._waiting
            yield from iter(lambda: self._socket.recv(_BLOCK_BYTES), b"")
            return
        self.is_reusable = self._is_kept

    def read_into(self, buffer: memoryview) -> None:
        """The body, whose length must be the buffer's."""
        filled = min(len(self._waiting), len(buffer))
        buffer[:filled], self._waiting = self._waiting[:filled], b""
        flags = 0 if isinstance(self._socket, ssl.SSLSocket) else socket.MSG_WAITALL
        while filled < len(buffer):
            if not (count := self._socket.recv_into(buffer[filled:], 0, flags)):
                raise _ended()
            filled += count
        self.is_reusable = self._is_kept

    def _read_head(self) -> None:
        first, *lines = self._through(b"\r\n\r\n").decode("latin-1").split("\r\n")
        if not first.startswith("HTTP/1."):
            raise ConnectionError("the reply is not HTTP")
        self.status = _number(first[9:12])
        fields = (line.partition(":") for line in lines)
        self.headers = {name.lower(): value.strip() for name, _, value in fields}
        length = "0" if self.status in (204, 304) else self.headers.get("content-length")
        self.length = None if length is None else _number(length)

    def _through(self, end: bytes) -> bytes:
        while end not in self._waiting:
            if len(self._waiting) > _HEAD_BYTES:
                raise ConnectionError("the reply is not HTTP")
            if not (more := self._socket.recv(_HEAD_BYTES)):
                raise _ended()
            self._waiting += more
        text, _, self._waiting = self._waiting.partition(end)
        return text

    def _exactly(self, count: int) -> Iterator[bytes]:
        block, self._waiting = self._waiting[:count], self._waiting[count:]
        yield block
        count -= len(block)
        while count:
            if not (block := self._socket.recv(min(count, _BLOCK_BYTES))):
                raise _ended()
            count -= len(block)
            yield block


def _number(text: str | bytes, base: int = 10) -> int:
    try:
        return abs(int(text, base))
    except ValueError:
        raise ConnectionError("the reply is not HTTP") from None


def _ended() -> ConnectionError:
    return ConnectionError("the connection closed before the reply ended")
