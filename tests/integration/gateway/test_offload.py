"""What a helper process gives is what the gateway itself would have given, and as soon."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import until
from teleflop.gateway import examples
from teleflop.gateway.offload import QUICK_BYTES, SHORT_BYTES

SEEDED = {"steps": [{"id": "r", "random": {"shape": [3], "seed": 2**64 - 1}}], "outputs": ["r"]}
HUGE = {"steps": [{"id": "p", "bigint_mul": {"a": 10**30, "b": 3}}], "outputs": ["p"]}
WRONG = {"steps": [{"id": "d", "dot": {"x": [1], "y": [1, 2]}}], "outputs": ["d"]}


@pytest.mark.parametrize(
    ("pipeline", "status"), [(examples.PIPELINE, 200), (SEEDED, 200), (HUGE, 200), (WRONG, 422)]
)
@pytest.mark.parametrize("path", ["/v1/plans", "/v1/plans?optimize=false"])
def test_a_long_body_gets_the_plan_or_the_refusal_of_a_short_one(api, path, pipeline, status):
    body = json.dumps(pipeline)
    short, long = (api.request("POST", path, body + " " * n) for n in (0, QUICK_BYTES))
    assert (long.status, long.json()) == (status, short.json())


def test_long_parses_hold_up_no_short_one_of_the_same_caller(start_service):
    service, count = start_service(), 6  # more than a caller's share of helpers
    api, table = service.api, b"1,2\n" * (SHORT_BYTES // 2)

    def short():
        return api.result("asum", '{"x": [1, 2]}' + " " * (QUICK_BYTES + len(stopped)))["data"]

    stopped = set()
    assert short() == [3]
    spared = set(service.processes("offload"))

    def stop_the_others():
        for helper in set(service.processes("offload")) - spared - stopped:
            helper.suspend()
            stopped.add(helper)
        return len(stopped) >= 2 and len(service.files()) >= count

    with ThreadPoolExecutor(count) as threads:
        uploads = [threads.submit(api.upload, table) for _ in range(count)]
        try:
            until(stop_the_others)
            assert short() == [3]
            assert api.upload(table[:QUICK_BYTES])["shape"] == [QUICK_BYTES // 4, 2]
            assert not all(upload.done() for upload in uploads)
        finally:
            for helper in stopped:
                helper.resume()
    assert [upload.result()["shape"] for upload in uploads] == [[SHORT_BYTES // 2, 2]] * count
