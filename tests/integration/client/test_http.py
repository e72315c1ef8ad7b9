"""The client's requests: how replies are read, retries, timeouts and proxies."""

import contextlib
import io
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import parse_headers

import numpy as np
import pytest

from teleflop import Client, TeleflopError
from teleflop.client._http import Http
from teleflop.errors import Cancelled, InvalidRequest, SingularMatrix, Unavailable

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n[7]"
CUT_SHORT = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n["


@pytest.fixture(autouse=True)
def without_the_users_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def scripted():
    """A server that gives these replies, each on a connection of its own, a few bytes at a time."""

    def serve(replies):
        for reply in replies:
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                connection.recv(2**16)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for start in range(0, len(reply), 3):
                    connection.sendall(reply[start : start + 3])

    def start(*replies):
        threading.Thread(target=serve, args=(replies,), daemon=True).start()
        return Http(f"127.0.0.1:{listener.getsockname()[1]}", None)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield start


def test_the_client_reads_replies_as_proxies_frame_them(scripted):
    http = scripted(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\n[1\r\nA\r\n, 2, 3, 4]\r\n0\r\nA: b\r\n\r\n",  # noqa: E501
        b"HTTP/1.0 200 OK\r\n\r\n[1, 2, 3, 4]",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nCONTENT-LENGTH:12\r\n\r\n[1, 2, 3, 4]",
        b"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n[1, 2",  # cut short, so it asks again
        b"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n[1, 2, 3, 4]",
    )
    assert [http.json("GET", "/") for _ in range(4)] == [[1, 2, 3, 4]] * 4


def test_the_client_says_when_something_else_answers(scripted):
    http = scripted(
        b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>",
        b"HTTP/1.1 301 Moved\r\nLocation: https://gpu.example\r\nContent-Length: 0\r\n\r\n",
    )
    for words in ("200 OK, and is not Teleflop", "points to 'https://gpu.example'"):
        with pytest.raises(TeleflopError, match=words):
            http.json("GET", "/")
    with pytest.raises(Unavailable, match="not HTTP"):
        scripted(*[b"SSH-2.0\r\n\r\n"] * 9).json("GET", "/")


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nX: " + b"x" * 70_000 + b"\r\n\r\n[7]",
        b"HTTP/1.1 200 OK\r\n" + b"X: x\r\n" * 200 + b"\r\n[7]",
    ],
    ids=["endless line", "endless head"],
)
def test_a_head_that_cannot_be_right_is_refused(scripted, reply):
    with pytest.raises(Unavailable, match="not HTTP"):
        scripted(*[reply] * 9).json("GET", "/")


def test_no_text_of_a_caller_becomes_a_header(service):
    with pytest.raises(TeleflopError, match="characters"):
        Client(service.url, "key\r\nX: y")
    with pytest.raises(TeleflopError, match="None of the jobs is called 'a HTTP"):
        Client(service.url).job("a HTTP\r\nX: y")


def test_the_client_soon_gives_up_on_a_service_that_was_never_there():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="teleflop serve"):
            Client(f"127.0.0.1:{unused.getsockname()[1]}").eye(n=1)


def test_a_forked_child_can_use_its_parents_client(service):
    code = f"""
import os, numpy, teleflop
array = teleflop.Client({service.url!r}).upload(numpy.ones(10**6), ttl=60)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
assert array.numpy().sum() == 10**6"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_a_proxys_own_failure_is_retried_and_then_named(scripted, monkeypatch):
    timeout = b"HTTP/1.1 504 Gateway Timeout\r\nConnection: close\r\n\r\n"
    http = scripted(timeout, OK, timeout)
    assert http.json("GET", "/") == [7]
    monkeypatch.setattr("teleflop.client._http._RETRY_SECONDS", 0)
    with pytest.raises(Unavailable, match=r"A proxy answered 504 Gateway.*proxy_read_timeout"):
        http.json("GET", "/")


def test_the_error_of_a_job_that_fails_or_is_cancelled_has_its_id(service):
    with pytest.raises(SingularMatrix) as caught:
        service.client.solve(a=[[1, 2], [2, 4]], b=[1, 2])
    assert service.client.job(caught.value.job_id).error.code == "singular_matrix"
    with service.suspended(), pytest.raises(Cancelled) as caught:
        (job := service.client.submit("eye", n=1)).cancel().wait()
    assert caught.value.job_id == job.id


def test_a_download_that_is_cut_short_is_never_taken_for_whole(scripted):
    with pytest.raises(Unavailable, match="broke off"):
        scripted(CUT_SHORT).copy("/", {}, io.BytesIO())
    with pytest.raises(Unavailable, match="broke off"):
        scripted(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n[\r\n").read("/", {})
    buffer = np.zeros(3, np.uint8)
    scripted(CUT_SHORT, OK).read_range("/", {}, buffer.data, 0)
    assert buffer.tobytes() == b"[7]"
    with pytest.raises(Unavailable, match="broke off"):
        scripted(*[CUT_SHORT] * 3).read_range("/", {}, buffer.data, 0)


def test_a_silent_service_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}", read_timeout=0.2)
        with pytest.raises(Unavailable, match=r"did not answer within 0\.2 s"):
            client.workers()
    for seconds in (0, float("nan"), float("inf")):
        with pytest.raises(InvalidRequest, match="read_timeout"):
            Client(read_timeout=seconds)


def test_the_wait_for_a_job_does_not_count_as_silence(service):
    with ThreadPoolExecutor() as threads:
        with service.suspended():
            call = threads.submit(Client(service.url, read_timeout=0.2).gemm, a=[[2]], b=[[3]])
            time.sleep(0.6)
        assert call.result() == 6


def test_a_conversion_may_outlast_the_timeout(service):
    client, numbers = Client(service.url, read_timeout=1e-4), list(range(2**70, 2**70 + 20_000))
    assert client.upload(numbers, ttl=60).numpy().tolist() == numbers


@contextlib.contextmanager
def forward_proxy(tls=None):
    """Gives its address and the heads that it gets. It plays the service too, inside a tunnel."""

    def read_head(connection):
        with connection.makefile("rb") as file:
            heads.append((file.readline().decode().rpartition(" ")[0], parse_headers(file)))

    def serve():
        with listener.accept()[0] as connection:
            read_head(connection)
            if not tls:
                return connection.sendall(OK)
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with tls.wrap_socket(connection, server_side=True) as inner:
                read_head(inner)
                return inner.sendall(OK)

    heads = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", heads


def test_http_goes_through_the_proxy_of_the_environment(monkeypatch):
    with forward_proxy() as (address, heads):
        monkeypatch.setenv("HTTP_PROXY", f"http://Aladdin:open%20sesame@{address}")
        assert Http("gpu.invalid:8000/lab", "secret").json("GET", "/v1/jobs") == [7]
    ((line, headers),) = heads
    assert line == "GET http://gpu.invalid:8000/lab/v1/jobs"
    assert headers["Proxy-Authorization"] == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="  # RFC 7617's
    assert (headers["Host"], headers["Authorization"]) == ("gpu.invalid:8000", "Bearer secret")


def test_https_goes_through_a_tunnel_that_keeps_each_secret_apart(monkeypatch, tmp_path):
    authority, tls = pytest.importorskip("trustme").CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("gpu.invalid").configure_cert(tls)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with forward_proxy(tls) as (address, heads):
        monkeypatch.setenv("https_proxy", f"ada:word@{address}")
        assert Http("https://gpu.invalid", "secret").json("GET", "/v1/jobs") == [7]
    assert [line for line, _ in heads] == ["CONNECT gpu.invalid:443", "GET /v1/jobs"]
    sent = [[name for name in headers if "Authorization" in name] for _, headers in heads]
    assert sent == [["Proxy-Authorization"], ["Authorization"]]


def test_loopback_and_no_proxy_go_round_the_proxy(service, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "socks5://ada:word@127.0.0.1")  # which cannot be used
    with pytest.raises(InvalidRequest, match=r"^HTTP_PROXY is not a URL like http://host:8000\.$"):
        Client("gpu.invalid")
    assert Client(service.url).gemm(a=[[2]], b=[[3]]) == 6
    monkeypatch.setenv("NO_PROXY", "other.invalid, gpu.invalid")
    assert Http("gpu.invalid:8000", None)._pool.proxy is None


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        *[(host, "", True) for host in ("LOCALHOST.", "gpu.localhost", "127.8.9.1", "[::1]")],
        ("[::ffff:127.0.0.1]", "", True),
        ("a.gpu.invalid", ".gpu.invalid", True),
        ("gpu.invalid", "gpu.invalid:8000", True),
        ("gpu.invalid", "*", True),
        ("192.0.2.7", "a.invalid, 192.0.2.0/24", True),
        ("[2001:db8::1]", "2001:db8::1", True),
        ("198.51.100.7", "192.0.2.0/24", False),
        ("mygpu.invalid", "gpu.invalid", False),
        ("localhost.invalid", "", False),
    ],
)
def test_which_hosts_go_round_the_proxy(monkeypatch, host, no_proxy, is_direct):
    monkeypatch.setenv("HTTP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (Http(f"{host}:8000", None)._pool.proxy is None) == is_direct  # Nothing is sent.
