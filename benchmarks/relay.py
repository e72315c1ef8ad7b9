"""A slow link on loopback: a TCP relay that adds 20 ms to a round trip, and carries 1 Gbit/s.

Each direction has that rate, and all connections share it. A new connection costs a round trip.
No packet is lost and there is no slow start, so this is the best that such a link can do.

Run, to check its accuracy with a bare socket: python benchmarks/relay.py
"""

import contextlib
import multiprocessing
import select
import socket
import struct
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from urllib.parse import urlsplit

from harness import Table, median_ms, wall_ms

ROUND_TRIP = 0.020
BYTES_A_SECOND = 1e9 / 8
MIB = 2**20

_HOST = "127.0.0.1"
_DELAY = ROUND_TRIP / 2
_WINDOW = int(ROUND_TRIP * BYTES_A_SECOND)
_QUEUE_SECONDS = ROUND_TRIP - _DELAY  # With what is under way, a direction then holds one window.
_POLL_SECONDS = 0.0004  # A sleep ends late, so the relay polls for this long before a last chunk.
_CHUNK_BYTES = 2**16
_SOCKET_BYTES = 2**18  # Left to itself, the kernel would buffer many windows.
_SIZES = struct.Struct("<QQ")


def bytes_ms(nbytes: int) -> float:
    return 1000 * nbytes / BYTES_A_SECOND


def floor_ms(nbytes: int) -> float:
    """The least that a request and its reply can take, with so many bytes between them."""
    return 1000 * ROUND_TRIP + bytes_ms(nbytes)


class _Wire:
    """One direction of the link. It keeps its own clock, so waking late loses none of its rate."""

    def __init__(self) -> None:
        self.free_at = 0.0

    def carry(self, nbytes: int) -> float:
        """When these bytes arrive."""
        self.free_at = max(self.free_at, time.monotonic()) + nbytes / BYTES_A_SECOND
        return self.free_at + _DELAY


class _Flow:
    """One direction of a connection. An empty chunk is the end of its stream."""

    back: "_Flow"

    def __init__(self, source: socket.socket, sink: socket.socket, wire: _Wire, opens_at: float):
        self.source, self.sink = source, sink
        self.last_read, self.reset_at = 0.0, inf
        self._wire, self._opens_at = wire, opens_at
        self._chunks: deque[tuple[float, memoryview]] = deque()
        self._held, self._is_reading = 0, True

    @property
    def reads_at(self) -> float:
        if not self._is_reading or self._held >= _WINDOW:
            return inf
        return max(self._opens_at, self._wire.free_at - _QUEUE_SECONDS)

    @property
    def writes_at(self) -> float:
        return self._chunks[0][0] if self._chunks else inf

    def wakes_at(self, now: float) -> float:
        """When the clock next allows something that it does not allow now."""
        early = _POLL_SECONDS if len(self._chunks) == 1 else 0
        times = [(self.reads_at, 0), (self.writes_at, early), (self.reset_at, 0)]
        return min((at - lead for at, lead in times if at > now), default=inf)

    @property
    def has_ended(self) -> bool:
        return not (self._is_reading or self._chunks) and self.reset_at == inf

    def read(self) -> None:
        try:
            self._receive()
        except BlockingIOError:
            pass
        except OSError:
            self._pass_on_reset()

    def write(self) -> None:
        try:
            while self.writes_at <= time.monotonic():
                due, chunk = self._chunks[0]
                if not chunk:
                    self.sink.shutdown(socket.SHUT_WR)
                elif (sent := self.sink.send(chunk)) < len(chunk):
                    self._chunks[0], self._held = (due, chunk[sent:]), self._held - sent
                    return
                self._chunks.popleft()
                self._held -= len(chunk)
        except BlockingIOError:
            pass
        except OSError:
            self.back._pass_on_reset()

    def _receive(self) -> None:
        chunk = memoryview(self.source.recv(_CHUNK_BYTES))
        self._chunks.append((self._wire.carry(len(chunk)), chunk))
        self._held += len(chunk)
        self._is_reading, self.last_read = bool(chunk), time.monotonic()

    def _pass_on_reset(self) -> None:
        """The source has reset. What it sent before that, such as a refusal, arrives first."""
        with contextlib.suppress(OSError):
            while chunk := memoryview(self.source.recv(_CHUNK_BYTES)):
                self._chunks.append((self._wire.carry(len(chunk)), chunk))
        self.reset_at = min(self.reset_at, self._wire.carry(0))
        self._is_reading = self.back._is_reading = False
        self.back._chunks.clear()


def _limit_buffers(sock: socket.socket) -> None:
    for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        sock.setsockopt(socket.SOL_SOCKET, option, _SOCKET_BYTES)


def _reset(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def _accept(listener: socket.socket, port: int, up: _Wire, down: _Wire) -> list[_Flow]:
    near, far, now = listener.accept()[0], socket.socket(), time.monotonic()
    _limit_buffers(far)
    if far.connect_ex((_HOST, port)):
        far.close()
        _reset(near)
        return []
    for sock in (near, far):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setblocking(False)
    there = _Flow(near, far, up, now + ROUND_TRIP)
    back = _Flow(far, near, down, now + ROUND_TRIP + _DELAY)
    there.back, back.back = back, there
    return [there, back]


def _relay(ports: dict[socket.socket, int]) -> None:
    """It calls `select` itself, because the timeouts of asyncio's epoll are whole milliseconds."""
    up, down, flows = _Wire(), _Wire(), list[_Flow]()
    parent = multiprocessing.parent_process().sentinel
    while True:
        now = time.monotonic()
        for flow in flows:
            flow.write()
        for flow in [flow for flow in flows if min(flow.reset_at, flow.back.reset_at) <= now]:
            _reset(flow.sink)
            flows.remove(flow)
        for flow in [flow for flow in flows if flow.has_ended and flow.back.has_ended]:
            flow.sink.close()
            flows.remove(flow)
        wake = min([now + 1, *(flow.wakes_at(now) for flow in flows)])
        readable, _, _ = select.select(
            [parent, *ports, *(flow.source for flow in flows if flow.reads_at <= now)],
            [flow.sink for flow in flows if flow.writes_at <= now],
            [],
            max(0, wake - time.monotonic()),
        )
        if parent in readable:
            return
        for flow in sorted(flows, key=lambda flow: flow.last_read):  # They share the rate evenly.
            if flow.source in readable and flow.reads_at <= time.monotonic():
                flow.read()
        for listener in ports.keys() & readable:
            flows += _accept(listener, ports[listener], up, down)


@contextlib.contextmanager
def _process(target: Callable[..., None], *args: object) -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(target=target, args=args, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _url(listener: socket.socket) -> str:
    return f"http://{_HOST}:{listener.getsockname()[1]}"


@contextlib.contextmanager
def relay(*urls: str) -> Iterator[list[str]]:
    """For each server on loopback, its URL across one shared link. The first use waits for it."""
    with contextlib.ExitStack() as stack:
        ports = {}
        for url in urls:
            listener = stack.enter_context(socket.create_server((_HOST, 0)))
            _limit_buffers(listener)
            ports[listener] = urlsplit(url).port
        stack.enter_context(_process(_relay, ports))
        relayed = [_url(listener) for listener in ports]
        for listener in ports:  # Were the relay to die, its callers are refused, and do not hang.
            listener.close()
        yield relayed


def _drain(sock: socket.socket, nbytes: int, scratch: bytearray) -> None:
    while nbytes:
        if not (count := sock.recv_into(scratch, min(nbytes, len(scratch)))):
            raise ConnectionError(f"The connection closed with {nbytes:,} bytes to come.")
        nbytes -= count


def _send(sock: socket.socket, nbytes: int, scratch: bytearray) -> None:
    for start in range(0, nbytes, len(scratch)):
        sock.sendall(memoryview(scratch)[: nbytes - start])


def _serve_bare(listener: socket.socket) -> None:
    scratch = bytearray(MIB)
    while True:
        with listener.accept()[0] as sock, contextlib.suppress(ConnectionError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while head := sock.recv(_SIZES.size, socket.MSG_WAITALL):
                up, down = _SIZES.unpack(head)
                _drain(sock, up, scratch)
                _send(sock, down, scratch)


@contextlib.contextmanager
def bare_server() -> Iterator[str]:
    """The URL of a server that only moves bytes, for one `BareSocket` at a time."""
    with socket.create_server((_HOST, 0)) as listener, _process(_serve_bare, listener):
        yield _url(listener)


class BareSocket(socket.socket):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._scratch = bytearray(MIB)
        self.settimeout(60)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect((_HOST, urlsplit(url).port))

    def exchange(self, up: int, down: int) -> None:
        """Send so many bytes, and then receive so many, or one as a receipt."""
        self.sendall(_SIZES.pack(up, down or 1))
        _send(self, up, self._scratch)
        _drain(self, down or 1, self._scratch)


def accuracy(url: str) -> bool:
    table = Table("Bare socket", "Measured, ms", "Calculated, ms", "At most")

    def row(title: str, measured: float, floor: float, limit: float) -> None:
        cells = (f"{ms:,.2f}" for ms in (measured, floor, limit))
        table.row(title, *cells, holds=floor <= measured <= limit)

    def connect_and_ping() -> None:
        with BareSocket(url) as fresh:
            fresh.exchange(0, 0)

    floor = floor_ms(0)
    row("A new connection and a ping", median_ms(connect_and_ping, 9), 2 * floor, 2 * floor + 1.5)
    with BareSocket(url) as bare:
        row("A ping", median_ms(partial(bare.exchange, 0, 0), 25), floor, floor + 0.75)
        both_ways, floor = partial(bare.exchange, 4 * MIB, 4 * MIB), floor_ms(8 * MIB)
        row("4 MiB each way", median_ms(both_ways, 7), floor, 1.03 * floor)
        size = 256 * MIB
        for title, sizes in {"256 MiB up": (size, 0), "256 MiB down": (0, size)}.items():
            measured = wall_ms(partial(bare.exchange, *sizes))
            row(f"{title}, at 99% of the rate", measured, floor_ms(size), bytes_ms(size) / 0.99)
    return table.all_held


def main() -> bool:
    with bare_server() as server, relay(server) as (url,):
        return accuracy(url)


if __name__ == "__main__":
    sys.exit(not main())
