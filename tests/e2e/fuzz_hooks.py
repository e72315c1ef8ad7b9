"""Schemathesis loads this. Left alone, it makes hardly an operand that passes the first check, so
these hooks put well-formed arrays, files and ids into some of its requests.
"""

import contextlib
import io
import json
import math
import os

import numpy as np
import schemathesis
from hypothesis import strategies as st

from teleflop.arrays import DType
from teleflop.gateway import examples
from teleflop.ops import CATALOGUE

JOB_SECONDS = 5
IDS = os.environ["FUZZ_IDS"].split()

_NUMBERS = ["0", "1", "2", "3", "-1", "127", "0.5", "-0.0", "1e308", "5e-324", "NaN", "-Infinity"]
_NUMBERS += [str(n) for n in (2**31, 2**53 + 1, 2**63, -(2**63), 2**64 - 1, 10**30)]


@st.composite
def arrays(draw, like):
    """An array that keeps, or not, the example's dtype, shape and values."""
    array = dict(like)
    if draw(st.booleans()):
        array["dtype"] = draw(st.sampled_from(DType))
    if draw(st.booleans()):
        return array
    shape = draw(st.just(like["shape"]) | st.lists(st.integers(0, 3), max_size=3))
    count = math.prod(shape) * (2 if array.get("dtype", "").startswith("complex") else 1)
    pattern = draw(st.lists(st.sampled_from(_NUMBERS), min_size=1, max_size=3))
    return {"dtype": array.get("dtype"), "shape": shape, "text": (pattern * count)[:count]}


@st.composite
def requests(draw, op, generated):
    """The op's example with other operands, and some of the generated options."""
    fields = examples.request(op)
    for name in op.operand_fields():
        if not op.is_group(name) and name in fields.keys() | generated.keys():
            like = fields.get(name, {"shape": [], "data": [2]})
            fields[name] = draw(st.just(like) | arrays(like))
    options = sorted(generated.keys() & op.model_fields.keys() - set(op.operand_fields()))
    return fields | {name: generated[name] for name in options if draw(st.booleans())}


@st.composite
def pipelines(draw):
    """Two ops, of which the second may read the first, and both may be in a loop."""
    ops = [CATALOGUE[draw(st.sampled_from(sorted(CATALOGUE)))] for _ in range(2)]
    first, second = (draw(requests(op, {})) for op in ops)
    if fed := [name for name in ops[1].operand_fields() if not ops[1].is_group(name)]:
        second[draw(st.sampled_from(fed))] = {"ref": f"one.{ops[0].outputs[0]}"}
    steps = [{"id": "one", ops[0].name: first}, {"id": "two", ops[1].name: second}]
    loop = {"steps": steps, "times": draw(st.integers(0, 3)), "collect": ["two"]}
    return {"steps": draw(st.sampled_from([steps, [{"id": "loop", "repeat": loop}]]))}


@st.composite
def files(draw):
    """A file of some format, whole or with a few bytes changed."""
    saved = io.BytesIO()
    draw(st.sampled_from([np.save, np.savez, np.savetxt]))(saved, np.eye(2))
    market = b"%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 1.5\n"
    content = draw(st.sampled_from([saved.getvalue(), market, b"[[1,2],[3,4]]", b"x;y\n1,5;2\n"]))
    at, patch = draw(st.integers(0, len(content))), draw(st.binary(max_size=2))
    return content[:at] + patch + content[at + len(patch) :]


def as_form(op, fields):
    """Arrays as JSON files, and all else as text."""
    operands = {name for name in op.operand_fields() if not op.is_group(name)}
    texts = {name: json.dumps(value, default=repr) for name, value in fields.items()}
    return {name: text.encode() if name in operands else text for name, text in texts.items()}


@schemathesis.hook
def flatmap_body(context, body):
    name = context.operation.definition.raw["operationId"]
    if name in CATALOGUE and isinstance(body, dict):
        return requests(CATALOGUE[name], body) | st.just(body)
    if (op := CATALOGUE.get(name.removesuffix("_files"))) and isinstance(body, dict):
        return requests(op, body).map(lambda fields: as_form(op, fields)) | st.just(body)
    if name.endswith("_pipeline"):
        return pipelines() | st.just(body)
    if name == "upload_array":
        return files() | st.just(body)
    return st.just(body)


@schemathesis.hook
def flatmap_path_parameters(context, parameters):
    real = [
        parameters | {name: each}
        for name in (parameters or {}).keys() & {"id", "ref"}
        for each in IDS
    ]
    return st.sampled_from([*real, parameters])


@schemathesis.hook
def before_call(context, case, kwargs):
    """See a job to its end, unless `wait` was drawn, and let none run for long."""
    if case.path == "/v1/events":
        case.query = {"wait": 0}
    if case.method != "POST" or not case.path.startswith(("/v1/ops/", "/v1/jobs")):
        return
    if case.path.endswith("/cancel") or not isinstance(case.query, dict | None):
        return
    query = case.query = case.query or {}
    query.setdefault("wait", 60)
    with contextlib.suppress(TypeError, ValueError):
        if float(query.get("timeout", "inf")) > JOB_SECONDS:
            query["timeout"] = JOB_SECONDS


@schemathesis.check
def no_job_fails_by_our_fault(context, response, case):
    if response.status_code == 200 and response.content.startswith(b'{"id":"job_'):
        error = response.json()["error"]
        assert not error or error["status"] != 500, error
