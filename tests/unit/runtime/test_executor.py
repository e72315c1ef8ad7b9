"""Jobs share a backend and a bound plan, and nothing else. Pure steps leave only their outputs."""

import inspect

import numpy as np
import pytest

from cases import CASES
from support.local import run_locally
from teleflop.arrays import DType, Spec
from teleflop.errors import InvalidRequest
from teleflop.graph import Pipeline, make_plan
from teleflop.ops import CATALOGUE
from teleflop_worker.backends.interface import Backend
from teleflop_worker.ops import IMPLEMENTATIONS
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime import executor, loops
from teleflop_worker.runtime.executor import BoundPlan
from teleflop_worker.runtime.kinds import upload

# Each kind of run state is in here: a cast that a loop keeps, a place in a random stream, a pending
# `until`, a deferred check, a warning, and a big-integer check.
STEPS = [
    {"id": "taken", "take": {"x": [10, 20], "indices": "arr_index"}},
    {"id": "square", "bigint_mul": {"a": "arr_index", "b": "arr_index"}},
    {
        "id": "loop",
        "repeat": {
            "times": 6,
            "steps": [
                {"id": "dot", "dot": {"x": "arr_k", "y": [1, 1]}},
                {"id": "u", "random": {"shape": [], "seed": 1}},
                {
                    "id": "done",
                    "elementwise": {"expr": "i >= d", "args": {"i": "index", "d": "dot"}},
                },
            ],
            "until": "done",
            "collect": ["dot", "u"],
        },
    },
]
SPECS = {"arr_k": Spec(DType.INT32, (2,)), "arr_index": Spec(DType.INT64, ())}


@pytest.fixture
def job(backend, monkeypatch):
    """Runs one bound plan in a new context, and gives its outputs and its warnings' codes."""
    monkeypatch.setattr(loops, "_SHORT_PASS_SECONDS", 1000)
    outputs = ["taken", "square", "loop.dot", "loop.u"]
    plan, _, packed = make_plan(Pipeline.parse({"steps": STEPS, "outputs": outputs}, 100), SPECS)
    bound = BoundPlan(backend, plan)

    def run(k, index, progress=lambda fraction: None):
        context = Context(backend, progress)
        given = {"$0": np.full(2, k, np.int32), "$1": np.array(index)}
        for name, array in (given | plan.unpack_constants(packed)).items():
            context.values[name] = array if name in bound.host_values else upload(context, array)
        bound.run(context)
        codes = [warning.code for warning in context.finish()]
        taken, square, *arrays = (context.values[plan.outputs[name]] for name in outputs)
        square = context.bigint.download(square)
        numbers = [backend.download(array).tolist() for array in (taken, *arrays)]
        return [*numbers, *square.numbers(), codes]

    return run


def test_a_job_that_runs_between_the_steps_of_another_disturbs_neither(backend, job):
    stream = run_locally(backend, "random", {"shape": [6], "seed": 1})["result"].tolist()
    expected = {
        (1, 0): [10, [2, 2, 2], stream[:3], 0, []],
        (5, -1): [20, [10] * 6, stream, 1, ["not_converged"]],
    }
    for outer, inner in (expected, reversed(expected)):
        seen = []
        assert job(*outer, lambda _: seen.append(job(*inner))) == expected[outer]  # noqa: B023
        assert len(seen) > 3
        assert seen == [expected[inner]] * len(seen)


def test_a_deferred_check_fails_only_the_job_that_made_it(job):
    def failing(_):
        with pytest.raises(InvalidRequest, match="out of range"):
            job(1, 2)

    alone, seen = job(1, 0), []
    assert job(1, 0, failing) == alone
    with pytest.raises(InvalidRequest, match="out of range"):
        job(1, 2, lambda _: seen.append(job(1, 0)))
    assert seen == [alone] * 6


@pytest.mark.parametrize("name", CATALOGUE)
def test_only_an_op_that_is_not_pure_takes_the_context(name):
    first, *_ = inspect.signature(IMPLEMENTATIONS[name]).parameters.values()
    assert first.annotation is (Backend if CATALOGUE[name].pure else Context)


@pytest.mark.parametrize("name", ["elementwise", "sum"])
def test_a_pure_step_of_an_impure_op_uses_only_the_backend(backend, monkeypatch, name):
    class BackendOnly:
        def __init__(self, context):
            self.backend = context.backend

    def spy(context, **fields):
        return IMPLEMENTATIONS[name](BackendOnly(context) if purities[-1] else context, **fields)

    def bind(plan, step, scope):
        purities.append(CATALOGUE[name].is_pure_for(step.options, step.outputs))
        return bind_op(plan, step, scope)

    purities, bind_op = [], BoundPlan._bind_op
    monkeypatch.setattr(BoundPlan, "_bind_op", bind)
    monkeypatch.setattr(executor, "IMPLEMENTATIONS", {name: spy})
    for dtype in ("float32", "int64"):
        for case in CASES[name](name, dtype, np.random.default_rng(1)):
            run_locally(backend, name, case.fields)
    if name == "elementwise":
        checked = {"data": [2], "dtype": "int64", "checked": True}
        run_locally(backend, name, {"expr": "n * n", "args": {"n": checked}})
    assert set(purities) == {True, False}
