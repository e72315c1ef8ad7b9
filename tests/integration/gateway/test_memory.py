"""What a request may cost the gateway before it is complete, or refused."""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from support import Service, npy, problem, until, wire

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="measures with /proc and glibc")

VALUES = np.arange(2**20 + 2**17, dtype=float)
SENT = 7 * 2**20 - 5001
FORM = "Content-Type: multipart/form-data; boundary=b"
SPACED = b"[1," + b" " * 2**23 + b"2]"


@pytest.fixture(scope="module")
def service(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("memory"), device) as service:
        yield service


def gateway(service):
    [process] = set(service.processes("teleflop.gateway")) - set(service.processes("offload"))
    return process


def form(content, file=b""):
    return b'--b\r\nContent-Disposition: form-data; name="x"%b\r\n\r\n%b\r\n--b--' % (file, content)


def resumed(service, target, body, *headers, count=16):
    """The reply to one of many requests, which goes on once they all hold under 1 MB each."""
    message, process = wire.sized(target, body, *headers), gateway(service)
    with contextlib.ExitStack() as stack:
        first, *others = [stack.enter_context(wire.connect(service)) for _ in range(count + 1)]
        first.send(message[:SENT])  # It has the gateway import what it needs, and free its heap.
        until(lambda: any(file.parent.name == "scratch" for file in service.files()))
        before = process.memory_info().rss
        for connection in others:
            connection.send(message[:SENT])

        def on_disk():
            return sum(file.stat().st_size for file in service.files() if file.is_file())

        until(lambda: on_disk() > (count + 1) * (SENT - 2**18))
        until(lambda: process.memory_info().rss - before < count * 10**6)
        reply = first.ask(message[SENT:])
    until(lambda: not any(file.parent.name == "scratch" for file in service.files()))
    return reply


@pytest.mark.parametrize(
    ("file", "expected"),
    [(npy(VALUES), VALUES), (npy(VALUES.astype(">f8")), VALUES), (SPACED, [1, 2])],
    ids=["npy", "big-endian", "json"],
)
def test_a_stalled_file_holds_little_memory_and_can_go_on(service, file, expected):
    array = resumed(service, "POST /v1/arrays", file).json()
    assert np.array_equal(service.api.load(array), expected)
    service.client.array(array["ref"]).delete()


@pytest.mark.parametrize(
    ("route", "body", "headers", "total"),
    [
        ("asum", b'{"x": %b}' % SPACED, [], 3),
        ("asum/files", form(SPACED), [FORM], 3),
        ("asum/files", form(npy(VALUES), b'; filename="x"'), [FORM], VALUES.sum()),
    ],
    ids=["json", "text", "file"],
)
def test_a_stalled_op_holds_little_memory_and_can_go_on(service, route, body, headers, total):
    job = resumed(service, f"POST /v1/ops/{route}?wait=30", body, *headers).json()
    assert job["outputs"]["result"]["data"] == [total]
    until(lambda: not service.files())


def test_a_stalled_part_holds_little_memory_and_can_go_on(service):
    path = service.api.request("POST", f"/v1/uploads?size={2**27}").headers["Location"]
    part = VALUES.tobytes()[: 2**23]
    assert resumed(service, f"PUT {path}/parts/0", part).status == 204
    assert [file.read_bytes() == part for file in service.files() if file.is_file()] == [True]
    service.api.request("DELETE", path)


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/plans"])
@pytest.mark.parametrize("where", ["outside", "in a loop", "in many loops", "no objects"])
def test_too_many_steps_are_refused_before_they_are_parsed(service, path, where):
    def loop(steps):
        return {"id": "l", "repeat": {"times": 1, "steps": steps}}

    step = {"id": "s", "copy": {"x": [1]}}
    steps, status = {
        "outside": ([step] * 500_000, 413),
        "in a loop": ([loop([step] * 500_000)], 413),
        "in many loops": ([loop([step] * 500)] * 1000, 413),
        "no objects": ([1] * 500_000, 422),
    }[where]
    refusal = problem(service.api.request("POST", path, json.dumps({"steps": steps})))
    assert (refusal["status"], refusal["field"]) == (status, "steps")
    for helper in service.processes("offload"):
        peak = Path(f"/proc/{helper.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        assert int(peak) < 250 * 1024
