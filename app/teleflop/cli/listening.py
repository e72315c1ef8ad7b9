"""The socket that gateways listen on."""

import ipaddress
import logging
import socket
import sys

from teleflop.errors import TeleflopError
from teleflop.settings import Settings

log = logging.getLogger(__name__)


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise TeleflopError(
            f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. "
            "Choose another with --host or --port."
        ) from None
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        log.warning(
            "Anyone who can reach %s can use this service and read its arrays.", url(listener)
        )
    return listener


def listen_many(settings: Settings, count: int) -> list[socket.socket]:
    """A socket for each gateway, among which Linux deals out the connections.

    On one shared socket the quickest process would accept nearly all of them.
    """
    first = listen(settings)  # A plain one, so that a port in use is refused, not joined.
    if count == 1 or sys.platform != "linux":
        return [first, *(first.dup() for _ in range(count - 1))]
    with first:
        address, family = first.getsockname(), first.family
    return [
        socket.create_server(address, family=family, backlog=2048, reuse_port=True)
        for _ in range(count)
    ]


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
