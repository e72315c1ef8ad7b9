"""The viewer of the spec: Swagger UI, with nothing from the internet."""

import importlib.resources
from pathlib import Path

from fastapi import APIRouter, Response
from starlette.responses import FileResponse

from teleflop.errors import NotFound, quoted

router = APIRouter(prefix="/docs", include_in_schema=False)

_OURS = Path(__file__).parents[1] / "viewer"
_SWAGGER_UI = Path(str(importlib.resources.files("fastapi_offline") / "static"))
_FILES = {
    "viewer.js": _OURS,
    "swagger-ui-bundle.js": _SWAGGER_UI,
    "swagger-ui.css": _SWAGGER_UI,
}
_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'"
)


@router.get("")
async def show_docs() -> Response:
    return FileResponse(_OURS / "index.html", headers={"Content-Security-Policy": _POLICY})


@router.get("/{name}")
async def send_docs_file(name: str) -> Response:
    if name not in _FILES:
        raise NotFound(f"The viewer has no file {quoted(name)}. Its page is /docs.")
    return FileResponse(_FILES[name] / name)
