"""Builds the replies that schemas.py describes.

They go straight to orjson: a response model would turn NaN into null, and is far slower.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
from starlette.responses import Response

from teleflop.arrays import Layout, Order, from_bytes
from teleflop.formats.array_object import write_values
from teleflop.gateway.queries import Values
from teleflop.jobs import Status, Timings
from teleflop.ops.quoted_indices import counting_from_one
from teleflop.queue.events import Event
from teleflop.queue.records import Delivery, JobRecord, Output
from teleflop.storage.records import StoredArray

_EPOCH = datetime.fromtimestamp(0, UTC)


def json_reply(
    body: Any,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    return Response(json_bytes(body), status, headers, media_type)


def json_bytes(body: Any) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(body, option=options)


def page_reply(items: list[Any], next_cursor: str | None = None) -> Response:
    return json_reply({"items": items, "next_cursor": next_cursor})


def array_json(array: StoredArray) -> dict[str, Any]:
    described = _described(array.ref, array.layout, array.expires_us, array.durable)
    skipped = None if array.names.owner else array.skipped  # Only the array was shared.
    of_file = {"skipped": skipped, "columns": array.columns, "sample_rate": array.sample_rate}
    return described | {k: v for k, v in (vars(array.names) | of_file).items() if v}


def job_json(
    job: JobRecord, values: Values = Values.JSON, outputs: dict[str, Any] | None = None
) -> dict[str, Any]:
    """A call describes its `outputs` in its own way."""
    report = job.report
    if outputs is None:
        outputs = {name: _output(job, output, values) for name, output in report.outputs.items()}
    warnings, error = report.warnings, report.error
    if job.index_base:
        warnings = [replace(each, detail=counting_from_one(each.detail)) for each in warnings]
        error = error and error | {"detail": counting_from_one(error["detail"])}
    left_queue = job.started_us or job.finished_us or job.created_us
    return {
        "id": job.id,
        "op": job.op,
        "label": job.label,
        "status": job.status,
        "index_base": job.index_base,
        "priority": job.priority,
        "device": job.device,
        "device_name": job.device_name,
        "worker": job.worker,
        "outputs": outputs,
        "warnings": job.notes + warnings,
        "error": error,
        "attempts": job.attempts,
        "progress": 1.0 if job.status is Status.SUCCEEDED else job.progress,
        "timings": {
            "queued_ms": (left_queue - job.created_us) / 1000,
            **vars(report.timings or Timings()),
        },
        "created_at": _time(job.created_us),
        "started_at": _time(job.started_us),
        "finished_at": _time(job.finished_us),
        "expires_at": _time(job.expires_us),
        "webhook": job.webhook and _webhook(job.webhook.url, job.delivery or Delivery()),
    }


def event_json(event: Event) -> dict[str, Any]:
    return {
        "id": event.job_id,
        "op": event.op,
        "label": event.label,
        "status": event.status,
        "finished_at": _time(event.finished_us),
    }


def _webhook(url: str, delivery: Delivery) -> dict[str, Any]:
    return {
        "url": url,
        "status": delivery.status,
        "attempts": delivery.attempts,
        "error": delivery.error,
        "next_attempt_at": _time(delivery.next_attempt_us),
    }


def _output(job: JobRecord, output: Output, values: Values) -> dict[str, Any]:
    state = job.states.get(output.ref) or (job.expires_us, True)
    described = _described(output.ref, output.layout, *state)
    if (data := job.values.get(output.ref)) is not None:
        described.pop("order", None)
        described |= write_values(from_bytes(output.layout, data), binary=values is Values.BASE64)
    return described


def _described(ref: str, layout: Layout, expires_us: int | None, durable: bool) -> dict[str, Any]:
    fields = {
        "ref": ref,
        "dtype": layout.dtype,
        "shape": layout.shape,
        "layout": layout.kind.layout,
        "nnz": layout.nnz,
        "bits": layout.bits,
        "radix": layout.radix,
        "order": Order.F if layout.order is Order.F else None,
        "durable": durable,
        "expires_at": _time(expires_us),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _time(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)
