"""Calls where not every worker shares the gateway's memory, as those of other hosts do not."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import redis

from e2e.hosts.cluster import Gateway, Worker
from support import npy, problem, suspended, until
from support.servers import Redis, Wire
from teleflop import Client

COUNTS = {"small": 100, "in one stream": 300_000, "in parts": 1_200_000}


class Site:
    """A gateway with a Redis of its own, and no worker yet."""

    def __init__(self, exits, folder, s3, device):
        self._exits, self._folder = exits, folder
        self.redis_url = exits.enter_context(Redis(folder / "redis")).url()
        self._environment = s3.settings(folder.name) | {
            "TELEFLOP_REDIS_URL": self.redis_url,
            "TELEFLOP_DEVICE": device,
            "TELEFLOP_SPARE": "false",
        }
        gateway = exits.enter_context(Gateway(folder / "gateway", self._environment))
        gateway.await_start()
        self.api, self.client = gateway.api, exits.enter_context(Client(gateway.api.url))

    def add_worker(self, name, **settings):
        worker = Worker(self._folder / name, self._environment | settings)
        self._exits.enter_context(worker)
        worker.until(lambda: worker.record(self.api))
        return worker

    def await_shared_memory(self):
        until(lambda: self.api.request("POST", "/v1/buffers?size=1").status == 201)

    def check_call(self, count):
        x = np.random.default_rng(count).standard_normal(count)
        np.testing.assert_array_equal(self.client.scal(x=x, alpha=-2), -2 * x)


@pytest.fixture
def site(tmp_path, s3, device):
    with contextlib.ExitStack() as exits:
        yield Site(exits, tmp_path, s3, device)


def test_the_store_serves_where_no_worker_shares_memory(site):
    site.add_worker("remote", TELEFLOP_SHARED_BYTES="0")
    refusal = problem(site.api.request("POST", "/v1/buffers?size=1"))
    assert "shares no memory" in refusal["detail"]
    for count in COUNTS.values():
        site.check_call(count)


def test_a_busy_local_worker_does_not_hold_up_a_call(site, s3):
    api = site.api
    with Wire(s3.port) as to_s3:
        site.add_worker("local", TELEFLOP_S3_ENDPOINT=f"http://127.0.0.1:{to_s3.port}")
        site.await_shared_memory()
        ones = api.upload(npy(np.ones(30_000)))
        to_s3.connected.clear()
        path = f"/v1/jobs/{api.submit('sum', {'x': ones})['id']}"
        local = until(lambda: api.get(path)["worker"])
        site.add_worker("remote", TELEFLOP_SHARED_BYTES="0")

        for count in COUNTS.values():
            site.check_call(count)
        # Only a call that is handed over before its wait ends is answered with 200.
        header = b'{"op":"sum","inputs":[{"name":"x","dtype":"float64","shape":[300000]}]}'
        headers = {"Inference-Header-Content-Length": str(len(header))}
        body = header + np.ones(300_000).tobytes()
        reply = api.request("POST", "/v1/calls?wait=20", body, headers=headers)
        assert (reply.status, np.frombuffer(reply.data[-8:]).item()) == (200, 300_000)
        held = api.get(path)
        assert (held["status"], held["worker"], held["attempts"]) == ("running", local, 1)

        to_s3.connected.set()
        assert api.get(f"{path}?wait=60")["outputs"]["result"]["data"] == [30_000]
        with ThreadPoolExecutor(4) as pool:  # Now either worker may take one.
            list(
                pool.map(site.check_call, [n + more for more in range(4) for n in COUNTS.values()])
            )


def test_queued_calls_outlive_the_supervisor_whose_memory_has_their_inputs(site):
    worker = site.add_worker("local")
    site.await_shared_memory()
    with ThreadPoolExecutor() as pool, redis.from_url(site.redis_url) as connection:
        with suspended(site.redis_url):
            calls = [pool.submit(site.check_call, count) for count in COUNTS.values()]
            until(lambda: len(site.api.get("/v1/jobs")["items"]) == len(calls))
            ids = [job["id"] for job in site.api.get("/v1/jobs")["items"]]
            assert sum(connection.hexists(f"rq:job:{id}", "buffer") for id in ids) == 2
            worker.kill()
            worker.start()
        for call in calls:
            call.result(60)
    site.await_shared_memory()
    site.check_call(COUNTS["in parts"])
