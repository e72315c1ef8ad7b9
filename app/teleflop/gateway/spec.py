"""The OpenAPI spec, shaped for client generators: flat objects, named enums and no unions."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import BaseRoute

from teleflop.gateway import examples
from teleflop.gateway.auth import needs_api_key
from teleflop.gateway.changes import CHANGES
from teleflop.graph.pipeline import PipelineFields, RepeatFields
from teleflop.ops import CATALOGUE, FAMILIES, Op
from teleflop.version import VERSION

Schema = dict[str, Any]

_COMPONENTS = "#/components/schemas/"
_ONE_OP = "/v1/ops/{op}"
_PROBLEM = {
    "description": "A refusal, with its cause.",
    "content": {"application/problem+json": {"schema": {"$ref": f"{_COMPONENTS}Problem"}}},
}
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "From `teleflop keys create`. A service that never made an API key needs none.",
}
_INTRODUCTION = """\
Send an op its operands, inline or as the refs of uploaded arrays, and get a job. With `wait`, the
reply holds the finished job and its small outputs. A pipeline runs many ops, and loops, as one job.
Replies will gain fields, so ignore those that you do not know.

Any request's body may be sent with `Content-Encoding: gzip`. Another encoding gets 415
`unsupported_encoding`.

openapi-generator needs `-p enumClassPrefix=true` for Go. For TypeScript, which has an Array of its
own, it needs `--type-mappings Array=NDArray --model-name-mappings Array=NDArray`.
"""
_WITHOUT_NULLS = ("Array", "Problem")  # These replies leave out what they lack.
_INT64_BOUNDS = {"minimum": -(2**63), "exclusiveMaximum": 2**63}


def build_spec(routes: Sequence[BaseRoute]) -> Schema:
    spec = get_openapi(
        title="Teleflop",
        version=VERSION,
        summary="Lends a GPU to any program that can make an HTTP request.",
        description=_INTRODUCTION,
        routes=routes,
    )
    models: list[type[BaseModel]] = [*CATALOGUE.values(), PipelineFields, RepeatFields, *CHANGES]
    template = _COMPONENTS + "{model}"
    _, requests = models_json_schema([(m, "validation") for m in models], ref_template=template)
    schemas = spec["components"]["schemas"]
    replies = schemas.keys() - requests["$defs"].keys()
    schemas |= requests["$defs"]
    for name in ("HTTPValidationError", "ValidationError"):  # FastAPI's, which we never send
        schemas.pop(name, None)
    for name, schema in schemas.items():
        _flatten(schema, has_nulls=name in replies and name not in _WITHOUT_NULLS)

    for path, operations in spec["paths"].items():
        for operation in operations.values():
            _complete(path, operation)

    templates = {end: spec["paths"].pop(_ONE_OP + end)["post"] for end in ("", "/files")}
    for family, ops in FAMILIES.items():
        for op in ops:
            for end, body in _bodies(op, schemas).items():
                operation = _operation(op, family, end, templates[end], body)
                spec["paths"][_ONE_OP.format(op=op.name) + end] = {"post": operation}
    _add_pipelines(spec)
    spec["components"]["securitySchemes"] = {"key": _KEY}
    spec["security"] = [{"key": []}, {}]
    return spec


def _complete(path: str, operation: Schema) -> None:
    operation["responses"].pop("422", None)
    operation["responses"] |= {"4XX": _PROBLEM, "5XX": _PROBLEM}
    parameters = operation.get("parameters", [])
    parameters.sort(key=lambda each: each["in"] == "query")  # Generated methods keep this order.
    for each in parameters:
        _size_integers(schema := each["schema"])
        if each["in"] == "query":
            _flatten({"properties": {each["name"]: schema}}, has_nulls=False)
            each["description"] = schema.pop("description", "")
    if not needs_api_key(path):
        operation["security"] = []


def _add_pipelines(spec: Schema) -> None:
    """A step is one flat object with a field for each op, because generators mangle unions."""
    schemas = spec["components"]["schemas"]
    for path in ("/v1/jobs", "/v1/plans"):
        body = spec["paths"][path]["post"]["requestBody"]
        body["content"]["application/json"]["example"] = examples.PIPELINE
    for name, model in (("Pipeline", PipelineFields), ("Repeat", RepeatFields)):
        schemas[name] = _with_operands(schemas.pop(model.__name__), name, _ref("Array"))
        schemas[name]["properties"]["steps"]["items"] = _ref("Step")
    ops = {name: _ref(f"{op.__name__}Request") for name, op in CATALOGUE.items()}
    schemas["Step"] = {
        "title": "Step",
        "description": "An id, and exactly one op. Later steps name its outputs as id.output.",
        "type": "object",
        "required": ["id"],
        "additionalProperties": False,
        "properties": {"id": {"type": "string"}, "repeat": _ref("Repeat"), **ops},
    }


def _ref(name: str) -> Schema:
    return {"$ref": _COMPONENTS + name}


def _flatten(schema: Schema, *, has_nulls: bool) -> None:
    """Where an optional field is absent rather than null, its schema needs no union."""
    for name, field in schema.get("properties", {}).items():
        field.pop("title", None)
        if not has_nulls and name not in schema.get("required", ()) and "anyOf" in field:
            (kept,) = (branch for branch in field.pop("anyOf") if branch != {"type": "null"})
            field |= kept
        if "x-default" in field:
            said = f"{field.get('description', '')} Default {field.pop('x-default')}."
            field["description"] = said.strip()
        if field.get("default", "") is None:
            del field["default"]
        _size_integers(field)


def _size_integers(schema: Schema) -> None:
    """Go takes an integer without a format for an int32, and cannot compile the bound 2^63."""
    if schema.get("type") == "integer":
        schema["format"] = "int64"
        for keyword, bound in _INT64_BOUNDS.items():
            if schema.get(keyword) == bound:
                del schema[keyword]
    for inner in filter(None, (schema.get("items"), *schema.get("anyOf", ()))):
        _size_integers(inner)


def _bodies(op: type[Op], schemas: Schema) -> dict[str, Schema]:
    """The content that each of an op's routes takes, by the end of its path."""
    fields, request, form = schemas.pop(op.__name__), f"{op.__name__}Request", f"{op.__name__}Form"
    schemas[request] = _with_operands(fields, request, _ref("Array"))
    schemas[form] = _with_operands(fields, form, {"type": "string", "format": "binary"})
    for name, field in (parts := schemas[form]["properties"]).items():
        if field.get("type") in ("array", "object") or fields["properties"][name].get("x-scalar"):
            parts[name] = {"type": "string", "description": field.get("description", "")}
    return {
        "": {"application/json": {"schema": _ref(request), "example": examples.request(op)}},
        "/files": {"multipart/form-data": {"schema": _ref(form)}},
    }


def _with_operands(fields: Schema, title: str, operand: Schema) -> Schema:
    schema: Schema = copy.deepcopy(fields) | {"title": title}
    for field in schema["properties"].values():
        for place in (field, field.get("items"), field.get("additionalProperties")):
            if isinstance(place, dict) and place.pop("x-operand", False):
                place.pop("x-scalar", None)
                place |= operand
    return schema


def _operation(op: type[Op], family: str, end: str, template: Schema, body: Schema) -> Schema:
    outputs = f"Outputs: {', '.join(op.outputs)}."
    return template | {
        "operationId": op.name + end.replace("/", "_"),
        "parameters": [each for each in template["parameters"] if each["in"] != "path"],
        "summary": op.summary(),
        "description": f"{inspect.getdoc(op)}\n\n{outputs}",
        "tags": [f"{family}, from files" if end else family],
        "requestBody": {"required": True, "content": body},
    }
