"""A kept plan is the one that planning afresh would give."""

import numpy as np
import pytest

from teleflop.arrays import DType, Spec
from teleflop.errors import ShapeMismatch, TeleflopError
from teleflop.graph import Pipeline, make_plan
from teleflop.graph.cache import PlanCache
from teleflop.ops import CATALOGUE
from teleflop.settings import Limits

LIMITS = Limits()
VECTOR, SCALAR = Spec(DType.FLOAT64, (2,)), Spec(DType.FLOAT64, ())


def op(name, **fields):
    return Pipeline.of(CATALOGUE[name].parse(fields))


def typed(values, dtype="float64"):
    return {"dtype": dtype, "shape": [len(values)], "data": values}


def loop(x="arr_a", until="arr_u", times=3, alpha=2):
    steps = [{"id": "s", "scal": {"alpha": alpha, "x": "v"}}]
    body = {"times": times, "state": {"v": x}, "next": {"v": "s"}, "until": until, "steps": steps}
    return Pipeline.parse({"steps": [{"id": "l", "repeat": body}]}, 10)


def test_other_arrays_and_other_values_share_a_plan():
    cache = PlanCache(LIMITS)
    first = cache.plan(op("axpy", x="arr_a", y=typed([1, 2]), alpha=3), {"arr_a": VECTOR})
    second = cache.plan(op("axpy", x="arr_b", y=typed([5, 6]), alpha=3), {"arr_b": VECTOR})
    assert second.plan is first.plan
    assert (first.refs, second.refs) == (["arr_a"], ["arr_b"])
    constants = second.plan.unpack_constants(second.constants).values()
    assert [each.tolist() for each in constants] == [[5, 6], 3]


def test_requests_that_differ_in_anything_else_get_their_own_plans():
    specs = {"arr_a": VECTOR, "arr_b": VECTOR, "arr_u": SCALAR, "arr_w": SCALAR}
    specs |= {"arr_f": Spec(DType.FLOAT32, (2,)), "arr_c": Spec(DType.FLOAT64, (2, 1))}
    specs |= {f"arr_{bits}": Spec(DType.BIGINT, (), bits) for bits in (64, 6400)}
    vectors = ["arr_a", "arr_b", "arr_f", [1, 2], [1, 3], [1.0, 2.0], [True, False], [1, 0]]
    vectors += [typed([1, 2], dtype) for dtype in ("float64", "float32", "int8")]
    vectors += [typed([3, 4], dtype) for dtype in ("float64", "float32", "int8")]
    requests = [
        *(op("elementwise", expr="x * y", args={"x": x, "y": y}) for x in vectors for y in vectors),
        *(op("scal", x="arr_a", alpha=alpha) for alpha in (0.0, -0.0, 1, 1.0, "arr_u", 2**70)),
        *(op("fft", x="arr_c", **axis) for axis in ({}, {"axes": [-1]})),
        *(op("cumsum", x="arr_c", **axis) for axis in ({}, {"axis": -1}, {"axis": 0})),
        *(op("bigint_mul", a=a, b=3) for a in ("arr_64", "arr_6400", 2**70, 2**71)),
        *(loop(), loop(times=4), loop(alpha=3), loop(x=typed([1, 2])), loop(x=typed([3, 4]))),
        *(loop(alpha=alpha, until=until) for alpha in ("arr_u", 2) for until in ("arr_u", "arr_w")),
    ]
    cache = PlanCache(LIMITS)
    for request in requests * 2:
        stored = {ref: specs[ref] for ref in request.stored_refs()}
        assert cache.plan(request, stored) == make_plan(request, stored, LIMITS)


@pytest.mark.parametrize("name", CATALOGUE)
def test_no_plan_depends_on_the_values_of_a_parameter(name):
    kind, plans = CATALOGUE[name], []
    for change in (np.asarray, np.zeros_like, lambda values: values - np.inf):
        fields = dict(kind.example) | ({"seed": 1} if "seed" in kind.model_fields else {})
        for field, operand in kind.parse(fields).operands():
            if operand.shape and field in fields and not operand.is_complex:
                data = change(operand.inline.values.astype(float)).ravel().tolist()
                fields[field] = {"dtype": "float64", "shape": operand.shape, "data": data}
        try:
            plans.append(make_plan(op(name, **fields), {}).plan)
        except TeleflopError as error:
            plans.append(error.to_problem())
    assert plans[0] == plans[1] == plans[2]


@pytest.mark.parametrize("name", ["random", "random_streams"])
def test_jobs_without_a_seed_share_a_plan_but_no_seed(name):
    def request():
        draws = [{"id": each, name: {"shape": [2, 2]}} for each in "ab"]
        loop = {"id": "l", "repeat": {"times": 2, "steps": draws[1:], "collect": ["b"]}}
        return Pipeline.parse({"steps": [draws[0], loop], "outputs": ["a", "l.b"]}, 10)

    cache, requests = PlanCache(LIMITS), [request() for _ in range(3)]
    planned = [cache.plan(each, {}) for each in requests]
    assert planned == [make_plan(each, {}, LIMITS) for each in requests]
    assert len({id(each.plan) for each in planned}) == 1
    assert len({each.constants for each in planned}) == 3


def test_a_refusal_is_not_hidden_by_an_earlier_plan():
    cache, request = PlanCache(LIMITS), op("dot", x="arr_a", y=typed([1, 2]))
    cache.plan(request, {"arr_a": VECTOR})
    with pytest.raises(ShapeMismatch):
        cache.plan(request, {"arr_a": Spec(DType.FLOAT64, (3,))})


def test_the_least_recently_used_plans_make_room():
    cache = PlanCache(LIMITS)

    def plan(first):
        return cache.plan(op("copy", x=[first, *range(4000)]), {}).plan

    used, unused = plan(0), plan(1)
    for first in range(2, 50):
        plan(first)
        assert plan(0) is used
    assert plan(1) is not unused


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_op_is_planned_from_the_cache_as_it_is_afresh(name):
    cache, request = PlanCache(LIMITS), op(name, **CATALOGUE[name].example)
    first, second = cache.plan(request, {}), cache.plan(request, {})
    assert second.plan is first.plan
    assert first == second == make_plan(request, {}, LIMITS)
