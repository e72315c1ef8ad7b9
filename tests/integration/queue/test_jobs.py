"""Lists of jobs, longer than one call to Redis searches."""

import pytest

from teleflop.jobs import Status

COUNT = 2500


@pytest.fixture
def ids(stage):
    """Oldest first. Every 7th has failed, and every 1,200th has a label."""
    ids = [f"job_{n:05}" for n in range(COUNT)]
    common = {"owner": "default", "origin": "auto-normal", "priority": "normal", "device": "auto"}
    common |= {"attempts": 1, "created": 1, "finished": 2, "description": "gemm"}
    for n, id in enumerate(ids):
        fields = common | {"status": "finished" if n % 7 else "failed"}
        fields |= {} if n % 1200 else {"label": "rare"}
        record = "HSET", f"rq:job:{id}", *(word for pair in fields.items() for word in pair)
        stage.redis.pipeline(record, ("ZADD", "tf:jobs:default", 0, id))
    return ids


def pages(stage, limit, **filters):
    found, cursor = [], None
    while cursor or not found:
        page = stage.jobs.page("default", cursor, limit, **filters)
        jobs, cursor = stage.loop.run_until_complete(page)
        found.append([job.id for job in jobs])
    return found


def test_pages_are_full_and_hold_each_match_once(stage, ids):
    failed = ids[::7][::-1]
    assert pages(stage, 150, status=Status.FAILED) == [failed[:150], failed[150:300], failed[300:]]
    assert pages(stage, 2, label="rare") == [[ids[2400], ids[1200]], [ids[0]]]
    assert pages(stage, 9, label="rare", status=Status.FAILED, op="gemm") == [[ids[0]]]
    assert pages(stage, 9, op="fft") == [[]]


def test_one_call_to_redis_searches_only_250_jobs(stage, ids):
    reply = stage.call("list_jobs", owner="default", limit=10, label="none")
    assert reply == [[], ids[-250].encode()]


def test_a_job_that_rq_has_deleted_is_found_as_cancelled(stage):
    id = stage.submit()
    stage.redis.pipeline(("DEL", f"rq:job:{id}"))
    assert pages(stage, 9, status=Status.CANCELLED) == [[id]]
    assert pages(stage, 9, status=Status.QUEUED) == [[]]
