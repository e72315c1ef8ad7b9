"""How a declared route is served.

A route is declared once, with FastAPI's decorators, and the spec follows from that. FastAPI's own
handler would take a tenth of the gateway's time for a small job, so `Route` calls the endpoint. An
endpoint takes `request`, its path's parameters and perhaps a `query`, and returns a Response.
"""

import traceback
from collections.abc import Callable
from typing import Any, get_args, get_type_hints

from fastapi.routing import APIRoute
from pydantic import create_model
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from teleflop.errors import MethodNotAllowed, NotFound, quoted
from teleflop.gateway.bodies import read_options_body
from teleflop.gateway.problems import problem_reply
from teleflop.gateway.proxies import PROXIED_WAIT
from teleflop.gateway.queries import BaseQuery, read_query, validated
from teleflop.gateway.service import Service


class ApiRequest(Request):
    """A request that has passed the auth middleware."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["service"]
        self.owner: str = scope["owner"]
        """Whom the request acts for. A public route has no owner."""
        self.prefix: str | None = scope["prefix"]
        """The path under which a proxy serves the gateway. None for a direct request."""

    def wait(self, asked: float) -> float:
        """The seconds for which the reply may wait for a job."""
        return asked if self.prefix is None else min(asked, PROXIED_WAIT)


class Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["operation_id"] = endpoint.__name__
        super().__init__(path, endpoint, **options)
        hints = get_type_hints(endpoint, include_extras=True)
        self._query = get_args(hints["query"])[0] if "query" in hints else BaseQuery
        self._takes_options_in_body = getattr(self._query, "may_come_in_body", False)
        typed = {name: hints[name] for name in self.param_convertors if hints[name] is not str}
        self._typed_path = create_model("Path", **typed) if typed else None
        declared = self.methods or set()
        self.allowed = declared | {"HEAD"} if "GET" in declared else declared
        """HEAD is not declared, or the spec would have every GET twice."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, child_scope = super().matches(scope)
        if match is Match.PARTIAL and scope["method"] in self.allowed:
            return Match.FULL, child_scope
        return match, child_scope

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._reply(ApiRequest(scope, receive))
        except Exception as error:
            reply = problem_reply(error)
            # A frame with the task that failed is in a cycle, and would keep its buffers held.
            traceback.clear_frames(error.__traceback__)
        await reply(scope, receive, send)

    async def _reply(self, request: ApiRequest) -> Response:
        if request.method not in self.allowed:
            return _not_allowed(request.scope)
        arguments = request.path_params
        if self._typed_path:
            arguments = arguments | dict(validated(self._typed_path, arguments))
        in_body = None
        if self._takes_options_in_body:
            in_body = await read_options_body(request, request.service.storage)
        query = read_query(self._query, request.scope["query_string"], in_body)
        if self._query is not BaseQuery:
            arguments = arguments | {"query": query}
        reply: Response = await self.endpoint(request, **arguments)
        return reply


def _not_allowed(scope: Scope) -> Response:
    routes = [route for route in scope["router"].routes if route.path == scope["route"].path]
    allowed = sorted({method for route in routes for method in route.allowed})
    error = MethodNotAllowed(f"{quoted(scope['path'], 100)} does not take {scope['method']}.")
    return problem_reply(error, {"Allow": ", ".join(allowed)})


async def not_found(scope: Scope, receive: Receive, send: Send) -> None:
    error = NotFound(f"There is no route {quoted(scope['path'], 100)}. /openapi.json lists them.")
    await problem_reply(error)(scope, receive, send)
