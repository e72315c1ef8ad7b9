"""The two web pages: the dashboard, and Swagger UI. Neither needs the internet."""

import importlib.resources
from functools import cache
from pathlib import Path

import xxhash
from fastapi import APIRouter, Response

from teleflop.errors import NotFound, quoted
from teleflop.gateway.routing import ApiRequest, Route

router = APIRouter(route_class=Route, include_in_schema=False)

_GATEWAY = Path(__file__).parents[1]
_SWAGGER_UI = Path(str(importlib.resources.files("fastapi_offline") / "static"))
# The host's own table of types may be wrong, and a browser runs no module of the wrong type.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_DASHBOARD = {f.name: f for f in (_GATEWAY / "static").iterdir() if f.suffix in _MEDIA_TYPES}
_DASHBOARD_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_VIEWER = {
    "": _GATEWAY / "viewer" / "index.html",
    "viewer.js": _GATEWAY / "viewer" / "viewer.js",
    "swagger-ui-bundle.js": _SWAGGER_UI / "swagger-ui-bundle.js",
    "swagger-ui.css": _SWAGGER_UI / "swagger-ui.css",
}
_VIEWER_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'"
)

_read = cache(Path.read_bytes)


@router.get("/")
@router.get("/dashboard/{name}")
async def send_dashboard_file(request: ApiRequest, name: str = "index.html") -> Response:
    return _send(request, _DASHBOARD, name, _DASHBOARD_POLICY)


@router.get("/docs")
@router.get("/docs/{name}")
async def send_docs_file(request: ApiRequest, name: str = "") -> Response:
    return _send(request, _VIEWER, name, _VIEWER_POLICY)


def _send(request: ApiRequest, files: dict[str, Path], name: str, policy: str) -> Response:
    if not (file := files.get(name)):
        raise NotFound(f"There is no file {quoted(name)}. The dashboard is /, and the API /docs.")
    headers = {
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",  # The files must all be of one release.
        "ETag": f'"{xxhash.xxh3_64_hexdigest(_read(file))}"',
    }
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(_read(file), headers=headers, media_type=_MEDIA_TYPES[file.suffix])
