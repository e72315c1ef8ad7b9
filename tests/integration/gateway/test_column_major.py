"""Ops that mean what the functions of their names mean in R, MATLAB and Julia."""

import numpy as np
import pytest

from support import npy, problem

JULIA, MATLAB = "index_base=1", "index_base=1&matrices=true"
T = np.sin(np.arange(24.0)).reshape(2, 3, 4)
M, V = T[0, :, :3], T[1, 0, :3]
Z = V + 1j * V[::-1]


def stored(api, value):
    if isinstance(value, dict):
        return {name: stored(api, each) for name, each in value.items()}
    return api.upload(npy(value))["ref"] if isinstance(value, np.ndarray | np.number) else value


@pytest.mark.parametrize(
    ("query", "op", "fields", "answer"),
    [
        (JULIA, "reshape", {"x": T, "shape": [4, -1]}, T.reshape(4, 6, order="F")),
        (JULIA, "reshape", {"x": M.tolist(), "shape": [9]}, M.ravel("F")),
        (JULIA, "nonzero", {"x": M > 0, "count": 4}, np.flatnonzero(M.T > 0)[:4] + 1),
        (JULIA, "elementwise", {"expr": "m - v", "args": {"m": M, "v": V}}, (M.T - V).T),
        (JULIA, "elementwise", {"expr": "m - v", "args": {"m": M, "v": [*V]}}, (M.T - V).T),
        (JULIA, "scatter", {"x": M, "indices": [[1, 2, 3]], "values": V}, np.tile(V, (3, 1)).T),
        (MATLAB, "scatter", {"x": M, "indices": [[1, 2, 3]], "values": M[:1]}, M[[0, 0, 0]]),
        (JULIA, "fft", {"x": T}, np.fft.fftn(T)),
        (JULIA, "rfft", {"x": M}, np.fft.fft2(M)[:2]),
        (JULIA, "irfft", {"x": np.fft.fft2(T[0])[:2], "lengths": [3, 4]}, T[0]),
        (JULIA, "cumsum", {"x": M[:, :1]}, M[:, :1].cumsum(0)),
        (JULIA, "var", {"x": M}, ((M - M.mean()) ** 2).sum() / 8),
        (JULIA, "var", {"x": M, "ddof": 0}, M.var()),
        (JULIA, "dot", {"x": Z, "y": Z}, np.vdot(Z, Z)),
        (JULIA, "dot", {"x": Z, "y": Z, "conjugate": False}, Z @ Z),
        (JULIA, "take", {"x": V, "indices": np.array([3.0, 1])}, V[[2, 0]]),
        (MATLAB, "reshape", {"x": M, "shape": [1, 9]}, M.reshape(1, 9, order="F")),
        (
            MATLAB,
            "elementwise",
            {"expr": "t * m", "args": {"t": T, "m": T[..., 0]}},
            T * T[..., :1],
        ),
        (MATLAB, "fft", {"x": M, "lengths": 4}, np.fft.fft(M, 4, 0)),
        (MATLAB, "fft", {"x": T, "lengths": [4, 5]}, np.fft.fft2(T, (4, 5), (0, 1))),
        (MATLAB, "sort", {"x": T[:1]}, np.sort(T[:1], 1)),
        (MATLAB, "slice", {"x": M, "start": 3}, M[2:]),
        (MATLAB, "argmax", {"x": T}, T.argmax(0, keepdims=True) + 1.0),
        (MATLAB, "sum", {"x": T}, T.sum(0, keepdims=True)),
        (MATLAB, "sum", {"x": M > 0}, (M > 0).sum(0, float, keepdims=True)),
        (MATLAB, "sum", {"x": np.array([2**60, 1])}, 2**60 + 1),
        (MATLAB, "sum", {"x": np.zeros((0, 0))}, 0.0),
    ],
)
def test_the_answer_is_that_of_the_language(api, query, op, fields, answer):
    result, answer = api.result(op, stored(api, fields), query), np.asarray(answer)
    assert (result["dtype"], tuple(result["shape"])) == (answer.dtype.name, answer.shape)
    values = np.array(result.get("data", result.get("text")), answer.real.dtype)
    np.testing.assert_allclose(values.view(answer.dtype), answer.ravel(), atol=1e-13)


@pytest.mark.parametrize(
    ("query", "op", "fields", "words"),
    [
        (JULIA, "sort", {}, "With axis=1 it runs down the columns."),
        (JULIA, "take", {"indices": 1}, "take needs its axis named."),
        (JULIA, "fft", {"lengths": 4}, "fft needs its axes named."),
        (MATLAB, "norm", {}, "Frobenius"),
        (MATLAB, "reshape", {"shape": [5, 2]}, "the shape [5, 2]."),
    ],
)
def test_a_refusal_speaks_of_the_request(api, query, op, fields, words):
    reply = api.request("POST", f"/v1/ops/{op}?{query}", {"x": M.tolist()} | fields)
    assert words in problem(reply)["detail"]


@pytest.mark.parametrize("index", [1.5, 0, np.nan])
def test_a_stored_float_that_is_no_index_fails(api, index):
    fields = stored(api, {"x": V, "indices": np.array([1.0, index])})
    job = api.request("POST", f"/v1/ops/take?wait=60&{JULIA}", fields).json()
    assert "out of range" in job["error"]["detail"]
