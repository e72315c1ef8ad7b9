"""Moves a call's inputs and outputs between a device and the memory shared with the gateways.

Both ways overlap the network. A job may be claimed while the end of its inputs is still arriving,
and each piece is copied as it comes. A job ends as soon as the copies of its outputs are queued:
the device itself marks each piece as filled, and the gateway sends what is marked.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from teleflop.arrays import BUFFER_BLOCK_BYTES, DENSE, INLINE_BYTES, DType, Layout
from teleflop.errors import InputsLate
from teleflop.graph.call import CarriedInput
from teleflop.queue.calls import ClaimedCall
from teleflop.storage.shared import SharedBuffer, SharedMemory
from teleflop_worker.backends.interface import Array, Backend

_PIECE_BYTES = 4 * BUFFER_BLOCK_BYTES
_PINNED_BYTES = 4 * _PIECE_BYTES  # It is pinned in such stretches, as they are first used.
_STAGED_BYTES = 2**28
"""The most of a call's inputs that go through staging memory, which is never given back."""
_PATIENCE_SECONDS, _SLOWEST_BYTES_A_SECOND = 0.05, 4e9
"""A sender that stalls may keep a worker waiting only this long, and for its bytes at this rate."""


class SharedTransfer:
    def __init__(self, backend: Backend, memory: SharedMemory | None) -> None:
        self._backend, self._memory = backend, memory
        self._pinned: set[int] = set()
        self._ones = backend.upload(np.ones(_PIECE_BYTES // BUFFER_BLOCK_BYTES + 1, np.uint8))
        self._in_flight: list[object] = []
        """What queued copies still read or write."""

    def open(self, buffer: str) -> SharedBuffer | None:
        return self._memory.open(buffer) if self._memory else None

    def load(self, buffer: SharedBuffer, inputs: Sequence[CarriedInput]) -> list[Any]:
        """Large dense inputs go straight to the device. The others are given in host memory."""
        self._in_flight.append(buffer)
        deadline = time.monotonic() + _PATIENCE_SECONDS + len(buffer) / _SLOWEST_BYTES_A_SECOND

        def await_bytes(start: int, stop: int) -> None:
            while not buffer.is_filled(start, stop):
                if time.monotonic() > deadline:
                    raise InputsLate("The call's inputs stopped arriving. Send it again.")
                time.sleep(5e-5)

        values, copy = [], self._backend.staged if len(buffer) <= _STAGED_BYTES else np.copy
        for each in inputs:
            layout, offset = each.layout, each.offset
            if _is_plain(layout):
                raw = self._backend.xp.empty(layout.nbytes, np.uint8)
                for start, stop in self._pieces(buffer, offset, offset + layout.nbytes):
                    await_bytes(start, stop)
                    self._backend.copy(raw[start - offset : stop - offset], buffer.data[start:stop])
                order = layout.order.value
                values.append(raw.view(layout.dtype.numpy).reshape(layout.shape, order=order))
            else:
                await_bytes(offset, offset + layout.nbytes)
                self._in_flight.append(value := each.received(buffer.data.data, copy))
                values.append(value.copy("K") if isinstance(value, np.ndarray) else value)
        return values

    def hand_over(self, call: ClaimedCall, pieces: Sequence[Array]) -> str | None:
        """Start copying vectors of bytes, of the device or the host, into a new buffer.

        Gives its id. None if there is no room, or the caller no longer waits for it here.
        """
        if not self._memory or call.shares != self._memory.address:
            return None
        if not (buffer := self._memory.reserve(sum(map(len, pieces)))):
            return None
        if not call.hand_over():
            buffer.release()
            return None
        self._in_flight += [buffer, pieces]
        self._pin(0)  # It has the marks.
        offset, copy = 0, self._backend.copy
        for piece in pieces:
            for start, stop in self._pieces(buffer, offset, offset + len(piece)):
                source = piece[start - offset : stop - offset]
                if isinstance(source, np.ndarray):
                    buffer.data[start:stop] = source
                else:
                    copy(buffer.data[start:stop], source)
                if len(marks := buffer.whole_blocks(start - start % BUFFER_BLOCK_BYTES, stop)):
                    copy(marks, self._ones[: len(marks)])
            offset += len(piece)
        buffer.renew()
        return buffer.id

    def settle(self) -> None:
        """Wait for the copies, and let go of their buffers."""
        if self._in_flight:
            self._backend.synchronize()
            self._in_flight.clear()

    def _pieces(self, buffer: SharedBuffer, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """A stretch of a buffer, in pinned pieces of which none crosses what was pinned at once."""
        while start < stop:
            self._pin(place := buffer.start + start)
            yield start, (start := min(stop, start + _PIECE_BYTES - place % _PIECE_BYTES))

    def _pin(self, place: int) -> None:
        assert self._memory
        if (start := place - place % _PINNED_BYTES) not in self._pinned:
            self._pinned.add(start)
            self._backend.pin(self._memory.whole[start : start + _PINNED_BYTES])


def _is_plain(layout: Layout) -> bool:
    """Whether any bytes are a valid value, and they are many."""
    return layout.kind is DENSE and layout.dtype is not DType.BOOL and layout.nbytes > INLINE_BYTES
