"""Real processes are killed, and no job is lost."""

import signal
import subprocess
import sys

import psutil
import pytest

from harm import Stall, answer, is_gone
from support import problem, until
from teleflop.errors import Cancelled, TimedOut, WorkerCrashed


def test_a_worker_killed_mid_job_is_replaced_and_its_job_runs_again(start_service):
    service = start_service()
    stall, first = Stall(service), service.worker()
    job = stall.submit()
    first.kill()
    stall.mend()
    assert (answer(job), job.attempts) == (20_000, 2)
    assert service.worker().pid != first.pid


def test_a_job_that_kills_three_workers_fails(start_service):
    service = start_service()
    job = Stall(service).submit()
    for attempt in (1, 2, 3):
        until(lambda: job.refresh().attempts == attempt)  # noqa: B023
        service.worker().kill()
    with pytest.raises(WorkerCrashed, match="SIGKILL"):
        job.wait(60)
    assert service.client.gemm(a=[[2]], b=[[3]]) == 6


def test_a_job_runs_again_when_its_lease_runs_out(start_service):
    service = start_service()
    stall, worker = Stall(service), service.worker()
    job = stall.submit()
    worker.parent().kill()  # The supervisor: no one is left to say that the worker died.
    until(lambda: is_gone(worker))
    stall.mend()
    assert (answer(job), job.attempts) == (20_000, 2)


def test_a_late_result_does_not_replace_the_outcome_that_counted(start_service):
    service = start_service()
    stall, supervisor = Stall(service), service.worker().parent()
    job = stall.submit()
    supervisor.suspend()
    job.cancel()
    stall.release()
    until(lambda: service.api.get("/v1/workers")["items"][0]["state"] == "idle")
    supervisor.resume()
    assert (job.refresh().status, job.outputs) == ("cancelled", {})
    assert [array["ref"] for array in service.api.get("/v1/arrays")["items"]] == [stall.array.ref]


def test_cancel_and_timeout_stop_a_running_job_and_spare_the_next(start_service):
    service = start_service()
    stall = Stall(service)
    job = stall.submit()
    following = service.client.submit("gemm", a=[[2]], b=[[3]])
    with pytest.raises(Cancelled):
        job.cancel().wait()
    assert (answer(following), following.attempts) == (6, 1)
    with pytest.raises(TimedOut, match=r"0\.3 s"):
        stall.submit(timeout=0.3).wait(60)
    assert service.client.gemm(a=[[2]], b=[[4]]) == 8


def test_a_finished_result_waits_for_redis_to_come_back(start_service):
    service = start_service()
    stall, serve = Stall(service), psutil.Process(service.process.pid)
    job = stall.submit()
    serve.suspend()  # so that it does not start the server again just yet
    service.processes("redis.sock")[0].kill()
    reply = service.api.request("GET", "/readyz")
    assert (problem(reply)["code"], reply.headers["Retry-After"]) == ("unavailable", "1")
    stall.release()
    serve.resume()
    assert (answer(job), job.attempts) == (20_000, 1)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_keeps_arrays_results_and_unfinished_jobs(start_service, how):
    service = start_service()
    done = service.client.submit("gemm", a=[[2]], b=[[3]]).wait()
    stall = Stall(service)
    running = stall.submit()
    queued = service.client.submit("gemm", a=[[2]], b=[[4]])
    processes = service.processes()
    service.stop(how)
    until(lambda: all(map(is_gone, processes)))
    stall.mend()
    client = start_service().client
    assert [answer(client.job(job.id)) for job in (done, running, queued)] == [6, 20_000, 8]
    assert client.array(stall.array.ref).numpy().sum() == 20_000


def test_a_child_whose_parent_died_before_it_started_exits():
    code = "import time, teleflop.processes as p; p.exit_with_parent(2**30); time.sleep(60)"
    assert subprocess.run([sys.executable, "-c", code], timeout=30).returncode == 1


def test_a_gateway_that_dies_is_replaced(start_service):
    service = start_service()
    job = service.client.submit("gemm", a=[[2]], b=[[3]])
    service.processes("teleflop.gateway")[0].kill()
    assert answer(service.client.job(job.id)) == 6


def test_a_job_that_does_not_fit_in_memory_fails_alone(start_service):
    service = start_service(TELEFLOP_MAX_ARRAY_BYTES="1000TB")
    worker = service.worker()
    job = service.api.submit("random", {"shape": [2**46]}, "wait=60")
    assert (job["error"]["code"], job["attempts"]) == ("out_of_memory", 1)
    assert service.client.gemm(a=[[2]], b=[[3]]) == 6
    assert service.worker().pid == worker.pid
