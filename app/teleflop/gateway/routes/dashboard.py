"""The dashboard, and the pictures of arrays that it shows."""

from functools import cache
from pathlib import Path

import xxhash
from fastapi import APIRouter, Request, Response

from teleflop.errors import DamagedArray, NotFound, quoted
from teleflop.gateway.pictures import Picture, draw
from teleflop.gateway.queries import PictureQuery, read_query, takes
from teleflop.gateway.service import context

router = APIRouter()

_STATIC = Path(__file__).parents[1] / "static"
# The host's own table of types may be wrong, and a browser runs no module of the wrong type.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # The files must all be of one release.
}


@router.get(
    "/v1/arrays/{ref}/picture",
    tags=["Arrays"],
    response_model=Picture,
    openapi_extra=takes(PictureQuery),
)
async def get_array_picture(request: Request, ref: str) -> Response:
    """An array of any size, reduced to a line or a heat map."""
    service, owner = context(request)
    query = read_query(request, PictureQuery)
    array = await service.arrays.open(owner, ref)
    try:
        picture = await service.offload.run(array.layout.nbytes, draw, array, query)
    except DamagedArray:
        await service.arrays.get(owner, ref)  # One that was deleted meanwhile is not damaged.
        raise
    return Response(picture, media_type="application/json")


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
@router.api_route("/dashboard/{name}", methods=["GET", "HEAD"], include_in_schema=False)
async def dashboard_file(request: Request) -> Response:
    if (name := request.path_params.get("name", "index.html")) not in _files():
        raise NotFound(f"The dashboard has no file {quoted(name)}. Its page is at /.")
    content = _files()[name]
    headers = _HEADERS | {"ETag": f'"{xxhash.xxh3_64_hexdigest(content)}"'}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])


@cache
def _files() -> dict[str, bytes]:
    return {f.name: f.read_bytes() for f in _STATIC.iterdir() if f.suffix in _MEDIA_TYPES}
