"""The runner in this process, on a real folder."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from greenlet import GreenletExit

from support.interpreter import calc, loop, step
from support.local import poisoned
from teleflop.errors import Unavailable
from teleflop.graph import Pipeline, make_plan
from teleflop.jobs import ARRAY_PREFIX, new_id
from teleflop.queue.worker import Claim
from teleflop.settings import Limits
from teleflop.storage.folder import Folder
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime import loops
from teleflop_worker.runtime.runner import Runner


class FlakyFolder(Folder):
    """Cannot be reached for reading, or for writing, as `away` says."""

    away = ""

    def read_part(self, *args):
        if self.away == "read":
            raise Unavailable("The store is away.")
        return super().read_part(*args)

    def write_part(self, *args):
        if self.away == "write":
            raise Unavailable("The store is away.")
        return super().write_part(*args)


@pytest.fixture
def folder(tmp_path):
    return FlakyFolder(tmp_path)


@pytest.fixture
def runner(backend, folder):
    return Runner(backend, folder, None)


def ignore(_):
    pass


def stored(folder, array):
    return folder.put(new_id(ARRAY_PREFIX), array, ignore)


def claim_of(op, *arrays, **fields):
    return claim_of_steps([{"id": "only", op: fields}], None, *arrays)


def claim_of_steps(steps, outputs, *arrays):
    inputs = {array.ref: array for array in arrays}
    specs = {ref: array.layout.spec for ref, array in inputs.items()}
    pipeline = Pipeline.parse({"steps": steps, "outputs": outputs}, 100)
    plan, refs, packed = make_plan(pipeline, specs, Limits())
    inputs = {ref: inputs[ref] for ref in refs}
    return Claim("job_1", plan.json, inputs, bytes(packed), [], ignore, ignore, ignore)


@pytest.mark.parametrize("away", ["read", "write"])
def test_a_claim_can_be_run_again_once_the_store_is_back(runner, folder, away):
    x = stored(folder, np.arange(20_000.0))
    claim, folder.away = claim_of("scal", x, alpha=2, x=x.ref), away
    with pytest.raises(Unavailable):
        runner.perform(claim)
    folder.away = ""
    _, [result] = runner.perform(claim)
    np.testing.assert_array_equal(folder.get(result), np.arange(0, 40_000, 2))
    assert set(runner.resident()) == {x.ref, result.ref}


def test_counts_are_of_arrays_with_parts_and_start_again_when_taken(runner, folder):
    x, alpha = stored(folder, np.ones(20_000)), stored(folder, np.array(2.0))
    for _ in range(3):
        runner.perform(claim_of("scal", x, alpha, alpha=alpha.ref, x=x.ref))
    counts = {"hits": 2, "misses": 1, "loaded_bytes": 160_000, "stored_bytes": 480_000}
    assert runner.take_counts() == counts
    assert runner.take_counts() == dict.fromkeys(counts, 0)


@pytest.mark.parametrize(
    ("errors", "code"),
    [
        ([MemoryError()], None),
        ([np.linalg.LinAlgError("status 7")], None),
        ([MemoryError()] * 2, "out_of_memory"),
        ([np.linalg.LinAlgError("status 7")] * 2, "library_failed"),
    ],
)
def test_a_library_that_fails_gets_a_second_try_with_all_the_memory(
    runner, folder, backend, monkeypatch, errors, code
):
    def transform(*args):
        if left:
            raise left.pop()
        return real(*args)

    old, real, left = stored(folder, np.ones(20_000)), backend.fft.transform, list(errors)
    runner.perform(claim_of("asum", old, x=old.ref))
    monkeypatch.setattr(backend.fft, "transform", transform)
    report, _ = runner.perform(claim_of("fft", x=[1, 2]))
    assert (report.error and report.error["code"], runner.resident()) == (code, [])


def test_the_second_try_writes_what_was_kept_and_reads_its_input_back(
    runner, folder, backend, monkeypatch
):
    def transform(*args):
        if not written:
            raise MemoryError
        return real(*args)

    def keeping(claim):
        return replace(
            claim, keeps_outputs=True, persist=lambda ref: written.append(runner.write(ref))
        )

    written, real = [], backend.fft.transform
    _, [x] = runner.perform(keeping(claim_of("full", shape=[2**14], value=2.0)))
    monkeypatch.setattr(backend.fft, "transform", transform)
    _, [y] = runner.perform(keeping(claim_of("rfft", x, x=x.ref)))
    assert (x.durable, y.durable, [array.ref for array in written]) == (False, False, [x.ref])
    np.testing.assert_allclose(folder.get(runner.write(y.ref)), [2**15] + [0] * 2**13, atol=1e-9)


def test_an_array_stays_kept_while_the_store_is_away(runner, folder):
    claim = replace(claim_of("full", shape=[2**14], value=2.0), keeps_outputs=True)
    (_, [x]), folder.away = runner.perform(claim), "write"
    with pytest.raises(Unavailable):
        runner.write(x.ref)
    folder.away = ""
    np.testing.assert_array_equal(folder.get(runner.write(x.ref)), np.full(2**14, 2.0))


def results(runner, folder, claim):
    report, arrays = runner.perform(claim)
    assert report.error is None
    return [folder.get(array).tolist() for array in arrays]


def expression(name, expr, **args):
    return {"id": name, "elementwise": {"expr": expr, "args": args}}


def test_jobs_with_one_plan_share_neither_constants_nor_their_place_in_a_stream(runner, folder):
    def claim(factor):
        steps = [
            {"id": "u", "random": {"shape": [3], "seed": 1}},
            expression("scaled", "u * k", u="u", k="k"),
            {"id": "product", "dot": {"x": "k", "y": [1, 1, 1]}},  # k is cast once.
        ]
        loop = {"times": 2, "steps": steps, "collect": ["scaled", "product"]}
        k = {"id": "k", "full": {"shape": [3], "value": factor, "dtype": "int32"}}
        return claim_of_steps([k, {"id": "loop", "repeat": loop}], ["loop.scaled", "loop.product"])

    assert claim(2).plan == claim(4).plan
    stream = np.array(results(runner, folder, claim_of("random", shape=[2, 3], seed=1))[0])
    assert results(runner, folder, claim(2)) == [(2 * stream).tolist(), [6, 6]]
    assert results(runner, folder, claim(4)) == [(4 * stream).tolist(), [12, 12]]


@pytest.mark.parametrize("length", [0, 1, 5, 8192, 8193, 1_500_001])
@pytest.mark.parametrize("order", "CF")
def test_what_is_stored_holds_nothing_that_was_left_in_memory(backend, folder, length, order):
    values = np.arange(3.0 * length).reshape((length, 3), order=order)
    x, runner = stored(folder, values), Runner(backend, folder, 0)
    for poison in (0xFF, 0x5A):
        with poisoned(backend, poison):
            claim = claim_of("elementwise", x, expr="x + y", args={"x": x.ref, "y": [1, 2, 3]})
            _, [result] = runner.perform(claim)
        np.testing.assert_array_equal(folder.get(result), np.add(values, [1, 2, 3]))


def counting(until, times, *more):
    """Adds 1 to x on every pass, and then takes the `more` steps."""
    steps = [expression("y", "x + 1", x="x"), expression("done", until, y="y"), *more]
    loop = {"state": {"x": 0.0}, "times": times, "steps": steps, "next": {"x": "y"}}
    return {"id": "loop", "repeat": loop | {"until": "done", "collect": ["y"]}}


@pytest.fixture
def eager(monkeypatch):
    """Every pass counts as short, however busy this machine is."""
    monkeypatch.setattr(loops, "_SHORT_PASS_SECONDS", 1000)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("last", [1, 2, 3, 7, 8, 9])
def test_a_loop_ends_at_the_very_pass_in_which_until_holds(runner, folder, last):
    outputs = ["loop.x", "loop.iterations", "loop.y"]
    report, arrays = runner.perform(claim_of_steps([counting(f"y == {last}", 8)], outputs))
    passes = min(last, 8)
    assert [folder.get(a).tolist() for a in arrays] == [passes, passes, [*range(1, passes + 1)]]
    assert [warning.code for warning in report.warnings] == ["not_converged"] * (last > 8)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    "steps",
    [
        [{"id": "t", "take": {"x": [1, 2, 3, 4, 5], "indices": "index"}}],
        [
            expression("n", "i * 30", i="index"),
            {"id": "f", "full": {"shape": [2], "value": "n", "dtype": "int8"}},
        ],
    ],
    ids=["on the device", "on the host"],
)
def test_a_pass_after_the_last_cannot_fail_the_job(runner, folder, steps):
    def claim(last):
        return claim_of_steps([counting(f"y == {last}", 99, *steps)], ["loop.iterations"])

    assert results(runner, folder, claim(5)) == [5]
    assert runner.perform(claim(6))[0].error


@pytest.mark.usefixtures("eager")
def test_a_pass_after_the_last_draws_no_random_numbers(runner, folder):
    inner = counting("y == 4", 99, {"id": "u", "random": {"shape": [], "seed": 1}})
    inner["repeat"] |= {"state": {"x": 0.0, "last": 0.0}, "next": {"x": "y", "last": "u"}}
    outer = {"id": "outer", "repeat": {"times": 2, "steps": [inner], "collect": ["loop.last"]}}
    stream = results(runner, folder, claim_of("random", shape=[8], seed=1))[0]
    assert results(runner, folder, claim_of_steps([outer], None))[-1] == stream[3::4]


@pytest.mark.parametrize(("index", "is_dropped"), [(0, True), (9, True), (9, False)])
def test_a_job_that_is_dropped_or_fails_frees_its_values_at_once(
    runner, monkeypatch, index, is_dropped
):
    def give_way(fraction):
        if is_dropped and fraction > 0.6:
            raise GreenletExit

    def remembered(*args):
        contexts.add(context := Context(*args))
        return context

    body = [calc("at", f"i * 0 + {index}", i="index"), step("y", "take", x=[1], indices="at")]
    claim = claim_of_steps([loop("l", body, times=8, collect=["y"])], ["l.y"])
    claim, contexts = (
        replace(claim, give_way=give_way, should_give_way=lambda: True),
        weakref.WeakSet(),
    )
    monkeypatch.setattr("teleflop_worker.runtime.runner.Context", remembered)
    gc.disable()
    try:
        if is_dropped:
            with pytest.raises(GreenletExit):
                runner.perform(claim)
        else:
            assert runner.perform(claim)[0].error["step"] == "l/y"
        assert not contexts
    finally:
        gc.enable()
