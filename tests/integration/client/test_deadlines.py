"""No wait outlasts its deadline when the gateway is frozen.

A wait without one would last as long as the freeze, which ends only after it.
"""

import contextlib
import signal
import subprocess
import sys

import pytest

from support.commands import closed_port, in_process
from support.faults import frozen
from teleflop import Client, Job
from teleflop.errors import Unavailable

pytestmark = pytest.mark.timeout(120)  # well within the default read_timeout


def frozen_gateway(service):
    gateways = service.processes("teleflop.gateway")
    assert gateways
    return frozen(*gateways)


@contextlib.contextmanager
def program(service, before, after):
    """It runs `before`, and then `after` with the gateway frozen."""
    code = f"""
import numpy as np, teleflop
gpu = teleflop.Client({service.url!r})
{before}
print(flush=True), input()
{after}"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as process:
        try:
            assert process.stdout.readline(), process.stderr.read()
            with frozen_gateway(service):
                print(file=process.stdin, flush=True)
                yield process
        finally:
            process.kill()


def test_a_wait_ends_at_its_timeout_and_the_job_goes_on(service):
    with service.suspended():
        job = Client(service.url).submit("gemm", a=[[2]], b=[[3]])
        with frozen_gateway(service):
            with pytest.raises(TimeoutError, match=f"did not answer in time.*{job.id}"):
                job.wait(timeout=0.2)
            done = in_process("jobs", "wait", job.id, "--timeout=0.2", "--url", service.url)
            assert (done.code, "did not answer" in done.err) == (3, True)
    assert job.wait().outputs["result"] == 6


def test_retries_end_at_the_timeout_too(service):
    with service.suspended(), closed_port() as url:
        fields = service.api.get(f"/v1/jobs/{Client(service.url).submit('eye', n=1).id}")
        with pytest.raises(TimeoutError, match="cannot be reached"):
            Job(Client(url)._http, fields).wait(timeout=0)


def test_an_upload_is_not_waited_for_once_the_service_shows_no_life(service):
    with frozen_gateway(service), pytest.raises(Unavailable, match="did not answer"):
        Client(service.url, read_timeout=0.2).upload([1, 2], ttl=60)


@pytest.mark.parametrize(
    ("before", "call"),
    [
        ("", "gpu.eye(n=2)"),
        ("x = gpu.asarray(np.ones(10**5))", "float(x.sum())"),
        ("x = gpu.upload(np.ones(2**22), ttl=60)", "x.numpy()"),
    ],
    ids=["call", "array", "download"],
)
def test_ctrl_c_ends_the_program(service, before, call):
    with program(service, before, f"with gpu: print(flush=True), {call}") as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == -signal.SIGINT
        assert ("may still run" in process.stderr.read()) == (call == "float(x.sum())")


def test_a_program_exits_with_arrays_held_and_deletions_unanswered(service):
    tidying = "for _ in range(100): gpu._http.later('DELETE', '/v1/jobs/job_0')"
    with program(service, "x = gpu.asarray(np.ones(10**5))", tidying) as process:
        assert (process.wait(20), process.stderr.read()) == (0, "")


def test_an_upload_goes_on_after_a_short_freeze(service):
    upload = "print(flush=True); assert gpu.sum(x=np.ones(2**18)) == 2**18"
    with program(service, "", upload) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.7)
        for gateway in service.processes("teleflop.gateway"):
            gateway.resume()
        assert process.wait(60) == 0


def test_what_a_call_uploaded_is_deleted_by_the_exit(service):
    before = {array.ref for array in Client(service.url).arrays()}
    code = f"import numpy, teleflop; teleflop.Client({service.url!r}).copy(x=numpy.ones(54_321))"
    subprocess.run([sys.executable, "-c", code], check=True)
    new = [array for array in Client(service.url).arrays() if array.ref not in before]
    assert (54_321,) not in [array.shape for array in new]
