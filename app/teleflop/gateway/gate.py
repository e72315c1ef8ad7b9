"""What every request passes first: the check of access, and a short cut for submissions."""

import logging

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from teleflop.errors import TeleflopError
from teleflop.gateway import problems
from teleflop.gateway.routes import submit
from teleflop.gateway.service import CONTEXT, Service
from teleflop.ops import CATALOGUE

log = logging.getLogger(__name__)

_OP_AT = {f"/v1/ops/{name}": name for name in CATALOGUE}


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = None
        if scope["type"] == "http":
            request = Request(scope, receive)
            try:
                reply = await self._answer(request)
            except Exception as error:
                if problems.is_our_fault(error):
                    log.exception("A request failed")
                reply = await problems.handle(request, error)
        await (reply or self._app)(scope, receive, send)

    async def _answer(self, request: Request) -> Response | None:
        """None leaves the request to FastAPI."""
        service, scope = self._service, request.scope
        owner = await service.access.owner(scope)
        scope[CONTEXT] = service, owner
        if (fault := service.house.store_fault) and scope["path"].startswith(("/v1", "/readyz")):
            raise TeleflopError.from_problem(fault)
        if scope["method"] == "POST" and not scope["path"].endswith(("/cancel", "/plans")):
            service.site.folder.disk.require_room()
        # FastAPI's routing and dependencies would take longer than a small job does.
        if scope["method"] == "POST" and (op := _OP_AT.get(scope["path"])):
            scope["path_params"] = {"op": op}
            return await submit.submit_json(request)
        return None
