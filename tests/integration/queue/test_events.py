"""Events and deliveries in Redis: every end gives one, and one gateway has each attempt."""

import asyncio
import json
import time
from functools import partial

import pytest

from teleflop.errors import QuotaExceeded
from teleflop.gateway import event_stream
from teleflop.jobs import Device
from teleflop.queue.events import EventReader


def reader(stage, after=None, most=9):
    return EventReader(stage.async_redis, stage.arrays.notices, "default", {}, most, after)


def read(stage, reader):
    return stage.loop.run_until_complete(reader.read(0))


def running(stage):
    job = stage.submit()
    assert stage.claim("w") == job
    return job


def succeed(stage):
    stage.finish("w", job := running(stage))
    return job


def cancel(stage, command="cancel_job", make=None):
    stage.call(command, owner="default", id=(job := make(stage) if make else stage.submit()))
    return job


def crash(stage):
    job = stage.submit()
    for _ in range(3):
        assert stage.claim("w") == job
        stage.fleet.deregister("w", "was killed")
        stage.worker("w", 1)
    return job


def time_out(stage):
    stage.has_run(job := running(stage), 61)
    stage.fleet.renew("w")
    return job


def empty_with_rq(stage):
    stage.redis.pipeline(("DEL", f"rq:job:{(job := stage.submit())}"))
    stage.call("reconcile_jobs", cursor=0)
    return job


def lose_input(stage):
    stage.worker("host", 1, Device.CPU)
    job = stage.submit(inputs=stage.kept("host", 8, Device.CPU))
    stage.fleet.deregister("host", "was killed")
    stage.call("reconcile_jobs", cursor=0)
    return job


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (succeed, "succeeded"),
        (cancel, "cancelled"),
        (partial(cancel, make=running), "cancelled"),
        (partial(cancel, command="delete_job"), "cancelled"),
        (partial(cancel, command="abandon_call"), "cancelled"),
        (empty_with_rq, "cancelled"),
        (crash, "failed"),
        (time_out, "failed"),
        (lose_input, "failed"),
    ],
)
def test_every_way_to_end_gives_one_event(stage, end, status):
    stage.worker("w", 1)
    read(stage, stream := reader(stage))
    job = end(stage)
    stage.call("cancel_job", owner="default", id=job)
    assert [e.status for e in read(stage, stream).events if e.job_id == job] == [status]


def test_the_oldest_events_go_and_their_loss_is_told(stage):
    start = read(stage, reader(stage)).after
    cancel(stage)
    (event,) = stage.redis.redis.lrange("tf:events:default", 0, -1)
    stage.redis.pipeline(
        ("RPUSH", "tf:events:default", *[event] * 9999),
        ("HINCRBY", "tf:owner:default", "last_event", 9999),
    )
    assert not read(stage, reader(stage, start)).has_gap
    newest = cancel(stage)
    assert stage.redis.redis.llen("tf:events:default") == 10_000
    for after, has_gap in ((start, True), (start + 1, False), (start + 10_002, True)):
        batch = read(stage, reader(stage, after))
        assert (batch.has_gap, batch.after) == (has_gap, start + 1)
    assert [e.job_id for e in read(stage, reader(stage, start + 10_000)).events] == [newest]


def test_an_id_from_a_redis_that_was_lost_is_a_gap(stage):
    before = read(stage, reader(stage)).after
    stage.redis.pipeline(("FLUSHALL",))
    jobs = [cancel(stage), cancel(stage)]
    batch = read(stage, reader(stage, before + 1))
    assert (batch.has_gap, [event.job_id for event in batch.events]) == (True, jobs)


def test_a_dead_gateways_stream_gives_up_its_place(stage):
    read(stage, reader(stage, most=1))
    with pytest.raises(QuotaExceeded):
        read(stage, reader(stage, most=1))
    ((stream, lease),) = stage.redis.redis.zrange("tf:streams:default", 0, -1, withscores=True)
    assert lease < (time.time() + 5) * 1e6
    stage.redis.redis.zadd("tf:streams:default", {stream: 0})
    assert read(stage, reader(stage, most=1)).events == []


def test_a_quiet_stream_sends_keep_alives(stage, monkeypatch):
    monkeypatch.setattr(event_stream, "KEEP_ALIVE_SECONDS", 0.01)
    stream, bodies, enough = reader(stage), [], asyncio.Event()

    async def send(message):
        bodies.append(message.get("body"))
        if len(bodies) == 4:
            enough.set()

    async def receive():
        await enough.wait()
        return {"type": "http.disconnect"}

    reply = event_stream.EventStream(stream, read(stage, stream), stage.arrays.notices, None)
    stage.loop.run_until_complete(reply({"method": "GET"}, receive, send))
    assert bodies[2:4] == [b": keep-alive\n\n"] * 2
    assert not stage.redis.redis.exists("tf:streams:default")


def with_webhook(stage, owner="default"):
    job = stage.submit(owner=owner)
    stage.redis.redis.hset(f"rq:job:{job}", "webhook", "{}")
    stage.call("delete_job", owner=owner, id=job)
    return job


def claimed(stage, lease=30, **busy):
    found = stage.call("claim_deliveries", most=2, busy=busy, lease=lease)
    return [(json.loads(event)[0], attempt) for _, attempt, _, event, _ in found]


def test_an_attempt_is_one_gateways_until_its_lease_runs_out(stage):
    job = with_webhook(stage)
    assert claimed(stage, lease=0) == [(job, 1)]
    assert claimed(stage) == [(job, 2)]
    assert claimed(stage) == []
    stage.call("record_attempt", owner="default", id=job, attempt=1, error="late", retry=0)
    assert claimed(stage) == []
    stage.call("record_attempt", owner="default", id=job, attempt=2)
    assert claimed(stage) == stage.redis.redis.keys("tf:deliver*") == []
    assert not stage.redis.redis.exists(f"rq:job:{job}")


def test_one_owners_backlog_holds_up_no_other(stage):
    backlog = [with_webhook(stage) for _ in range(4)]
    other = with_webhook(stage, "other")
    assert claimed(stage, default=2) == [(other, 1)]
    assert claimed(stage, default=1) == [(backlog[0], 1)]
