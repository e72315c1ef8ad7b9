"""Which requests the client makes for a call, and what it does when a way is closed."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from support import Service, until
from support.calls import full, memory_of
from support.proxy import Proxy
from teleflop import Client, errors

MIB = 2**20
LARGE = np.random.default_rng(0).random(2 * MIB + 1)


class Balancer:
    """Notes each request. Those that start with `elsewhere` go to the other service."""

    def __init__(self, service, other=None, elsewhere=()):
        self._apis, self._elsewhere, self.seen = (service, other), elsewhere, []

    def request(self, method, path, *arguments, **options):
        self.seen.append(asked := f"{method} /{path.partition('?')[0].split('/')[2]}")
        return self._apis[asked in self._elsewhere].api.request(method, path, *arguments, **options)


@pytest.fixture(scope="module")
def sharing(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing")
    with Service(folder, device, TELEFLOP_SHARED_BYTES=str(128 * MIB)) as service:
        service.memory = memory_of(service)
        yield service


def assert_negates(balancer, x, times=1):
    with Proxy(balancer) as proxy, Client(proxy.url) as gpu:
        for _ in range(times):
            balancer.seen.clear()
            assert np.array_equal(gpu.scal(alpha=-1, x=x), -x)
        return list(balancer.seen)


def test_four_mib_each_way_take_one_request(sharing):
    assert assert_negates(Balancer(sharing), LARGE[: MIB // 2]) == ["POST /calls"]


def test_a_large_call_moves_in_parts_and_leaves_nothing(sharing):
    seen = assert_negates(Balancer(sharing), LARGE)
    assert (seen.count("PUT /buffers"), seen.count("GET /buffers")) == (5, 5)
    assert seen.count("POST /calls") == 1
    until(lambda: not sharing.memory.buffers_in_use(), 3)
    assert not sharing.files()


def test_without_room_the_operands_are_uploaded(sharing):
    with full(sharing.memory):
        seen = assert_negates(Balancer(sharing), LARGE)
    assert "POST /uploads" in seen
    assert "PUT /buffers" not in seen


def test_ctrl_c_cancels_a_call_in_shared_memory(sharing):
    code = f"import numpy, teleflop; teleflop.Client({sharing.url!r}).asum(x=numpy.ones(2**21))"

    def jobs():
        return [job for job in sharing.api.get("/v1/jobs")["items"] if job["op"] == "asum"]

    with (
        sharing.suspended(),
        subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as caller,
    ):
        (job,) = until(jobs)
        caller.send_signal(signal.SIGINT)
        assert sharing.api.get(f"/v1/jobs/{job['id']}?wait=10")["status"] == "cancelled"
    until(lambda: not sharing.memory.buffers_in_use(), 3)


@pytest.mark.parametrize(
    "elsewhere",
    [["PUT /buffers"], ["GET /buffers"], ["POST /buffers", "PUT /buffers"]],
    ids=", ".join,
)
def test_buffers_are_shunned_once_a_request_reaches_another_host(sharing, service, elsewhere):
    seen = assert_negates(Balancer(sharing, service, elsewhere), LARGE, times=2)
    assert not [each for each in seen if "buffers" in each]


def test_a_host_without_shared_memory_beside_one_with_it(sharing, start_service):
    storing = start_service(TELEFLOP_SHARED_BYTES="0")
    assert "GET /buffers" not in assert_negates(Balancer(storing), LARGE)
    assert_negates(Balancer(sharing, storing, ["POST /buffers", "GET /buffers"]), LARGE)


@pytest.mark.parametrize("size", [3, 40_000, MIB])
def test_results_are_writable_and_independent(sharing, size):
    p, x = sharing.client.pipeline(), LARGE[:size]
    lazy = p.array(x)
    results = [*p.run(lazy + 0, lazy * 1), sharing.client.copy(x=x)]
    for result in results:
        assert np.array_equal(result, x)
        assert result.flags.aligned
        result[:] = -1
    assert (x >= 0).all()


@pytest.mark.parametrize("size", [2, 9000])
def test_a_call_takes_more_than_256_arrays(sharing, size):
    arrays = [np.full(size, float(n)) for n in range(260)]
    assert np.array_equal(sharing.client.concatenate(arrays=arrays), np.concatenate(arrays))


@pytest.mark.parametrize("size", [2, 9000])
def test_a_refusal_names_the_field_and_not_the_input(sharing, size):
    with pytest.raises(errors.TeleflopError) as raised:
        sharing.client.axpy(x=np.ones(size), y=np.ones((size,) + (1,) * 40))
    assert raised.value.field == "y"
    assert "input" not in str(raised.value)
