"""Puts the gateway together."""

import asyncio
import contextlib
import importlib.metadata
import itertools
import logging
from collections.abc import AsyncIterator
from functools import cache

from fastapi import FastAPI

from teleflop.errors import StorageFull, Unavailable
from teleflop.gateway import problems
from teleflop.gateway.routes import arrays, dashboard, docs, jobs, status, submit, uploads
from teleflop.gateway.service import Service
from teleflop.gateway.spec import build_spec

log = logging.getLogger(__name__)


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="Teleflop",
        summary="Lends a GPU to any program that can make an HTTP request.",
        version=_version(),
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    problems.install(app)
    for routes in (submit, jobs, arrays, uploads, status, dashboard, docs):
        app.include_router(routes.router)
    app.openapi = cache(lambda: build_spec(app))  # type: ignore[method-assign]
    return app


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    chores = (service.jobs.listen(), _keep_house(service), service.offload.warm())
    tasks = [asyncio.create_task(chore) for chore in chores]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    service.offload.close()
    await service.scripts.close()


async def _keep_house(service: Service) -> None:
    for second in itertools.count():
        try:
            await service.jobs.keep_house()
            if second % 3600 == 0:
                await asyncio.to_thread(service.site.folder.sweep_scratch)
        except (Unavailable, StorageFull):
            pass  # Requests report it.
        except Exception:
            log.exception("Housekeeping failed")
        await asyncio.sleep(1)


def _version() -> str:
    try:
        return importlib.metadata.version("teleflop")
    except importlib.metadata.PackageNotFoundError:  # run from the sources
        return "0"
