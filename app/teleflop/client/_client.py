"""The client itself."""

import os
from typing import Any, Self

from teleflop.client import _requests
from teleflop.client._encoding import as_fields, as_operand
from teleflop.client._handles import Job, RemoteArray
from teleflop.client._http import Http
from teleflop.client._ops import OpMethods
from teleflop.client._pipeline import Pipeline

_DEFAULT_URL = "http://127.0.0.1:8000"


class Client(OpMethods):
    """A connection to Teleflop. Each op is a method: NumPy or int in, NumPy or int out.

    `url` and `key` default to TELEFLOP_URL and TELEFLOP_KEY. Threads may share a client.
    """

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        url = url or os.environ.get("TELEFLOP_URL") or _DEFAULT_URL
        self._http = Http(url, key or os.environ.get("TELEFLOP_KEY"))

    def __repr__(self) -> str:
        return f"Client({self._http.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def upload(self, value: Any, *, ttl: int | None = None) -> RemoteArray:
        """Store an array, an int, a list or the file at a path. `ttl=0` keeps it until deleted."""
        return _requests.store(self._http, value, ttl)

    def submit(self, op: str, /, **fields: Any) -> Job:
        """Queue an op and return at once. It also takes device, priority, timeout and ttl."""
        return _requests.submit(self._http, *_request(op, fields))

    def pipeline(self) -> Pipeline:
        """Start a job of many steps, whose intermediates stay on the device."""
        return Pipeline(self._http)

    def job(self, id: str) -> Job:
        """The job with this id."""
        return Job(self._http, self._http.json("GET", f"/v1/jobs/{id}", {"values": "base64"}))

    def array(self, ref: str) -> RemoteArray:
        """The array with this ref."""
        return RemoteArray(self._http, self._http.json("GET", f"/v1/arrays/{ref}"))

    def _run_op(self, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        return _requests.call(self._http, *_request(op, fields))


def _request(op: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The path, the body and the job's options."""
    options = {name: fields.pop(name) for name in _requests.JOB_OPTIONS if name in fields}
    return f"/v1/ops/{op}", as_fields(op, fields, as_operand), options
