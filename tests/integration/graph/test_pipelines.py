"""Pipelines as JSON: steps, loops and their refusals."""

import json

import numpy as np
import pytest

from support import problem, until
from teleflop.errors import TooLarge
from teleflop.gateway.offload import QUICK_BYTES
from teleflop.graph import Pipeline, Plan, make_plan
from teleflop.settings import Limits
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.executor import BoundPlan
from teleflop_worker.runtime.kinds import upload


def calc(id, expr, **args):
    return {"id": id, "elementwise": {"expr": expr, "args": args}}


def loop(id, steps, **fields):
    return {"id": id, "repeat": {"steps": steps, **fields}}


def run(api, steps, outputs=None):
    job = api.request("POST", "/v1/jobs?wait=60", {"steps": steps, "outputs": outputs}).json()
    assert job.get("status") == "succeeded", job
    job["values"] = {name: out.get("data", out.get("text")) for name, out in job["outputs"].items()}
    return job


HERON = [
    calc("better", "(x + 2 / x) / 2", x="x"),
    calc("done", "abs(y - x) < 1e-15", x="x", y="better"),
]
ROOT = {"state": {"x": 1.0}, "until": "done", "next": {"x": "better"}}


def test_only_the_outputs_that_were_asked_for_are_stored(api):
    steps = [
        {"id": "noise", "random": {"shape": [4, 4], "dtype": "float32", "seed": 1}},
        {"id": "spectrum", "rfft": {"x": "noise", "axes": [0, 1]}},
    ]
    job = run(api, steps, ["spectrum", "noise.seed"])
    listed = api.get("/v1/arrays?limit=2")["items"]
    assert {array["ref"] for array in listed} == {out["ref"] for out in job["outputs"].values()}
    assert (job["outputs"]["spectrum"]["shape"], job["values"]["noise.seed"]) == ([4, 3], [1])
    assert list(run(api, steps[:1])["outputs"]) == ["result", "seed"]


def test_a_plan_gives_shapes_and_memory_without_running(api):
    steps = [{"id": "a", "eye": {"n": 10_000}}, {"id": "f", "lu": {"a": "a"}}]
    jobs = api.get("/v1/jobs?limit=1")["items"]
    plan = api.request("POST", "/v1/plans", {"steps": steps}).json()
    assert plan["outputs"]["pivots"] == {"dtype": "int32", "shape": [10_000], "layout": "dense"}
    # On its second try lu holds six such matrices, a among them.
    assert 6 * 8 * 10**8 <= plan["peak_bytes"] < 7 * 8 * 10**8
    assert api.get("/v1/jobs?limit=1")["items"] == jobs


SQUARES = [
    {"id": "x", "arange": {"start": 0.0, "stop": 10**6}},
    calc("unread", "x + 1", x="x"),
    calc("squares", "x * x", x="x"),
    {"id": "largest", "max": {"x": "squares"}},
]


@pytest.mark.parametrize("padding", [0, QUICK_BYTES], ids=["on the spot", "in a helper"])
def test_a_plan_gives_its_schedule_with_and_without_optimising(api, padding):
    body = json.dumps({"steps": SQUARES}) + " " * padding
    fused, plain = (
        api.request("POST", f"/v1/plans{query}", body).json() for query in ("", "?optimize=false")
    )
    assert fused["schedule"] == [
        {"op": "fused", "steps": ["x", "squares", "largest"], "loop": None}
    ]
    assert [call["steps"] for call in plain["schedule"]] == [[step["id"]] for step in SQUARES]
    assert fused["peak_bytes"] < 10**6 < 16 * 10**6 <= plain["peak_bytes"]


@pytest.mark.parametrize("padding", [0, QUICK_BYTES], ids=["on the spot", "in a helper"])
def test_a_job_is_optimised_unless_it_says_not(api, padding):
    """As written, it holds 640 GB at once. Nothing reads them."""
    large = [{"id": f"x{n}", "full": {"shape": [10**8], "value": n}} for n in range(800)]
    pairs = [calc(f"y{n}", "a + b", a=f"x{n}", b=f"x{n + 1}") for n in range(0, len(large), 2)]
    body = json.dumps({"steps": [*large, *pairs, calc("two", "x + 1", x=1.0)]}) + " " * padding
    assert problem(api.request("POST", "/v1/jobs?optimize=false", body))["code"] == "out_of_memory"
    job = api.request("POST", "/v1/jobs?wait=60", body).json()
    assert job["outputs"]["result"]["data"] == [2]


def test_an_idempotency_key_tells_an_optimised_job_from_one_that_is_not(api):
    def submit(optimize):
        path, key = f"/v1/jobs?optimize={optimize}", {"Idempotency-Key": "optimised"}
        return api.request("POST", path, {"steps": SQUARES}, headers=key)

    assert submit("true").json()["id"] == submit("true").json()["id"]
    assert problem(submit("false"))["code"] == "idempotency_conflict"
    assert problem(submit("perhaps"))["field"] == "optimize"


def test_a_pipeline_that_is_planned_in_a_helper_can_be_checked(api):
    steps = [{"id": "a", "copy": {"x": [0.5] * 100_000}}]
    plan = api.request("POST", "/v1/plans", {"steps": steps}).json()
    assert plan["outputs"]["result"] == {"dtype": "float64", "shape": [100_000], "layout": "dense"}


def test_a_loop_stops_when_its_condition_holds(api):
    job = run(api, [loop("root", HERON, times=50, collect=["better"], **ROOT)])
    assert job["values"]["x"] == pytest.approx([2**0.5], abs=1e-15)
    assert job["values"]["better"][:2] == [1.5, (1.5 + 2 / 1.5) / 2]
    assert job["outputs"]["better"]["shape"] == job["values"]["iterations"] == [6]
    assert job["warnings"] == []


def test_a_loop_that_runs_out_of_passes_warns(api):
    job = run(api, [loop("root", HERON, times=2, **ROOT)], ["root.iterations"])
    assert job["values"] == {"root.iterations": [2]}
    assert [warning["code"] for warning in job["warnings"]] == ["not_converged"]


def test_the_state_is_replaced_all_at_once_and_what_is_left_out_stays(api):
    fields = {"state": {"a": 0, "b": 1, "c": 7}, "next": {"a": "b", "b": "sum"}}
    steps = [calc("sum", "a + b + 0 * c", a="a", b="b", c="c")]
    assert run(api, [loop("f", steps, times=10, **fields)])["values"] == {
        "a": [55],
        "b": [89],
        "c": [7],
        "iterations": [10],
    }
    assert run(api, [loop("f", steps, times=0, **fields)])["values"]["b"] == [1]


def test_loops_nest_and_see_earlier_steps_and_their_own_index(api):
    inner = loop(
        "j",
        [calc("more", "t + i * j + k", t="t", i="i", j="index", k="k")],
        times=4,
        state={"t": "s"},
        next={"t": "more"},
    )
    outer = loop(
        "o",
        [calc("i", "i", i="index"), inner],
        times=3,
        state={"s": 0.5},
        next={"s": "j.t"},
        collect=["i"],
    )
    job = run(
        api, [calc("k", "100"), outer, {"id": "total", "sum": {"x": "o.i"}}], ["o.s", "total"]
    )
    assert job["values"] == {"o.s": [0.5 + 3 * 6 + 1200], "total": [3]}


@pytest.mark.parametrize(
    ("generator", "shape"), [("philox", [3]), ("mtgp32", [100_001]), ("sobol32", [3, 2])]
)
def test_random_in_a_loop_goes_on_along_its_stream(api, generator, shape):
    fields = {"generator": generator, "offset": 5} | ({} if len(shape) > 1 else {"seed": 1})
    draws = loop("l", [{"id": "r", "random": fields | {"shape": shape}}], times=4, collect=["r"])
    chunks = api.load(run(api, [draws])["outputs"]["r"])
    whole = api.load(api.result("random", fields | {"shape": [4 * shape[0], *shape[1:]]}))
    assert np.array_equal(chunks.reshape(whole.shape), whole)


def test_a_big_integer_may_grow_in_a_loop(api):
    steps = [{"id": "square", "bigint_mul": {"a": "n", "b": "n"}}]
    powers = [loop("l", steps, times=7, state={"n": 3}, next={"n": "square"}, collect=["square"])]
    assert run(api, powers)["values"]["square"] == [str(3**2**k) for k in range(1, 8)]
    assert api.request("POST", "/v1/plans", {"steps": powers}).json()["peak_bytes"] is None


def test_a_growing_integer_meets_the_limit_as_it_runs(backend):
    steps = [{"id": "square", "bigint_mul": {"a": "n", "b": "n"}}]
    body = {"steps": [loop("l", steps, times=23, state={"n": 3}, next={"n": "square"})]}
    plan, _, packed = make_plan(Pipeline.parse(body, 10), {}, Limits(max_array_bytes="100kB"))
    context = Context(backend)
    context.values |= {
        name: upload(context, x) for name, x in plan.unpack_constants(packed).items()
    }
    with pytest.raises(TooLarge) as caught:
        BoundPlan(backend, Plan.from_json(plan.json)).run(context)
    assert caught.value.step == "l/square"


def test_weak_state_takes_the_dtype_that_its_steps_need(api):
    add = [{"id": "c", "bigint_add": {"a": "a", "b": "b"}}]
    fibonacci = loop("l", add, times=100, state={"a": 0, "b": 1}, next={"a": "b", "b": "c"})
    assert run(api, [fibonacci])["values"]["a"] == ["354224848179261915075"]
    times = [calc("y", "x * (i + 1)", x="x", i="index")]
    factorial = loop("l", times, times=25, state={"x": 1.0}, next={"x": "y"})
    assert run(api, [factorial])["values"]["x"] == pytest.approx([15511210043330985984000000])


def test_state_written_as_a_float_wraps_nowhere_and_may_still_be_an_index(api):
    byte = {"dtype": "uint8", "shape": [], "data": [200]}
    grow = loop(
        "l", [calc("y", "x * b", x="x", b=byte)], times=2, state={"x": 2.0}, next={"x": "y"}
    )
    assert run(api, [grow])["values"]["x"] == [80000]
    steps = [
        {"id": "t", "take": {"x": [5, 6, 7], "indices": "i"}},
        calc("j", "i + n", i="i", n="index"),
    ]
    walk = loop("l", steps, times=3, state={"i": 0.0}, next={"i": "j"}, collect=["t"])
    assert run(api, [walk])["values"]["t"] == [5, 5, 6]


def test_no_kept_plan_takes_a_float_for_the_integer_that_equals_it(api):
    byte = {"dtype": "uint8", "shape": [1], "data": [200]}
    for k, expected in [(2, 144), (2.0, 400), (2, 144)]:
        for _ in range(6):  # A gateway keeps a plan that it has made twice.
            fields = {"expr": "x * k", "args": {"x": byte, "k": k}}
            assert api.result("elementwise", fields)["data"] == [expected]


def test_nan_is_not_convergence(api):
    job = run(api, [loop("l", [calc("n", "sqrt(-1.5)")], times=3, until="n")])
    assert (job["values"]["iterations"], job["warnings"][0]["code"]) == ([3], "not_converged")


def test_a_long_loop_reports_progress_and_can_be_cancelled(api):
    endless = loop("l", [calc("y", "x + 1", x="x")], times=10**8, state={"x": 0}, next={"x": "y"})
    path = api.request("POST", "/v1/jobs", {"steps": [endless]}).headers["Location"]
    try:
        first = until(lambda: api.get(path)["progress"])
        until(lambda: 1 > api.get(path)["progress"] > first)
    finally:
        assert api.request("POST", f"{path}/cancel").json()["status"] == "cancelled"
    assert api.result("asum", {"x": [2]})["data"] == [2]


def test_a_failure_at_run_time_names_its_step(api):
    steps = [loop("l", [{"id": "s", "trsv": {"a": [[0]], "x": [1]}}], times=2)]
    error = api.request("POST", "/v1/jobs?wait=60", {"steps": steps}).json()["error"]
    assert (error["code"], error["step"]) == ("singular_matrix", "l/s")


def test_thousands_of_steps_run(api):
    steps = [calc("s0", "0.5"), *(calc(f"s{i + 1}", "x + 1", x=f"s{i}") for i in range(3000))]
    assert run(api, steps)["values"] == {"result": [3000.5]}


ONE = calc("one", "1.5")


def nested(depth):
    return loop(f"l{depth}", [nested(depth - 1)], times=1) if depth else ONE


@pytest.mark.parametrize(
    ("steps", "outputs", "step", "words"),
    [
        ([], None, None, "at least 1"),
        ([{"fft": {"x": [1]}}], None, "steps[0]", "id needs a name"),
        ([calc("nan", "1")], None, "steps[0]", "already has a meaning"),
        ([calc("arr_1", "1")], None, "steps[0]", "already has a meaning"),
        ([ONE, ONE], None, "one", "Two steps"),
        ([{"id": "a"}], None, "a", "exactly one op"),
        ([{"id": "a", "fft": {}, "ifft": {}}], None, "a", "fft and ifft"),
        ([{"id": "a", "ftt": {}}], None, "a", "no op 'ftt'"),
        ([{"id": "a", "fft": {"x": "b"}}, calc("b", "1")], None, "a", "neither a number nor a ref"),
        ([ONE, {"id": "g", "gemm": {"a": "one", "b": "one"}}], None, "g", "must be a matrix"),
        ([{"id": "f", "qr": {"a": [[1]]}}], ["f"], None, "f.q, f.r"),
        ([ONE], ["onne"], None, "Did you mean 'one'"),
        ([ONE, loop("l", [ONE], times=1)], None, "l/one", "already names"),
        ([loop("l", [ONE], times=1), calc("x", "y", y="one")], None, "x", "neither"),
        ([loop("l", [ONE], times=10**10)], None, "l", "1000000000"),
        ([loop("l", [ONE], times=1, next={"x": "one"})], None, "l", "not in the state"),
        (
            [loop("l", [ONE], times=1, state={"x": [1, 2]}, next={"x": "one"})],
            None,
            "l",
            "shape [2]",
        ),
        (
            [
                loop(
                    "l",
                    [ONE],
                    times=1,
                    state={"x": {"dtype": "float32", "shape": [], "data": [1]}},
                    next={"x": "one"},
                )
            ],
            None,
            "l",
            "Cast one",
        ),
        (
            [loop("l", [calc("v", "x", x=[1, 2])], times=1, until="v")],
            None,
            "l",
            "must be a scalar",
        ),
        (
            [loop("l", [ONE], times=1, until="one", collect=["one"]), calc("x", "y", y="l.one")],
            None,
            "x",
            "only be an output",
        ),
        ([nested(5)], None, "l5/l4/l3/l2/l1", "more than 4 deep"),
        ([calc(f"s{i}", "1") for i in range(10_001)], None, None, "more than 10000 steps"),
    ],
)
def test_a_bad_step_is_refused_by_name(api, steps, outputs, step, words):
    refusal = problem(api.request("POST", "/v1/jobs", {"steps": steps, "outputs": outputs}))
    assert (refusal["status"] < 500, refusal.get("step")) == (True, step)
    assert words in refusal["detail"]
