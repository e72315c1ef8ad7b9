"""Keeping plans changes no answer."""

import base64
import json

import numpy as np
import pytest
import redis

from support import npy, problem


def inline(array):
    text = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": text}


@pytest.mark.parametrize("second", [np.float64, np.float32, np.complex64, np.int8])
def test_like_requests_get_their_own_answers(client, second):
    rng = np.random.default_rng(1)
    for alpha in (2, 2, 2, 2, 3, -0.0, 0.0, 2):
        a, b = rng.integers(1, 9, (3, 5)).astype(float), rng.integers(1, 9, (5, 3)).astype(second)
        assert np.array_equal(client.gemm(a=a, b=b, alpha=alpha), alpha * a @ b)
        assert np.array_equal(client.gemm(b=a, a=b, alpha=alpha), alpha * b @ a)
        assert np.array_equal(client.axpy(x=a[0], y=a[1], alpha=alpha), alpha * a[0] + a[1])


def test_a_seed_is_drawn_for_each_request(client):
    assert len({int(client.random(shape=[2]).seed) for _ in range(6)}) == 6


def test_values_that_a_plan_converts_are_checked_every_time(api):
    def request(value):
        return api.request("POST", "/v1/ops/cast?wait=30", {"x": inline(value), "dtype": "bigint"})

    for number in range(4):
        assert request(np.array([float(number)])).json()["outputs"]["result"]["text"] == [
            f"{number}"
        ]
    reply = request(np.array([0.5])).json()
    assert (reply.get("error") or reply)["code"] in ("inexact_cast", "invalid_request")


def test_a_well_used_array_is_gone_once_it_is_deleted(api):
    ref = api.upload([1.0, 2.0])["ref"]
    for _ in range(4):
        assert api.result("dot", {"x": ref, "y": inline(np.ones(2))})["data"] == [3]
    api.request("DELETE", f"/v1/arrays/{ref}")
    for length in (2, 3):
        refusal = problem(
            api.request("POST", "/v1/ops/dot", {"x": ref, "y": inline(np.ones(length))})
        )
        assert (refusal["code"], refusal["field"]) == ("not_found", "x")


def test_a_text_that_comes_again_gets_the_answer_of_its_own_arrays(api):
    arrays = [np.array(values) for values in ([1, 2], [30, 40], [0.5, 0.25], [[5], [6]])]
    refs = [api.upload(npy(array))["ref"] for array in arrays]
    for picks in [*np.random.default_rng(1).integers(0, 4, (40, 3))] * 2:
        args = dict(zip("xyz", (refs[pick] for pick in picks), strict=True))
        x, y, z = (arrays[pick] for pick in picks)
        result = api.result("elementwise", {"expr": "x - 2 * y + 5 * z", "args": args})
        assert result["data"] == (x - 2 * y + 5 * z).ravel().tolist()


def test_a_string_that_only_looks_like_a_ref_or_hides_one_is_taken_as_it_is(api):
    a, b = (api.upload([n])["ref"] for n in (1, 10))

    def answer(text):
        reply = api.request("POST", "/v1/ops/elementwise?wait=30", text).json()
        return reply["outputs"]["result"]["data"][0] if "outputs" in reply else reply["code"]

    hidden = '{"expr": "x + y", "args": {"x": "%s", "y": "\\u0061' + a[1:] + '"}}'
    assert [answer(hidden % ref) for ref in (a, b)] == [2, 11]
    named = '{"expr": "1 + ' + a + '", "args": {"%s": "%s"}}'
    assert [answer(named % (ref, ref)) for ref in (a, b)] == [2, "invalid_request"]


def test_a_repeated_text_is_refused_once_an_array_is_gone_that_nothing_reads(api):
    read, unread = (api.upload([1.0])["ref"] for _ in range(2))
    steps = [{"id": "a", "copy": {"x": unread}}, {"id": "b", "copy": {"x": read}}]
    for _ in range(2):
        assert api.request("POST", "/v1/jobs?wait=30", {"steps": steps}).status == 200
    api.request("DELETE", f"/v1/arrays/{unread}")
    assert problem(api.request("POST", "/v1/jobs", {"steps": steps}))["step"] == "a"


def test_a_long_pipeline_that_comes_again_needs_no_helper_and_little_of_redis(start_service):
    service = start_service()
    steps = [
        {"id": f"s{n + 1}", "elementwise": {"expr": "x + 1", "args": {"x": f"s{n}" if n else "@"}}}
        for n in range(600)
    ]
    text, x = json.dumps({"steps": steps}, indent=8), service.api.upload([0.0])
    for total in (600, 1200, 1800):
        job = service.api.request("POST", "/v1/jobs?wait=60", text.replace("@", x["ref"])).json()
        x = job["outputs"]["result"]
        assert x["data"] == [total]
        if total == 600:  # From here on, a request that asks the helper is never answered.
            helpers = service.processes("offload")
            assert helpers
            for helper in helpers:
                helper.suspend()
    for helper in helpers:
        helper.resume()
    with redis.from_url(service.redis_url) as connection:
        assert connection.hstrlen(f"rq:job:{job['id']}", "data") < 2**14
