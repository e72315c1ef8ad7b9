"""Labels, and the filters of the list of jobs."""

from urllib.parse import urlencode

import pytest

from support import problem

SMALL = {"a": [[2]], "b": [[3]]}
AWKWARD = "<b>é 流 &=%20+\n\x1b[2J\x00\"'"


def test_a_label_comes_back_as_it_was_sent_and_finds_its_jobs(api, client):
    query = urlencode({"label": AWKWARD})
    product = api.submit("gemm", SMALL, f"{query}&wait=30")
    singular = api.submit("inv", {"a": [[0]]}, f"{query}&wait=30")
    api.submit("gemm", SMALL, f"{query}x&wait=30")
    assert product["label"] == AWKWARD

    def found(**filters):
        return [job.id for job in client.jobs(label=AWKWARD, **filters)]

    assert found() == [singular["id"], product["id"]]
    assert found(status="failed") == found(op="inv") == [singular["id"]]
    assert found(status="failed", op="gemm") == found(op="pipeline") == []


def test_jobs_are_listed_by_their_ids(api):
    first, _, last = (api.submit("gemm", SMALL)["id"] for _ in range(3))
    path = f"/v1/jobs?ids={first},job_gone,{last},{first}&limit=1"
    page = api.get(path)
    rest = api.get(f"{path}&cursor={page['next_cursor']}")
    assert [job["id"] for job in page["items"] + rest["items"]] == [last, first]
    assert rest["next_cursor"] is None


def test_calls_and_queued_jobs_have_their_labels(client):
    client.gemm(**SMALL, label="a call")
    assert [job.label for job in client.jobs(label="a call")] == ["a call"]
    assert client.submit("gemm", **SMALL, label="é" * 200).label == "é" * 200
    assert client.submit("gemm", **SMALL).label is None


@pytest.mark.parametrize("query", ["label=", "label=" + "x" * 201, "op=gemn", "status=done"])
def test_a_filter_that_no_job_could_match_is_refused(api, query):
    assert problem(api.request("GET", f"/v1/jobs?{query}"))["field"] == query.partition("=")[0]


def test_a_label_past_the_limit_is_refused(api):
    refusal = problem(api.request("POST", f"/v1/ops/gemm?label={'x' * 201}", SMALL))
    assert refusal["detail"] == "label must have at most 200 characters."


def test_another_label_makes_another_request(api):
    headers = {"Idempotency-Key": "labelled"}
    api.request("POST", "/v1/ops/gemm?label=a", SMALL, headers=headers)
    reply = api.request("POST", "/v1/ops/gemm?label=b", SMALL, headers=headers)
    assert problem(reply)["code"] == "idempotency_conflict"
