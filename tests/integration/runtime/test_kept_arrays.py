"""Outputs that stay in a worker's memory, on a real service."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import TELEFLOP, npy, problem, until
from teleflop.errors import ArrayLost, NotFound, QuotaExceeded

N = 2**17  # a MiB of float64


def kept(gpu, value=1.0, length=N, **options):
    job = gpu.submit("full", shape=[length], value=value, dtype="float64", keep="device", **options)
    return job.wait().outputs["result"]


def doubled(gpu, x, **options):
    return gpu.submit("scal", alpha=2, x=x, **options)


def is_durable(service, array):
    return service.api.get(f"/v1/arrays/{array.ref}")["durable"]


def endless(gpu):
    """A job that has started, and reports its progress until it is stopped."""
    p = gpu.pipeline()
    with p.repeat(10**9, x=0.0) as loop:
        loop.x = np.sin(loop.x + 1)
    job = p.submit(loop.x, optimize=False)
    until(lambda: job.refresh().status == "running")
    return job


def test_a_chain_writes_nothing_until_it_is_downloaded(start_service):
    service = start_service()
    gpu, x = service.client, kept(service.client)
    for _ in range(5):
        job = doubled(gpu, x, keep="device").wait()
        x = job.outputs["result"]
    assert (x.durable, is_durable(service, x), service.files()) == (False, False, set())
    assert [array.durable for array in gpu.arrays()] == [False] * 6
    assert not next(gpu.jobs()).outputs["result"].durable
    np.testing.assert_array_equal(x.numpy(), np.full(N, 32.0))
    assert job.refresh().outputs["result"].durable
    assert {path.name for path in service.files() if path.is_dir()} == {x.ref}
    x.delete()
    assert service.files() == set()


def test_only_large_dense_outputs_that_ask_for_it_are_not_durable(client):
    huge = client.submit("bigint_mul", a=3**400_000, b=5**400_000, keep="device").wait()
    assert huge.outputs["result"].durable
    assert kept(client, length=8192).durable
    assert not kept(client, length=8193).durable
    assert doubled(client, kept(client)).wait().outputs["result"].durable
    assert client.upload(np.ones(N)).durable


def test_a_kept_array_is_drawn_sent_back_and_downloaded_in_its_own_order(api):
    values = np.asfortranarray(np.arange(30_000.0).reshape(100, 300))

    def copy():
        fields = {"expr": "x + 0", "args": {"x": api.upload(npy(values))}}
        output = api.result("elementwise", fields, "keep=device")
        assert output["durable"] is False
        return output

    assert max(api.get(f"/v1/arrays/{copy()['ref']}/picture")["high"]) == 29_999
    assert api.result("sum", {"x": copy()})["data"] == [values.sum()]
    np.testing.assert_array_equal(api.load(copy()), values)


def test_a_dead_worker_loses_just_what_was_not_durable(start_service):
    service = start_service(TELEFLOP_QUOTA_BYTES="2500kB")
    gpu, api = service.client, service.api
    lost, saved = kept(gpu), kept(gpu, 2.0).persist()
    assert saved.durable
    with pytest.raises(QuotaExceeded):
        kept(gpu)
    with service.suspended():
        queued = gpu.submit("sum", x=lost)
        service.worker().kill()
        with pytest.raises(ArrayLost, match=lost.ref):
            queued.wait(10)
    for reply in (
        api.request("POST", "/v1/ops/sum", {"x": lost.ref}),
        api.request("GET", f"/v1/arrays/{lost.ref}"),
        api.request("GET", f"/v1/arrays/{lost.ref}/data"),
        api.request("GET", f"/v1/arrays/{lost.ref}/picture"),
        api.request("PATCH", f"/v1/arrays/{lost.ref}", {"durable": True}),
    ):
        assert (reply.status, problem(reply)["code"]) == (410, "array_lost")
    assert [array.ref for array in gpu.arrays()] == [saved.ref]
    assert gpu.sum(x=saved) == 2 * N
    kept(gpu)  # The lost one is no longer charged,
    lost.delete()
    with pytest.raises(QuotaExceeded):  # nor refunded twice.
        kept(gpu)


def test_a_download_that_waits_for_a_worker_learns_of_its_death(start_service):
    service = start_service()
    x, worker = kept(service.client), service.worker()
    worker.suspend()
    with ThreadPoolExecutor() as threads:
        download = threads.submit(x.numpy)
        time.sleep(0.3)
        worker.kill()
        with pytest.raises(ArrayLost):
            download.result(10)


def test_eviction_writes_and_an_output_too_large_to_keep_is_stored(start_service):
    service = start_service(TELEFLOP_RESIDENT_BYTES="2500kB")
    gpu = service.client
    arrays = [kept(gpu, float(n)) for n in range(4)]
    assert [is_durable(service, x) for x in arrays] == [True, True, False, False]
    assert kept(gpu, length=3 * N).durable
    # Loading the first two evicts the last two, which this job has yet to read.
    args = dict(zip("abcd", arrays, strict=True))
    total = gpu.elementwise(expr="a + 10 * b + 100 * c + 1000 * d", args=args)
    np.testing.assert_array_equal(total, np.full(N, 3210.0))


def test_a_drain_and_a_stop_write_what_is_kept(start_service):
    service = start_service()
    x, name = kept(service.client, 3.0), service.client.workers()[0]["name"]
    for verb in ("drain", "resume"):
        command = [*TELEFLOP, "workers", verb, name, f"--redis-url={service.redis_url}"]
        subprocess.run(command, check=True, timeout=60)
        assert is_durable(service, x)
    y = kept(service.client, 4.0)
    assert not is_durable(service, y)
    service.stop()
    service.start()
    assert [service.client.sum(x=each.ref) for each in (x, y)] == [3 * N, 4 * N]


def test_jobs_go_to_the_keeper_and_two_keepers_meet_through_the_store(start_service):
    service = start_service(TELEFLOP_WORKERS="2")
    gpu = service.client
    pids = {worker["name"]: worker["pid"] for worker in gpu.workers()}
    small = gpu.submit("full", shape=[N // 8], value=1.0, dtype="float64", keep="device").wait()
    x = small.outputs["result"]
    jobs = [doubled(gpu, x, keep="device") for _ in range(20)]
    assert {job.wait().worker for job in jobs} == {small.worker}

    os.kill(pids[small.worker], signal.SIGSTOP)
    try:
        gpu.submit("sum", x=[1])  # This may be meant for the one that is stopped.
        large = gpu.submit("full", shape=[N], value=2.0, dtype="float64", keep="device").wait()
    finally:
        os.kill(pids[small.worker], signal.SIGCONT)
    y = large.outputs["result"]
    joined = gpu.submit("concatenate", arrays=[x, y]).wait()
    assert small.worker != large.worker == joined.worker
    assert (is_durable(service, x), is_durable(service, y)) == (True, False)
    np.testing.assert_array_equal(joined.outputs["result"].numpy(), [1] * (N // 8) + [2] * N)


def test_a_keeper_inside_a_long_job_still_writes(start_service):
    service = start_service(TELEFLOP_WORKERS="2")
    gpu = service.client
    x, y = kept(gpu, 1.0), kept(gpu, 2.0)
    keeper, long = next(gpu.jobs()).worker, endless(gpu)
    assert long.worker == keeper  # The last to have worked is woken first.
    assert x.numpy().sum() == N
    job = gpu.submit("sum", x=y).wait(20)
    assert (job.outputs["result"].numpy(), long.refresh().status) == (2 * N, "running")
    long.cancel()


def test_a_deletion_frees_the_memory_of_a_worker_that_is_never_idle(start_service):
    service = start_service(TELEFLOP_DEVICE="cpu")
    gpu, worker = service.client, service.worker()
    x, long = kept(gpu, length=2**24), endless(gpu)
    before = worker.memory_info().rss
    x.delete()
    until(lambda: worker.memory_info().rss < before - 2**26, 10)
    assert long.refresh().status == "running"
    long.cancel()


def test_a_renewed_output_outlives_its_job_and_no_life_is_shortened(client, api):
    def renew(ttl, *refs):
        assert api.request("POST", "/v1/arrays/renew", {"refs": refs, "ttl": ttl}).status == 204

    jobs = [doubled(client, np.ones(n), keep="device", ttl=2).wait() for n in (N, N, 3)]
    dropped, *renewed = (job.outputs["result"] for job in jobs)
    renew(60, "arr_gone", *(x.ref for x in renewed))
    assert jobs[1].refresh().outputs["result"].expires_at > renewed[0].expires_at
    long, lasting = client.upload([1], ttl=600), client.upload([1], ttl=0)
    renew(1, long.ref, lasting.ref, *(x.ref for x in renewed))
    assert [client.array(x.ref).expires_at for x in (long, lasting)] == [long.expires_at, None]
    renew(0, long.ref)
    assert client.array(long.ref).expires_at is None

    until(lambda: api.request("GET", f"/v1/jobs/{jobs[-1].id}").status == 404)
    time.sleep(1.5)  # for maintenance to remove the jobs
    assert [client.sum(x=x) for x in renewed] == [2 * N, 6]
    renew(60, dropped.ref)
    with pytest.raises(NotFound):
        dropped.numpy()


def test_a_batch_is_deleted_whatever_else_it_names(client, api):
    arrays, spared = [kept(client), client.upload(np.ones(N)), client.upload([1])], kept(client)
    refs = [f"arr_{n}" for n in range(9997)] + [x.ref for x in arrays]
    assert api.request("POST", "/v1/arrays/delete", {"refs": refs}).status == 204
    assert [api.request("GET", f"/v1/arrays/{x.ref}").status for x in arrays] == [404] * 3
    assert client.sum(x=spared) == N


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/v1/arrays/delete", {"refs": ["a"] * 10_001}, "at most 10000"),
        ("/v1/arrays/delete", {"refs": ["a" * 2**20]}, "10000 refs"),
        ("/v1/arrays/delete", {"refs": [1]}, "refs[0] must be a valid string"),
        ("/v1/arrays/delete", {"ref": []}, "Did you mean 'refs'"),
        ("/v1/arrays/delete", [], "JSON object"),
        ("/v1/arrays/renew", {"refs": []}, "ttl is required"),
        ("/v1/arrays/renew", {"refs": [], "ttl": -1}, "ttl must"),
        ("/v1/ops/sum?keep=card", {"x": [1]}, "keep cannot be 'card'"),
    ],
)
def test_a_bad_request_is_told_why(api, path, body, words):
    assert words in problem(api.request("POST", path, body))["detail"]


def test_a_stored_array_cannot_be_made_not_durable(api):
    reply = api.request("PATCH", f"/v1/arrays/{api.upload(b'1')['ref']}", {"durable": False})
    assert problem(reply)["field"] == "durable"
