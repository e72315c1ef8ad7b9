"""On the CPU, a long expression takes the memory of its plan, and that of a few blocks."""

import tracemalloc

import numpy as np
import pytest

from support.interpreter import calc, loop, step
from teleflop.arrays import Layout
from teleflop.graph import Pipeline, make_plan
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.executor import BoundPlan

BLOCKS_BYTES = 4 * 2**20

SERIES = " + ".join(f"sin(x * {k})" for k in range(2, 20))
NESTED = "".join(f"(x * {k}) * (1 + " for k in range(2, 20)) + "x" + ")" * 18
WIDE = [
    *(calc(f"a{k}", f"x * {k} + 1", x="arr_x") for k in range(30)),
    *(calc(f"p{k}", "p * a", p=f"p{k - 1}" if k else "arr_x", a=f"a{k}") for k in range(30)),
]
PIPELINES = {
    "a series": [calc("y", SERIES, x="arr_x")],
    "nested": [calc("y", NESTED, x="arr_x")],
    "factors, and then their product": WIDE,
    "the sum of that": [*WIDE, step("total", "sum", x="p29")],
    "in a loop": [
        loop("l", [calc("y", NESTED, x="x")], times=3, state={"x": "arr_x"}, next={"x": "y"})
    ],
}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_long_expression_stays_within_its_plan(backend, device, name, optimize):
    if device != "cpu":
        pytest.skip("a GPU keeps terms in registers")
    x, pipeline = np.linspace(0, 0.01, 2**20), Pipeline.parse({"steps": PIPELINES[name]}, 99)
    plan, _, packed = make_plan(pipeline, {"arr_x": Layout.of(x).spec}, optimize=optimize)
    bound, context = BoundPlan(backend, plan), Context(backend)
    tracemalloc.start()
    try:
        context.values |= {"$0": x.copy()} | plan.unpack_constants(packed)
        bound.run(context)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert x.nbytes < peak <= plan.peak_bytes + BLOCKS_BYTES
