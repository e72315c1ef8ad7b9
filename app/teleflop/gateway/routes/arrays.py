"""Uploading, describing, listing, downloading, picturing, changing and deleting arrays."""

from fastapi import APIRouter, Response

from teleflop.errors import DamagedArray, InvalidRequest, TeleflopError
from teleflop.formats.suffixes import FILES
from teleflop.gateway import schemas
from teleflop.gateway.bodies import announced_length
from teleflop.gateway.changes import ArrayChange, Pruning, Refs, Renewal, read_change, request_body
from teleflop.gateway.downloads import download
from teleflop.gateway.pictures.drawing import draw
from teleflop.gateway.queries import ArraysQuery, DownloadQuery, InQuery, PictureQuery, UploadQuery
from teleflop.gateway.quota import within_quota
from teleflop.gateway.ref_paths import array_at_whole_path
from teleflop.gateway.replies import array_json, json_reply, page_reply
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.gateway.uploads import store_upload

router = APIRouter(route_class=Route, prefix="/v1/arrays", tags=["Arrays"])

FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_FORMATS: dict[str, object] = {media_type.partition(";")[0]: {} for media_type, _ in FILES.values()}
# Generators go by the first media type, so every format reaches their users as bytes.
_DOWNLOAD = FILE | _FORMATS | FILE
_REFS = ["arr_01JB8Y3V5T7Q9X2M4K6N8P0R1S"]


@router.post(
    "",
    status_code=201,
    response_model=schemas.Array,
    openapi_extra={"requestBody": {"required": True, "content": FILE}},
)
async def upload_array(request: ApiRequest, query: InQuery[UploadQuery]) -> Response:
    """Store the file that is the body, whatever its Content-Type."""
    service, owner = request.service, request.owner
    service.require_room()
    ttl = service.settings.ttl if query.ttl is None else query.ttl
    length = announced_length(request)
    chunks = await within_quota(service, owner, request.stream(), length)
    try:
        array = await store_upload(
            service, owner, chunks, query, ttl=ttl, length=length, alias=query.alias
        )
    except TeleflopError as error:
        if request.headers.get("content-type", "").startswith("multipart/"):
            error.detail += " The body must be the file itself: curl --data-binary @FILE, not -F."
        raise
    return json_reply(array_json(array), 201, {"Location": f"/v1/arrays/{array.ref}"})


@router.post("/renew", status_code=204, openapi_extra=request_body(Renewal, refs=_REFS, ttl=120))
async def renew_arrays(request: ApiRequest) -> Response:
    """Keep arrays for at least `ttl` more seconds, even if their jobs expire."""
    renewal = await read_change(request, Renewal)
    await request.service.arrays.renew(request.owner, renewal.refs, renewal.ttl)
    return Response(status_code=204)


@router.post("/delete", status_code=204, openapi_extra=request_body(Refs, refs=_REFS))
async def delete_arrays(request: ApiRequest) -> Response:
    """Delete several arrays. Jobs that were already accepted can still read them."""
    await request.service.arrays.delete_all(request.owner, (await read_change(request, Refs)).refs)
    return Response(status_code=204)


@router.post(
    "/prune", response_model=schemas.Pruned, openapi_extra=request_body(Pruning, dry_run=True)
)
async def prune_arrays(request: ApiRequest) -> Response:
    """Delete the caller's arrays that are neither named nor shared, whatever their lifetimes."""
    arrays, asked = request.service.arrays, await read_change(request, Pruning)
    count, nbytes = await arrays.prune(request.owner, asked.older_than, dry_run=asked.dry_run)
    return json_reply({"arrays": count, "nbytes": nbytes})


@router.get(
    "/{ref:ref}/data",
    response_class=Response,
    responses={
        200: {"description": "The file.", "content": _DOWNLOAD},
        206: {"description": "The part of the file that Range asked for.", "content": _DOWNLOAD},
    },
    openapi_extra={"parameters": [{"name": "Range", "in": "header", "schema": {"type": "string"}}]},
)
async def download_array(request: ApiRequest, ref: str, query: InQuery[DownloadQuery]) -> Response:
    """An array's values, as a file."""
    if named := await array_at_whole_path(request, ref, "data"):
        return json_reply(array_json(named))
    array = await request.service.arrays.open(request.owner, ref)
    return await download(request, array, query)


@router.get("/{ref:ref}/picture", response_model=schemas.Picture)
async def get_array_picture(
    request: ApiRequest, ref: str, query: InQuery[PictureQuery]
) -> Response:
    """An array of any size, reduced to a line, a heat map or a spy plot."""
    if named := await array_at_whole_path(request, ref, "picture"):
        return json_reply(array_json(named))
    service, owner = request.service, request.owner
    array = await service.arrays.open(owner, ref)
    try:
        picture = await service.offload.run(array.layout.nbytes, draw, array, query)
    except DamagedArray:
        await service.arrays.get(owner, array.ref)  # One that has been deleted is not damaged.
        raise
    return Response(picture, media_type="application/json")


@router.get("/{ref:ref}", response_model=schemas.Array)
async def get_array(request: ApiRequest, ref: str) -> Response:
    """An array's dtype, shape, lifetime, alias and shares."""
    return json_reply(array_json(await request.service.arrays.get(request.owner, ref)))


@router.patch(
    "/{ref:ref}",
    response_model=schemas.Array,
    openapi_extra=request_body(ArrayChange, alias="weights", ttl=0),
)
async def change_array(request: ApiRequest, ref: str) -> Response:
    """Name an array, share it, change its lifetime or make it durable."""
    arrays, owner = request.service.arrays, request.owner
    change = await read_change(request, ArrayChange)
    array = await arrays.get_own(owner, ref)
    must_last = change.durable or change.alias or change.shared_with
    if change.durable is False and array.durable:
        raise InvalidRequest(f"{array.ref} is in the store, and stays there.", field="durable")
    if change.durable is False and must_last:
        raise InvalidRequest("An array that is named or shared is durable.", field="durable")
    if must_last and not array.durable:
        await arrays.persist(owner, array.ref)
    array = await arrays.change(owner, array.ref, change.alias, change.ttl, change.shared_with)
    return json_reply(array_json(array))


@router.get("", response_model=schemas.ArrayList)
async def list_arrays(request: ApiRequest, query: InQuery[ArraysQuery]) -> Response:
    """The uploads and outputs, or only the named ones, or those shared by others; newest first."""
    service, owner = request.service, request.owner
    arrays, next_cursor = await service.arrays.page(owner, query.cursor, query.limit, query.only)
    return page_reply([array_json(array) for array in arrays], next_cursor)


@router.delete("/{ref:ref}", status_code=204)
async def delete_array(request: ApiRequest, ref: str) -> Response:
    """Delete an array. Jobs that were already accepted can still read it."""
    await request.service.arrays.delete(request.owner, ref)
    return Response(status_code=204)
