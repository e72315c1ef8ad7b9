"""Calls, and the buffers through which a large one's bytes move on several connections at once."""

from functools import partial

from fastapi import APIRouter, Response

from teleflop.arrays import BUFFER_BLOCK_BYTES, INLINE_BYTES
from teleflop.errors import InvalidRequest, StorageFull, TeleflopError, Unavailable
from teleflop.formats.calls import HEADER_LENGTH
from teleflop.gateway import schemas
from teleflop.gateway.bodies import ByteLimit, read_json_body
from teleflop.gateway.calls.body import SizedBody
from teleflop.gateway.calls.reply import Streamed, call_reply, filled_pieces
from teleflop.gateway.calls.submission import CallSubmission
from teleflop.gateway.host_link import lend
from teleflop.gateway.idempotency import IDEMPOTENCY_KEY, idempotency_key
from teleflop.gateway.planning import CALL, PlanOptions, plan_job
from teleflop.gateway.queries import BufferQuery, CallQuery, InQuery, StretchQuery
from teleflop.gateway.refused_jobs import reconsider
from teleflop.gateway.replies import json_reply
from teleflop.gateway.routes.arrays import FILE
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.gateway.spool import Spool
from teleflop.queue.jobs import Submission
from teleflop.storage.shared import SharedBuffer

router = APIRouter(route_class=Route, tags=["Calls"])

_HEADER_LENGTH = {
    "name": HEADER_LENGTH,
    "in": "header",
    "description": "The bytes of JSON with which the body starts. Without it, all is JSON.",
    "schema": {"type": "integer"},
}
_BYTES = {"required": True, "content": FILE}


@router.post(
    "/v1/calls",
    response_class=Response,
    responses={
        200: {"content": FILE, "description": "The job has ended: its JSON, then its outputs."},
        202: {"content": FILE, "description": "The job has outlasted `wait`, and is durable."},
    },
    openapi_extra={"parameters": [_HEADER_LENGTH, IDEMPOTENCY_KEY], "requestBody": _BYTES},
)
async def make_call(request: ApiRequest, query: InQuery[CallQuery]) -> Response:
    """Run an op or a pipeline in one round trip: JSON and raw inputs in, JSON and raw outputs out.

    The JSON has `op` and `fields`, or `steps` and `outputs`. Its `inputs` give the name, dtype and
    shape of each array whose bytes follow.
    """
    service, owner = request.service, request.owner
    service.require_room()
    header, body = await _read_header(request)
    asked = (service, owner, CALL, header, None, PlanOptions.of(query))
    # A job may be queued before the rest of its inputs have come.
    key = idempotency_key(request, CALL, query, header + await body.peek(INLINE_BYTES))
    wait, memory, plan = request.wait(query.wait), None, None
    try:
        with service.polling.submission():
            plan, constants = await plan_job(*asked, cached=True)
            _call_limit(request).check(plan.carried_bytes)
            options = query.device, query.priority, query.timeout, query.ttl or service.settings.ttl
            call = CallSubmission(
                request,
                Submission(
                    owner,
                    plan,
                    constants,
                    *options,
                    key,
                    [],
                    label=query.label,
                    index_base=query.index_base,
                ),
                wait,
            )
            job = await (
                call.from_buffer(body, query.buffer) if query.buffer else call.from_body(body)
            )
            memory = call.memory
    except TeleflopError as error:
        earlier = await reconsider(request, error, key, wait, plan, partial(plan_job, *asked))
        if earlier is None:
            raise Unavailable("An alias moved while the call arrived. Make it again.") from None
        job = earlier
    return await call_reply(request, job, memory, query.max_reply_bytes)


async def _read_header(request: ApiRequest) -> tuple[bytes, SizedBody]:
    storage, text = request.service.storage, request.headers.get(HEADER_LENGTH)
    if text is None:
        return await read_json_body(request, storage), SizedBody(request, is_read=True)
    if not (text.isascii() and text.isdecimal() and len(text) < 20):
        raise InvalidRequest(f"{HEADER_LENGTH} must be a number of bytes.", field=HEADER_LENGTH)
    limit = ByteLimit("The call's JSON", "max_json_bytes", storage.settings.max_json_bytes)
    limit.check(int(text))
    body = SizedBody(request)
    with Spool(storage.folder) as spool:
        await limit.read(body.pieces(int(text)), spool)
        return b"".join(await spool.take()), body


def _call_limit(request: ApiRequest) -> ByteLimit:
    return ByteLimit("The call", "max_call_bytes", request.service.settings.max_call_bytes)


@router.post("/v1/buffers", status_code=201, response_model=schemas.Buffer)
async def reserve_buffer(request: ApiRequest, query: InQuery[BufferQuery]) -> Response:
    """Reserve shared memory for the inputs of a call. It lasts 10 s while it is not used."""
    _call_limit(request).check(query.size)
    memory = request.service.host.memory
    if not (memory and (buffer := memory.reserve(query.size))):
        cause = "has no such room free" if memory else "shares no memory with a worker"
        raise StorageFull(f"This gateway {cause}. Send the inputs with the call, or upload them.")
    lend(buffer, request.owner, "inputs")
    reply = {"id": buffer.id, "block_size": BUFFER_BLOCK_BYTES}
    return json_reply(reply, 201, {"Location": f"/v1/buffers/{buffer.id}"})


@router.put("/v1/buffers/{id}", status_code=204, openapi_extra={"requestBody": _BYTES})
async def fill_buffer(request: ApiRequest, id: str, query: InQuery[StretchQuery]) -> Response:
    """Send a stretch of a call's inputs. It starts at a block, and ends at one or at the end."""
    buffer = request.service.host.open(id, request.owner, "inputs")
    start, stop = _stretch(buffer, query)
    if start % BUFFER_BLOCK_BYTES or (stop % BUFFER_BLOCK_BYTES and stop < len(buffer)):
        raise InvalidRequest(f"A stretch of inputs is whole blocks of {BUFFER_BLOCK_BYTES} bytes.")
    (body := SizedBody(request)).expect(stop - start, "The blocks")
    try:
        await body.fill(buffer, start, stop)
    finally:
        buffer.renew()
    return Response(status_code=204)


@router.get("/v1/buffers/{id}", response_class=Response, responses={200: {"content": FILE}})
async def read_buffer(request: ApiRequest, id: str, query: InQuery[StretchQuery]) -> Response:
    """Fetch a stretch of a call's outputs. The buffer ends once each of its blocks was fetched."""
    buffer = request.service.host.open(id, request.owner, "outputs")
    start, stop = _stretch(buffer, query)
    if request.method == "HEAD":
        return Streamed([], stop - start, 200, {})

    async def note_read() -> None:
        buffer.renew()
        buffer.mark_read(start, stop)

    buffer.renew()
    request.service.maintenance.counts["bytes downloaded"] += stop - start
    return Streamed([partial(filled_pieces, buffer, start, stop)], stop - start, 200, {}, note_read)


def _stretch(buffer: SharedBuffer, query: StretchQuery) -> tuple[int, int]:
    stop = len(buffer) if query.stop is None else query.stop
    if not query.start < stop <= len(buffer):
        raise InvalidRequest(f"start and stop must be in order, within {len(buffer)} bytes.")
    return query.start, stop
