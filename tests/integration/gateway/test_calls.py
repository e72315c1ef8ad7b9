"""POST /v1/calls and /v1/buffers, in plain HTTP."""

import base64
import contextlib
import gzip
import json
import signal
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
import redis
import trustme
import urllib3

from support import Keyed, Service, npy, problem, until
from support.calls import LENGTH, framed, full, job_of, memory_of, outputs_of, post, reserved
from support.wire import Wire, chunked, connect, head, sized
from teleflop.arrays import DType
from teleflop.db.api_keys import ApiKeys

MIB = 2**20
RNG = np.random.default_rng(0)
SMALL, MIDDLING, LARGE = (RNG.random(n) for n in (5, 40_000, 400_001))
SIZES = pytest.mark.parametrize("x", [SMALL, MIDDLING, LARGE], ids=["small", "middling", "large"])
ONCE = "Idempotency-Key"
SETTINGS = {
    "TELEFLOP_SHARED_BYTES": str(48 * MIB),
    "TELEFLOP_MAX_CALL_BYTES": str(64 * MIB),
    "TELEFLOP_MAX_JSON_BYTES": str(16 * MIB),
}


@pytest.fixture(scope="module")
def sharing(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("sharing"), device, **SETTINGS) as service:
        service.memory = memory_of(service)
        yield service


@pytest.fixture(scope="module")
def storing(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("storing"), device, TELEFLOP_SHARED_BYTES="0") as service:
        yield service


@pytest.fixture(scope="module")
def guarded(device, tmp_path_factory):
    """It has TLS and API keys."""
    folder, authority = tmp_path_factory.mktemp("guarded"), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with (
        pytest.MonkeyPatch.context() as patch,
        Service(
            folder, device, TELEFLOP_TLS_CERTIFICATE=str(folder / "pem"), **SETTINGS
        ) as service,
    ):
        patch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
        service.memory, keys = memory_of(service), ApiKeys(service.redis_url)
        service.ada = Keyed(service.url, keys.create("ada", {}))
        service.bob = Keyed(service.url, keys.create("bob", {"max_bytes": MIB}))
        until(lambda: service.api.request("GET", "/v1/jobs").status == 401)
        yield service


@pytest.fixture
def service(sharing):
    """No test may leave a buffer behind, not even until it would expire."""
    yield sharing
    until(lambda: not sharing.memory.buffers_in_use(), 3)
    assert "Traceback" not in sharing.log.read_text()


@pytest.fixture
def api(service):
    return service.api


@pytest.fixture(params=["shared", "store", "full"])
def any_service(request, service):
    with full(service.memory) if request.param == "full" else contextlib.nullcontext():
        yield request.getfixturevalue("storing") if request.param == "store" else service


def negated(x):
    return framed({"steps": [{"id": "y", "scal": {"alpha": -1, "x": "x"}}], "outputs": ["y"]}, x=x)


def assert_negated(reply, x):
    np.testing.assert_array_equal(outputs_of(reply)["y"], -x, strict=True)


def copies(**inputs):
    shapes = {k: v[0]["shape"] if isinstance(v, tuple) else v.shape for k, v in inputs.items()}
    steps = [{"id": f"{k}2", "reshape": {"x": k, "shape": shape}} for k, shape in shapes.items()]
    return framed({"steps": steps, "outputs": [step["id"] for step in steps]}, **inputs)


def bigints(numbers, **fields):
    counts = [-(-number.bit_length() // 64) for number in numbers]
    pairs = list(zip(numbers, counts, strict=True))
    data = b"".join(abs(x).to_bytes(8 * n, "little") for x, n in pairs)
    data += b"".join(struct.pack("<q", -n if x < 0 else n) for x, n in pairs)
    return {"dtype": "bigint", "shape": [len(numbers)], "nbytes": len(data), **fields}, data


def message(call, query="", *headers):
    return sized(f"POST /v1/calls?{query}", b"".join(call), f"{LENGTH}: {len(call[0])}", *headers)


def newest(api):
    return next(iter(api.get("/v1/jobs?limit=1")["items"]), {"id": ""})


def next_job(api, before):
    return until(lambda: (job := newest(api))["id"] > before["id"] and job)


def test_an_ops_inputs_are_its_fields_of_the_same_names(api):
    a, b = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(4, 3).T
    reply = post(api, framed({"op": "gemm", "fields": {"alpha": 2}}, a=a, b=b))
    assert np.array_equal(outputs_of(reply)["result"], 2 * a @ b)
    assert api.get(reply.headers["Location"])["op"] == "gemm"


def test_a_call_may_be_all_json(api):
    reply = api.request("POST", "/v1/calls", {"op": "asum", "fields": {"x": [1, -2]}})
    assert outputs_of(reply)["result"] == 3


@pytest.mark.parametrize("rows", [3, 301])
def test_every_dtype_and_order_at_unaligned_offsets(any_service, rows):
    inputs = {"odd": np.ones(1, np.uint8), "none": np.ones((0, 3)), "point": np.array(2.5)}
    for dtype in sorted(set(DType) - {DType.BIGINT}):
        values = RNG.integers(0, 2 if dtype is DType.BOOL else 100, (rows, 223)).astype(dtype.numpy)
        inputs |= {f"c_{dtype}": values, f"f_{dtype}": np.asfortranarray(values)}
    outputs = outputs_of(post(any_service.api, copies(**inputs)))
    for name, values in inputs.items():
        np.testing.assert_array_equal(outputs[f"{name}2"], values, name, strict=True)


@pytest.mark.parametrize("count", [9, 2 * MIB])
def test_any_byte_but_zero_is_true(any_service, count):
    raw = RNG.choice(np.array([0, 1, 2, 255], np.uint8), count)
    call = copies(x=({"dtype": "bool", "shape": [count]}, raw.tobytes()))
    assert np.array_equal(outputs_of(post(any_service.api, call))["x2"].view(np.uint8), raw != 0)


@pytest.mark.parametrize(
    "numbers",
    [[], [0, -1, 2**64], list(range(-9000, 9000)), [0] * 100 + [-(3**9000)], [3, 1 - 2**10**7]],
    ids=["none", "few", "many short", "one long", "large"],
)
def test_big_integers_of_either_sign(any_service, numbers):
    call = framed({"op": "bigint_mul", "fields": {"b": -3}}, a=bigints(numbers))
    is_right = outputs_of(post(any_service.api, call))["result"] == [-3 * n for n in numbers]
    assert is_right


@pytest.mark.parametrize("bits", [100, 10**7])
def test_damaged_big_integers_fail_their_job(any_service, bits):
    layout, data = bigints([2**bits])
    for value, cause in [
        ((layout, data[:-8] + struct.pack("<q", -(2**63))), "beyond"),
        ((layout, data[:-8] + struct.pack("<q", 1)), "add up to less"),
        ((layout | {"bits": 64}, data), "bits is 64"),
    ]:
        call = framed({"op": "bigint_mul", "fields": {"b": 3}}, a=value)
        error = job_of(post(any_service.api, call))["error"]
        assert (error["code"], error["field"]) == ("invalid_request", "a")
        assert cause in error["detail"]


@SIZES
def test_stored_arrays_constants_and_inputs_mix(any_service, x):
    api = any_service.api
    steps = [
        {"id": "dead", "copy": {"x": "unused"}},
        {"id": "y", "axpy": {"alpha": 2, "x": api.upload(npy(x))["ref"], "y": "x"}},
        {"id": "few", "axpy": {"x": [1, 2, 3, 4, 5], "y": "small"}},
        {"id": "z", "copy": {"x": "y"}},
    ]
    call = framed({"steps": steps, "outputs": ["y", "few", "z"]}, unused=x, x=-x, small=SMALL)
    for _ in range(2):  # The second has a cached plan.
        outputs = outputs_of(post(api, call))
        assert np.array_equal([outputs["y"], outputs["z"]], [x, x])
        assert np.array_equal(outputs["few"], SMALL + np.arange(1, 6))


def test_inputs_follow_constants_that_fill_more_than_a_part(api):
    x = RNG.random(1_100_000)
    inline = {"dtype": "float64", "shape": x.shape, "base64": base64.b64encode(x).decode()}
    call = framed({"op": "axpy", "fields": {"x": inline}}, y=x)
    assert np.array_equal(outputs_of(post(api, call))["result"], 2 * x)


def test_shared_memory_needs_no_file(service):
    before = service.files()
    with ThreadPoolExecutor() as pool:
        with service.suspended():
            earlier, reply = newest(service.api), pool.submit(post, service.api, negated(LARGE))
            next_job(service.api, earlier)
            assert service.memory.buffers_in_use() == 1
            assert service.files() <= before
        assert_negated(reply.result(), LARGE)
    reply = post(service.api, negated(LARGE), "max_reply_bytes=0")
    assert service.files() <= before
    service.api.request("GET", f"/v1/buffers/{job_of(reply)['outputs']['y']['buffer']}")


def test_outputs_beyond_max_reply_bytes_are_only_named(any_service):
    api = any_service.api
    reply = post(api, copies(a=LARGE, b=SMALL, c=MIDDLING), "max_reply_bytes=1000")
    assert reply.data[int(reply.headers[LENGTH]) :] == SMALL.tobytes()
    for name, values in {"a2": LARGE, "c2": MIDDLING}.items():
        if "buffer" in (output := job_of(reply)["outputs"][name]):
            path, start = f"/v1/buffers/{output['buffer']}", output["offset"]
            data = api.request("GET", f"{path}?start={start}&stop={start + output['nbytes']}").data
            assert data == values.tobytes()
        else:
            assert np.array_equal(api.load(output), values)
    if "buffer" in output:
        assert api.request("GET", path).data == LARGE.tobytes() + MIDDLING.tobytes()


def test_a_buffer_is_filled_in_any_order_while_its_call_waits(api):
    header, data = negated(LARGE)
    id = reserved(api, len(data))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(post, api, (header, b""), f"buffer={id}")
        for start, stop in [(2 * MIB, len(data)), (0, MIB), (MIB, 2 * MIB)]:
            path = f"/v1/buffers/{id}?start={start}&stop={stop}"
            assert api.request("PUT", path, data[start:stop]).status == 204
        assert_negated(reply.result(), LARGE)


def test_a_call_that_outlasts_its_wait_survives_a_kill(start_service):
    service = start_service(**SETTINGS)
    memory_of(service)
    with redis.from_url(service.redis_url) as connection:
        connection.set("rq:suspended", 1)
    cases = [(x, wait) for x in (SMALL, MIDDLING, LARGE) for wait in (0, 0.05)]
    replies = [post(service.api, negated(x), f"wait={wait}") for x, wait in cases]
    processes = service.processes()
    service.stop(signal.SIGKILL)
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    service.start()
    with redis.from_url(service.redis_url) as connection:
        connection.delete("rq:suspended")
    for (x, _), reply in zip(cases, replies, strict=True):
        assert reply.status == 202
        job = service.api.get(f"/v1/jobs/{job_of(reply)['id']}?wait=30")
        assert np.array_equal(service.api.load(job["outputs"]["y"]), -x)


@SIZES
def test_a_caller_that_hangs_up_cancels_its_job(service, api, x):
    once = f"gone{len(x)}"
    with service.suspended():
        before = newest(api)
        with connect(service) as wire:
            wire.send(message(negated(x), "", f"{ONCE}: {once}"))
            id = next_job(api, before)["id"]
        assert api.get(f"/v1/jobs/{id}?wait=10")["status"] == "cancelled"
    assert_negated(post(api, negated(x), headers={ONCE: once}), x)


@pytest.mark.parametrize("missing", [1, 2 * MIB])
def test_a_caller_that_hangs_up_midway_leaves_no_buffer(service, missing):
    with connect(service) as wire:
        wire.send(message(negated(LARGE))[:-missing])
        until(service.memory.buffers_in_use)


def test_a_caller_that_hangs_up_beside_an_unfilled_buffer_frees_it(service, api):
    header, data = negated(LARGE)
    with connect(service) as wire:
        wire.send(message((header, b""), f"buffer={reserved(api, len(data))}"))
        api.result("eye", {"n": 1})


@SIZES
def test_an_accepted_call_is_replayed(service, api, x):
    once = {ONCE: f"accepted{len(x)}"}
    with service.suspended():
        first, second = (job_of(post(api, negated(x), "wait=0.01", once)) for _ in range(2))
    for other in (negated(x[1:]), negated(x + 1)):
        assert "Idempotency-Key" in problem(post(api, other, headers=once))["detail"]
    reply = post(api, negated(x), headers=once)
    assert first["id"] == second["id"] == job_of(reply)["id"]
    assert_negated(reply, x)


@SIZES
def test_a_call_that_does_not_wait_stores_its_outputs(api, x):
    asked = negated(x), "wait=0&max_reply_bytes=0", {ONCE: f"kept{len(x)}"}
    stored = api.get(f"/v1/jobs/{job_of(post(api, *asked))['id']}?wait=60")["outputs"]["y"]
    assert job_of(post(api, *asked))["outputs"]["y"]["ref"] == stored["ref"]
    np.testing.assert_array_equal(api.load(stored), -x)


def test_hanging_up_on_a_repeat_leaves_the_accepted_job(service, api):
    call, once = negated(SMALL), {ONCE: "accepted, then abandoned"}
    with service.suspended():
        accepted = job_of(post(api, call, "wait=0", once))
        with pytest.raises(urllib3.exceptions.TimeoutError):
            post(api, call, "", once, timeout=0.5)
        assert api.get(f"/v1/jobs/{accepted['id']}?wait=0.5")["status"] == "queued"
    assert api.get(f"/v1/jobs/{accepted['id']}?wait=60")["status"] == "succeeded"


def test_a_call_is_replayed_after_its_stored_operand_has_gone(api):
    ref = api.upload(npy(SMALL))["ref"]
    call, once = framed({"op": "axpy", "fields": {"x": ref}}, y=SMALL), {ONCE: "operand"}
    first = post(api, call, headers=once)
    api.request("DELETE", f"/v1/arrays/{ref}")
    assert job_of(post(api, call, headers=once))["id"] == job_of(first)["id"]
    assert problem(post(api, call))["field"] == "x"


def test_a_repeat_takes_over_from_a_request_that_still_waits(service, api):
    asked = api, negated(LARGE), "", {ONCE: "twice"}
    with ThreadPoolExecutor() as pool:
        with service.suspended():
            before, first = newest(api), pool.submit(post, *asked)
            next_job(api, before)
            second = pool.submit(post, *asked)
            first.result()
        assert_negated(second.result(), LARGE)


def test_a_sender_that_stalls_just_before_its_end_frees_the_worker(service, api):
    """The job is queued early only if the rest is due in a moment, which takes a fast sender."""
    x = RNG.random(5 * MIB + 1)
    request = memoryview(message(framed({"op": "copy"}, x=x)))

    def stall():
        before = api.submit("eye", {"n": 1}, "wait=30")
        with connect(service) as wire:
            wire.send(request[:-1])
            api.result("eye", {"n": 1})
            jobs = api.get("/v1/jobs?limit=3")["items"]
            early = [job["id"] for job in jobs if job["op"] == "copy" and job["id"] > before["id"]]
            errors = [api.get(f"/v1/jobs/{id}?wait=30")["error"]["code"] for id in early]
            reply = wire.ask(request[-1:])
        assert np.array_equal(outputs_of(reply)["result"], x)
        assert job_of(reply)["id"] not in early
        return errors

    assert until(stall) == ["inputs_late"]


@SIZES
def test_chunked_and_gzipped_bodies(any_service, x):
    call = negated(x)
    body, length = b"".join(call), f"{LENGTH}: {len(call[0])}"
    with connect(any_service) as wire:
        assert_negated(wire.ask(chunked("POST /v1/calls", body, length, size=50_001)), x)
        zipped, headers = gzip.compress(body, 0), (length, "Content-Encoding: gzip")
        assert_negated(wire.ask(sized("POST /v1/calls", zipped, *headers)), x)
        spoilt = sized("POST /v1/calls", zipped[:-8] + bytes(4) + zipped[-4:], *headers)
        assert "incorrect data check" in problem(wire.ask(spoilt))["detail"]


def converse(wire, *headers):
    """Each large body is read past the parser, which must then take up the next request."""
    start, body = message(negated(LARGE), "", "Expect: 100-continue", *headers).split(
        b"\r\n\r\n", 1
    )
    assert wire.ask(start + b"\r\n\r\n").status == 100
    assert_negated(wire.ask(body), LARGE)
    calls = [framed({"op": "iamax"}, x=np.roll(LARGE, n)) for n in range(3)]
    wire.send(b"".join(message(call, "", *headers) for call in calls) + head("GET /healthz"))
    found = [outputs_of(wire.reply())["result"] for _ in calls]
    assert found == [(LARGE.argmax() + n) % LARGE.size for n in range(3)]
    assert wire.reply().status == 200
    assert_negated(wire.ask(message(negated(LARGE), "", "Connection: close", *headers)), LARGE)
    assert wire.is_closed()


def test_requests_follow_each_other_on_one_connection(service):
    with connect(service) as wire:
        converse(wire)


def test_requests_follow_each_other_under_tls(guarded):
    plain = socket.create_connection(("127.0.0.1", urlsplit(guarded.url).port), timeout=30)
    with (
        ssl.create_default_context().wrap_socket(plain, server_hostname="127.0.0.1") as connection,
        connection.makefile("rb") as file,
    ):
        converse(Wire(connection, file), f"Authorization: Bearer {guarded.ada.key}")


X = {"name": "x", "dtype": "float64", "shape": [1]}
COPY = [{"id": "y", "copy": {"x": "x"}}]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ([], "a JSON object"),
        ({"inputs": [X]}, "an op, or with steps"),
        ({"op": 3}, "the name of an op"),
        ({"op": "gem"}, "no op 'gem'"),
        ({"op": "copy", "steps": COPY}, "no field 'steps'"),
        ({"op": "copy", "fields": [1], "inputs": [X]}, "object"),
        ({"op": "copy", "inputs": "x"}, "a list of objects"),
        ({"op": "copy", "inputs": [X, X]}, "Two inputs"),
        ({"op": "copy", "inputs": [X, X | {"name": "z"}]}, "Nothing reads the input z"),
        ({"op": "copy", "inputs": [X] * 5000}, "at most"),
        ({"op": "copy", "fields": {"x": "z"}}, "z"),
        ({"steps": [{"id": "x", "eye": {"n": 1}}, *COPY], "inputs": [X]}, "x"),
        *(
            ({"op": "copy", "inputs": [X | change]}, cause)
            for change, cause in [
                ({"name": None}, "name"),
                ({"name": ["x"]}, "name"),
                ({"name": "arr_x"}, "arr_"),
                ({"dtype": "float"}, "dtype"),
                ({"dtype": {}}, "dtype"),
                ({"shape": [-1]}, "negative"),
                ({"shape": [True]}, "integers"),
                ({"shape": [2**62, 2**62, 0]}, "too large"),
                ({"shape": [1] * 99}, "axes"),
                ({"shape": [9 * MIB]}, "TELEFLOP_MAX_CALL_BYTES"),
                ({"shape": [2]}, "take 16 bytes"),
                ({"shape": [0]}, "take 0 bytes"),
                ({"order": ["F"]}, "order"),
                ({"nbytes": 9}, "takes 8 bytes"),
                ({"radix": 2}, "radix"),
                ({"dtype": "bigint"}, "nbytes is missing"),
                ({"dtype": "bigint", "nbytes": 9}, "whole number"),
            ]
        ),
    ],
)
def test_a_malformed_header_is_refused(api, header, cause):
    refusal = problem(post(api, (json.dumps(header).encode(), bytes(8))))
    assert 400 <= refusal["status"] < 500
    assert cause in refusal["detail"]


@pytest.mark.parametrize(
    ("length", "cause"),
    [
        *((text, "a number of bytes") for text in ("", "-1", "1.5", "0x10", "\xb2", "9" * 5000)),
        ("0", "JSON"),
        ("7", "JSON"),
        ("9999", "short"),
        (str(17 * MIB), "TELEFLOP_MAX_JSON_BYTES"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_length_of_the_header_is_refused(api, length, cause):
    assert cause in problem(post(api, negated(SMALL), headers={LENGTH: length}))["detail"]


@SIZES
def test_a_body_of_the_wrong_length_is_refused(any_service, x):
    header, data = negated(x)
    for body in (header + data[:-1], header + data + b"1"):
        for sent in (body, iter([body])):
            headers = {LENGTH: str(len(header))}
            reply = any_service.api.request("POST", "/v1/calls", sent, headers=headers)
            assert f"take {len(data)} bytes" in problem(reply)["detail"]


def test_a_misused_buffer_is_refused(service, api, storing):
    id = reserved(api, 2 * MIB)
    for reply, cause in [
        (api.request("PUT", f"/v1/buffers/{id}?start=1", b"1"), "whole blocks"),
        (api.request("PUT", f"/v1/buffers/{id}?stop=1", b"1"), "whole blocks"),
        (api.request("PUT", f"/v1/buffers/{id}?stop={3 * MIB}", b"1"), "within"),
        (api.request("PUT", f"/v1/buffers/{id}?stop=0", b""), "in order"),
        (api.request("PUT", f"/v1/buffers/{id}", b"1"), f"take {2 * MIB} bytes"),
        (api.request("PUT", f"/v1/buffers/{id}", iter([b"1"])), "short"),
        (api.request("GET", f"/v1/buffers/{id}"), "no buffer"),  # It has an earlier call's bytes.
        (api.request("GET", "/v1/buffers/buf_1"), "no buffer"),
        (post(api, negated(SMALL), f"buffer={id}"), "Beside a buffer"),
        (post(api, (negated(SMALL)[0], b""), f"buffer={id}"), "the buffer has"),
        (post(storing.api, (negated(SMALL)[0], b""), f"buffer={id}"), "no buffer"),
        (api.request("POST", "/v1/buffers?size=0"), "size"),
        (api.request("POST", f"/v1/buffers?size={50 * MIB}"), "no such room"),
        (api.request("POST", f"/v1/buffers?size={65 * MIB}"), "TELEFLOP_MAX_CALL_BYTES"),
        (storing.api.request("POST", "/v1/buffers?size=1"), "shares no memory"),
    ]:
        assert cause in problem(reply)["detail"]
    service.memory.open(id).release()


def test_api_keys_have_their_own_buffers_and_quotas(guarded):
    memory, ada, bob = guarded.memory, guarded.ada, guarded.bob
    header, data = negated(LARGE)
    inputs = reserved(ada, len(data))
    assert ada.request("PUT", f"/v1/buffers/{inputs}", data).status == 204
    assert bob.request("PUT", f"/v1/buffers/{inputs}?stop={MIB}", bytes(MIB)).status == 404
    assert post(bob, (header, b""), f"buffer={inputs}").status == 404
    job = job_of(post(ada, (header, b""), f"buffer={inputs}&max_reply_bytes=0"))
    outputs = job["outputs"]["y"]["buffer"]
    assert bob.request("GET", f"/v1/buffers/{outputs}").status == 404
    assert ada.request("PUT", f"/v1/buffers/{outputs}", b"1").status == 404
    assert post(ada, (header, b""), f"buffer={outputs}").status == 404
    assert ada.request("GET", f"/v1/buffers/{outputs}").data == (-LARGE).tobytes()
    for room in (contextlib.nullcontext(), full(memory)):
        with room:
            assert problem(post(bob, framed({"op": "asum"}, x=LARGE)))["code"] == "quota_exceeded"
        until(lambda: not memory.buffers_in_use(), 3)
    assert_negated(post(bob, negated(MIDDLING)), MIDDLING)
