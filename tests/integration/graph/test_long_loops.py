"""Loops of hundreds of passes, which a GPU replays from recordings, beside NumPy."""

import numpy as np
import pytest

from support.interpreter import assert_same_bits, calc, interpret, loop, step
from support.local import run_locally, run_steps
from teleflop import TeleflopError, TeleflopWarning
from teleflop.graph import Pipeline

PASSES = 331  # a prime, so that some are left after the last whole recording
RNG = np.random.default_rng(1)
STORED = {
    "arr_u": RNG.standard_normal((67, 67), np.float32),
    "arr_f": np.asfortranarray(RNG.standard_normal((67, 67), np.float32)),
    "arr_tiny": np.finfo(np.float32).smallest_normal * RNG.standard_normal(1000, np.float32),
    "arr_words": RNG.integers(2**32, size=5000, dtype=np.uint32),
    "arr_series": RNG.standard_normal((PASSES, 5)),
    "arr_permutation": np.eye(5)[[1, 2, 0, 4, 3]],
    "arr_row": RNG.standard_normal(5),
    "arr_none": np.zeros((3, 0)),
    "arr_one": np.array(1.0),
}


def rolled(id, x, cut, axis=0):
    parts = [
        step(f"{id}_{end}", "slice", x=x, axis=axis, **{end: cut}) for end in ("start", "stop")
    ]
    return [*parts, step(id, "concatenate", arrays=[each["id"] for each in parts], axis=axis)]


def padded_difference(mode):
    return {
        "state": {"u": "arr_u"},
        "next": {"u": "new"},
        "steps": [
            step("wide", "pad", x="u", before=[0, 1], after=[0, 1], mode=mode),
            step("left", "slice", x="wide", axis=1, stop=-2),
            step("right", "slice", x="wide", axis=1, start=2),
            calc("new", "u + 0.2 * (l + r - 2 * u)", u="u", l="left", r="right"),
        ],
    }


IDLE = [calc("idle", "i + 1", i="index")]
LOOPS = {
    **{f"{mode} padding": padded_difference(mode) for mode in ("constant", "edge", "reflect")},
    "subnormals diffuse round a ring": {
        "state": {"u": "arr_tiny"},
        "next": {"u": "new"},
        "steps": [
            *rolled("l", "u", 1),
            *rolled("r", "u", -1),
            calc("new", "(l + r + u) / 3", l="l", r="r", u="u"),
        ],
    },
    "a state meets its own transpose": {
        "state": {"u": "arr_f"},
        "next": {"u": "new"},
        "steps": [
            step("t", "transpose", x="u"),
            step("flipped", "slice", x="t", axis=0, step=-1),
            calc("new", "0.6 * f + 0.8 * u / (1 + abs(u))", f="flipped", u="u"),
        ],
    },
    "a state becomes its transpose": {
        "state": {"u": "arr_u"},
        "next": {"u": "t"},
        "steps": [step("t", "transpose", x="u")],
    },
    "states only change places": {
        "state": {"a": "arr_u", "b": "arr_f", "c": "arr_u"},
        "next": {"a": "b", "b": "c", "c": "a"},
        "steps": IDLE,
    },
    "a wave keeps its last two states": {
        "state": {"old": "arr_words", "now": "arr_words"},
        "next": {"old": "now", "now": "new"},
        "steps": [*rolled("r", "now", 7), calc("new", "3 * r + n - o", r="r", n="now", o="old")],
    },
    "two states take one value, and others a fixed one or the index": {
        "state": {"a": "arr_u", "b": "arr_f", "c": "arr_u", "fixed": "arr_f", "i": "zero"},
        "next": {"a": "new", "b": "new", "c": "arr_f", "i": "index"},
        "steps": [calc("new", "a * 0.5 - b * 0.25 + c + f", a="a", b="b", c="c", f="fixed")],
    },
    "the index picks a row": {
        "state": {"x": "arr_row"},
        "next": {"x": "new"},
        "collect": ["new", "row", "odd"],
        "steps": [
            step("row", "take", x="arr_series", indices="index", axis=0),
            calc("odd", "i % 2 == 1", i="index"),
            calc("new", "where(odd, x / (i + 1), x) + r", odd="odd", x="x", i="index", r="row"),
        ],
    },
    "what is collected is a view of the state, or the same in every pass": {
        "state": {"u": "arr_u"},
        "next": {"u": "new"},
        "collect": ["t", "same"],
        "steps": [
            step("t", "transpose", x="u"),
            calc("same", "x * 2", x="arr_one"),
            calc("new", "u + s", u="u", s="arr_f"),
        ],
    },
    "a library call stands between kernels": {
        "state": {"x": "arr_row"},
        "next": {"x": "new"},
        "steps": [
            calc("more", "x + r", x="x", r="arr_row"),
            step("image", "gemv", a="arr_permutation", x="more"),
            calc("sizes", "abs(x)", x="image"),
            step("largest", "max", x="sizes"),
            calc("new", "x / m", x="image", m="largest"),
        ],
    },
    "a state is empty": {
        "state": {"none": "arr_none", "x": "arr_one"},
        "next": {"none": "more", "x": "new"},
        "collect": ["more"],
        "steps": [
            calc("more", "n + x", n="none", x="x"),
            step("total", "sum", x="more"),
            calc("new", "x * 1.01 + t", x="x", t="total"),
        ],
    },
    **{
        f"an inner loop {how}": {
            "state": {"w": "arr_words"},
            "next": {"w": "inner.v"},
            "collect": ["inner.iterations"],
            "steps": [
                step("i", "cast", x="index", dtype="uint32"),
                loop(
                    "inner",
                    [
                        step("j", "cast", x="index", dtype="uint32"),
                        *rolled("r", "v", -1),
                        calc("new", "r * 5 + v + i * j", r="r", v="v", i="i", j="j"),
                        calc("done", "j >= i % 3", i="i", j="j"),
                    ],
                    times=4,
                    state={"v": "w"},
                    next={"v": "new"},
                    **until,
                ),
            ],
        }
        for how, until in [("runs all its passes", {}), ("stops by itself", {"until": "done"})]
    },
}


def run(backend, steps, outputs, **options):
    return run_steps(
        backend, Pipeline.parse({"steps": steps}, 99).steps, STORED, outputs, **options
    )


@pytest.mark.parametrize("name", LOOPS)
def test_a_long_loop_gives_the_bits_that_numpy_gives(backend, name):
    zero = step("zero", "full", shape=[], value=0, dtype="int64")
    steps = [zero, loop("l", times=PASSES, **LOOPS[name])]
    expected = interpret(steps, STORED)
    for optimize in (False, True):
        for ref, actual in run(backend, steps, list(expected), optimize=optimize).items():
            assert_same_bits(actual, expected[ref], f"{ref}, {optimize=}")


@pytest.mark.parametrize("generator", ["philox", "xorwow", "mt19937", "sobol32"])
@pytest.mark.parametrize("inner", [1, 3])
def test_the_passes_of_a_loop_draw_one_stream(backend, generator, inner):
    fields = {"dtype": "float32", "generator": generator} | (
        {} if "sobol" in generator else {"seed": 5}
    )
    body = [step("u", "random", shape=[7, 2], **fields), calc("y", "2 * u - 1", u="u")]
    if inner > 1:
        body = [loop("inner", body, times=inner, collect=["y"])]
    kept = "inner.y" if inner > 1 else "y"
    steps = [loop("l", body, times=PASSES, collect=[kept])]
    stream = run_locally(backend, "random", {"shape": [PASSES * inner * 7, 2], **fields})["result"]
    assert_same_bits(run(backend, steps, [f"l.{kept}"])[f"l.{kept}"].reshape(-1, 2), 2 * stream - 1)


def test_a_loop_of_normal_draws_and_transforms_is_the_same_optimised(backend):
    body = [
        step("z", "random", shape=[67, 67], dtype="float32", distribution="normal", seed=2),
        calc("kicked", "0.9 * u + sin(z)", u="u", z="z"),
        step("spectrum", "fft", x="kicked", axes=[0, 1]),
        calc("new", "(real(s) - imag(s)) / 67", s="spectrum"),
    ]
    steps = [loop("l", body, times=PASSES, state={"u": "arr_u"}, next={"u": "new"})]
    plain, optimised = (
        run(backend, steps, ["l.u"], optimize=each)["l.u"] for each in (False, True)
    )
    assert np.linalg.norm(optimised - plain) < 1e-4 * np.linalg.norm(plain)  # FFTs only round alike


@pytest.mark.parametrize("passes", [1, 2, 3, 4, 32, 33, 34, 200, PASSES])
def test_a_loop_stops_after_the_very_pass_that_meets_until(client, passes):
    p = client.pipeline()
    with p.repeat(PASSES, x=np.zeros(100)) as counting:
        counting.x += 1
        history = counting.collect(counting.x[::50])
        counting.until(np.where(counting.x.max() == passes, 0.5, np.nan))
    x, iterations, rows = p.run(counting.x, counting.iterations, history)
    assert x.tolist() == [passes] * 100
    assert (iterations, rows.tolist()) == (passes, [[n + 1] * 2 for n in range(passes)])


def test_a_long_loop_that_never_meets_until_warns(client):
    p = client.pipeline()
    with p.repeat(PASSES, x=0.0) as counting:
        counting.x += 1
        counting.until(counting.x < 0)
    with pytest.warns(TeleflopWarning, match=f"after {PASSES} passes"):
        assert p.run(counting.x) == PASSES


@pytest.mark.parametrize("stops", [False, True])
def test_a_late_pass_fails_its_job_unless_the_loop_has_stopped(client, stops):
    p = client.pipeline()
    table = p.array(np.arange(200.0))
    with p.repeat(PASSES, total=0.0) as adding:
        adding.total += table[adding.index]
        if stops:
            adding.until(adding.index == 199)
    if stops:
        assert p.run(adding.total) == 199 * 200 / 2
    else:
        with pytest.raises(TeleflopError, match="out of range"):
            p.run(adding.total)


def test_a_big_integer_may_grow_late_in_a_long_loop(client):
    p, expected = client.pipeline(), 1
    with p.repeat(PASSES, n=p.array(1, "bigint")) as growing:
        growing.n = growing.n * 3 + 1
    for _ in range(PASSES):
        expected = expected * 3 + 1
    assert p.run(growing.n) == expected


@pytest.mark.parametrize(("size", "passes"), [(50, 1), (50, 100), (30_000, 20), (300_000, 1)])
def test_a_program_that_comes_again_reads_its_new_arrays_and_scalars(client, size, passes):
    """It has enough separate steps for a GPU to record them."""

    def program(x, rate):
        for _ in range(4):
            x = np.roll(x, 1, 0) * rate + x / abs(x).max()
        return x

    jobs = []
    for turn, rate in enumerate([0.5] * 5 + [0.25, 0.5, -0.5]):
        p, expected = client.pipeline(), np.random.default_rng(turn).random(size, np.float32)
        with p.repeat(passes, x=expected) as again:
            again.x = program(again.x, rate)
        job = p.submit(program(again.x, rate))
        for _ in range(passes + 1):
            expected = program(expected, rate)
        jobs.append((job, expected))
    for turn, (job, expected) in enumerate(jobs):
        (output,) = job.wait().outputs.values()
        assert_same_bits(output.numpy(), expected, f"run {turn}")
