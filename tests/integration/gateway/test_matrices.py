"""Jobs from a language that has only matrices."""

import numpy as np
import pytest

from support import npy

COLUMN, ROW, M = [[3.0], [1], [2]], [[3.0, 1, 2]], [[1.0, 9, 3], [8, 5, 6]]


def stored(api, fields):
    return {
        name: api.upload(npy(np.array(value)))["ref"] if isinstance(value, list) else value
        for name, value in fields.items()
    }


@pytest.mark.parametrize(
    ("op", "fields", "answer"),
    [
        ("sort", {"x": COLUMN}, [[1], [2], [3]]),
        ("sort", {"x": ROW}, [[1, 2, 3]]),
        ("sort", {"x": [3, 1, 2]}, [[1], [2], [3]]),
        ("sort", {"x": COLUMN, "axis": 2}, COLUMN),
        ("argsort", {"x": ROW}, [[2, 3, 1]]),
        ("take", {"x": ROW, "indices": [[3], [1]]}, [[2, 3]]),
        ("take", {"x": M, "indices": 2, "axis": 1}, [[8, 5, 6]]),
        ("sum", {"x": M, "axes": 1}, [[9, 14, 9]]),
        ("sum", {"x": M, "axes": 2}, [[13], [19]]),
        ("pad", {"x": ROW, "after": 1}, [[3, 1, 2, 0]]),
        ("pad", {"x": ROW, "after": "1,0"}, [[3, 1, 2], [0, 0, 0]]),
        ("gemv", {"a": M, "x": ROW}, [[18], [41]]),
        ("gemm", {"a": COLUMN, "b": ROW}, np.outer(COLUMN, ROW).tolist()),
        ("gemm", {"a": ROW, "b": COLUMN}, 14),
        ("gemm", {"a": COLUMN, "b": 2}, [[6], [2], [4]]),
        ("dot", {"x": ROW, "y": COLUMN}, 14),
        ("nrm2", {"x": -2}, 2),
    ],
)
def test_operands_and_outputs_have_the_shapes_of_such_a_language(api, op, fields, answer):
    result = api.result(op, stored(api, fields), "matrices=true&index_base=1")
    assert np.reshape(result["data"], result["shape"]).tolist() == answer


def test_that_holds_between_steps_and_in_loops(api):
    square = np.array([[1.0, 2], [5, 10]])
    given = stored(api, {"a": square.tolist(), "start": [1.0, 0], "one": [[1.0]]})
    body = [
        {"id": "moved", "gemv": {"a": given["a"], "x": "v"}},
        {"id": "twice", "elementwise": {"expr": "2 * k", "args": {"k": "k"}}},
    ]
    state, following = {"v": given["start"], "k": given["one"]}, {"v": "moved", "k": "twice"}
    steps = [
        {"id": "m", "mean": {"x": given["a"], "axes": 1}},
        {"id": "centred", "elementwise": {"expr": "a - m", "args": {"a": given["a"], "m": "m"}}},
        {"id": "loop", "repeat": {"steps": body, "times": 2, "state": state, "next": following}},
    ]
    request = {"steps": steps, "outputs": ["centred", "loop.v", "loop.k"]}

    def values(query):
        job = api.request("POST", f"/v1/jobs?wait=60&{query}", request).json()
        outputs = job.get("outputs", {}).values()
        return [np.reshape(each["data"], each["shape"]).tolist() for each in outputs]

    centred = square - square.mean(axis=1, keepdims=True)
    assert values("matrices=true") == [centred.tolist(), [[11], [55]], 4]
    assert values("matrices=false") != values("matrices=true")  # No cached plan serves both.
