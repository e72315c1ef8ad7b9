"""Calls as any program would frame them, and the memory through which they pass."""

import contextlib
import json

import numpy as np
import redis

from support import until
from teleflop.storage import shared

LENGTH = "Inference-Header-Content-Length"


def framed(header, **inputs):
    """A call's JSON and its bytes. An input is an array, or a description and bytes."""
    listed, data = [], b""
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            order = "C" if value.flags.c_contiguous else "F"
            layout = {"dtype": value.dtype.name, "shape": value.shape, "order": order}
            value = layout, value.tobytes(order)
        listed.append({"name": name, **value[0]})
        data += value[1]
    return json.dumps({"inputs": listed, **header}).encode(), data


def post(api, call, query="", headers=None, **options):
    headers = {LENGTH: str(len(call[0])), **(headers or {})}
    return api.request("POST", f"/v1/calls?{query}", b"".join(call), headers=headers, **options)


def job_of(reply):
    assert reply.status in (200, 202), reply.data[:1000]
    return json.loads(reply.data[: int(reply.headers[LENGTH])])


def outputs_of(reply):
    job, data = job_of(reply), reply.data[int(reply.headers[LENGTH]) :]
    assert job["status"] == "succeeded", job
    assert len(data) == sum(each["nbytes"] for each in job["outputs"].values())
    return {
        name: _value(each, data[each["offset"] :][: each["nbytes"]])
        for name, each in job["outputs"].items()
    }


def _value(output, data):
    if output["dtype"] != "bigint":
        return np.frombuffer(data, output["dtype"]).reshape(output["shape"], order=output["order"])
    assert output["radix"] == 2
    sizes, numbers, start = data[len(data) - 8 * int(np.prod(output["shape"])) :], [], 0
    for size in np.frombuffer(sizes, np.int64).tolist():
        number = int.from_bytes(data[start : (start := start + 8 * abs(size))], "little")
        numbers.append(-number if size < 0 else number)
    return numbers if output["shape"] else numbers[0]


def memory_of(service):
    """The service's shared memory, once its gateway has found it."""
    with redis.from_url(service.redis_url) as connection:

        def address():
            workers = connection.smembers("rq:workers")
            return next(filter(None, (connection.hget(key, "shares") for key in workers)), None)

        memory = shared.attach(until(address).decode())
    memory.open(reserved(service.api, 1)).release()
    return memory


def reserved(api, nbytes):
    return until(lambda: api.request("POST", f"/v1/buffers?size={nbytes}").json().get("id"))


@contextlib.contextmanager
def full(memory):
    """While this lasts there is no room in it."""
    until(lambda: not memory.buffers_in_use())
    held = [memory.reserve(len(memory.whole) - 2**20)]
    assert held[0]
    try:
        yield
    finally:
        held.pop().release()
