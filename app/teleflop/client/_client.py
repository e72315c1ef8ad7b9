"""The client itself. Its methods for the ops come from the catalogue."""

import contextlib
import inspect
import os
import secrets
from collections import namedtuple
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Self

import orjson

from teleflop.arrays import INLINE_BYTES, DType
from teleflop.client._encoding import as_operand, as_option, as_upload
from teleflop.client._handles import LONGEST_WAIT, Job, RemoteArray
from teleflop.client._http import Http
from teleflop.errors import TeleflopError, nearest
from teleflop.ops import CATALOGUE

_DEFAULT_URL = "http://127.0.0.1:8000"
_JOB_OPTIONS = ("device", "priority", "timeout", "ttl")
_CALL_TTL = 600  # A call that returns its values has no further use for its job.


class Client:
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
        with as_upload(value) as (body, length, query):
            headers = {"Content-Length": str(length), "Content-Type": "application/octet-stream"}
            fields = self._http.json("POST", "/v1/arrays", query | {"ttl": ttl}, body, headers)
        return RemoteArray(self._http, fields)

    def submit(self, op: str, /, **fields: Any) -> Job:
        """Queue an op and return at once. It also takes device, priority, timeout and ttl."""
        return self._submit(op, fields, wait=0)

    def job(self, id: str) -> Job:
        """The job with this id."""
        return Job(self._http, self._http.json("GET", f"/v1/jobs/{id}", {"values": "base64"}))

    def array(self, ref: str) -> RemoteArray:
        """The array with this ref."""
        return RemoteArray(self._http, self._http.json("GET", f"/v1/arrays/{ref}"))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in CATALOGUE:
            raise AttributeError(f"Client has no op {name!r}. {nearest(name, CATALOGUE)}")

        def call(**fields: Any) -> Any:
            return self._call(name, fields)

        call.__name__, call.__doc__ = name, inspect.getdoc(CATALOGUE[name])
        setattr(self, name, call)
        return call

    def __dir__(self) -> Iterator[str]:
        return iter({*super().__dir__(), *CATALOGUE})

    def _call(self, op: str, fields: dict[str, Any]) -> Any:
        job = self._submit(op, {"ttl": _CALL_TTL} | fields, wait=LONGEST_WAIT)
        try:
            job.wait()
        except KeyboardInterrupt:
            job.cancel()
            raise
        arrays = {name: output.numpy() for name, output in job.outputs.items()}
        if any(array.nbytes > INLINE_BYTES for array in arrays.values()):
            job.delete()
        values = [
            array.tolist() if job.outputs[name].dtype == DType.BIGINT else array[()]
            for name, array in arrays.items()
        ]
        return values[0] if len(values) == 1 else _outputs_tuple(tuple(arrays))(*values)

    def _submit(self, op: str, fields: dict[str, Any], wait: float) -> Job:
        query = {name: fields.get(name) for name in _JOB_OPTIONS}
        operands = CATALOGUE[op].operand_fields() if op in CATALOGUE else fields
        uploads: dict[int, RemoteArray] = {}

        def encoded(name: str, value: Any) -> Any:
            if name not in operands or value is None:
                return as_option(value)
            if op in CATALOGUE and CATALOGUE[op].is_group(name):
                if isinstance(value, dict):
                    return {key: operand(name, member) for key, member in value.items()}
                return [operand(name, member) for member in value]
            return operand(name, value)

        def operand(name: str, value: Any) -> Any:
            try:
                if (inline := as_operand(value)) is not None:
                    return inline
                if id(value) not in uploads:
                    uploads[id(value)] = self.upload(value)
            except TeleflopError as error:
                error.field = error.field or name
                raise
            return uploads[id(value)].ref

        try:
            body = {name: encoded(name, v) for name, v in fields.items() if name not in query}
            reply = self._http.json(
                "POST",
                f"/v1/ops/{op}",
                query | {"wait": wait, "values": "base64"},
                orjson.dumps(body),
                {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)},
            )
        finally:
            for array in uploads.values():  # An accepted job keeps what it needs.
                with contextlib.suppress(TeleflopError):
                    array.delete()
        return Job(self._http, reply)


@cache
def _outputs_tuple(names: tuple[str, ...]) -> Callable[..., Any]:
    return namedtuple("Outputs", names)
