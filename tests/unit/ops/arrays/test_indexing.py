"""What only the values of indices show."""

import numpy as np
import pytest

from support.interpreter import assert_same_bits, calc, interpret, step
from support.local import run_steps
from teleflop.errors import InvalidRequest
from teleflop.graph import Pipeline

WRONG = [np.int8(4), np.int8(-5), np.int64(-(2**63)), np.int64(2**63 - 1), np.uint64(2**64 - 1)]


def run_pipeline(backend, steps, stored):
    return run_steps(backend, Pipeline.parse({"steps": steps}, 1000).steps, stored)["result"]


@pytest.mark.parametrize("wrong", WRONG, ids=str)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("op", "more"), [("gather", {}), ("scatter", {"values": 1})])
def test_an_index_out_of_range_on_any_axis_fails(run, op, more, axis, wrong):
    indices = [np.array([0, wrong if each == axis else 1], wrong.dtype) for each in range(2)]
    with pytest.raises(InvalidRequest, match="out of range"):
        run(op, x=np.zeros((4, 4)), indices=indices, **more)


@pytest.mark.parametrize("wrong", WRONG, ids=str)
def test_an_index_out_of_range_fails_where_rows_are_read_in_place(backend, wrong):
    stored = {"arr_x": np.zeros((4, 2**13)), "arr_i": np.array([0, wrong], wrong.dtype)}
    steps = [step("rows", "gather", x="arr_x", indices=["arr_i"]), step("s", "sum", x="rows")]
    with pytest.raises(InvalidRequest, match="out of range"):
        run_pipeline(backend, steps, stored)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("shape", [(30,), (9, 3)])
def test_rows_that_are_read_in_place_are_the_right_ones(backend, shape, axis, order):
    rng = np.random.default_rng(1)
    x, i = np.asarray(rng.random((37, 41, 43)), order=order), rng.integers(-37, 37, shape, np.int8)
    steps = [
        step("rows", "gather", x="arr_x", indices=["arr_i"], axis=axis),
        step("back", "slice", x="rows", axis=0, step=-1),
        calc("twice", "a - 2 * b", a="rows", b="back"),
    ]
    stored = {"arr_x": x, "arr_i": i}
    assert_same_bits(run_pipeline(backend, steps, stored), interpret(steps, stored)["twice"])


def test_many_values_for_few_places_are_added_to_the_same_bits_every_time(run):
    rng = np.random.default_rng(2)
    places, weights = rng.integers(0, 3, 300_000), rng.standard_normal(300_000)
    fields = {"x": np.zeros(3), "indices": [places], "values": weights, "mode": "add"}
    first, second = (run("scatter", **fields) for _ in range(2))
    assert first.tobytes() == second.tobytes()
    np.testing.assert_allclose(first, np.bincount(places, weights), rtol=0, atol=1e-9)


@pytest.mark.parametrize("order", "CF")
def test_writing_in_place_changes_nothing_that_is_read_later(backend, order):
    def line(id, x, axis, k, **value):
        region = {"start": [k * axis, k * (1 - axis)], "step": [axis ^ 1, axis], "axes": [0, 0]}
        return step(id, "assign" if value else "view", x=x, shape=[300], **region, **value)

    steps = [line("m0", "arr_m", 0, 0, value=1)]
    for k in range(1, 7):
        steps += [line(f"old{k}", f"m{k - 1}", k % 2, k), calc(f"new{k}", "x + 1", x=f"old{k}")]
        steps.append(line(f"m{k}", f"m{k - 1}", 1 - k % 2, k, value=f"new{k}"))
    steps += [step("early", "transpose", x="m3"), calc("all", "a - b", a="m6", b="early")]
    stored = {"arr_m": np.asarray(np.random.default_rng(3).random((300, 300)), order=order)}
    assert_same_bits(run_pipeline(backend, steps, stored), interpret(steps, stored)["all"])
