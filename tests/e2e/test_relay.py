"""The benchmarks' slow link behaves as TCP does. `python benchmarks/relay.py` checks its times."""

import contextlib
import random
import socket
import struct
from urllib.parse import urlsplit

import pytest

from relay import MIB, relay


@pytest.fixture(scope="module")
def link():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        with relay(f"http://127.0.0.1:{server.getsockname()[1]}") as (url,):
            yield server, ("127.0.0.1", urlsplit(url).port)


@pytest.fixture(params=[1, -1], ids=["client", "server"])
def ends(request, link):
    server, address = link
    with socket.create_connection(address, 30) as near, server.accept()[0] as far:
        far.settimeout(30)
        yield (near, far)[:: request.param]


def read_to_end(sock):
    return b"".join(iter(lambda: sock.recv(MIB), b""))


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def fill(sock):
    """Send until the link takes no more, or has taken far too much."""
    data, sent = memoryview(random.Random(1).randbytes(32 * MIB)), 0
    sock.settimeout(0.3)
    with contextlib.suppress(TimeoutError):
        while sent < len(data):
            sent += sock.send(data[sent:])
    sock.settimeout(30)
    return data[:sent]


def test_a_half_close_leaves_the_other_direction_open(ends):
    one, other = ends
    one.sendall(b"question")
    one.shutdown(socket.SHUT_WR)
    assert read_to_end(other) == b"question"
    other.sendall(b"answer")
    other.close()
    assert read_to_end(one) == b"answer"


def test_a_reset_is_passed_on(ends):
    one, other = ends
    reset(one)
    with pytest.raises(ConnectionResetError):
        other.recv(1)


def test_a_refusal_and_its_reset_reach_a_blocked_sender(ends):
    one, other = ends
    fill(one)
    other.sendall(b"refused")
    reset(other)
    with pytest.raises(ConnectionError):
        one.sendall(bytes(32 * MIB))
    assert one.recv(100) == b"refused"


def test_a_reader_that_stalls_stops_the_sender_and_loses_nothing(ends):
    one, other = ends
    sent = fill(one)
    assert len(sent) < 16 * MIB
    one.shutdown(socket.SHUT_WR)
    assert read_to_end(other) == sent
