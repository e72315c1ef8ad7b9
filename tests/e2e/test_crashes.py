"""Real processes are killed, and no job is lost.

The tests share one service, so each also shows that it has recovered from the one before.
With --long they report how long each recovery took.
"""

import contextlib
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import redis
import urllib3

from support import TELEFLOP, Service, npy, problem, until
from support.commands import in_process
from support.faults import (
    Stall,
    answer,
    frozen,
    half_sent,
    is_gone,
    kill_everything,
    pass_a_day,
    running,
)
from teleflop import Client
from teleflop.errors import Cancelled, TimedOut, WorkerCrashed
from teleflop.jobs import new_id

SMALL = {"a": [[2]], "b": [[3]]}


@pytest.fixture(scope="module")
def harmed(device, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("harmed"), device) as service:
        yield service


@pytest.fixture
def service(harmed):
    """With an idle worker, whatever an earlier test has left."""
    for job in harmed.api.get("/v1/jobs")["items"]:
        harmed.api.request("POST", f"/v1/jobs/{job['id']}/cancel")
    assert answer(harmed.client.submit("gemm", **SMALL)) == 6
    return harmed


@pytest.fixture
def timed(record_property):
    @contextlib.contextmanager
    def timed(what):
        start = time.monotonic()
        yield
        record_property(what, f"{time.monotonic() - start:.2f} s")

    return timed


def answers(service):
    with contextlib.suppress(urllib3.exceptions.HTTPError):
        return service.api.request("GET", "/healthz").status == 200


def worker_state(service):
    return service.api.get("/v1/workers")["items"][0]["state"]


def test_a_worker_killed_mid_job_is_replaced_and_its_job_runs_again(service, timed):
    stall, first = Stall(service), service.worker()
    job = stall.submit()
    with timed("from a worker's death to its job's answer (promised: 10 s)"):
        first.kill()
        stall.repair()
        assert (answer(job), job.attempts) == (20_000, 2)
    assert service.worker().pid != first.pid


def test_a_job_that_kills_three_workers_fails(service):
    job = Stall(service).submit()
    for attempt in (1, 2, 3):
        until(lambda: job.refresh().attempts == attempt)  # noqa: B023
        service.worker().kill()
    with pytest.raises(WorkerCrashed, match="SIGKILL"):
        job.wait(60)
    assert service.client.gemm(**SMALL) == 6


def test_an_ordinary_error_is_not_retried_and_costs_no_worker(service):
    worker = service.worker()
    job = service.api.submit("inv", {"a": [[0, 0], [0, 0]]}, "wait=60")
    assert (job["error"]["code"], job["attempts"]) == ("singular_matrix", 1)
    assert (service.client.gemm(**SMALL), service.worker()) == (6, worker)


def test_a_job_that_runs_out_of_memory_fails_alone(service, device):
    if (device, sys.platform) != ("cpu", "linux"):
        pytest.skip("it limits the address space, which bounds only a CPU's memory, on Linux")
    worker = service.worker()
    unlimited = worker.rlimit(psutil.RLIMIT_AS)
    worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + 2**28, unlimited[1]))
    job = service.api.submit("full", {"shape": [2**26], "value": 1.5}, "wait=60")
    worker.rlimit(psutil.RLIMIT_AS, unlimited)
    assert (job["error"]["code"], job["attempts"]) == ("out_of_memory", 1)
    assert (service.client.gemm(**SMALL), service.worker()) == (6, worker)


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the limits of other processes")
def test_a_write_that_the_system_refuses_is_a_clear_error_and_leaves_nothing(service):
    """A limit on the size of files stands in for a full disk, which takes root to make."""
    api, file, before = service.api, npy(np.ones(2**18)), service.files()
    writers = [service.worker(), *running(service, "gateway")]
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for process in writers:
        process.rlimit(resource.RLIMIT_FSIZE, (2**19, usual[1]))
    reply = api.request("POST", "/v1/arrays", file)
    job = api.submit("full", {"shape": [2**18], "value": 1.5}, "wait=60")
    for process in writers:
        process.rlimit(resource.RLIMIT_FSIZE, usual)
    assert (problem(reply)["code"], job["error"]["code"]) == ("storage_full", "storage_full")
    until(lambda: service.files() <= before)
    assert api.load(api.upload(file)).sum() == 2**18


def test_a_job_runs_again_when_its_lease_runs_out(service, timed):
    stall, worker = Stall(service), service.worker()
    job = stall.submit()
    with timed("from a supervisor's death to its job's answer (promised: 10 s)"):
        worker.parent().kill()  # No one is left to say that the worker died.
        until(lambda: is_gone(worker))
        stall.repair()
        assert (answer(job), job.attempts) == (20_000, 2)


def test_a_lost_hosts_job_runs_on_another_and_its_return_changes_nothing(service, timed):
    api, stall, worker = service.api, Stall(service), service.worker()
    job, supervisor = stall.submit(), worker.parent()
    command = [
        *TELEFLOP,
        "worker",
        "--redis-url",
        service.redis_url,
        "--data-dir",
        service.data_dir,
    ]
    other_host = subprocess.Popen(command, env=service.environment)
    try:
        until(lambda: "idle" in [each["state"] for each in api.get("/v1/workers")["items"]], 60)
        with frozen(supervisor):
            with frozen(worker), timed("from a host's loss to its job's answer (promised: 10 s)"):
                stall.repair()
                assert (answer(job), job.attempts) == (20_000, 2)
                outcome, arrays = api.get(f"/v1/jobs/{job.id}"), api.get("/v1/arrays")
            time.sleep(1)  # The lost worker finishes too, and tries to say so.
        until(lambda: is_gone(worker))
    finally:
        other_host.terminate()
        other_host.wait(30)
    assert (api.get(f"/v1/jobs/{job.id}"), api.get("/v1/arrays")) == (outcome, arrays)


def test_a_late_result_does_not_replace_the_outcome_that_counted(service):
    stall, supervisor = Stall(service), service.worker().parent()
    job = stall.submit()
    with frozen(supervisor):
        job.cancel()
        stall.release()
        until(lambda: worker_state(service) == "idle")
    assert (job.refresh().status, job.outputs) == ("cancelled", {})
    assert service.api.get("/v1/arrays")["items"][0]["ref"] == stall.array.ref


def test_a_late_kill_does_not_hit_the_next_job(service):
    first, second, worker = Stall(service), Stall(service), service.worker()
    cancelled = first.submit()
    with frozen(worker.parent()):
        cancelled.cancel()
        first.release()
        following = second.submit()
    time.sleep(1)  # The supervisor looks five times a second.
    assert not is_gone(worker)
    second.release()
    assert (answer(following), following.attempts) == (20_000, 1)


def test_cancel_stops_a_job_inside_a_c_call_and_spares_the_next(service, timed):
    job, worker = Stall(service).submit(), service.worker()
    following = service.client.submit("gemm", **SMALL)
    with timed("from a cancel to the end of the computation (promised: 2 s)"):
        job.cancel()
        until(lambda: is_gone(worker))
    with pytest.raises(Cancelled):
        job.wait()
    assert (answer(following), following.attempts) == (6, 1)


def test_a_timeout_stops_a_job_inside_a_c_call_and_spares_the_next(service, timed):
    stall, worker = Stall(service), service.worker()
    with timed("from the start of a job with timeout=0.3 to its end (promised: 2.3 s)"):
        job = stall.submit(timeout=0.3)
        following = service.client.submit("gemm", **SMALL)
        until(lambda: is_gone(worker))
    with pytest.raises(TimedOut, match=r"0\.3 s"):
        job.wait(60)
    assert (answer(following), following.attempts, job.attempts) == (6, 1, 1)


def test_while_redis_is_away_callers_are_told_to_retry_and_a_finished_result_waits(service):
    api, stall, worker = service.api, Stall(service), service.worker()
    job = stall.submit()
    with frozen(psutil.Process(service.process.pid)):  # so that it starts no server just yet
        (server,) = running(service, "redis")
        server.kill()
        until(lambda: is_gone(server))
        for request in [
            ("GET", "/readyz"),
            ("GET", f"/v1/jobs/{job.id}?wait=1"),
            ("POST", "/v1/ops/gemm?wait=1", SMALL),
            ("POST", "/v1/arrays", npy(np.ones(20_000))),
            ("POST", "/v1/uploads?size=100"),
            ("GET", f"/v1/arrays/{stall.array.ref}/data"),
            ("DELETE", f"/v1/arrays/{stall.array.ref}"),
        ]:
            reply = api.request(*request)
            assert (problem(reply)["code"], reply.status) == ("unavailable", 503), request
            assert int(reply.headers["Retry-After"]) >= 1
        assert api.request("GET", "/healthz").status == 200
        stall.release()
        time.sleep(6)  # longer than a lease, which no one could renew
    assert (answer(job), job.attempts, service.worker()) == (20_000, 1, worker)


def test_a_call_outlives_its_gateway_and_is_sent_again_as_the_same_job(service):
    def newest():
        return service.api.get("/v1/jobs?limit=1")["items"][0]["id"]

    before = newest()
    with ThreadPoolExecutor() as pool, service.suspended():
        call = pool.submit(service.client.gemm, **SMALL)
        accepted = until(lambda: (job_id := newest()) != before and job_id)
        running(service, "gateway")[0].kill()
        until(lambda: answers(service), 60)
        time.sleep(1)  # for the client's second try, which it has made or is about to make
        assert newest() == accepted
    assert call.result() == 6


def test_a_gateway_killed_during_uploads_loses_no_part_that_it_acknowledged(service):
    values = np.random.default_rng(1).random(2_500_000)
    api, file, before = service.api, npy(values), service.files()
    arrays = api.get("/v1/arrays")
    upload = api.request("POST", f"/v1/uploads?size={len(file)}").json()
    path, size = f"/v1/uploads/{upload['id']}", upload["part_size"]
    *parts, last = (file[start : start + size] for start in range(0, len(file), size))
    for number, part in enumerate(parts):
        assert api.request("PUT", f"{path}/parts/{number}", part).status == 204
    acknowledged = service.files()
    with (
        half_sent(service, f"PUT {path}/parts/{len(parts)}", last, len(last) // 2),
        half_sent(service, "POST /v1/arrays", file, 18_000_000),
    ):
        until(lambda: service.files() - acknowledged)
        running(service, "gateway")[0].kill()
        until(lambda: answers(service), 60)
    assert api.get("/v1/arrays") == arrays
    assert api.request("PUT", f"{path}/parts/{len(parts)}", last).status == 204
    array = api.request("POST", f"{path}/complete").json()
    assert np.array_equal(api.load(array), values)
    api.request("DELETE", f"/v1/arrays/{array['ref']}")
    pass_a_day(service)
    until(lambda: service.files() <= before)


def test_a_job_that_outlasts_the_drain_goes_back_to_its_queue(service):
    stall, supervisor = Stall(service), service.worker().parent()
    job = stall.submit()
    supervisor.terminate()
    until(lambda: is_gone(supervisor))
    stall.repair()
    assert (answer(job), job.attempts) == (20_000, 2)


def test_sigterm_lets_a_running_job_finish_and_keeps_the_queued_ones(service):
    stall, processes = Stall(service), service.processes()
    job, queued = stall.submit(), service.client.submit("gemm", **SMALL)
    service.process.terminate()
    with redis.from_url(service.redis_url) as connection:
        (key,) = connection.smembers("rq:workers")
        until(lambda: connection.hexists(key, "stopping"))
    stall.release()
    assert service.stop() == 0
    assert all(map(is_gone, processes))
    service.start()
    job, queued = (service.client.job(each.id) for each in (job, queued))
    assert (job.status, answer(job), job.attempts) == ("succeeded", 20_000, 1)
    assert (answer(queued), queued.attempts) == (6, 1)


def test_a_restart_after_kill_9_keeps_everything_and_collects_what_belongs_to_nothing(service):
    """This comes last, because the service needs a key afterwards."""
    done = service.client.submit("gemm", **SMALL).wait()
    stall = Stall(service)
    started, queued = stall.submit(), service.client.submit("gemm", a=[[2]], b=[[4]])
    key = in_process("keys", "create", "first", "--data-dir", service.data_dir).out.strip()
    kill_everything(service)
    stall.repair()
    log = max(service.data_dir.glob("redis/*/*.incr.aof"), key=os.path.getmtime)
    with log.open("ab") as file:  # as if Redis had died in the middle of a write
        file.write(b"*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$20\r\ntf:")
    orphan = service.data_dir / "arrays" / new_id("arr_") / "0"
    orphan.parent.mkdir()
    litter = [orphan, service.data_dir / "scratch" / "left"]
    for path in litter:
        path.write_bytes(b"1")
        for each in (path, path.parent):
            os.utime(each, (time.time() - 2 * 24 * 3600,) * 2)

    service.start(TELEFLOP_DURABILITY="power")  # A folder can change its level.
    assert service.api.request("GET", "/v1/jobs").status == 401
    client = Client(service.url, key)
    assert [answer(client.job(job.id)) for job in (done, started, queued)] == [6, 20_000, 8]
    assert client.array(stall.array.ref).numpy().sum() == 20_000
    with redis.from_url(service.redis_url) as connection:
        assert connection.config_get("appendfsync") == {"appendfsync": "always"}
    until(lambda: not any(path.exists() for path in litter))


def test_a_child_whose_parent_died_before_it_started_exits():
    code = "import time, teleflop.processes as p; p.exit_with_parent(2**30); time.sleep(60)"
    assert subprocess.run([sys.executable, "-c", code], timeout=30).returncode == 1
