"""Submitting an op, as JSON or as a form with files, or a pipeline.

One route serves every op. spec.py lists it once for each, with that op's own schema.
"""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from teleflop import ops
from teleflop.errors import InvalidRequest, TeleflopError, UnreadableFile
from teleflop.formats.options import ReadOptions
from teleflop.gateway import planning, schemas
from teleflop.gateway.bodies import ByteLimit, Form, FormPart, read_json_body
from teleflop.gateway.idempotency import IDEMPOTENCY_KEY, idempotency_key
from teleflop.gateway.planning import PlanOptions, describe_plan, plan_job
from teleflop.gateway.queries import InQuery, PlanQuery, SubmitQuery
from teleflop.gateway.quota import within_quota
from teleflop.gateway.refused_jobs import reconsider
from teleflop.gateway.replies import job_json, json_reply
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.gateway.service import Service
from teleflop.gateway.spool import Spool
from teleflop.gateway.uploads import store_upload
from teleflop.gateway.webhooks.urls import checked_webhook
from teleflop.graph.call import PIPELINE
from teleflop.jobs import JobWarning
from teleflop.queue.jobs import Submission
from teleflop.storage.records import StoredArray

router = APIRouter(route_class=Route)

_PIPELINE = {
    "required": True,
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Pipeline"}}},
}


def _submits(**more: object) -> dict[str, Any]:
    """What the spec says of every route that makes a job."""
    return {
        "responses": {
            200: {"model": schemas.Job, "description": "The job ended within `wait`, in any way."},
            202: {"model": schemas.Job, "description": "The job is queued or running."},
        },
        "openapi_extra": {"parameters": [IDEMPOTENCY_KEY], **more},
    }


@router.post("/v1/ops/{op}", **_submits())
async def submit_json(request: ApiRequest, op: str, query: InQuery[SubmitQuery]) -> Response:
    kind = ops.find(op)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidRequest(f"This route takes JSON. Send a form to /v1/ops/{kind.name}/files.")
    request.service.require_room()
    body = await read_json_body(request, request.service.storage)
    return await _submit(request, kind.name, query, body)


@router.post("/v1/jobs", tags=["Jobs"], **_submits(requestBody=_PIPELINE))
async def submit_pipeline(request: ApiRequest, query: InQuery[SubmitQuery]) -> Response:
    """Run several steps, and loops, as one job."""
    request.service.require_room()
    body = await read_json_body(request, request.service.storage)
    return await _submit(request, PIPELINE, query, body)


@router.post(
    "/v1/plans",
    tags=["Jobs"],
    response_model=schemas.Plan,
    openapi_extra={"requestBody": _PIPELINE},
)
async def check_pipeline(request: ApiRequest, query: InQuery[PlanQuery]) -> Response:
    """Check a pipeline, and say how it would run."""
    body = await read_json_body(request, request.service.storage)
    options = PlanOptions.of(query)
    described = await describe_plan(request.service, request.owner, body, options)
    return Response(described, media_type="application/json")


@router.post("/v1/ops/{op}/files", **_submits())
async def submit_form(request: ApiRequest, op: str, query: InQuery[SubmitQuery]) -> Response:
    service, owner = request.service, request.owner
    kind = ops.find(op)
    service.require_room()
    limit = ByteLimit("The form's text", "max_json_bytes", service.settings.max_json_bytes)
    spans: dict[str, slice] = {}
    files: dict[str, StoredArray] = {}
    try:
        with Spool(service.storage.folder) as spool:
            async for part in Form(request).parts():
                _check_name(kind, part, taken=spans.keys() | files.keys())
                if part.is_file:
                    files[part.name] = await _store_file(service, owner, part)
                else:
                    start = spool.size
                    await limit.read(part.chunks, spool)
                    spans[part.name] = slice(start, spool.size)
            texts = _cut(b"".join(await spool.take()), spans)
        refs = {name: array.ref for name, array in files.items()}
        notes = [
            JobWarning("skipped", f"{name}: {what}")
            for name, a in files.items()
            for what in a.skipped
        ]
        digests = {name: (a.layout, a.parts, a.data) for name, a in files.items()}
        content = repr(sorted((texts | digests).items())).encode()
        return await _submit(request, kind.name, query, content, (texts, refs), notes)
    finally:
        # The job has pinned them, so they last just as long as it needs them.
        for array in files.values():
            with contextlib.suppress(TeleflopError):
                await service.arrays.delete(owner, array.ref)


def _cut(text: bytes, spans: dict[str, slice]) -> dict[str, bytes]:
    return {name: text[span] for name, span in spans.items()}


def _check_name(kind: type[ops.Op], part: FormPart, taken: set[str]) -> None:
    name, field = part.name, kind.field_of(part.name)
    if name in taken:
        raise InvalidRequest(f"{name} is given twice.", field=name)
    if part.is_file and field not in kind.operand_fields():
        raise InvalidRequest(f"{name} is an option, so it takes a value, not a file.", field=name)


async def _store_file(service: Service, owner: str, part: FormPart) -> StoredArray:
    try:
        ttl, chunks = service.settings.ttl, await within_quota(service, owner, part.chunks)
        return await store_upload(service, owner, chunks, ReadOptions(), ttl=ttl, listed=False)
    except TeleflopError as error:
        error.field = part.name
        if isinstance(error, UnreadableFile) and "=" in error.detail:
            error.detail += " To give options, upload the file to /v1/arrays first."
        raise


async def _submit(
    request: ApiRequest,
    name: str,
    query: SubmitQuery,
    content: bytes,
    form: planning.Form | None = None,
    notes: Sequence[JobWarning] = (),
) -> Response:
    """`content` is the JSON body, or whatever tells one form from another."""
    service, owner = request.service, request.owner
    key = idempotency_key(request, name, query, content, query.keep)
    options = (query.device, query.priority, query.timeout, query.ttl or service.settings.ttl, key)
    asked = (service, owner, name, content, form, PlanOptions.of(query))
    wait, plan = request.wait(query.wait), None
    webhook = None if query.webhook is None else checked_webhook(query.webhook, service.settings)
    try:
        with service.polling.submission():
            plan, constants = await plan_job(*asked, cached=True)
            submission = Submission(
                owner,
                plan,
                constants,
                *options,
                list(notes),
                query.keep,
                query.label,
                webhook,
                query.index_base,
            )
            job = await service.jobs.submit(submission, wait)
    except TeleflopError as error:
        earlier = await reconsider(request, error, key, wait, plan, partial(plan_job, *asked))
        if earlier is None:
            return await _submit(request, name, query, content, form, notes)
        job = earlier
    status = 200 if job.status.is_final else 202
    return json_reply(job_json(job, query.values), status, {"Location": f"/v1/jobs/{job.id}"})
