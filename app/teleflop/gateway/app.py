"""Puts the gateway together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import cache

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp

from teleflop.formats.calls import HEADER_LENGTH
from teleflop.gateway.middleware import AuthMiddleware
from teleflop.gateway.replies import json_reply
from teleflop.gateway.routes import (
    arrays,
    calls,
    events,
    formats,
    jobs,
    metrics,
    pages,
    status,
    submit,
    uploads,
)
from teleflop.gateway.routing import ApiRequest, Route, not_found
from teleflop.gateway.service import Service
from teleflop.gateway.spec import Schema, build_spec
from teleflop.queue.maintenance import every_second
from teleflop.storage.context import StorageContext

_EXPOSED_HEADERS = ("Location", "Retry-After", "Content-Range", "Content-Disposition", "ETag")


@cache
def openapi() -> Schema:
    return build_spec(ROUTES)


async def get_spec(request: ApiRequest) -> Response:
    servers = {"servers": [{"url": request.prefix}]} if request.prefix else {}
    return json_reply(openapi() | servers)


ROUTES: list[BaseRoute] = [
    *(
        route
        for module in (
            calls,
            submit,
            jobs,
            events,
            arrays,
            formats,
            uploads,
            status,
            metrics,
            pages,
        )
        for route in module.router.routes
    ),
    Route("/openapi.json", get_spec, methods=["GET"], include_in_schema=False),
]
"""Every route, in the order in which they are tried."""


def create_app(service: Service) -> ASGIApp:
    router = Router(ROUTES, default=not_found, lifespan=lambda _: _running(service))
    app = AuthMiddleware(router, service)
    if not (origins := service.settings.origins()):
        return app
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=[*_EXPOSED_HEADERS, HEADER_LENGTH],
    )


@contextlib.asynccontextmanager
async def _running(service: Service) -> AsyncIterator[None]:
    background = (
        service.arrays.notices.listen(),
        service.maintenance.run(),
        every_second(service.host.refresh),
        every_second(service.webhooks.run),
        service.offload.warm(_preload),
    )
    tasks = [asyncio.create_task(each) for each in background]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    service.offload.close()
    await service.redis.close()


def _preload(storage: StorageContext) -> None:
    """To run this, a helper process imports this module, and so every task."""
