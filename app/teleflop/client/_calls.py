"""Runs a job as a call: its operands go up with it, and its outputs come down with the reply."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from http.client import HTTPResponse, IncompleteRead
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from teleflop.arrays import BUFFER_BLOCK_BYTES, BigInts, Layout, cut, from_bytes, stretch_of
from teleflop.client._encoding import as_bytes
from teleflop.client._http import STREAMS, Http
from teleflop.client._job import LONGEST_WAIT, Job, cancelled_by_ctrl_c, of_job
from teleflop.client._lanes import Lanes, in_parallel
from teleflop.client._remote_array import RemoteArray
from teleflop.client._requests import encoded, freeing_quota
from teleflop.client._scipy import to_scipy
from teleflop.errors import NotFound, StorageFull, TeleflopError, TooLarge
from teleflop.formats.calls import HEADER_LENGTH

_TTL = 3600  # A call needs its job only for as long as the download takes.
_ONE_STREAM_BYTES = 6 * 2**20  # For more, several connections repay their extra round trips.
_PART_BYTES = (4 * BUFFER_BLOCK_BYTES, 16 * BUFFER_BLOCK_BYTES)
_MAX_INPUTS = 256
_SHUN_SECONDS = 60
_BINARY = {"Content-Type": "application/octet-stream"}

Bytes = NDArray[np.uint8]


def call(http: Http, request: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The outputs of an op or a pipeline, as NumPy's or SciPy's values, or Python's ints."""
    return freeing_quota(http, lambda: _Call(http, request, options).values())


class _Inputs:
    """The operands that travel behind the JSON."""

    def __init__(self, most_bytes: float) -> None:
        self.described: list[dict[str, Any]] = []
        self.pieces: list[memoryview] = []
        self._fields: dict[str | None, str | None] = {}
        self.nbytes, self._most_bytes = 0, most_bytes

    def add(self, value: Any, field: str | None) -> str | None:
        """Its name. None if it must get there in another way."""
        if len(self.described) == _MAX_INPUTS:
            return None
        layout, pieces = as_bytes(value)
        if self.nbytes + layout.nbytes > self._most_bytes:
            return None
        name = f"input{len(self.described)}"
        self.described.append({"name": name, **layout.described()})
        self.pieces += pieces
        self.nbytes += layout.nbytes
        self._fields[name] = field
        return name

    def reword(self, error: TeleflopError) -> None:
        """The caller knows an input by the field in which it gave it."""
        if field := self._fields.get(name := error.field):
            error.field, error.detail = field, error.detail.replace(str(name), field)
            error.args = (error.detail,)


class _Call:
    def __init__(self, http: Http, request: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        self._http, self._request, self._has_ttl = http, request, "ttl" in options
        self._query = {"ttl": _TTL, **options, "keep": None, "wait": LONGEST_WAIT}

    def values(self) -> dict[str, Any]:
        """A gateway may have no buffer to give, and the next request may reach another host."""
        http, is_spread = self._http, time.monotonic() < self._http.buffers_from
        try:
            try:
                return self._attempt(with_buffers=not is_spread, may_name_outputs=not is_spread)
            except _NoBuffer:
                return self._attempt(with_buffers=False, may_name_outputs=True)
        except NotFound as error:
            if error.field != "buffer":
                raise
        http.buffers_from = time.monotonic() + _SHUN_SECONDS
        return self._attempt(with_buffers=False, may_name_outputs=False)

    def _attempt(self, *, with_buffers: bool, may_name_outputs: bool) -> dict[str, Any]:
        inputs = _Inputs(float("inf") if with_buffers else _ONE_STREAM_BYTES)
        query = self._query | {"max_reply_bytes": _ONE_STREAM_BYTES if may_name_outputs else None}
        with encoded(self._http, self._request, inputs.add) as text:
            header = b'{"inputs":%b,%b' % (orjson.dumps(inputs.described), text[1:])
            try:
                if inputs.nbytes <= _ONE_STREAM_BYTES:
                    fields, carried = self._post(query, header, inputs.pieces)
                else:
                    fields, carried = self._post_beside_buffer(query, header, inputs)
            except TeleflopError as error:
                inputs.reword(error)
                raise
        return self._collected(fields, carried)

    def _post_beside_buffer(
        self, query: Mapping[str, Any], header: bytes, inputs: _Inputs
    ) -> tuple[Any, dict[str, Bytes]]:
        """The call follows the last parts at once, so that its job can start as they arrive."""
        http = self._http
        try:
            if len(header) > BUFFER_BLOCK_BYTES // 16:  # Its values might not fit beside a buffer.
                raise _NoBuffer
            buffer = http.json("POST", "/v1/buffers", {"size": inputs.nbytes})["id"]
        except (StorageFull, TooLarge):
            raise _NoBuffer from None

        def put(start: int, stop: int) -> None:
            body, stretch = stretch_of(inputs.pieces, start, stop), {"start": start, "stop": stop}
            try:
                http.json("PUT", f"/v1/buffers/{buffer}", stretch, body, _BINARY)
            except TooLarge:  # A proxy may still take the smaller parts of an upload.
                raise _NoBuffer from None

        with Lanes(http, put, _parts(inputs.nbytes)) as lanes:
            lanes.wait("Uploading", for_all=False)
            return self._post({**query, "buffer": buffer}, header, [], lanes.check)

    def _post(
        self,
        query: Mapping[str, Any],
        header: bytes,
        pieces: Sequence[memoryview],
        check: Callable[[], None] | None = None,
    ) -> tuple[Any, dict[str, Bytes]]:
        """Ctrl-C closes the connection, at which the gateway cancels the job."""
        headers = {HEADER_LENGTH: str(len(header)), "Idempotency-Key": secrets.token_hex(16)}
        body = [memoryview(header), *pieces]
        return self._http.request(
            "POST", "/v1/calls", query, body, _BINARY | headers, self._read, check=check
        )

    def _read(self, reply: HTTPResponse) -> tuple[Any, dict[str, Bytes]]:
        """The job, and the bytes of the outputs that came with it."""
        if not (length := reply.getheader(HEADER_LENGTH, "")).isdecimal():
            raise self._http.unexpected(reply)
        fields, carried = orjson.loads(_filled(reply, int(length)).data), {}
        for name, output in fields["outputs"].items():
            if "offset" in output and "buffer" not in output:
                carried[name] = _filled(reply, output["nbytes"])
        return fields, carried

    def _collected(self, fields: Any, carried: dict[str, Bytes]) -> dict[str, Any]:
        http, outputs = self._http, fields["outputs"]
        job = Job(http, fields | {"outputs": {}})
        with cancelled_by_ctrl_c(job):
            job.wait()
        try:
            if job.outputs:  # It outlasted the wait.
                values = {name: each._fetched() for name, each in job.outputs.items()}
                is_large = any(each._inline_values() is None for each in job.outputs.values())
            else:
                carried |= self._buffered(outputs)
                is_large = len(carried) < len(outputs)
                values = {
                    name: _value(Layout.from_description(each), carried[name])
                    if name in carried
                    else RemoteArray(http, each)._fetched()
                    for name, each in outputs.items()
                }
        except TeleflopError as error:
            of_job(error, job.id)
            raise
        if is_large:
            http.later("DELETE", f"/v1/jobs/{job.id}")
        elif not self._has_ttl and all("ref" in each for each in outputs.values()):
            http.fetched_jobs.append(job.id)
        return values

    def _buffered(self, outputs: Mapping[str, Any]) -> dict[str, Bytes]:
        """The outputs that wait in shared memory, where they lie one after another."""
        named = {name: each for name, each in outputs.items() if "buffer" in each}
        if not named:
            return {}
        arrays = {name: np.empty(each["nbytes"], np.uint8) for name, each in named.items()}
        pieces = [array.data for array in arrays.values()]
        path = f"/v1/buffers/{next(iter(named.values()))['buffer']}"

        def get(start: int, stop: int) -> None:
            def read(reply: HTTPResponse) -> None:
                for piece in stretch_of(pieces, start, stop):
                    _fill(reply, piece)

            self._http.request("GET", path, {"start": start, "stop": stop}, None, None, read)

        in_parallel(self._http, "Downloading", get, _parts(sum(map(len, pieces))))
        return arrays


class _NoBuffer(Exception):
    """The operands are to be uploaded instead."""


def _parts(nbytes: int) -> list[tuple[int, int]]:
    blocks = nbytes // STREAMS // BUFFER_BLOCK_BYTES
    return cut(nbytes, min(max(blocks * BUFFER_BLOCK_BYTES, _PART_BYTES[0]), _PART_BYTES[1]))


def _fill(reply: HTTPResponse, target: memoryview) -> None:
    if target and reply.readinto(target) < len(target):
        raise IncompleteRead(b"")


def _filled(reply: HTTPResponse, nbytes: int) -> Bytes:
    _fill(reply, (array := np.empty(nbytes, np.uint8)).data)
    return array


def _value(layout: Layout, data: Bytes) -> Any:
    if isinstance(value := from_bytes(layout, data), BigInts):
        return value.integers() if value.shape else value.integers()[0]
    return value[()] if isinstance(value, np.ndarray) else to_scipy(value)
