"""One long-lived worker runs every op in random order, and every element is as the CPU's.

This finds what one job leaves behind for another. SOAK_SEED picks another run.
"""

import contextlib
import multiprocessing
import os
import random
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy.sparse import issparse

from e2e.soak.jobs import MAKERS, Data, doomed
from support import suspended, until
from support.local import fetched, run_locally
from teleflop import Client
from teleflop.errors import Cancelled, TeleflopError
from teleflop.ops import CATALOGUE
from teleflop_worker.backends.cpu.backend import CpuBackend
from workloads import WORKLOADS

SEED = int(os.environ.get("SOAK_SEED", "1"))
FAILURE, CANCEL, LOOP, CHAIN = "a failure", "a cancel", "a loop", "a chain"
CALL, ECHO = "a call", "an echo"
ECHO_BYTES = [(64, 2**16), (2**18, 5 * 2**20), (7 * 2**20, 40 * 2**20)]
"""Through Redis, through shared memory in one stream, and in parts."""
SHARED = {}


def test_every_op_is_soaked():
    assert MAKERS.keys() == CATALOGUE.keys()


def test_a_worker_is_as_right_after_any_jobs_as_when_fresh(
    start_service, device, long, record_property
):
    count, size = (2000, 2**20) if long else (len(MAKERS), 2**14 if device == "cpu" else 2**19)
    cores = len(os.sched_getaffinity(0))
    service = start_service(TELEFLOP_GATEWAYS=str(1 + cores // 4))
    worker, dice = service.worker(), random.Random(SEED)
    order = (list(MAKERS) * count)[:count] + [FAILURE, CANCEL] * (count // 20)
    order += [LOOP, CHAIN] * max(len(WORKLOADS), count // 20)
    order += [CALL, ECHO] * (calls := count // 6)
    dice.shuffle(order)

    spawn = multiprocessing.get_context("spawn")
    shared = (service.url, service.redis_url, size, spawn.Value("i"), spawn.Condition())
    with ProcessPoolExecutor(2 * cores - 1, spawn, join, shared) as pool:  # Many wait their turn.
        outcomes = list(pool.map(take_turn, range(len(order)), order))
    wrong = [each for each in outcomes if isinstance(each, str)]
    assert not wrong, "\n".join(wrong)
    assert service.worker().pid == worker.pid

    totals = sum(outcomes, Counter())
    assert totals["succeeded"] >= count
    assert totals["failed"] == count // 20
    assert totals["cancelled"]
    assert totals["calls"] == calls
    assert all(totals[f"echoes from {least} bytes"] for least, _ in ECHO_BYTES)
    record_property("soak", dict(totals))


def join(url, redis_url, size, turn, moved):
    warnings.simplefilter("ignore")
    SHARED.update(
        client=Client(url), cpu=CpuBackend(), size=size, turn=turn, moved=moved, redis_url=redis_url
    )


def take_turn(index, op):
    """What was counted, or else what went wrong."""
    try:
        return TURNS.get(op, compare)(index, op)
    except Exception as error:
        return f"job {index}, {op}: {error!r}"[:400]
    finally:
        if SHARED["turn"].value <= index:
            with in_order(index):
                pass


@contextlib.contextmanager
def in_order(index):
    """Operands are made side by side, but the jobs are queued as the seed says."""
    turn, moved = SHARED["turn"], SHARED["moved"]
    with moved:
        moved.wait_for(lambda: turn.value == index)
        try:
            yield
        finally:
            turn.value += 1
            moved.notify_all()


@contextlib.contextmanager
def submitted(index, op, fields):
    client, uploads = SHARED["client"], []

    def stored(value):
        is_batch = isinstance(value, list) and type(value[0]) is int and value[0].bit_length() > 64
        if not (is_batch or issparse(value) or (isinstance(value, np.ndarray) and value.ndim)):
            return value
        uploads.append(client.upload(value))
        return uploads[-1]

    sent = {name: stored(value) for name, value in fields.items()}
    with in_order(index):
        job = client.submit(op, **sent)
    yield job
    for each in (job, *uploads):
        each.delete()


def compare(index, op):
    case = MAKERS[op](op, data := Data([SEED, index], op, SHARED["size"]))
    with submitted(index, op, case.fields) as job:
        expected = case.comparable(run_locally(SHARED["cpu"], op, case.fields))
        outputs = job.wait().outputs
        actual = {name: fetched(output) for name, output in outputs.items()}
    check(op, case, data, actual, expected)
    nbytes = sum(each._spec.nbytes for each in outputs.values())
    return Counter({"succeeded": 1, "output MiB": round(nbytes / 2**20)})


def call(index, _):
    """Any op, with operands that come with it. Calls overlap each other, and the jobs."""
    op = random.Random(f"{SEED} {index}").choice(list(MAKERS))
    case = MAKERS[op](op, data := Data([SEED, index], op, SHARED["size"]))
    expected = run_locally(SHARED["cpu"], op, case.fields)
    with in_order(index):
        pass
    answer = getattr(SHARED["client"], op)(**case.fields)
    values = answer._asdict() if isinstance(answer, tuple) else dict.fromkeys(expected, answer)
    actual = {name: as_array(value) for name, value in values.items()}
    check(op, case, data, actual, case.comparable(expected))
    return Counter(calls=1)


def as_array(value):
    if issparse(value):
        return value
    return np.array(value, object) if isinstance(value, int | list) else np.asarray(value)


def echo(index, _):
    """Fresh arrays come back reversed, so one stale byte shows. They start and end anywhere."""
    rng = np.random.default_rng([SEED, index])
    least, most = ECHO_BYTES[index % len(ECHO_BYTES)]
    shares = rng.dirichlet(np.ones(rng.integers(1, 5))) * rng.integers(least, most)
    dtypes = map(np.dtype, rng.choice(["u1", "i2", "f4", "f8", "c16"], len(shares)))
    arrays = [
        rng.integers(1, 2**24, 1 + int(share) // dtype.itemsize, np.int32).astype(dtype)
        for share, dtype in zip(shares, dtypes, strict=True)
    ]
    p = SHARED["client"].pipeline()
    outputs = [p.array(array)[::-1] for array in arrays]
    with in_order(index):
        pass
    answer = p.run(*outputs)
    for actual, array in zip(answer if len(arrays) > 1 else [answer], arrays, strict=True):
        np.testing.assert_array_equal(actual, array[::-1], strict=True)
    return Counter({f"echoes from {least} bytes": 1})


def check(op, case, data, outputs, expected):
    actual = case.comparable(dict(outputs))
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (value.dtype, value.shape)
        off = epsilons_apart(actual[name], value)
        assert off <= case.epsilons, f"{op} {name} in {data.dtype} is off by {off:.3g} epsilons"


def epsilons_apart(actual, expected):
    if np.array_equal(actual, expected):
        return 0
    if expected.dtype.kind not in "fc":
        return np.inf
    wide = np.result_type(expected.dtype, np.float32)
    error = np.abs(actual.astype(wide) - expected).max() / np.abs(expected).max()
    return float(error) / float(np.finfo(expected.dtype).eps)


def fail(index, _):
    op, fields = doomed(Data([SEED, index], "solve", SHARED["size"]))
    with submitted(index, op, fields) as job:
        with pytest.raises(TeleflopError) as expected:
            run_locally(SHARED["cpu"], op, fields)
        until(lambda: job.refresh().status == "failed", 600)
        assert job.error.code == expected.value.code != "internal_error"
    return Counter(failed=1)


def cancel(index, _):
    """While it is queued, because to cancel a running job ends its worker."""
    with in_order(index), suspended(SHARED["redis_url"]):
        job = SHARED["client"].submit("full", shape=[SHARED["size"]], value=1.0)
        job.cancel()
    with pytest.raises(Cancelled):
        job.wait()
    return Counter(cancelled=1)


def loop(index, _):
    """A GPU records it, among all that other jobs have left."""
    workload = list(WORKLOADS.values())[index % len(WORKLOADS)].make(small=True)
    p = SHARED["client"].pipeline()
    answer = workload.written(p, workload.operands)
    with in_order(index):
        job = p.submit(answer)
    [output] = job.wait().outputs.values()
    assert workload.agree(output.numpy()[()], workload.on_numpy()), workload.title
    return Counter(pipelines=1)


def chain(index, _):
    """One plan with new inputs, whose recording outlasts the jobs in between."""
    x = np.random.default_rng([SEED, index]).standard_normal((60, 60))
    p = SHARED["client"].pipeline()
    lazy = p.array(x)
    for _ in range(4):
        lazy = p.ifft(x=p.fft(x=lazy @ np.eye(60), axes=[1]), axes=[1]).real + 1
    with in_order(index):
        job = p.submit(lazy)
    [output] = job.wait().outputs.values()
    np.testing.assert_allclose(output.numpy(), x + 4, 0, 1e-13)
    return Counter(pipelines=1)


TURNS = {FAILURE: fail, CANCEL: cancel, LOOP: loop, CHAIN: chain, CALL: call, ECHO: echo}
