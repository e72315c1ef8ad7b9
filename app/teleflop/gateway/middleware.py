"""What every request passes before its route."""

from starlette.types import ASGIApp, Receive, Scope, Send

from teleflop.errors import TeleflopError
from teleflop.gateway.decoding import decoded
from teleflop.gateway.offload import CALLER
from teleflop.gateway.problems import problem_reply
from teleflop.gateway.proxies import forwarded_prefix, with_prefix
from teleflop.gateway.service import Service


class AuthMiddleware:
    """Finds whom a request acts for, or refuses it. A route gets the body decoded."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, service = self._app, self._service
        if scope["type"] == "http":
            try:
                scope.update(service=service, owner=await service.auth.owner(scope))
                CALLER.set(scope["owner"])
                scope["prefix"] = prefix = forwarded_prefix(scope)
                if prefix is not None:
                    send = with_prefix(send, prefix)
                fault = service.maintenance.storage_fault
                if fault and scope["path"].startswith(("/v1", "/readyz")):
                    raise TeleflopError.from_problem(fault)
                receive = decoded(scope, receive, service.settings)
            except Exception as error:
                app = problem_reply(error)
        await app(scope, receive, send)
