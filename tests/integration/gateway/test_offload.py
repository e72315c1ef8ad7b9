"""What a helper process gives is what the gateway itself would have given."""

import json

import pytest

from teleflop.gateway import examples
from teleflop.gateway.offload import QUICK_BYTES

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
