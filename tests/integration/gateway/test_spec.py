"""The OpenAPI spec describes what the service does, in a form that generators can use."""

import json
import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from support import ROOT
from support.programs import missing
from teleflop.gateway import schemas
from teleflop.ops import CATALOGUE

script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/spec.py")))


@pytest.fixture(scope="module")
def spec(api):
    return api.get("/openapi.json")


def test_the_committed_spec_is_the_live_one(spec):
    committed = json.loads(script.SPEC.read_bytes())
    is_current = committed == spec and script.outline(spec) == promised()
    assert is_current, "run: python scripts/spec.py"


def test_the_spec_still_offers_all_that_it_ever_did(spec):
    assert not list(script.broken(promised(), script.outline(spec)))


def promised():
    return json.loads(script.PROMISES.read_bytes())


GEMM = ("paths", "/v1/ops/gemm", "post")
WAIT = ("paths", "/v1/jobs/{id}", "get", "parameters", 1)
SCHEMAS = ("components", "schemas")
GONE = object()


def changed(whole, path, value):
    """A copy with `value` at `path`, or with what the function `value` makes of the old one."""
    whole, (key, *rest) = whole.copy(), path
    if rest:
        whole[key] = changed(whole[key], rest, value)
    elif value is GONE:
        del whole[key]
    else:
        whole[key] = value(whole[key]) if callable(value) else value
    return whole


@pytest.fixture(scope="module")
def outline(spec):
    return json.dumps(script.outline(spec))


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (GEMM, GONE, "POST /v1/ops/gemm is gone"),
        ((*GEMM, "operationId"), "matmul", "had id=gemm"),
        ((*GEMM, "tags"), ["BLAS"], "had tag=BLAS level 3"),
        ((*GEMM, "responses", "202"), GONE, "reply 202 application/json is gone"),
        (WAIT, GONE, "query wait is gone"),
        ((*WAIT, "required"), True, "query wait newly demands required"),
        ((*WAIT, "schema", "maximum"), 30, "newly demands maximum=30"),
        ((*WAIT, "schema", "default"), 5, "had default=0"),
        (WAIT[:-1], lambda old: [*old, old[0] | {"name": "zone"}], "zone is new, and required"),
        ((*SCHEMAS, "Timings"), GONE, "Timings is gone"),
        ((*SCHEMAS, "GemmRequest", "properties", "beta"), GONE, "field beta is gone"),
        ((*SCHEMAS, "GemmRequest", "required"), ["a", "b", "c"], "field c newly demands required"),
        ((*SCHEMAS, "Array", "properties", "data", "items", "format"), "float", "array of float"),
        ((*SCHEMAS, "Job", "required"), lambda old: old[1:], "field id had always=True"),
        ((*SCHEMAS, "Job", "additionalProperties"), False, "newly demands closed"),
        ((*SCHEMAS, "Trans", "enum"), ["none", "transpose"], "value conjugate is gone"),
        ((*SCHEMAS, "Status", "enum"), lambda old: [*old, "paused"], "value paused is new"),
    ],
)
def test_a_breaking_change_cannot_be_regenerated_away(
    spec, outline, tmp_path, path, value, complaint
):
    promises = tmp_path / "promises.json"
    promises.write_text(outline)
    with pytest.raises(SystemExit, match=complaint):
        script.rewrite(changed(spec, path, value), tmp_path / "openapi.json", promises)
    assert list(tmp_path.iterdir()) == [promises]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ((*WAIT, "schema", "maximum"), 600),
        ((*SCHEMAS, "GemmRequest", "properties", "gamma"), {"type": "number", "minimum": 0}),
        ((*SCHEMAS, "GemmRequest", "required"), ["a"]),
        ((*SCHEMAS, "Trans", "enum"), lambda old: [*old, "reverse"]),
    ],
)
def test_an_addition_becomes_a_promise(spec, outline, tmp_path, path, value):
    written, promises = tmp_path / "openapi.json", tmp_path / "promises.json"
    promises.write_text(outline)
    wider = changed(spec, path, value)
    script.rewrite(wider, written, promises)
    assert json.loads(written.read_bytes()) == wider
    with pytest.raises(SystemExit):
        script.rewrite(spec, written, promises)


def examples(spec):
    """Each route that takes JSON, the name of its body's schema, and its example."""
    for path, operations in spec["paths"].items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        if body := content.get("application/json"):
            yield path, body["schema"]["$ref"].rpartition("/")[2], body["example"]


def validate(spec, **values):
    """Check each value against the schema that it is named for."""
    try:
        import jsonschema_rs
    except ImportError:
        missing("schemathesis is not installed: pip install '.[test]'")
    fields = {name: {"$ref": f"#/components/schemas/{name}"} for name in values}
    jsonschema_rs.validate({"properties": fields, "components": spec["components"]}, values)


def test_every_example_fits_its_schema(spec):
    bodies = {name: example for _, name, example in examples(spec)}
    assert len(bodies) > len(CATALOGUE)
    validate(spec, **bodies)


def test_a_job_that_no_worker_took_fits_its_schema(spec, service, api):
    with service.suspended():
        job = api.submit("eye", {"n": 1})
        validate(spec, Job=job, JobList=api.get("/v1/jobs"), WorkerList=api.get("/v1/workers"))
        validate(spec, Job=api.request("POST", f"/v1/jobs/{job['id']}/cancel").json())


def test_every_ops_example_gives_its_answer_with_the_defaults_that_generators_send(spec, api):
    bodies = {path: (name, example) for path, name, example in examples(spec)}
    for name, op in CATALOGUE.items():
        schema, example = bodies[f"/v1/ops/{name}"]
        fields = spec["components"]["schemas"][schema]["properties"]
        defaults = {key: field["default"] for key, field in fields.items() if "default" in field}
        job = api.submit(name, defaults | example, "wait=60")
        assert job["status"] == "succeeded", job
        for output, answer in op.answer.items():
            array = job["outputs"][output]
            if "text" in array:
                assert array["text"] == [str(n) for n in np.array(answer, object).flat], name
            else:
                np.testing.assert_allclose(api.load(array), answer, atol=1e-12, err_msg=name)


def test_only_the_routes_that_need_a_key_ask_for_one(spec):
    assert spec["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    assert {"key": []} in spec["security"]
    public = {p for p, each in spec["paths"].items() for o in each.values() if "security" in o}
    assert public == {"/healthz", "/readyz"}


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
