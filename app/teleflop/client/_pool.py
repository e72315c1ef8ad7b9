"""Kept connections to one service, directly or through the proxy that the environment names.

They are http.client's. urllib3 takes nearly twice as long over a small request, and copies every
byte of a download.
"""

import base64
import contextlib
import ipaddress
import socket
import ssl
import weakref
from collections.abc import Mapping
from http.client import HTTPResponse
from urllib.parse import SplitResult, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from teleflop.client._socket import Body, Connection, SecureConnection
from teleflop.errors import InvalidRequest, quoted

_CONNECT_SECONDS = 10
_MAX_IDLE = 64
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
        if variable and not (_is_this_machine(host) or _is_exempt(host, authority)):
            proxy, self.proxy = _split(variable, "http", name=f"{parts.scheme.upper()}_PROXY")
            self._proxy_headers = _credentials(proxy)
            if not self._tls:  # There is no tunnel, so the proxy reads each request.
                self._headers |= self._proxy_headers
                self._prefix = f"http://{authority}{self._prefix}"
        self._idle: list[Connection] = []
        weakref.finalize(self, _close_all, self._idle)

    def take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def connect(self, seconds: float) -> Connection:
        address, seconds = self.proxy or self._address, min(seconds, _CONNECT_SECONDS)
        connection = Connection(*address, seconds)
        if self._tls:
            connection = SecureConnection(*address, timeout=seconds, context=self._tls)
            if self.proxy:
                connection.set_tunnel(*self._address, self._proxy_headers)
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def send(
        self,
        connection: Connection,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: Body | None,
    ) -> HTTPResponse:
        """The reply, read up to its body."""
        connection.putrequest(method, self._prefix + target, True, skip_accept_encoding=True)
        for header in (*self._headers.items(), *headers.items()):
            connection.putheader(*header)
        pieces = body if isinstance(body, list) else [body or b""]
        if method != "GET":
            connection.putheader("Content-Length", str(sum(map(len, pieces))))
        with contextlib.suppress(ConnectionError):  # A refusal may come before the body's end.
            connection.end_with(pieces)
        return connection.getresponse()

    def release(self, connection: Connection, *, is_reusable: bool) -> None:
        connection.on_silence = None
        if is_reusable and connection.sock and len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        _close_all(self._idle)


def _close_all(connections: list[Connection]) -> None:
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
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def _is_exempt(host: str, authority: str) -> bool:
    """Python knows the names in NO_PROXY, but not its networks or its IPv6 addresses."""
    for entry in getproxies().get("no", "").split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return bool(proxy_bypass(authority))


def _credentials(proxy: SplitResult) -> dict[str, str]:
    pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    header = {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"}
    return header if proxy.username else {}
