"""Reads a body whose pieces have known lengths."""

from starlette.requests import Request

from teleflop.arrays import BUFFER_BLOCK_BYTES
from teleflop.errors import InvalidRequest
from teleflop.gateway.bodies import Chunks, announced_length
from teleflop.gateway.protocol import Protocol
from teleflop.storage.shared import SharedBuffer


class SizedBody:
    def __init__(self, request: Request, *, is_read: bool = False) -> None:
        self._scope, self._stream = request.scope, request.stream()
        self.length = 0 if is_read else announced_length(request)
        self._unread, self._taken = memoryview(b""), 0
        self._expected = ""

    def expect(self, nbytes: int, what: str) -> None:
        """Say how much is still to come. A wrong Content-Length is refused at once."""
        self._expected = f"{what} take {nbytes} bytes"
        if self.length is not None and self.length - self._taken != nbytes:
            raise self._mismatch(f"the body has {self.length - self._taken} for them")

    async def peek(self, nbytes: int) -> memoryview:
        """Up to so many of the next bytes, which are still to be taken."""
        if self.length is not None:
            nbytes = min(nbytes, self.length - self._taken)
        if len(self._unread) < nbytes:
            ahead = bytearray(self._unread)
            while len(ahead) < nbytes and (chunk := await anext(self._stream, b"")):
                ahead += chunk
            self._unread = memoryview(ahead)
        return self._unread[:nbytes]

    async def pieces(self, nbytes: int) -> Chunks:
        while nbytes:
            if not self._unread:
                if not (chunk := await anext(self._stream, b"")):
                    raise self._mismatch(f"the body ends {nbytes} short")
                self._unread = memoryview(chunk)
            piece, self._unread = self._unread[:nbytes], self._unread[nbytes:]
            nbytes, self._taken = nbytes - len(piece), self._taken + len(piece)
            yield piece  # type: ignore[misc]

    async def require_end(self) -> None:
        if self.length is None:
            more = await anext(self._stream, b"")
            if more or self._unread:
                raise self._mismatch("the body has more")

    async def fill(self, buffer: SharedBuffer, start: int, stop: int) -> None:
        """Put the rest of the body into these blocks of a buffer, and mark each as it is filled."""
        target, place = buffer.data.data, start

        def advance(nbytes: int) -> None:
            nonlocal place
            buffer.mark_filled(place - place % BUFFER_BLOCK_BYTES, place := place + nbytes)

        connection: Protocol = self._scope["connection"]
        async for piece in self.pieces(stop - start):
            target[place : place + len(piece)] = piece
            if self.length is None:  # It may be gzip, whose checksum comes last.
                place += len(piece)
                continue
            advance(len(piece))
            if connection.is_receiving(self._scope):
                return await connection.receive_rest(target[place:stop], advance)
        await self.require_end()
        return buffer.mark_filled(start, stop)

    def _mismatch(self, found: str) -> InvalidRequest:
        return InvalidRequest(f"{self._expected or 'The header is given a length'}, but {found}.")
