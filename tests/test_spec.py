"""The OpenAPI spec describes what the service does, in a form that generators can use."""

import json
import re

import pytest

from teleflop.gateway import schemas
from teleflop.ops import CATALOGUE


@pytest.fixture(scope="module")
def spec(api):
    return api.get("/openapi.json")


def test_each_op_has_its_own_typed_route_and_a_multipart_twin(spec):
    for name, op in CATALOGUE.items():
        route, twin = (spec["paths"][f"/v1/ops/{name}{end}"]["post"] for end in ("", "/files"))
        assert (route["operationId"], twin["operationId"]) == (name, f"{name}_files")
        body = route["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        fields = spec["components"]["schemas"][body.rpartition("/")[2]]["properties"]
        assert fields.keys() == op.model_fields.keys()
        assert all(
            fields[f]["$ref"].endswith("/Array") for f in op.operand_fields() if "$ref" in fields[f]
        )
        assert {"wait", "device", "priority", "timeout"} < {p["name"] for p in route["parameters"]}


def test_every_reference_resolves_and_operation_ids_are_unique(spec):
    named = set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(spec)))
    assert named == spec["components"]["schemas"].keys()
    ids = [each["operationId"] for path in spec["paths"].values() for each in path.values()]
    assert len(set(ids)) == len(ids)


def test_requests_have_no_unions_and_numbers_say_their_width(spec):
    for name, schema in spec["components"]["schemas"].items():
        text = json.dumps(schema)
        if name.endswith(("Request", "Form")) or name == "Array":
            assert "anyOf" not in text, name
        assert text.count('"number"') == text.count('"double"'), name
        assert text.count('"integer"') == text.count('"format": "int64"'), name
        assert '"x-' not in text, name


def test_replies_have_just_the_fields_that_the_spec_names(api):
    api.submit("random", {"shape": [2]}, "wait=30")
    for path, model in [
        ("/v1/jobs", schemas.JobList),
        ("/v1/arrays", schemas.ArrayList),
        ("/v1/workers", schemas.WorkerList),
        ("/v1/ops", schemas.OperationList),
    ]:
        page = model.model_validate(api.get(path))
        assert page.items
        assert not any(item.model_extra for item in (page, *page.items))
