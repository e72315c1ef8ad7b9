"""Serves the gateway on a socket."""

import contextlib
import resource
import socket
from functools import partial
from typing import Any

import uvicorn

from teleflop.gateway.app import create_app
from teleflop.gateway.protocol import Protocol
from teleflop.gateway.service import Service
from teleflop.processes import is_loopback, keep_freed_memory
from teleflop.settings import Settings


class _Server(uvicorn.Server):
    service: Service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.arrays.notices.stop_waiting()
        await super().shutdown(sockets)


def serve(settings: Settings, listener: socket.socket) -> None:
    """Answer requests until Ctrl-C or SIGTERM."""
    with contextlib.suppress(ValueError, OSError):  # Each slow peer holds a descriptor.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**16), most))
    keep_freed_memory()
    service = Service(settings, is_exposed=not is_loopback(listener))
    protocol: Any = partial(Protocol, settings.idle_seconds)
    server = _Server(
        uvicorn.Config(
            create_app(service),
            http=protocol,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=3,
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
        )
    )
    server.service = service
    server.run([listener])
