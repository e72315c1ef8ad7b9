"""Serves the gateway on a socket."""

import socket

import uvicorn

from teleflop.gateway.app import create_app
from teleflop.gateway.service import Service
from teleflop.settings import Settings


class _Server(uvicorn.Server):
    service: Service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.jobs.stop_waiting()
        await super().shutdown(sockets)


def serve(settings: Settings, listener: socket.socket) -> None:
    """Answer requests until Ctrl-C or SIGTERM."""
    service = Service.open(settings)
    server = _Server(
        uvicorn.Config(
            create_app(service),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=3,
        )
    )
    server.service = service
    server.run([listener])
