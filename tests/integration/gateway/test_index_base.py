"""Jobs whose indices count from 1."""

import json

import numpy as np
import pytest

from support import npy, problem
from teleflop.ops import CATALOGUE

X = [10, 20, 30, 40, 50]
M = [[1, 9, 3], [8, 5, 6]]
VIEW = {"x": M, "shape": [2], "axes": [1, 1], "start": [2, 1], "step": [0, 2]}

ANSWERS = [
    ("iamax", {"x": [1, -5, 5]}, [2]),
    ("iamin", {"x": [3, -5, 2]}, [3]),
    ("argmax", {"x": M, "axis": -1}, [2, 1]),
    ("argmin", {"x": M, "axis": 1}, [1, 2, 1]),
    ("argsort", {"x": [3, -1, 2]}, [2, 3, 1]),
    ("nonzero", {"x": [0, 7, 0], "count": 2}, [2, 4]),
    ("searchsorted", {"x": X, "values": [5, 20, 99]}, [1, 2, 6]),
    ("take", {"x": X, "indices": [5.0, 1]}, [50, 10]),
    ("take", {"x": M, "indices": 2, "axis": 1}, [8, 5, 6]),
    ("gather", {"x": M, "indices": [[1, 2], [2, 3]]}, [9, 6]),
    ("scatter", {"x": [0, 0, 0], "indices": [[3, 1]], "values": [7, 8]}, [8, 0, 7]),
    ("lu_solve", {"lu": [[2, 0], [0, 1]], "pivots": [2, 2], "b": [3, 8]}, [4, 3]),
    ("sum", {"x": M, "axes": [1]}, [9, 14, 9]),
    ("sum", {"x": M, "axes": [-1]}, [13, 19]),
    ("fft", {"x": [[1], [3]], "axes": 1}, [4, 0, -2, 0]),
    ("transpose", {"x": M, "axes": [2, 1]}, [1, 8, 9, 5, 3, 6]),
    ("concatenate", {"arrays": [[[1], [2]], [[3], [4]]]}, [1, 2, 3, 4]),
    ("concatenate", {"arrays": [[[1], [2]], [[3], [4]]], "axis": 2}, [1, 3, 2, 4]),
    ("view", VIEW, [8, 6]),
    ("assign", VIEW | {"value": 0}, [1, 9, 3, 0, 5, 0]),
    ("slice", {"x": X, "start": 2, "stop": 4}, [20, 30, 40]),
    ("slice", {"x": X, "start": 1, "stop": 6, "step": 2}, [10, 30, 50]),
    ("slice", {"x": X, "start": 3, "stop": 1, "step": -1}, [30, 20, 10]),
    ("slice", {"x": X, "step": -2}, [50, 30, 10]),
    ("slice", {"x": X, "start": -2, "stop": -1}, [40, 50]),
    ("slice", {"x": X, "start": 1, "stop": 0}, []),
    ("slice", {"x": M, "axis": 1, "start": 2}, [8, 5, 6]),
]


def run(api, path, body, query=""):
    return api.request("POST", f"/v1/{path}?wait=60&index_base=1&{query}", body).json()


@pytest.mark.parametrize(("op", "fields", "answer"), ANSWERS)
def test_indices_count_from_1(api, op, fields, answer):
    assert api.result(op, fields, "index_base=1")["data"] == answer


@pytest.mark.parametrize("dtype", ["int64", "int8", "uint8", "uint64"])
def test_stored_indices_count_from_1_and_none_is_below_it(api, dtype):
    def taken(*indices):
        ref = api.upload(npy(np.array(indices).astype(dtype)))["ref"]
        return run(api, "ops/take", {"x": X, "indices": ref})

    assert taken(1, 5)["outputs"]["result"]["data"] == [10, 50]
    for index in (0, -1, 6):
        assert "out of range" in taken(index)["error"]["detail"]


@pytest.mark.parametrize(
    ("op", "fields", "field"),
    [
        ("take", {"x": X, "indices": [1, 0]}, "indices"),
        ("take", {"x": X, "indices": -1}, "indices"),
        ("take", {"x": X, "indices": 1.5}, "indices"),
        ("take", {"x": X, "indices": [True]}, "indices"),
        ("gather", {"x": M, "indices": [1, 0]}, "indices.1"),
        ("sum", {"x": M, "axes": [0]}, "axes"),
        ("slice", {"x": X, "start": 0}, "start"),
        ("slice", {"x": X, "stop": 6}, "stop"),
        ("slice", {"x": X, "stop": 0, "step": -1}, "stop"),
        ("slice", {"x": X, "step": 0}, "step"),
        ("view", VIEW | {"start": [0, 1]}, "start"),
    ],
)
def test_what_is_no_index_is_refused(api, op, fields, field):
    reply = api.request("POST", f"/v1/ops/{op}?index_base=1", fields)
    assert problem(reply)["field"] == field


@pytest.mark.parametrize("optimize", ["true", "false"])
def test_indices_pass_between_steps_and_a_loop_counts_from_1(api, optimize):
    inner = [{"id": "own", "elementwise": {"expr": "i", "args": {"i": "index"}}}]
    body = [
        {"id": "picked", "take": {"x": X, "indices": "index"}},
        {"id": "inner", "repeat": {"times": 2, "steps": inner, "collect": ["own"]}},
        {"id": "both", "sum": {"x": "inner.own"}},
    ]
    loop = {"times": 3, "steps": body, "collect": ["picked", "both"]}
    steps = [
        {"id": "order", "argsort": {"x": [3, 1, 2]}},
        {"id": "sorted", "take": {"x": [3, 1, 2], "indices": "order"}},
        {"id": "f", "lu": {"a": [[0, 1], [2, 0]]}},
        {"id": "x", "lu_solve": {"lu": "f.lu", "pivots": "f.pivots", "b": [3, 8]}},
        {
            "id": "coo",
            "sparse_from_coo": {"rows": "order", "columns": [1, 1, 2], "values": [4, 5, 6]}
            | {"shape": [3, 2]},
        },
        {"id": "dense", "sparse_to_dense": {"a": "coo"}},
        {"id": "l", "repeat": loop | {"state": {"last": 0}, "next": {"last": "index"}}},
    ]
    expected = {
        "order": [2, 3, 1],
        "sorted": [1, 2, 3],
        "f.pivots": [2, 2],
        "x": [4, 3],
        "dense": [0, 6, 4, 0, 5, 0],
        "l.picked": [10, 20, 30],
        "l.both": [3, 3, 3],
        "l.last": [3],
        "l.iterations": [3],
    }
    job = run(api, "jobs", {"steps": steps, "outputs": list(expected)}, f"optimize={optimize}")
    assert {name: output["data"] for name, output in job["outputs"].items()} == expected


def test_a_call_counts_from_1(api):
    inputs = [{"name": "indices", "dtype": "int32", "shape": [1]}]
    header = json.dumps({"op": "take", "fields": {"x": X}, "inputs": inputs}).encode()
    length = {"Inference-Header-Content-Length": str(len(header))}
    body = header + np.int32(2).tobytes()
    reply = api.request("POST", "/v1/calls?index_base=1", body, headers=length)
    start = int(reply.headers[next(iter(length))])
    assert np.frombuffer(reply.data[start:]).tolist() == [20]


@pytest.mark.parametrize("length", [3, 200_000], ids=["here", "in a helper"])
def test_one_body_has_a_plan_for_each_base(api, length):
    for base in (0, 1, 0, 1):
        assert api.result("argmax", {"x": [1] * length}, f"index_base={base}")["data"] == [base]


def test_an_idempotency_key_covers_the_base(api):
    def sent(base):
        path, key = f"/v1/ops/iamax?index_base={base}", {"Idempotency-Key": "either base"}
        return api.request("POST", path, {"x": X}, headers=key).json()

    assert sent(1)["id"] == sent(1)["id"]
    assert sent(0)["code"] == "idempotency_conflict"


def test_the_catalogue_says_what_a_client_needs(api):
    ops = {op["name"]: op for op in api.get("/v1/ops")["items"]}
    assert ops.keys() == CATALOGUE.keys()

    def said(op, fact):
        return {each["name"]: each[fact] for each in ops[op]["parameters"] if each[fact]}

    assert said("gemv", "form") == {"a": "matrix", "x": "vector", "y": "vector"} | dict.fromkeys(
        ["alpha", "beta"], "scalar"
    )
    assert said("take", "is_index").keys() == {"indices", "axis"}
    assert said("bigint_mul", "is_integer").keys() == {"a", "b"}
    assert not said("matmul", "is_integer")
    assert ops["lu"]["index_outputs"] == ["pivots"]


EYE, SINGULAR = [[1, 0], [0, 1]], [[1, 1], [0, 0]]
COO = {"rows": [1, 3], "columns": [1, 1], "values": [1, 1], "shape": [2, 2]}


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("take", {"x": X, "indices": 6}, "an axis of length 5. Use 1 to 5."),
        ("sum", {"x": M, "axes": 3}, "has shape [2, 3], so it has no axis 3."),
        ("sum", {"x": M, "axes": -3}, "no axis -3."),
        ("sum", {"x": M, "axes": [2, -1]}, "twice: [2, -1]."),
        ("gather", {"x": M, "indices": [1, 1], "axis": 2}, "no 2 axes from axis 2 on"),
        ("concatenate", {"arrays": [M, EYE]}, "only on axis 1."),
        ("view", VIEW | {"step": [0, -1]}, "goes from 1 to 0 on axis 2 of x, whose length is 3"),
        ("view", VIEW | {"step": [1, 1]}, "follow [1, 1], but"),
        ("inv", {"a": [EYE, SINGULAR]}, "a[2] is singular: pivot 2 is exactly 0."),
        ("inv", {"a": [[1, "NaN"], [0, 1]]}, "a[1, 2] is NaN"),
        ("inv", {"a": [[[1, 1], [1, 1 + 3e-16]], EYE]}, "a[1] is singular to the precision"),
        ("trsv", {"a": SINGULAR, "x": [1, 1]}, "entry 2 of its diagonal is 0."),
        ("lu_solve", {"lu": EYE, "pivots": [1, 3], "b": [1, 1]}, "between 1 and 2,"),
        ("cg", {"a": SINGULAR, "b": [1, 1], "preconditioner": "jacobi"}, "is 0 in row 2."),
        (
            "sparse_from_coo",
            COO,
            "rows[2] is out of range: the matrix has 2 rows, counted from 1.",
        ),
    ],
)
def test_messages_count_from_1(api, op, fields, words):
    reply = run(api, f"ops/{op}", fields)
    if "id" in reply:
        assert api.get(f"/v1/jobs/{reply['id']}")["index_base"] == reply["index_base"] == 1
    assert words in json.dumps(reply)
