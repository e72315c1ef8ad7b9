"""Uploading, describing, listing, downloading and deleting arrays."""

from fastapi import APIRouter, Request, Response

from teleflop.errors import TeleflopError
from teleflop.gateway import schemas
from teleflop.gateway.bodies import announced_length
from teleflop.gateway.downloads import download
from teleflop.gateway.queries import DownloadQuery, PageQuery, UploadQuery, read_query, takes
from teleflop.gateway.quota import within_quota
from teleflop.gateway.replies import array_json, json_reply, page_reply
from teleflop.gateway.service import context
from teleflop.gateway.uploads import store_upload

router = APIRouter(prefix="/v1/arrays", tags=["Arrays"])

FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "",
    status_code=201,
    response_model=schemas.Array,
    openapi_extra=takes(UploadQuery, requestBody={"required": True, "content": FILE}),
)
async def upload_array(request: Request) -> Response:
    """Store the file that is the body, whatever its Content-Type."""
    service, owner = context(request)
    query = read_query(request, UploadQuery)
    ttl = service.settings.ttl if query.ttl is None else query.ttl
    length = announced_length(request)
    chunks = await within_quota(service, owner, request.stream(), length)
    try:
        array = await store_upload(service, owner, chunks, query, ttl=ttl, length=length)
    except TeleflopError as error:
        if request.headers.get("content-type", "").startswith("multipart/"):
            error.detail += " The body must be the file itself: curl --data-binary @FILE, not -F."
        raise
    return json_reply(array_json(array), 201, {"Location": f"/v1/arrays/{array.ref}"})


@router.get(
    "/{ref}/data",
    response_class=Response,
    responses={
        200: {"description": "The file.", "content": FILE},
        206: {"description": "The part of the file that Range asked for.", "content": FILE},
    },
    openapi_extra=takes(
        DownloadQuery, parameters=[{"name": "Range", "in": "header", "schema": {"type": "string"}}]
    ),
)
async def download_array(request: Request, ref: str) -> Response:
    """An array's values, as a file."""
    service, owner = context(request)
    query = read_query(request, DownloadQuery)
    return await download(service, await service.arrays.open(owner, ref), query, request.headers)


@router.get("/{ref}", response_model=schemas.Array)
async def get_array(request: Request, ref: str) -> Response:
    """An array's dtype, shape and lifetime."""
    service, owner = context(request)
    return json_reply(array_json(await service.arrays.get(owner, ref)))


@router.get("", response_model=schemas.ArrayList, openapi_extra=takes(PageQuery))
async def list_arrays(request: Request) -> Response:
    """The uploads and outputs, newest first."""
    service, owner = context(request)
    query = read_query(request, PageQuery)
    arrays, next_cursor = await service.arrays.page(owner, query.cursor, query.limit)
    return page_reply([array_json(array) for array in arrays], next_cursor)


@router.delete("/{ref}", status_code=204)
async def delete_array(request: Request, ref: str) -> Response:
    """Delete an array. Jobs that were already accepted can still read it."""
    service, owner = context(request)
    await service.arrays.delete(owner, ref)
    return Response(status_code=204)
