"""What can go wrong on a real GPU costs one job at the most."""

import os
import time

import numpy as np
import psutil
import pytest

from support import until
from teleflop.errors import Cancelled, LibraryFailed, OutOfMemory, TimedOut

pytestmark = pytest.mark.gpu

MIB = 2**20

# Makes the first `eye` that a worker runs abort a kernel, which ruins its CUDA context for good.
SABOTAGE = """
import sys
from pathlib import Path

if "teleflop_worker" in sys.orig_argv:
    from teleflop_worker.ops import IMPLEMENTATIONS

    eye, done = IMPLEMENTATIONS["eye"], Path(__file__).with_name("done")

    def sabotaged(backend, **options):
        if not done.exists():
            done.touch()
            source = 'extern "C" __global__ void fail() { __trap(); }'
            backend.xp.RawKernel(source, "fail")((1,), (1,), ())
        return eye(backend, **options)

    IMPLEMENTATIONS["eye"] = sabotaged
"""


# Makes `full` do what a library might: go over to a stream of its own, which waits for no other,
# and return long before its work there has ended.
STRAY = """
import sys

if "teleflop_worker" in sys.orig_argv:
    from teleflop_worker.ops import IMPLEMENTATIONS

    source = '''extern "C" __global__ void late(double* x, long long n) {
      for (long long start = clock64(); clock64() - start < 400000000;) {}
      for (long long i = threadIdx.x; i < n; i += blockDim.x) x[i] = 7;
    }'''
    streams = []

    def full(backend, *, shape, **options):
        result = backend.xp.zeros(shape)
        backend.synchronize()
        streams.append(backend.xp.cuda.Stream(non_blocking=True).use())
        backend.xp.RawKernel(source, "late")((1,), (256,), (result, result.size))
        return result

    IMPLEMENTATIONS["full"] = full
"""


@pytest.fixture
def start_with(start_service, tmp_path_factory):
    """Starts a service whose processes run this code first."""

    def start(code):
        site = tmp_path_factory.mktemp("site")
        (site / "sitecustomize.py").write_text(code)
        paths = filter(None, [str(site), os.environ.get("PYTHONPATH")])
        return start_service(PYTHONPATH=os.pathsep.join(paths))

    return start


def test_a_signed_batch_of_big_integers_does_not_spoil_later_jobs(start_service):
    client = start_service().client
    fields = {"shape": [64, 200_000], "distribution": "bits"}
    fresh = [client.random_streams(**fields, seed=seed).result for seed in range(3)]
    assert list(client.bigint_mul(a=[-1, 2], b=[3, 4])) == [-3, 8]
    for seed, expected in enumerate(fresh):
        assert np.array_equal(client.random_streams(**fields, seed=seed).result, expected)


@pytest.mark.parametrize("size", [10, 4 * MIB])
def test_no_output_leaves_and_no_timer_stops_while_another_stream_works(start_with, size):
    client = start_with(STRAY).client
    for _ in range(2):
        job = client.submit("full", shape=[size], value=7.0)
        assert np.all(answer(job) == 7)
        assert job.timings["compute_ms"] > 100  # 4e8 cycles, on a card of less than 4 GHz
        assert np.array_equal(client.cumsum(x=job.outputs["result"]), 7 * np.arange(1, size + 1))


def test_the_statuses_of_the_libraries_have_names(backend):
    from cupy_backends.cuda.libs import cusolver
    from nvmath.bindings import cublas, cufft
    from nvmath.bindings.cusolver import cuSOLVERError

    with (
        pytest.raises(LibraryFailed, match=r"cuFFT failed.*INVALID_PLAN"),
        backend.library_errors(),
    ):
        cufft.set_auto_allocation(123456, 0)
    with pytest.raises(MemoryError, match="CUDA"), backend.library_errors():
        backend.xp.cuda.runtime.malloc(2**50)
    for error in (
        *(cublas.cuBLASError(3), cufft.cuFFTError(2)),
        *(cuSOLVERError(2), cusolver.CUSOLVERError(2)),
    ):
        assert "ALLOC_FAILED" in str(error)
        with pytest.raises(MemoryError), backend.library_errors():
            raise error


def sum_of_ones(client, nbytes):
    """A job that needs this much memory, and stores next to nothing."""
    p = client.pipeline()
    return p.submit(p.full(shape=[nbytes // 8], value=1, dtype="float64").sum(), optimize=False)


def answer(job):
    [output] = job.wait(60).outputs.values()
    return output.numpy()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_short_of_memory_gets_what_the_resident_arrays_held(start_service):
    # To fill the card instead would starve the tests that run beside this one.
    service = start_service(CUPY_GPU_MEMORY_LIMIT=str(256 * MIB))
    client, worker = service.client, service.worker()
    old = client.upload(np.ones(128 * MIB // 8))
    assert client.sum(x=old) == 128 * MIB // 8
    job = sum_of_ones(client, 200 * MIB)
    assert (answer(job), job.attempts) == (200 * MIB // 8, 1)
    assert client.sum(x=old) == 128 * MIB // 8
    assert service.worker().pid == worker.pid


def test_a_job_fails_alone_when_another_process_holds_the_memory(start_service, backend):
    service = start_service(TELEFLOP_MAX_ARRAY_BYTES="1TB")
    client, worker = service.client, service.worker()
    old = client.upload(np.ones(100_000))
    assert client.sum(x=old) == 100_000
    held = backend.xp.cuda.Memory(2048 * MIB)
    job = sum_of_ones(client, backend.memory_bytes - held.size)
    following = client.submit("sum", x=old)
    with pytest.raises(OutOfMemory, match="could not give"):
        job.wait(60)
    assert (job.attempts, answer(following), following.attempts) == (1, 100_000, 1)
    assert service.worker().pid == worker.pid


def test_a_worker_is_replaced_after_a_sticky_error_and_old_arrays_still_work(start_with):
    service = start_with(SABOTAGE)
    client, first = service.client, service.worker()
    old = client.submit("arange", stop=100_000, dtype="int64").wait().outputs["result"]
    job, following = client.submit("eye", n=2), client.submit("sum", x=old)
    assert (answer(following), following.attempts) == (99_999 * 50_000, 1)
    assert (answer(job).tolist(), job.attempts) == ([[1, 0], [0, 1]], 2)
    assert is_gone(first)


@pytest.mark.parametrize("error", [Cancelled, TimedOut])
def test_a_job_inside_a_long_kernel_stops_within_two_seconds_and_spares_the_next(
    start_service, error
):
    service = start_service()
    client, worker = service.client, service.worker()
    law = {"generator": "mrg32k3a", "distribution": "poisson", "lam": 60, "seed": 1}
    client.random_streams(shape=[1, 1], **law)  # which compiles the kernel
    # One thread draws all of these, which takes minutes.
    timeout = 1 if error is TimedOut else 600
    job = client.submit("random_streams", shape=[1, 2**27], **law, timeout=timeout)
    following = client.submit("gemm", a=[[2]], b=[[3]])
    until(lambda: job.refresh().status != "queued")
    time.sleep(1)
    if error is Cancelled:
        job.cancel()
    until(lambda: is_gone(worker) and job.refresh().status != "running", seconds=2)
    with pytest.raises(error):
        job.wait()
    assert (answer(following).item(), following.attempts) == (6, 1)
