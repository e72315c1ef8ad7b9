"""The formats in which an array can be downloaded."""

from fastapi import APIRouter, Response

from teleflop.arrays import Layout
from teleflop.errors import TeleflopError
from teleflop.formats.options import Format
from teleflop.formats.suffixes import DEFAULT_FORMATS, FILES
from teleflop.formats.writing import check_writable
from teleflop.gateway import schemas
from teleflop.gateway.queries import FormatsQuery, InQuery
from teleflop.gateway.replies import page_reply
from teleflop.gateway.routing import ApiRequest, Route

router = APIRouter(route_class=Route, tags=["Arrays"])


@router.get("/v1/formats", response_model=schemas.FileFormatList)
async def list_formats(request: ApiRequest, query: InQuery[FormatsQuery]) -> Response:
    """Those that hold an array of this dtype, shape and size, with its default first."""
    layout = (await request.service.arrays.get(request.owner, query.ref)).layout
    formats = dict.fromkeys([DEFAULT_FORMATS[layout.kind], *FILES])
    return page_reply([{"format": f, "suffix": FILES[f][1]} for f in formats if _holds(f, layout)])


def _holds(format: Format, layout: Layout) -> bool:
    try:
        check_writable(layout, format)
    except TeleflopError:
        return False
    return True
