"""Sends a job with the uploads that it needs, and brings back its values."""

import secrets
from collections.abc import Mapping
from typing import Any

import orjson

from teleflop.arrays import INLINE_BYTES, DType
from teleflop.client._encoding import ToUpload, as_file
from teleflop.client._handles import LONGEST_WAIT, Job, RemoteArray
from teleflop.client._http import Http
from teleflop.client._transfer import upload

JOB_OPTIONS = ("device", "priority", "timeout", "ttl")

_CALL_TTL = 600  # A call that returns its values has no further use for its job.


def store(http: Http, value: Any, ttl: int | None = None) -> RemoteArray:
    data, query = as_file(value)
    return RemoteArray(http, upload(http, data, query | {"ttl": ttl}))


def submit(http: Http, path: str, body: Any, options: Mapping[str, Any], wait: float = 0) -> Job:
    uploads: dict[int, RemoteArray] = {}

    def with_refs(node: Any) -> Any:
        if isinstance(node, ToUpload):
            if id(node.value) not in uploads:
                uploads[id(node.value)] = store(http, node.value)
            return uploads[id(node.value)].ref
        if isinstance(node, dict):
            return {name: with_refs(member) for name, member in node.items()}
        is_structure = isinstance(node, list) and any(isinstance(m, dict | ToUpload) for m in node)
        return [with_refs(member) for member in node] if is_structure else node

    try:
        headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)}
        query = {**options, "wait": wait, "values": "base64"}
        return Job(http, http.json("POST", path, query, orjson.dumps(with_refs(body)), headers))
    finally:
        for array in uploads.values():  # An accepted job keeps what it needs.
            http.later("DELETE", f"/v1/arrays/{array.ref}")


def call(http: Http, path: str, body: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Run a job, and give its outputs as NumPy's values, or as Python's integers."""
    job = submit(http, path, body, {"ttl": _CALL_TTL, **options}, LONGEST_WAIT)
    try:
        job.wait()
    except KeyboardInterrupt:
        job.cancel()
        raise
    values = {}
    for name, output in job.outputs.items():
        array = output.numpy()
        values[name] = array.tolist() if output.dtype == DType.BIGINT else array[()]
    if any(getattr(value, "nbytes", 0) > INLINE_BYTES for value in values.values()):
        http.later("DELETE", f"/v1/jobs/{job.id}")
    return values
