"""Replayed work gives what the same steps give one by one. On a GPU, these are CUDA graphs."""

import numpy as np
import pytest
from gmpy2 import mpz
from scipy.sparse import issparse

from cases import CASES
from support.interpreter import step
from support.local import run_locally, run_steps
from support.recorder import CpuRecorder
from teleflop.arrays import DType, Layout
from teleflop.client._encoding import plain
from teleflop.errors import InvalidRequest, Overflow
from teleflop.graph import Pipeline, make_plan
from teleflop.graph.nodes import walk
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


TABLE = np.random.default_rng(1).integers(-(2**40), 2**40, (5, 5))
MOVES = {
    "gather": ({"x": "arr_t", "indices": ["x", [0, 1, 2, 3, 4]]}, lambda x: TABLE[x, range(5)]),
    "matmul": ({"a": "arr_t", "b": "x"}, lambda x: TABLE @ x),
    "cumsum": ({"x": "x"}, np.cumsum),
    "scan": ({"x": "x", "function": "maximum"}, np.maximum.accumulate),
    "searchsorted": ({"x": [1, 1, 3], "values": "x"}, lambda x: np.searchsorted([1, 1, 3], x)),
    "nonzero": ({"x": "x", "count": 5}, lambda x: np.append(np.flatnonzero(x), [5] * 5)[:5]),
    "sort": ({"x": "x"}, np.sort),
    "argsort": ({"x": "x"}, lambda x: np.argsort(x, stable=True)),
    "scatter": (
        {"x": "x", "indices": ["x"], "values": 1, "mode": "add"},
        lambda x: x + np.bincount(x, minlength=5),
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_ops_on_indices_see_the_state_of_each_pass(backend, recordings, name):
    (fields, move), x = MOVES[name], np.array([3, 0, 4, 1, 1])
    body = [step("y", name, **fields), expr("z", "(x + y % 7 + i) % 5", x="x", y="y", i="index")]
    steps = [loop(45, {"x": "arr_x"}, body, {"x": "z"}, collect=["y"])]
    [found] = both_ways(backend, steps, ["loop.y"], {"arr_x": x, "arr_t": TABLE})
    for index, row in enumerate(found):
        assert row == move(x).tolist(), index
        x = (x + move(x) % 7 + index) % 5
    assert ("record_passes" in recordings) == (name not in ("sort", "argsort", "scatter"))


@pytest.mark.parametrize("recording", ["record_passes", "record"])
def test_replayed_assignments_in_place_leave_the_state_as_it_was(backend, recordings, recording):
    """A sort keeps the passes from being recorded whole."""
    start, body = np.arange(70_000), [expr("m0", "x + 1", x="x")]
    for n in range(4):
        place = {"shape": [], "axes": [0], "start": [n], "step": [0]}
        body += [expr(f"r{n}", "m + 1", m=f"m{n}"), step(f"top{n}", "max", x=f"r{n}")]
        body.append(step(f"m{n + 1}", "assign", x=f"m{n}", value=f"top{n}", **place))
    body += [step("head", "slice", x="x", stop=6)]
    body += [step("seen", "sort" if recording == "record" else "transpose", x="head")]
    steps = [loop(40, {"x": "arr_x"}, body, {"x": "m4"}, collect=["seen"])]
    plan = make_plan(Pipeline.parse({"steps": steps}, 99), {"arr_x": Layout.of(start).spec}).plan
    assert any(node.options.get("in_place") for node in walk(plan.nodes))

    last, seen = both_ways(backend, steps, ["loop.x", "loop.seen"], {"arr_x": start})
    x = start
    for row in seen:
        assert row == (sorted if recording == "record" else list)(x[:6])
        x = x + 1
        for n in range(4):
            x[n] = (x + 1).max()
    assert last == x.tolist()
    assert recording in recordings


def test_rows_variances_and_reshapes_fuse_in_replayed_passes(backend, recordings):
    """The values are small integers, and their counts powers of two, so nothing is rounded."""
    rng = np.random.default_rng(2)
    table, picks = rng.integers(4, size=(16, 64)).astype("float32"), rng.integers(16, size=1024)
    body = [
        step("rows", "gather", x="arr_table", indices=["picks"]),
        expr("scaled", "2 * rows", rows="rows"),
        step("spread", "var", x="scaled", axes=[1]),
        expr("squares", "p * p", p="picks"),
        step("square", "reshape", x="squares", shape=[32, 32]),
        step("top", "argmax", x="square", axis=0),
        expr("moved", "(3 * p + i) % 16", p="picks", i="index"),
    ]
    steps = [loop(20, {"picks": "arr_picks"}, body, {"picks": "moved"}, collect=["spread", "top"])]
    stored = {"arr_table": table, "arr_picks": picks}
    found = both_ways(backend, steps, ["loop.spread", "loop.top"], stored)
    for index, (spread, top) in enumerate(zip(*found, strict=True)):
        assert spread == (2 * table[picks]).var(1, float).tolist()
        assert top == picks.reshape(32, 32).argmax(0).tolist()
        picks = (3 * picks + index) % 16
    assert "record_passes" in recordings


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
@pytest.mark.parametrize(
    "modulus",
    [2**9001 - 1, 2**200_003 - 1, 2**2**17 + 1, 3**70_000, -(6**4000)],
    ids=["one block", "2^n - 1", "2^n + 1", "odd", "negative"],
)
def test_squarings_modulo_a_long_number_are_replayed(backend, recordings, modulus):
    steps = [
        {"id": "square", "bigint_mulmod": {"a": "s", "b": "s", "modulus": hex(modulus)}},
        {"id": "less", "bigint_sub": {"a": "square", "b": 2}},
    ]
    start = {"id": "start", "bigint_shift": {"a": 4, "bits": 0}}
    expected = mpz(4)
    for _ in range(100):
        expected = expected**2 % modulus - 2
    steps = [start, loop(100, {"s": "start"}, steps, {"s": "less"})]
    assert both_ways(backend, steps, ["loop.s"]) == [expected]
    assert "record_passes" in recordings


@pytest.mark.gpu
def test_a_long_modulus_may_change_from_pass_to_pass(backend):
    """The two have one length, so the state looks settled. What is kept for each must follow it."""
    moduli, expected = [2**9001 - 1, 2**9001 - 3], mpz(3)
    for index in range(50):
        expected = expected**2 % moduli[index % 2]
    starts = {"s": 3, "m": moduli[0], "other": moduli[1]}
    steps = [step(f"first_{k}", "bigint_shift", a=hex(x), bits=0) for k, x in starts.items()]
    body = [step("square", "bigint_mulmod", a="s", b="s", modulus="m")]
    state, following = (
        {k: f"first_{k}" for k in starts},
        {"s": "square", "m": "other", "other": "m"},
    )
    assert both_ways(backend, [*steps, loop(50, state, body, following)], ["loop.s"]) == [expected]


@pytest.mark.gpu
@pytest.mark.parametrize("name", CATALOGUE)
def test_every_op_gives_the_same_in_a_long_loop(backend, name):
    """Its dense operands are states, so that it stays inside. It may or may not be recorded."""
    op, dense = CATALOGUE[name], [d for d in CATALOGUE[name].dtypes if d is not DType.BIGINT]
    for dtype in dense[-1:]:
        for case in list(CASES[name](name, dtype.value, np.random.default_rng(1)))[:3]:
            fields = case.fields | ({"seed": 1} if op.draws and "seed" in case.fields else {})
            arrays = {k: v for k, v in fields.items() if getattr(v, "ndim", 0)}
            if op.draws or any(op.is_group(k) for k in op.operand_fields()):
                continue
            refs = {k: f"arr_{k}" if issparse(v) else f"s_{k}" for k, v in arrays.items()}
            request = {k: refs.get(k) or plain(v) for k, v in fields.items()}
            state = {f"s_{k}": f"arr_{k}" for k, v in arrays.items() if not issparse(v)}
            made = f"made.{op.outputs[0]}"
            is_sparse = issparse(next(iter(run_locally(backend, name, fields).values())))
            kept = {"sparse_to_dense": {"a": made}} if is_sparse else {"transpose": {"x": made}}
            steps = [{"id": "made", name: request}, {"id": "kept", **kept}]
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
