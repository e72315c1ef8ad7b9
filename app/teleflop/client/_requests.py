"""Sends a job with the uploads that it needs."""

import contextlib
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import orjson

from teleflop.aliases import checked_alias
from teleflop.client._deadlines import cleaning_up
from teleflop.client._encoding import ToUpload, as_file, as_operand
from teleflop.client._http import JSON, Http
from teleflop.client._job import Job
from teleflop.client._remote_array import RemoteArray
from teleflop.client._stacks import is_files, is_stack
from teleflop.client._transfer import upload
from teleflop.errors import InvalidRequest, NotFound, QuotaExceeded, TeleflopWarning, about

T = TypeVar("T")


def store(
    http: Http, value: Any, ttl: int | None = None, alias: str | None = None, **options: Any
) -> RemoteArray:
    """`options` say how to read a file."""
    options["alias"] = None if alias is None else checked_alias(str(alias))
    return freeing_quota(http, lambda: _stored(http, value, ttl, options))


def _stored(http: Http, value: Any, ttl: int | None, options: Mapping[str, Any]) -> RemoteArray:
    if options.get("format") and is_stack(value):
        raise InvalidRequest("The files of a stack are read by their content.", field="format")
    pieces, query = as_file(value)
    return RemoteArray(http, upload(http, pieces, {**query, **options, "ttl": ttl}))


def warn_of_skipped(array: RemoteArray, source: str | None) -> None:
    """For a file that was uploaded on the way, whose handle the caller never sees."""
    for what in array.skipped:
        warnings.warn(TeleflopWarning(f"{source}: {what}", "skipped"), stacklevel=3)


def submit(http: Http, path: str, body: Any, options: Mapping[str, Any], wait: float = 0) -> Job:
    with encoded(http, body) as text:
        return post_job(http, path, text, options, wait)


def post_job(http: Http, path: str, text: bytes, options: Mapping[str, Any], wait: float) -> Job:
    query = {**options, "values": "base64"}
    headers = JSON | {"Idempotency-Key": secrets.token_hex(16)}
    try:
        return Job(http, http.json("POST", path, query | {"wait": wait}, text, headers))
    except KeyboardInterrupt as interrupt:  # Sent again, it gives the job whose id never came back.
        with cleaning_up(interrupt, "The job could not be cancelled, and may still run."):
            Job(http, http.json("POST", path, query, text, headers)).cancel()
        raise


def plan(http: Http, body: Any, optimize: bool) -> dict[str, Any]:
    with encoded(http, body) as text:
        return dict(http.json("POST", "/v1/plans", {"optimize": optimize}, text, JSON))


@contextlib.contextmanager
def encoded(
    http: Http, body: Any, carry: Callable[[Any, str | None], str | None] = lambda *_: None
) -> Iterator[bytes]:
    """A request's JSON. What cannot travel in it is stored meanwhile, unless `carry` names it."""
    uploads: list[RemoteArray] = []
    operands: dict[int, Any] = {}

    def as_ref(value: Any, field: str | None) -> Any:
        if not is_files(value) and (name := carry(value, field)):
            return name
        if not isinstance(inline := as_operand(value), ToUpload):
            return inline
        uploads.append(stored := _stored(http, value, None, {}))
        warn_of_skipped(stored, field)
        return stored.ref

    def with_refs(node: Any, field: str | None = None) -> Any:
        if isinstance(node, ToUpload):
            if id(node.value) not in operands:
                with about(field):
                    operands[id(node.value)] = as_ref(node.value, field)
            return operands[id(node.value)]
        if isinstance(node, dict):
            return {name: with_refs(member, name) for name, member in node.items()}
        is_structure = isinstance(node, list) and any(isinstance(m, dict | ToUpload) for m in node)
        return [with_refs(member, field) for member in node] if is_structure else node

    try:
        try:
            text = orjson.dumps(body)
        except orjson.JSONEncodeError:  # Few bodies hold a ToUpload, and to look for one is slow.
            text = None
        yield text or orjson.dumps(with_refs(body))
    finally:
        for array in uploads:  # An accepted job keeps what it needs.
            http.later("DELETE", f"/v1/arrays/{array.ref}")


def freeing_quota(http: Http, attempt: Callable[[], T]) -> T:
    """Deleting each small call's job would double the requests, so that waits for a full quota."""
    try:
        return attempt()
    except QuotaExceeded as error:
        if error.members.get("quota") != "bytes" or not http.fetched_jobs:
            raise
    with contextlib.suppress(IndexError):
        while job_id := http.fetched_jobs.popleft():
            with contextlib.suppress(NotFound):
                http.json("DELETE", f"/v1/jobs/{job_id}")
    return attempt()
