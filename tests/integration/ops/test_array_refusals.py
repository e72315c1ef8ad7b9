"""What dtypes and shapes show to be wrong is refused at submission, by field."""

import pytest

from support import problem

BIG = {"dtype": "bigint", "text": ["1"]}
BYTES = {"dtype": "uint8", "data": [1]}
INT = {"dtype": "int32", "data": [1]}
VIEW = {"x": [1, 2], "shape": [2], "axes": [0], "start": [0], "step": [1]}


@pytest.mark.parametrize(
    ("op", "fields", "code", "field"),
    [
        ("elementwise", {"expr": "x", "args": {"x": BIG}}, "unsupported_dtype", "args.x"),
        ("elementwise", {"expr": "1", "args": {"a.b": 1}}, "invalid_request", "args"),
        ("sum", {"x": BIG}, "unsupported_dtype", "x"),
        ("sum", {"x": [1], "axes": [1]}, "shape_mismatch", "axes"),
        ("var", {"x": [1], "ddof": -1}, "invalid_request", "ddof"),
        ("view", VIEW | {"start": [1]}, "shape_mismatch", "start"),
        ("view", VIEW | {"step": [-1]}, "shape_mismatch", "start"),
        ("view", VIEW | {"step": [1, 1]}, "shape_mismatch", "step"),
        ("view", VIEW | {"axes": [1]}, "invalid_request", "axes"),
        ("assign", VIEW | {"step": [0], "value": 1}, "invalid_request", "shape"),
        ("assign", VIEW | {"value": [1, 2, 3]}, "shape_mismatch", "value"),
        ("gather", {"x": [1], "indices": [0, 0]}, "shape_mismatch", "indices"),
        ("gather", {"x": [[1]], "indices": [0, 1]}, "invalid_request", "indices"),
        ("scatter", {"x": BYTES, "indices": [0], "values": INT}, "unsupported_dtype", "values"),
        ("nonzero", {"x": [1], "count": 2}, "invalid_request", "count"),
        ("searchsorted", {"x": [[1]], "values": 1}, "shape_mismatch", "x"),
        ("scan", {"x": ["1+2j"], "function": "minimum"}, "unsupported_dtype", "x"),
        ("max", {"x": []}, "shape_mismatch", "x"),
        ("argmin", {"x": 1}, "shape_mismatch", "axis"),
        ("sort", {"x": ["1j"]}, "unsupported_dtype", "x"),
        ("cast", {"x": ["1j"], "dtype": "float64"}, "unsupported_dtype", "x"),
        ("cast", {"x": [[1]], "dtype": "bigint"}, "invalid_request", "x"),
        ("cast", {"x": 1.5, "dtype": "bigint"}, "invalid_request", "x"),
        ("reshape", {"x": [1, 2, 3], "shape": [2, -1]}, "shape_mismatch", "shape"),
        ("reshape", {"x": [1], "shape": [-1, -1]}, "invalid_request", "shape"),
        ("transpose", {"x": [[1]], "axes": [0]}, "shape_mismatch", "axes"),
        ("slice", {"x": [1], "step": 0}, "invalid_request", "step"),
        ("take", {"x": [1], "indices": [1]}, "invalid_request", "indices"),
        ("take", {"x": [1], "indices": [0.5]}, "invalid_request", "indices"),
        ("concatenate", {"arrays": []}, "invalid_request", "arrays"),
        ("concatenate", {"arrays": [[1], [[1]]]}, "shape_mismatch", "arrays.1"),
        ("pad", {"x": [1], "before": [1, 2]}, "shape_mismatch", "before"),
        ("pad", {"x": [1], "after": -1}, "invalid_request", "after"),
        ("pad", {"x": [], "after": 1, "mode": "wrap"}, "shape_mismatch", "mode"),
        ("pad", {"x": BYTES, "after": 1, "value": 256}, "invalid_request", "value"),
        ("frame", {"x": [1], "length": 0}, "invalid_request", "length"),
        ("full", {"shape": [-1]}, "invalid_request", "shape"),
        ("full", {"shape": [1], "value": 0.5, "dtype": "int8"}, "invalid_request", "value"),
        ("arange", {"stop": 300, "dtype": "uint8"}, "invalid_request", "dtype"),
        ("arange", {"stop": "Infinity"}, "invalid_request", "stop"),
        ("arange", {"stop": 1, "step": 1e-300}, "too_large", "step"),
        ("eye", {"n": 2, "dtype": "bigint"}, "unsupported_dtype", "dtype"),
    ],
)
def test_request_is_refused(api, op, fields, code, field):
    refusal = problem(api.request("POST", f"/v1/ops/{op}", fields))
    assert (refusal["code"], refusal.get("field")) == (code, field), refusal
