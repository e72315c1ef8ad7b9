"""Replayed work gives what the same steps give one by one. On a GPU, these are CUDA graphs."""

import numpy as np
import pytest

from cases import CASES
from support.local import run_steps
from support.recorder import CpuRecorder
from teleflop.arrays import DType, Layout
from teleflop.client._encoding import plain
from teleflop.errors import InvalidRequest, Overflow
from teleflop.graph import Pipeline, make_plan
from teleflop.ops import CATALOGUE
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.executor import BoundPlan


@pytest.fixture
def recordings(backend, monkeypatch):
    """The names of the recorder's methods that have made a recording."""
    made, recorder = [], backend.recorder or CpuRecorder(backend)
    monkeypatch.setattr(backend, "recorder", recorder)
    for name in ("record", "record_passes"):

        def spy(*args, name=name, method=getattr(recorder, name), **options):  # noqa: B008
            recording = method(*args, **options)
            made.append(name)
            return recording

        monkeypatch.setattr(recorder, name, spy)
    return made


def expr(name, text, **args):
    return {"id": name, "elementwise": {"expr": text, "args": args}}


def loop(times, state, steps, following, name="loop", **more):
    body = {"times": times, "state": state, "steps": steps, "next": following, **more}
    return {"id": name, "repeat": body}


def both_ways(backend, steps, outputs, stored=None):
    parsed = Pipeline.parse({"steps": steps}, 1000).steps
    plain, replayed = (
        run_steps(backend, parsed, stored, outputs, optimize=each) for each in (False, True)
    )
    for name in outputs:
        np.testing.assert_array_equal(replayed[name], plain[name], strict=True, err_msg=name)
    return [replayed[name].tolist() for name in outputs]


@pytest.mark.parametrize("times", [10, 61, 300])
def test_states_swap_and_turn_and_every_pass_is_collected(backend, recordings, times):
    steps = [
        expr("sum", "(a + b + i) % 1000", a="a", b="b", i="index"),
        {"id": "turned", "transpose": {"x": "m"}},
    ]
    state = {"a": "arr_a", "b": "arr_a", "c": "arr_a", "m": "arr_m"}
    following = {"a": "b", "b": "sum", "c": "a", "m": "turned"}
    a, m = np.arange(3), np.arange(4.0).reshape(2, 2)
    outputs = ["loop.c", "loop.m", "loop.sum", "loop.turned", "loop.iterations"]
    steps = [loop(times, state, steps, following, collect=["sum", "turned"])]
    _, last, sums, _, passes = both_ways(backend, steps, outputs, {"arr_a": a, "arr_m": m})
    b, expected = a, []
    for index in range(times):
        a, b = b, (a + b + index) % 1000
        expected.append(b.tolist())
    assert (sums, last, passes) == (expected, (m.T if times % 2 else m).tolist(), times)
    assert "record_passes" in recordings


@pytest.mark.parametrize("last", [0, 1, 2, 3, 4, 57, 199, 1000])
def test_until_stops_at_the_very_pass(backend, recordings, last):
    steps = [expr("more", "x + 1", x="x"), expr("done", "(i >= n) * 0.5", i="index", n=last)]
    steps = [loop(200, {"x": [0.0]}, steps, {"x": "more"}, until="done", collect=["more"])]
    passes = min(last + 1, 200)
    found = both_ways(backend, steps, ["loop.x", "loop.iterations", "loop.more"])
    assert found == [[passes], passes, [[n + 1] for n in range(passes)]]
    assert recordings == ["record_passes"] * (last > 1)


@pytest.mark.parametrize("generator", ["philox", "xorwow"])
@pytest.mark.parametrize("distribution", ["uniform", "normal"])
def test_draws_go_on_along_their_stream(backend, recordings, generator, distribution):
    fields = {"generator": generator, "distribution": distribution, "seed": 5, "offset": 3}
    inner = loop(3, {}, [{"id": "u", "random": {"shape": [5], **fields}}], {}, "in", collect=["u"])
    steps = [
        loop(70, {}, [inner, expr("all", "u", u="in.u")], {}, collect=["all"]),
        {"id": "whole", "random": {"shape": [70, 3, 5], **fields}},
    ]
    drawn, whole = both_ways(backend, steps, ["loop.all", "whole"])
    assert drawn == whole
    assert ("record_passes" in recordings) == (generator == "philox")


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ({"id": "y", "take": {"x": list(range(90)), "indices": "index"}}, InvalidRequest),
        (expr("y", "2 ** (i // 2 + 10)", i="index"), Overflow),
    ],
)
def test_a_fault_in_a_replayed_pass_fails_the_job(backend, recordings, step, error):
    steps = Pipeline.parse({"steps": [loop(258, {}, [step], {}, collect=["y"])]}, 10).steps
    with pytest.raises(error) as caught:
        run_steps(backend, steps, outputs=["loop.y"])
    assert caught.value.step == "loop/y"
    assert recordings == ["record_passes"]


def products(x, count):
    steps = []
    for n in range(count):
        steps.append({"id": f"x{n}", "gemv": {"a": "arr_a", "x": x, "alpha": 0.5}})
        x = f"x{n}"
    return steps


def test_the_steps_around_a_solver_are_replayed(backend, recordings):
    solve = {"id": "solved", "solve": {"a": "arr_a", "b": "x7"}}
    steps = [loop(20, {"x": [1.0, 2.0]}, [*products("x", 8), solve], {"x": "solved"})]
    [x] = both_ways(backend, steps, ["loop.x"], {"arr_a": np.diag([2.0, 4.0])})
    assert x == [2.0**-20, 2.0 ** (6 * 20 + 1)]
    assert recordings == ["record"]


@pytest.mark.parametrize("n", [4, 600])
def test_a_plan_that_comes_again_is_replayed_on_its_new_inputs(backend, recordings, n):
    """The larger matrix is read where it lies, so another one is another recording."""
    matrices = {k: backend.upload(2.0 * k * np.eye(n)) for k in (1, 2)}
    specs = {"arr_a": Layout.of(matrices[1]).spec, "arr_x": Layout.of(np.ones(n)).spec}
    plan, _, packed = make_plan(Pipeline.parse({"steps": products("arr_x", 7)}, 10), specs)
    bound, results = BoundPlan(backend, plan), []
    turns = [1, 1, 1, 1, 2, 1, 2, 2, 2, 1]
    for turn, k in enumerate(turns):
        context = Context(backend)
        context.values |= {"$0": matrices[k], "$1": backend.upload(np.full(n, float(turn)))}
        context.values |= plan.unpack_constants(packed)
        bound.run(context)
        results += context.values.values()
    found = [backend.download(each)[-1] for each in results]
    assert found == [turn * k**7 for turn, k in enumerate(turns)]
    assert recordings == ["record"] * (1 if n == 4 else 2)


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [127, 44_497])
def test_big_integers_are_replayed(backend, recordings, bits):
    steps = [
        {"id": "square", "bigint_mul": {"a": "s", "b": "s"}},
        {"id": "less", "bigint_sub": {"a": "square", "b": 2}},
        {"id": "rest", "bigint_and": {"a": "less", "b": "mask"}},
    ]
    top = {"id": "top", "bigint_shift": {"a": 1, "bits": bits}}
    mask = {"id": "mask", "bigint_sub": {"a": "top", "b": 1}}
    start = {"id": "start", "bigint_shift": {"a": 4, "bits": 0}}
    steps = [top, mask, start, loop(100, {"s": "start"}, steps, {"s": "rest"})]
    expected = 4
    for _ in range(100):
        expected = (expected**2 - 2) % 2**bits
    assert both_ways(backend, steps, ["loop.s"]) == [expected]
    assert "record_passes" in recordings


@pytest.mark.gpu
@pytest.mark.parametrize("name", CATALOGUE)
def test_every_op_gives_the_same_in_a_long_loop(backend, name):
    """Its operands are states, so that it stays inside. It may or may not be recorded."""
    op, dense = CATALOGUE[name], [d for d in CATALOGUE[name].dtypes if d is not DType.BIGINT]
    for dtype in dense[-1:]:
        for case in list(CASES[name](name, dtype.value, np.random.default_rng(1)))[:3]:
            fields = case.fields | ({"seed": 1} if op.draws and "seed" in case.fields else {})
            arrays = {k: v for k, v in fields.items() if isinstance(v, np.ndarray) and v.ndim}
            if op.draws or any(op.is_group(k) for k in op.operand_fields()):
                continue
            request = {k: f"s_{k}" if k in arrays else plain(v) for k, v in fields.items()}
            state = {f"s_{k}": f"arr_{k}" for k in arrays}
            made = f"made.{op.outputs[0]}"
            steps = [{"id": "made", name: request}, {"id": "kept", "transpose": {"x": made}}]
            steps = [loop(20, state, steps, {k: k for k in state}, collect=["kept"])]
            stored = {f"arr_{k}": array for k, array in arrays.items()}
            parsed = Pipeline.parse({"steps": steps}, 10).steps
            rows = run_steps(backend, parsed, stored, ["loop.kept"])["loop.kept"]
            np.testing.assert_array_equal(rows, np.broadcast_to(rows[0], rows.shape))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT64])
@pytest.mark.parametrize("distribution", ["normal", "lognormal"])
def test_our_normals_are_those_of_curand(backend, distribution, dtype):
    from teleflop.ops.random import Distribution, Generator

    sampler = Sampler(Generator.PHILOX, Distribution(distribution), dtype, (0.3, 1.7))
    for offset, count in ((0, 2**22), (2**40 + 3, 1001)):
        ours = backend.download(backend.draw(sampler, [count], 7, offset))
        theirs = backend.download(backend.random.pseudo(sampler, 7, offset, count))
        np.testing.assert_array_equal(ours, theirs)
