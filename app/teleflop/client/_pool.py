"""Kept connections to one service, directly or through the proxy that the environment names.

http.client opens them. Its own requests leave in two packets and its replies are parsed as e-mail,
which a small job feels. urllib3 is slower still, and copies every byte of a download.
"""

import base64
import contextlib
import ipaddress
import socket
import ssl
import weakref
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from teleflop.client._reply import NOT_HTTP, Reply
from teleflop.errors import InvalidRequest, quoted

_CONNECT_SECONDS = 10
_MAX_IDLE = 64
_JOINED_BYTES = 2**17  # A longer body is not worth copying behind its head.
_PORTS = {"http": 80, "https": 443}


class Pool:
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        """`headers` go with every request."""
        parts, self._address = _split(url, "http", "https", name=quoted(url, 100))
        host, port = self._address
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._headers = {"Host": authority, **headers}
        self._prefix = quote(parts.path.rstrip("/"), "/%", errors="replace")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self.proxy: tuple[str, int] | None = None
        variable = getproxies().get(parts.scheme)
        if variable and not (_is_this_machine(host) or proxy_bypass(authority)):
            proxy, self.proxy = _split(variable, "http", name=f"{parts.scheme.upper()}_PROXY")
            self._proxy_headers = _credentials(proxy)
            if not self._tls:  # There is no tunnel, so the proxy reads each request.
                self._headers |= self._proxy_headers
                self._prefix = f"http://{authority}{self._prefix}"
        self._idle: list[socket.socket] = []
        weakref.finalize(self, _close_all, self._idle)

    def take_idle(self) -> socket.socket | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def connect(self) -> socket.socket:
        address = self.proxy or self._address
        connection = HTTPConnection(*address, _CONNECT_SECONDS)
        if self._tls:
            connection = HTTPSConnection(*address, timeout=_CONNECT_SECONDS, context=self._tls)
            if self.proxy:
                connection.set_tunnel(*self._address, self._proxy_headers)
        try:
            connection.connect()
        except HTTPException:
            raise ConnectionError(NOT_HTTP) from None
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection.sock

    def send(
        self,
        connection: socket.socket,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | memoryview,
    ) -> Reply:
        """`target` must be quoted, and no header may hold a line break."""
        fields = {**self._headers, **headers, "Content-Length": len(body)}
        lines = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{lines}\r\n".encode()
        with contextlib.suppress(ConnectionError):  # A refusal may come before the body's end.
            for piece in (head + body,) if len(body) <= _JOINED_BYTES else (head, body):
                connection.sendall(piece)
        return Reply(connection)

    def release(self, connection: socket.socket, reply: Reply | None) -> None:
        if reply and reply.is_reusable and len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        _close_all(self._idle)


def _close_all(connections: list[socket.socket]) -> None:
    while connections:
        connections.pop().close()


def _split(url: str, *schemes: str, name: str) -> tuple[SplitResult, tuple[str, int]]:
    """A URL's parts, and its host and port."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host = (parts.hostname or "").encode("idna").decode()
        if host and parts.scheme in schemes and all("!" <= char <= "~" for char in host):
            return parts, (host, parts.port or _PORTS[parts.scheme])
    raise InvalidRequest(f"{name} is not a URL like http://host:8000.")


def _is_this_machine(host: str) -> bool:
    """To a proxy, these names would mean its own machine."""
    with contextlib.suppress(ValueError):
        return (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified
    return host == "localhost"


def _credentials(proxy: SplitResult) -> dict[str, str]:
    pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    header = {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"}
    return header if proxy.username else {}
