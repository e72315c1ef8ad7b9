"""Uploading a file in parts, which may arrive in parallel."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Path, Response

from teleflop.arrays import DType
from teleflop.errors import DamagedArray, InvalidRequest, NotFound, QuotaExceeded, TeleflopError
from teleflop.formats import csr
from teleflop.formats.binary import HEAD_BYTES
from teleflop.formats.options import Format
from teleflop.formats.reading import HEADLESS, binary_header, detect
from teleflop.gateway import schemas
from teleflop.gateway.bodies import ByteLimit
from teleflop.gateway.queries import InQuery, PartsQuery, UploadQuery
from teleflop.gateway.replies import array_json, json_reply
from teleflop.gateway.routes.arrays import FILE
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.gateway.service import Service
from teleflop.gateway.spool import Spool
from teleflop.gateway.uploads import declared_words, kept_csr, kept_words, store_upload
from teleflop.storage.records import Part, StoredArray
from teleflop.storage.uploads import Upload, already_complete

router = APIRouter(route_class=Route, prefix="/v1/uploads", tags=["Arrays"])


@router.post("", status_code=201, response_model=schemas.Upload)
async def begin_upload(request: ApiRequest, query: InQuery[PartsQuery]) -> Response:
    """Start an upload in parts. It takes the options of a plain upload, and lasts a day."""
    service, owner = request.service, request.owner
    service.require_room()
    ByteLimit("The file", "max_array_bytes", service.settings.max_array_bytes).check(
        query.size - HEAD_BYTES
    )
    if query.format is Format.RAW and (header := binary_header(detect(b"", query), b"", query)):
        header.layout(query.size)  # A mistake is better found before the bytes are sent.
    if query.format is Format.WORDS:
        detect(b"", query)
        declared_words(query, query.size, service.settings)
    if query.format is Format.CSR:
        detect(b"", query)
        service.settings.check("The matrix", csr.declared(query, query.size).spec)
    options = query.model_dump(mode="json", exclude={"size"}, exclude_none=True)
    upload = await service.uploads.begin(owner, query.size, options)
    reply = {"id": upload.id, "part_size": upload.part_size, "parts": upload.parts}
    return json_reply(reply, 201, {"Location": f"/v1/uploads/{upload.id}"})


@router.put(
    "/{id}/parts/{n}",
    status_code=204,
    openapi_extra={"requestBody": {"required": True, "content": FILE}},
)
async def upload_part(request: ApiRequest, id: str, n: Annotated[int, Path(ge=0)]) -> Response:
    """Send part n, from 0. Sending it again replaces it."""
    service, owner = request.service, request.owner
    upload, result = await service.uploads.get(owner, id)
    if result:
        raise already_complete(upload)
    if n >= upload.parts:
        raise InvalidRequest(f"{id} has parts 0 to {upload.parts - 1}.", field="n")
    size = min(upload.part_size, upload.size - n * upload.part_size)
    with Spool(service.storage.folder) as spool:
        async for chunk in request.stream():
            spool.add(chunk)
            if spool.size > size:
                break
        if spool.size != size:
            found = "more" if spool.size > size else spool.size
            raise InvalidRequest(f"Part {n} must have {size} bytes, but has {found}.")
        await service.uploads.put(owner, upload, n, await spool.take())
    return Response(status_code=204)


@router.post("/{id}/complete", status_code=201, response_model=schemas.Array)
async def complete_upload(request: ApiRequest, id: str) -> Response:
    """Make an array of the parts. Asking again gives the same array."""
    service, owner = request.service, request.owner
    service.require_room()
    upload, ref = await service.uploads.get(owner, id)
    if ref is None:
        parts = await service.uploads.seal(owner, upload)
        try:
            made = await _assemble(service, owner, upload, parts)
        except (DamagedArray, NotFound):  # Another request may have been first, and tidied up.
            if (ref := (await service.uploads.get(owner, id))[1]) is None:
                raise
        except TeleflopError as error:
            if error.status < 500 and not isinstance(error, QuotaExceeded):
                await service.uploads.abort(upload)
            raise
        else:
            if (ref := await service.uploads.end(owner, upload, made.ref)) != made.ref:
                await service.arrays.delete(owner, made.ref)
    return _created(await service.arrays.get(owner, ref))


def _created(array: StoredArray) -> Response:
    return json_reply(array_json(array), 201, {"Location": f"/v1/arrays/{array.ref}"})


@router.delete("/{id}", status_code=204)
async def abort_upload(request: ApiRequest, id: str) -> Response:
    """Give up an upload, and remove its parts."""
    await request.service.uploads.abort((await request.service.uploads.get(request.owner, id))[0])
    return Response(status_code=204)


async def _assemble(service: Service, owner: str, upload: Upload, parts: list[Part]) -> StoredArray:
    """Parts that already hold the array's bytes become its parts. Any others are read again."""
    query, blobs = UploadQuery.model_validate(upload.options), service.storage.blobs
    ttl = service.settings.ttl if query.ttl is None else query.ttl
    first = memoryview(b"")
    if parts and query.format not in HEADLESS:
        first = await asyncio.to_thread(blobs.read_part, upload.blob, parts[0])
    head = bytes(first[:HEAD_BYTES])
    header = binary_header(detect(head, query), head, query)
    if header and not header.big_endian and header.dtype is not DType.BOOL:
        layout = header.layout(upload.size - header.length)
        service.settings.check("The array", layout.spec)
        if not layout.is_small:
            kept = parts.copy()
            if header.length:
                kept[0] = await service.uploads.write(upload, 0, [first[header.length :]])
            array = StoredArray(upload.blob, layout, kept)
            array = await service.arrays.add(owner, array, ttl, credit=upload.size)
            for unused in {*parts[:1], *kept[:1]} - {array.parts[0]}:
                await service.uploads.end(owner, upload, array.ref)  # before a retry misses it
                await service.uploads.discard(upload, unused)
            return array
    if parts and query.format is Format.WORDS:
        layout = declared_words(query, upload.size, service.settings)
        if adopted := await kept_words(service, StoredArray(upload.blob, layout, parts)):
            return await service.arrays.add(owner, adopted, ttl, credit=upload.size)
    if query.format is Format.CSR:
        file = StoredArray(upload.blob, csr.declared(query, upload.size), parts)
        if adopted := await kept_csr(service, file):
            return await service.arrays.add(owner, adopted, ttl, credit=upload.size)

    async def chunks() -> AsyncIterator[bytes]:
        for part in parts:
            yield bytes(await asyncio.to_thread(blobs.read_part, upload.blob, part))

    return await store_upload(
        service, owner, chunks(), query, ttl=ttl, length=upload.size, credit=upload.size
    )
