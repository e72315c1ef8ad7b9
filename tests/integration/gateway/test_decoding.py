"""A body is decoded as its headers say, or refused. It is never taken as it came."""

import gzip
import json
import zlib

import numpy as np
import pytest
from urllib3 import encode_multipart_formdata

from support import Service, npy, problem, until
from support.calls import outputs_of, post, reserved
from support.wire import chunked, connect, head

GZIP = {"Content-Encoding": "gzip"}
RAW = "/v1/arrays?format=raw&dtype=uint8"
VALUES = np.random.default_rng(0).integers(16, size=700_000, dtype=np.uint8)
PIPELINE = json.dumps({"steps": [{"id": "total", "asum": {"x": [1, -2]}}]}).encode()
MIB = 2**20


def form(**fields):
    return encode_multipart_formdata(fields, boundary="b0undary")[0]


def send(api, method, path, body, encoding="gzip"):
    headers = {"Content-Encoding": encoding}
    if "/files" in path:
        headers["Content-Type"] = "multipart/form-data; boundary=b0undary"
    return api.request(method, path, body, headers=headers)


def routes(api):
    """Each route that takes a body: a request, and whether its reply is the right one."""
    upload = api.request("POST", f"/v1/uploads?size={VALUES.size}&format=raw&dtype=uint8").json()
    parts = f"/v1/uploads/{upload['id']}"

    def gives(total):
        return lambda reply: [o["data"] for o in reply.json()["outputs"].values()] == [[total]]

    def is_stored(reply):
        return np.array_equal(api.load(reply.json()), VALUES)

    buffer = reserved(api, VALUES.size)

    def is_in_buffer(_):
        header = {"op": "copy", "inputs": {"name": "x", "dtype": "uint8", "shape": VALUES.shape}}
        reply = post(api, (json.dumps(header).encode(), b""), f"buffer={buffer}")
        return np.array_equal(outputs_of(reply)["result"], VALUES)

    return {
        "/v1/buffers/{id}": ("PUT", f"/v1/buffers/{buffer}", VALUES.tobytes(), is_in_buffer),
        "/v1/calls": ("POST", "/v1/calls", PIPELINE, lambda r: outputs_of(r) == {"result": 3}),
        "/v1/ops/asum": ("POST", "/v1/ops/asum?wait=30", b'{"x": [1, -2]}', gives(3)),
        "/v1/ops/asum/files": (
            "POST",
            "/v1/ops/asum/files?wait=30",
            form(x=("x.npy", npy(VALUES))),
            gives(VALUES.sum()),
        ),
        "/v1/jobs": ("POST", "/v1/jobs?wait=30", PIPELINE, gives(3)),
        "/v1/plans": ("POST", "/v1/plans", PIPELINE, lambda reply: "peak_bytes" in reply.json()),
        "/v1/arrays": ("POST", RAW, VALUES.tobytes(), is_stored),
        **{
            path: ("POST", path, body, lambda reply: reply.status == 204)
            for path, body in {
                "/v1/arrays/renew": b'{"refs": ["arr_gone"], "ttl": 9}',
                "/v1/arrays/delete": b'{"refs": ["arr_gone"]}',
            }.items()
        },
        "/v1/arrays/prune": (
            "POST",
            "/v1/arrays/prune",
            b'{"dry_run": true}',
            lambda reply: reply.json()["arrays"] > 0,
        ),
        "/v1/arrays/{ref}": (
            "PATCH",
            f"/v1/arrays/{api.upload(npy(VALUES))['ref']}",
            b'{"durable": true}',
            is_stored,
        ),
        "/v1/uploads": ("POST", "/v1/uploads", b'{"size": 9}', lambda r: r.json()["parts"] == 1),
        "/v1/uploads/{id}/parts/{n}": (
            "PUT",
            f"{parts}/parts/0",
            VALUES.tobytes(),
            lambda _: is_stored(api.request("POST", f"{parts}/complete")),
        ),
    }


def holdings(api):
    return [api.get(f"/v1/{kind}?limit=1")["items"] for kind in ("arrays", "jobs")]


@pytest.fixture(scope="module")
def service(device, tmp_path_factory):
    limits = {"TELEFLOP_MAX_EXPANDED_BYTES": str(20 * MIB), "TELEFLOP_MAX_JSON_BYTES": str(MIB)}
    with Service(tmp_path_factory.mktemp("encodings"), device, **limits) as service:
        yield service


@pytest.fixture
def api(service):
    return service.api


def test_every_route_with_a_body_takes_it_gzipped(api):
    cases = routes(api)
    for path, operations in api.get("/openapi.json")["paths"].items():
        if any("requestBody" in each for each in operations.values()):
            assert path in cases or path.startswith("/v1/ops/"), f"{path} needs a case"
    for method, path, body, is_right in cases.values():
        reply = send(api, method, path, gzip.compress(body, 1))
        assert reply.status < 300, (path, reply.data)
        assert is_right(reply), path


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda body: body[: len(body) // 2], "is truncated"),
        (lambda body: body[:-1], "is truncated"),
        (lambda body: body[:-8] + bytes(4) + body[-4:], "incorrect data check"),
        (lambda body: body + b"more", "after its end"),
        (lambda body: body + b"\0", "after its end"),
        (lambda body: body + body[:12], "is truncated"),
        (gzip.decompress, "incorrect header check"),
    ],
    ids=["half", "last byte", "checksum", "trailing", "one byte", "second member", "not gzip"],
)
def test_damaged_gzip_is_refused_on_every_route_and_nothing_is_made(api, spoil, cause):
    cases, before = routes(api), holdings(api)
    for method, path, body, _ in cases.values():
        refusal = problem(send(api, method, path, spoil(gzip.compress(body, 1))))
        assert refusal["code"] == "invalid_request", path
        assert cause in refusal["detail"], path
    assert holdings(api) == before


@pytest.mark.parametrize("encoding", ["br", "deflate", "zstd", "gzip, gzip", "gzip, br", "UTF-8"])
def test_another_encoding_is_refused_on_every_route(api, encoding):
    for method, path, body, _ in routes(api).values():
        reply = send(api, method, path, body, encoding)
        refusal = problem(reply)
        assert (reply.status, refusal["code"]) == (415, "unsupported_encoding"), path
        assert encoding.lower() in refusal["detail"]
        assert reply.headers["Accept-Encoding"] == "gzip"


@pytest.mark.parametrize(
    ("encoding", "encode"),
    [
        ("GZip", gzip.compress),
        ("x-gzip", gzip.compress),
        ("identity, gzip", gzip.compress),
        ("gzip", lambda body: b"".join(map(gzip.compress, (body[:2], b"", body[2:])))),
        ("identity", bytes),
        ("", bytes),
    ],
)
def test_every_spelling_of_an_encoding_is_understood(api, encoding, encode):
    array = send(api, "POST", RAW, encode(b"\1\2\3"), encoding).json()
    assert api.load(array).tolist() == [1, 2, 3]


def test_a_gzipped_file_is_read_with_the_header_or_inside_it(api):
    file = gzip.compress(b"1,2\n3,4\n")
    for body in (file, gzip.compress(file)):
        assert api.load(send(api, "POST", "/v1/arrays", body).json()).tolist() == [[1, 2], [3, 4]]


def test_a_body_may_be_cut_anywhere(service, api):
    body = gzip.compress(b"\1\2") + gzip.compress(b"\3")
    with connect(service) as wire:
        for byte in chunked(f"POST {RAW}", body, "Content-Encoding: gzip", size=1):
            wire.send(bytes([byte]))
        assert api.load(wire.reply().json()).tolist() == [1, 2, 3]


def test_a_request_without_a_body_has_nothing_to_decode(api):
    for encoding in ("gzip", "br"):
        assert send(api, "GET", "/v1/queue", None, encoding).status == 200
        assert send(api, "POST", "/v1/uploads?size=1", None, encoding).status == 201


def test_an_idempotency_key_goes_by_the_content(api):
    fields, once = b'{"x": [5]}', {"Idempotency-Key": "either way"}
    plain = api.request("POST", "/v1/ops/asum?wait=30", fields, headers=once)
    packed = api.request("POST", "/v1/ops/asum", gzip.compress(fields), headers=once | GZIP)
    assert packed.json()["id"] == plain.json()["id"]


def test_a_body_may_expand_to_the_limit(api):
    array = send(api, "POST", RAW, gzip.compress(bytes(20 * MIB))).json()
    assert array["shape"] == [20 * MIB]
    assert not api.load(array).any()


@pytest.mark.parametrize(
    ("path", "content", "setting"),
    [
        (RAW, lambda: bytes(20 * MIB + 1), "MAX_EXPANDED_BYTES"),
        ("/v1/arrays", lambda: b"1\n" * 11 * MIB, "MAX_EXPANDED_BYTES"),
        ("/v1/ops/asum", lambda: b" " * (MIB + 1), "MAX_JSON_BYTES"),
        ("/v1/ops/asum/files", lambda: form(x="1" * (MIB + 1)), "MAX_JSON_BYTES"),
        ("/v1/ops/asum/files", lambda: form(x="[1]") + bytes(20 * MIB), "MAX_EXPANDED_BYTES"),
    ],
)
def test_a_bomb_is_stopped_at_the_first_limit_and_leaves_nothing(
    service, api, path, content, setting
):
    before = service.files()
    refusal = problem(send(api, "POST", path, gzip.compress(content())))
    assert refusal["code"] == "too_large"
    assert setting in refusal["detail"]
    until(lambda: service.files() <= before)


@pytest.mark.parametrize(
    "padding",
    [gzip.compress(b"") * 60_000, gzip.compress(b"")[:10] + b"\0\0\0\xff\xff" * 250_000],
    ids=["members", "blocks"],
)
def test_gzip_that_holds_nothing_is_not_read_without_end(api, padding):
    refusal = problem(send(api, "POST", RAW, padding))
    assert (refusal["code"], "twice its content" in refusal["detail"]) == ("too_large", True)


def test_a_refusal_comes_before_the_body_is_asked_for(service):
    headers = ("Content-Encoding: br", "Content-Length: 9", "Expect: 100-continue")
    with connect(service) as wire:
        assert wire.ask(head(f"POST {RAW}", *headers)).status == 415


@pytest.mark.parametrize("codings", ["gzip, chunked", "deflate\r\nTransfer-Encoding: chunked"])
def test_another_transfer_encoding_is_refused_and_the_connection_goes_on(service, api, codings):
    with connect(service) as wire:
        reply = wire.ask(chunked(f"POST {RAW}", zlib.compress(b"\1"), codings=codings))
        assert (reply.status, problem(reply)["field"]) == (415, "Transfer-Encoding")
        assert "Accept-Encoding" not in reply.headers
        array = wire.ask(chunked(f"POST {RAW}", b"\1", codings="Chunked")).json()
    assert api.load(array).tolist() == [1]


def test_a_body_whose_end_cannot_be_found_is_refused_and_nothing_is_done(service, api):
    array = api.upload(npy(np.ones(1)))
    with connect(service) as wire:
        reply = wire.ask(head(f"DELETE /v1/arrays/{array['ref']}", "Transfer-Encoding: gzip"))
        assert (reply.status, b"Transfer-Encoding" in reply.data) == (400, True)
        assert wire.is_closed()
    assert api.load(array).tolist() == [1]
