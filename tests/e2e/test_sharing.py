"""Jobs side by side, in real workers. No test is timed: a long job here never ends by itself."""

import sys

import numpy as np
import psutil
import pytest

import teleflop
from support import Service, until
from support.faults import Stall, answer, running
from teleflop import Client, errors
from teleflop.db.api_keys import ApiKeys

FOREVER = 10**9


@pytest.fixture(scope="module")
def single(device, tmp_path_factory):
    """One process, so every job must share it."""
    with Service(tmp_path_factory.mktemp("single"), device) as service:
        yield service


@pytest.fixture
def gpu(single):
    yield single.client
    for job in single.client.jobs():
        job.delete()


@pytest.fixture
def paired(start_service):
    service = start_service(TELEFLOP_SPARE="true")
    await_spare(service)
    return service


def await_spare(service):
    """Until a job has run in each process."""
    stall = Stall(service)
    job = stall.submit()
    assert service.client.gemm(a=[[2]], b=[[3]]) == 6
    stall.release()
    assert answer(job) == 20_000


def endless(gpu, *, is_nested=False, **options):
    p = gpu.pipeline()
    with p.repeat(FOREVER, x=np.zeros(4)) as loop:
        if is_nested:
            with p.repeat(FOREVER, y=loop.x) as inner:
                inner.y = inner.y + 1
        loop.x = (inner.y if is_nested else loop.x) + 1
    job = p.submit(loop.x, **options)
    until(lambda: job.refresh().status != "queued")
    return job


def walk(gpu, generator, seed, times, **options):
    """Random streams, a big integer, collected rows and `until`, all of which must stay its own."""
    p = gpu.pipeline()
    with p.repeat(times, x=np.zeros(300), n=p.array(seed, "bigint")) as loop:
        noise = p.random(shape=[300], generator=generator, seed=seed).result
        loop.x = loop.x * 0.999 + noise
        loop.n = (loop.n * 3 + 1) % (2**521 - 1)
        sums = loop.collect(loop.x.sum())
        loop.until(loop.x.max() > 1e9)
    return p.submit(loop.x, loop.n, sums, **options)


def results(job):
    with pytest.warns(teleflop.TeleflopWarning, match="until was still false"):
        return [np.asarray(each.numpy()).tolist() for each in job.wait(120).outputs.values()]


@pytest.mark.parametrize("is_nested", [False, True])
def test_short_jobs_pass_a_long_one_whose_cancel_costs_no_worker_and_no_array(
    single, gpu, is_nested
):
    worker, kept = single.worker(), gpu.asarray(np.ones(20_000)) + 1
    teleflop.compute(kept)
    (ref,) = (array.ref for array in gpu.arrays() if not array.durable)
    long = endless(gpu, is_nested=is_nested)
    for n in range(5):
        assert gpu.gemm(a=[[n]], b=[[3]]) == 3 * n
    assert float(kept.sum()) == 40_000
    assert (long.refresh().status, long.attempts) == ("running", 1)
    assert single.api.get("/v1/queue")["running"] == 1
    long.cancel()
    until(lambda: gpu.workers()[0]["state"] == "idle")
    assert gpu.array(ref).numpy().sum() == 40_000
    assert single.worker() == worker


def test_a_timeout_between_steps_costs_no_worker_and_reports_its_time(single, gpu):
    worker, job = single.worker(), endless(gpu, timeout=0.5)
    with pytest.raises(errors.TimedOut):
        job.wait(60)
    assert job.timings["compute_ms"] >= 500
    until(lambda: gpu.workers()[0]["state"] == "idle")
    assert single.worker() == worker


def test_a_job_that_fails_reports_its_timings(gpu):
    with pytest.raises(errors.SingularMatrix):
        (job := gpu.submit("inv", a=[[1, 2], [2, 4]])).wait()
    assert min(job.timings["load_ms"], job.timings["compute_ms"]) > 0
    assert job.timings["store_ms"] == 0


@pytest.mark.parametrize("generator", ["philox", "mt19937", "xorwow"])
def test_jobs_that_take_turns_give_the_bits_that_they_give_alone(gpu, device, generator):
    if (device, generator) == ("cpu", "mt19937"):
        pytest.skip("cuRAND takes seconds to seed this one on a CPU")
    cases = {"low": (1, 3000), "normal": (1, 600), "high": (2, 300)}
    jobs = {}
    for priority, case in cases.items():
        jobs[priority] = job = walk(gpu, generator, *case, priority=priority)
        until(lambda job=job: job.refresh().progress)
        with pytest.raises(errors.TeleflopError, match="out of range"):
            gpu.take(x=[1.0], indices=gpu.upload(np.array([7])), priority="high")
    for priority, case in cases.items():
        together = results(jobs[priority])
        assert together == results(walk(gpu, generator, *case))


def test_two_keys_take_turns_with_their_long_jobs(start_service):
    service = start_service()
    first, second = (ApiKeys(service.redis_url).create(name, {}) for name in "ab")
    with Client(service.url, first) as a, Client(service.url, second) as b:
        jobs = [endless(a), endless(b)]
        for _ in range(3):
            for job in jobs:
                before = job.refresh().progress
                until(lambda job=job, before=before: job.refresh().progress > before)
        assert [(each["name"], each["job"]) for key in (a, b) for each in key.workers()] == [
            (jobs[0].worker, job.id) for job in jobs
        ]
        assert b.gemm(a=[[2]], b=[[3]]) == 6
        for job in jobs:
            job.cancel()


def test_the_spare_serves_while_its_partner_is_stuck_and_takes_its_place(paired):
    gpu, stuck = paired.client, Stall(paired).submit()
    before = {process.pid for process in running(paired, "worker")}
    (small := gpu.submit("gemm", a=[[2]], b=[[3]])).wait(60)
    assert small.worker != stuck.worker
    stuck.cancel()
    until(lambda: [worker["name"] for worker in gpu.workers()] == [small.worker])
    until(lambda: len({process.pid for process in running(paired, "worker")} - before) == 1)
    await_spare(paired)


def test_paused_jobs_go_on_in_the_spare_when_their_worker_dies(paired):
    gpu = paired.client
    jobs = [endless(gpu, priority=priority) for priority in ("low", "high")]
    assert jobs[0].worker == jobs[1].worker
    (pid,) = (each["pid"] for each in gpu.workers() if each["name"] == jobs[0].worker)
    next(each for each in running(paired, "worker") if each.pid == pid).kill()
    for job in reversed(jobs):
        until(lambda job=job: (job.refresh().status, job.attempts) == ("running", 2))
        job.cancel()


def test_a_job_that_runs_out_of_memory_beside_another_is_tried_on_an_empty_card(
    single, gpu, device
):
    if (device, sys.platform) != ("cpu", "linux"):
        pytest.skip("it limits the address space, which bounds only a CPU's memory, on Linux")
    worker, p = single.worker(), gpu.pipeline()
    with p.repeat(FOREVER, x=p.full(shape=[2**21], value=1.0)) as loop:
        loop.x = loop.x + 1
    long = p.submit(loop.x, priority="low")
    until(lambda: long.refresh().status == "running")
    unlimited = worker.rlimit(psutil.RLIMIT_AS)
    try:
        worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + 2**27, unlimited[1]))
        p = gpu.pipeline()
        large = p.submit(p.random(shape=[2**25], seed=1).result.max())
        until(lambda: (large.refresh().status, large.attempts) == ("queued", 1))
    finally:
        worker.rlimit(psutil.RLIMIT_AS, unlimited)
    kept = gpu.submit("full", shape=[10_000], value=0.5, keep="device").wait().outputs["result"]
    assert (kept.durable, large.refresh().status) == (False, "queued")
    long.cancel()
    assert (large.wait(60).attempts, single.worker()) == (2, worker)
    assert gpu.array(kept.ref).durable, "The worker gave up what it kept."
    assert kept.numpy().sum() == 5000
