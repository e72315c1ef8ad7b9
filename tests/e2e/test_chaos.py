"""Endurance: short by default, and at full length with --long. CHAOS_SEED picks another run.

CHAOS_KILLS says how many kills the long form has. Each comes with ten jobs and five calls.
"""

import math
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import psutil
import pytest
import redis

from support import Service, npy, until
from support.chaos import Chaos
from support.chaos_calls import TTL
from support.faults import ids_in_redis, kill_everything, pass_a_day, running, shared_memories
from support.servers import free_ports
from teleflop.storage import shared

SEED = int(os.environ.get("CHAOS_SEED", "1"))
SHORT = {"worker": 2, "supervisor": 1, "gateway": 2, "redis": 3}
KILLS = int(os.environ.get("CHAOS_KILLS", "200"))
PERCENT = {"worker": 54, "supervisor": 8, "gateway": 18, "redis": 18, "everything": 2}
LONG = {role: math.ceil(KILLS * percent / 100) for role, percent in PERCENT.items()}


@pytest.fixture(scope="module")
def service(device, long, tmp_path_factory):
    flags = ["--workers=2", "--gateways=2"] if long else []
    flags += [f"--port={free_ports(1)[0]}"]  # Clients find it again after everything was killed.
    settings = {"SPARE": "true", "CHECKPOINT_SECONDS": "0.05", "LOG_FORMAT": "json"}
    environment = {f"TELEFLOP_{name}": value for name, value in settings.items()}
    with Service(tmp_path_factory.mktemp("chaos"), device, *flags, **environment) as service:
        yield service


def test_expired_jobs_leave_the_memory_of_gateway_worker_and_redis_flat(
    start_service, long, record_property
):
    service = start_service()  # A spare would warm up at some moment of its own.
    api = service.api

    def one_job(number):
        """No two are alike, so whatever remembers requests or plans must also forget them."""
        if number % 50 == 0:
            x = api.upload(npy(np.full(10_000, float(number))), "ttl=60")
            op, fields = "scal", {"x": x["ref"], "alpha": 2}
        elif number % 10 == 0:
            op, fields = "inv", {"a": [[number, 0], [0, 0]]}
        else:
            op, fields = "arange", {"start": number, "stop": number + 1 + number % 7}
        path, headers = f"/v1/ops/{op}?wait=60&ttl=1", {"Idempotency-Key": str(number)}
        reply = api.request("POST", path, fields, headers=headers)
        if reply.status != 404:  # On a busy machine it may expire before it is read.
            assert reply.json()["status"] == ("failed" if op == "inv" else "succeeded")
        if op == "scal":
            api.request("DELETE", f"/v1/arrays/{x['ref']}")

    def memory_after(numbers):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(one_job, numbers))
        until(lambda: time.sleep(1) or not (ids_in_redis(service) or service.files()), 90)
        with redis.from_url(service.redis_url) as connection:
            sizes = {"redis": connection.info("memory")["used_memory_dataset"]}
        for role in ("gateway", "worker", "supervisor"):
            sizes[role] = sum(process.memory_info().rss for process in running(service, role))
        return sizes

    marks = [0, *range(5000, 55_001, 10_000)] if long else [0, 200, 700]  # The first warms up.
    series = [memory_after(range(*span)) for span in pairwise(marks)]
    before, after = series[0], series[-1]
    for role in after:
        figures = ", ".join(f"{sizes[role] / 2**20:.2f}" for sizes in series)
        record_property(f"MiB of the {role} after {marks[1:]} jobs", figures)
    # Over 50,000 jobs, these catch a leak of 21 bytes a job in Redis, and of 168 elsewhere.
    assert after["redis"] - before["redis"] < 2**20
    assert max(after[role] - before[role] for role in after) < 8 * 2**20


def test_no_job_call_or_upload_is_lost_or_wrong_whatever_is_killed(service, long, record_property):
    jobs, victims = (10 * KILLS, LONG) if long else (160, SHORT)
    victims = list(Counter(victims).elements())
    random.Random(SEED).shuffle(victims)
    chaos = Chaos(service, SEED)
    chaos.run(jobs, victims)

    chaos.kill("redis")  # What follows must come from the disk.
    listed = chaos.listed("jobs")
    ordinary = [job for job in listed if not is_of_a_call(job)]
    assert len(ordinary) == jobs, "a job was lost, or a retry made a second one"
    ids = chaos.outcomes.keys()
    assert {job["id"] for job in ordinary} <= ids <= {job["id"] for job in listed}
    assert all(chaos.observe(chaos.json("GET", f"/v1/jobs/{id}")) for id in ids)
    arrays = chaos.listed("arrays")
    assert {array["ref"] for array in arrays} >= chaos.checks.keys()
    for array in arrays:
        if array["ref"] in chaos.checks:
            chaos.check_array(array)
        elif not (
            array["expires_at"] and is_of_a_call(array)
        ):  # Its reply was lost, but it is whole.
            values = chaos.values(array)
            assert any(np.array_equal(values, sent()) for sent in chaos.sent), array

    outcomes = chaos.outcomes.values()
    ends = Counter(each["error"]["code"] if each["error"] else each["status"] for each in outcomes)
    record_property("chaos kills", dict(chaos.kills))
    record_property("chaos outcomes", dict(ends))
    record_property("jobs that ran again", sum(each["attempts"] > 1 for each in outcomes))
    resumed = service.log.read_text().count('"passes"')
    record_property("loops that went on from a checkpoint", resumed)
    record_property("most jobs seen side by side", chaos.side_by_side)
    assert not long or (resumed and chaos.side_by_side > 3)
    record_property("requests sent again", chaos.retries)
    record_property("arrays read back whole", len(chaos.checks))
    calls = chaos.calls.counts
    record_property("chaos calls", dict(calls))
    assert calls["inputs in a buffer"]
    assert calls["outputs in a buffer"]
    assert calls["202 to the client"]
    assert calls["202 in plain HTTP"]

    until(lambda: len(shared_memories(service.processes())) == 1)  # none of a dead supervisor
    [(name, address)] = shared_memories(running(service, "supervisor")).items()
    until(lambda: shared.attach(address).buffers_in_use() == 0)

    for job in listed:
        chaos.delete(f"/v1/jobs/{job['id']}")
    for array in chaos.listed("arrays"):
        chaos.delete(f"/v1/arrays/{array['ref']}")
    pass_a_day(service)
    deadline = time.monotonic() + 30
    while (left := ids_in_redis(service) | service.files()) and time.monotonic() < deadline:
        time.sleep(0.5)
    assert not left

    kill_everything(service)
    strays = [p for p in psutil.process_iter(["cmdline"]) if name in str(p.info["cmdline"])]
    assert not strays, "a worker has outlived its supervisor, with its memory"
    assert shared.attach(address) is None
    service.start()


def is_of_a_call(thing):
    """A job, or an output. Only a call that lost its gateway may still be unfinished."""
    soon = datetime.now(UTC) + timedelta(seconds=TTL)
    return not thing["expires_at"] or datetime.fromisoformat(thing["expires_at"]) <= soon
