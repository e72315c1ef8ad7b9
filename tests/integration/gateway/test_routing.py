"""Every route of the one table is served, guarded and described in the same way."""

import numpy as np
import pytest

from support import npy, problem
from support.calls import framed, job_of, post, reserved
from teleflop.gateway.app import ROUTES

SAMPLES = {"op": "gemm", "id": "job_1", "ref": "arr_1", "n": "0", "name": "main.js"}
EVERY = [(method, route.path_format) for route in ROUTES for method in sorted(route.methods)]


@pytest.mark.parametrize(("method", "path"), EVERY)
def test_an_unknown_query_parameter_is_refused_on_every_route(api, method, path):
    refusal = problem(api.request(method, f"{path.format(**SAMPLES)}?bogus=1"))
    assert (refusal["status"], refusal["code"], refusal["field"]) == (
        422,
        "invalid_request",
        "bogus",
    )
    assert "no query parameter 'bogus'" in refusal["detail"]


def test_the_spec_lists_every_route_but_the_pages(api):
    paths = api.get("/openapi.json")["paths"]
    left_out = {p for m, p in EVERY if m.lower() not in paths.get(p.replace("{op}", "gemm"), ())}
    assert left_out == {"/", "/dashboard/{name}", "/docs", "/docs/{name}", "/openapi.json"}


@pytest.mark.parametrize(("number", "words"), [("x", "valid integer"), ("-1", "equal to 0")])
def test_a_bad_path_parameter_is_named(api, number, words):
    refusal = problem(api.request("PUT", f"/v1/uploads/upl_1/parts/{number}", b"1"))
    assert (refusal["status"], refusal["field"]) == (422, "n")
    assert words in refusal["detail"]


def test_a_trailing_slash_is_redirected(api):
    reply = api.request("GET", "/v1/jobs/?limit=1", redirect=False)
    assert (reply.status, reply.headers["Location"]) == (307, f"{api.url}/v1/jobs?limit=1")


@pytest.mark.parametrize("path", [path for method, path in EVERY if method == "GET"])
def test_head_works_wherever_get_does(api, path):
    job, array = api.submit("eye", {"n": 1}, "wait=60"), api.upload(npy(np.ones(10**4)), "ttl=60")
    name = "viewer.js" if path.startswith("/docs") else "main.js"
    id = job["id"]
    if path.startswith("/v1/buffers"):
        reserved(api, 1)  # The gateway has found the shared memory.
        reply = post(api, framed({"op": "copy"}, x=np.ones(10**5)), "max_reply_bytes=0")
        id = job_of(reply)["outputs"]["result"]["buffer"]
    if path == "/v1/events":
        path += "?wait=0"
    if path == "/v1/formats":
        path += "?ref={ref}"
    head, get = (
        api.request(method, path.format(id=id, ref=array["ref"], name=name))
        for method in ("HEAD", "GET")
    )
    assert (head.status, get.status, head.data) == (200, 200, b"")
    assert set(head.headers) == set(get.headers) or path.startswith("/v1/events")  # It is chunked.
    assert head.headers["Content-Type"] == get.headers["Content-Type"]
    if "{" in path:  # The others may change between two requests.
        assert int(head.headers["Content-Length"]) == len(get.data)


def test_a_wrong_method_is_told_all_the_right_ones(api):
    assert api.request("PUT", "/v1/arrays/arr_1").headers["Allow"] == "DELETE, GET, HEAD, PATCH"
    assert api.request("HEAD", "/v1/plans").status == 405


@pytest.mark.parametrize(
    ("header", "prefix"),
    [({"X-Forwarded-Prefix": "/a/b%20c/"}, "/a/b%20c"), ({"X-Forwarded-For": "127.0.0.1"}, "")],
)
def test_a_redirect_through_a_proxy_names_no_scheme_or_host(api, header, prefix):
    reply = api.request("GET", "/v1/jobs/?limit=1", headers=header, redirect=False)
    assert reply.headers["Location"] == f"{prefix}/v1/jobs?limit=1"


@pytest.mark.parametrize("prefix", ["gpu", "//gpu.invalid", "/\\gpu.invalid", "/a?b", "/a, /b"])
def test_a_prefix_that_is_no_path_is_refused(api, prefix):
    refusal = problem(api.request("GET", "/healthz", headers={"X-Forwarded-Prefix": prefix}))
    assert (refusal["status"], refusal["field"]) == (422, "X-Forwarded-Prefix")
