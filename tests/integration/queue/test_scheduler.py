"""Which worker gets which job. The test plays the workers itself, against the real Lua."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from teleflop.arrays import DType, Layout
from teleflop.errors import NotFound, OutOfMemory, StorageFull, Unavailable
from teleflop.jobs import ARRAY_PREFIX, Device, Keep, PackedPlan, Priority, new_id
from teleflop.queue.jobs import IdempotencyKey, Submission
from teleflop.storage.records import StoredArray

GB = 10**9


def test_a_job_goes_only_to_a_worker_with_the_memory_and_blocks_no_other(stage):
    stage.worker("large", 80 * GB)
    stage.worker("small", 8 * GB)
    stage.worker("host", 500 * GB, Device.CPU)
    assert [stage.claim(name) for name in ("large", "small", "host")] == [None] * 3
    big = stage.submit(peak=40 * GB)
    assert stage.rung("large", "small", "host") == ["large"]
    little = stage.submit()
    assert [stage.claim(name) for name in ("host", "small", "large")] == [None, little, big]
    with pytest.raises(OutOfMemory, match=f"about {81 * GB} bytes.* has {80 * GB}"):
        stage.submit(peak=81 * GB)


def test_a_job_that_fits_no_worker_ends_but_first_waits_for_one_that_it_did_fit(stage):
    stage.worker("large", 80 * GB)
    fitted = stage.submit(peak=40 * GB)
    stage.fleet.deregister("large", None)
    stage.worker("small")  # It is still starting, so it might have room.
    hopeless = stage.submit(peak=900 * GB)
    stage.worker("small", 8 * GB)
    assert stage.claim("small") is None
    assert (stage.outcome(fitted), stage.outcome(hopeless)) == ("queued", "out_of_memory")
    stage.age(fitted, "unfit_since", 601)
    assert (stage.claim("small"), stage.outcome(fitted)) == (None, "out_of_memory")


def test_a_gpu_that_takes_no_jobs_does_not_keep_them_from_the_cpu(stage):
    stage.worker("gpu")
    stage.worker("cpu", GB, Device.CPU)
    first = stage.submit()
    assert stage.claim("cpu") is None
    stage.redis.pipeline(("HINCRBY", "rq:worker:gpu", "enrolled", -61 * 10**6))
    assert stage.claim("cpu") == first
    stage.worker("gpu", GB)
    second = stage.submit()
    assert stage.finish("cpu", first) is None
    stage.fleet.drain(["gpu"], is_on=True)
    assert stage.claim("cpu") == second


def test_a_job_that_the_store_keeps_failing_ends_and_lets_others_by(stage):
    stage.worker("w", GB)
    unlucky, other = stage.submit(owner="a"), stage.submit(owner="b")
    assert stage.claim("w") == unlucky
    stage.call("release", worker="w", id=unlucky, cause="No bucket.")
    assert stage.finish("w", stage.claim("w")) == unlucky
    assert stage.outcome(other, "b") == "succeeded"
    stage.age(unlucky, "released", 61)
    for _ in range(9):
        assert stage.claim("w") == unlucky
        stage.call("release", worker="w", id=unlucky, cause="No bucket.")
    assert stage.outcome(unlucky, "a") == "unavailable"


def test_an_owner_whose_job_cannot_run_gives_no_one_a_head_start(stage):
    stage.worker("large", 80 * GB)
    stage.worker("w", GB)
    stage.submit(owner="stuck", peak=40 * GB)
    early = [stage.submit(owner="early") for _ in range(60)]
    order = [stage.claim("w")]
    for turn in range(50):
        for _ in range(30 * (turn == 30)):
            stage.submit(owner="late")
        order.append(stage.finish("w", order[-1], 1))
    assert 8 <= np.isin(order[-20:], early).sum() <= 12


def test_a_job_waits_a_little_for_the_worker_that_holds_its_input(stage):
    for name in "ab":
        stage.worker(name, 80 * GB)
    ref = stage.array(4 * GB)
    first = stage.submit(inputs=ref)
    assert stage.claim("a") == first
    assert stage.finish("a", first) is stage.claim("b") is None
    second = stage.submit(inputs=ref)
    assert stage.rung("a", "b") == ["a"]
    assert stage.claim("a") == second

    start = time.monotonic()
    third, other = stage.submit(inputs=ref), stage.submit()
    assert stage.claim("b") == other or time.monotonic() > start + 1
    time.sleep(1)  # The holder is still busy.
    assert stage.finish("b", other) == third


def test_owners_share_running_time_and_priority_holds_within_each(stage):
    stage.worker("w", GB)
    slow = [stage.submit(owner="slow", priority=Priority.HIGH) for _ in range(10)]
    quick = [stage.submit(owner="quick") for _ in range(40)]
    urgent = stage.submit(owner="quick", priority=Priority.HIGH)
    order = [stage.claim("w")]
    while len(order) < 33:
        order.append(stage.finish("w", order[-1], 9.5 if order[-1] in slow else 1))
    assert [job for job in order if job not in slow][:3] == [urgent, *quick[:2]]
    assert np.isin(order, slow).sum() in (3, 4)


def test_newcomers_cannot_keep_a_backlog_waiting(stage):
    stage.worker("w", GB)
    backlog = [stage.submit(owner="z") for _ in range(10)]
    order = [stage.claim("w")]
    for turn in range(12):
        stage.submit(owner=f"a{turn % 3}")
        order.append(stage.finish("w", order[-1], 0.5))
    assert len(set(order) & set(backlog)) >= 3


def test_a_drained_worker_finishes_its_job_and_takes_no_other(stage):
    stage.worker("w", GB)
    first, second = stage.submit(), stage.submit()
    assert stage.claim("w") == first
    stage.fleet.drain(["w"], is_on=True)
    assert stage.fleet.renew("w").state == "busy"
    assert stage.finish("w", first) is None
    stage.fleet.drain(["w"], is_on=False)
    assert (stage.rung("w"), stage.claim("w")) == (["w"], second)


def test_a_full_redis_refuses_jobs_but_lets_them_end_and_go(stage):
    stage.worker("w", GB)
    job = stage.submit()
    stage.redis.pipeline(("CONFIG", "SET", "maxmemory", 1))
    try:
        with pytest.raises(Exception, match="Redis cannot store any more"):
            stage.submit()
        assert stage.finish("w", stage.claim("w")) is None
        assert stage.call("delete_job", owner="default", id=job) == 1
    finally:
        stage.redis.pipeline(("CONFIG", "SET", "maxmemory", 0))


def test_a_refusal_does_not_wait_for_the_job_that_it_did_not_make(stage):
    stage.worker("w", GB)
    for request, error in (({"peak": 2 * GB}, OutOfMemory), ({"inputs": "arr_0"}, NotFound)):
        stage.redis.pipeline(("CONFIG", "RESETSTAT"))
        with pytest.raises(error):
            stage.submit(**request, wait=10)
        assert "cmdstat_rpush" in stage.redis.redis.info("commandstats")
        assert stage.redis.pipeline(("KEYS", "tf:done:*")) == [[]]  # The wait took its token.


def test_a_new_job_is_answered_as_it_is_stored(stage):
    plan, key = PackedPlan("op", b"{}", "", 1, 0, 0, 0, None), IdempotencyKey()
    job = Submission("a", plan, b"", Device.CPU, Priority.LOW, 9, 9, key, [], Keep.DEVICE)
    answered = stage.loop.run_until_complete(stage.jobs.submit(job, 0))
    assert answered == stage.loop.run_until_complete(stage.jobs.get("a", answered.id))


@pytest.mark.parametrize("nbytes", [8, 2**15])
def test_an_awaited_job_is_answered_as_it_is_stored(stage, nbytes):
    stage.worker("w", GB)
    plan, key = PackedPlan("op", b"{}", "", 1, 0, 0, 0, None), IdempotencyKey()
    job = Submission("a", plan, b"", Device.AUTO, Priority.LOW, 9, 9, key, [])
    data = b"\xff" * nbytes
    output = StoredArray(new_id(ARRAY_PREFIX), Layout(DType.UINT8, (nbytes,), nbytes), data=data)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(stage.loop.run_until_complete, stage.jobs.submit(job, 30))
        while not (claimed := stage.claim("w")):
            assert not waiting.done()
        stage.finish("w", claimed, outputs=[output.content()])
    assert waiting.result().values == {output.ref: data}
    assert waiting.result() == stage.loop.run_until_complete(stage.jobs.get("a", claimed))


@pytest.mark.parametrize("why", ["device", "memory", "drain"])
def test_a_keeper_that_cannot_take_a_job_writes_its_input_for_one_that_can(stage, why):
    stage.worker("keeper", 8 * GB)
    ref = stage.kept("keeper", 10**5)
    stage.worker("other", 80 * GB, device := Device.CPU if why == "device" else Device.CUDA)
    stage.fleet.drain(["keeper"], is_on=why == "drain")
    job = stage.submit(40 * GB if why == "memory" else 1, ref, device=device)
    assert stage.claim("other") is None
    assert stage.chores("keeper") == [[], [ref]]
    stage.rung("other")
    assert stage.claim("other") is None
    stage.write("keeper", ref, 10**5)
    assert stage.rung("other") == ["other"]
    assert stage.claim("other") == job


@pytest.mark.parametrize(
    ("error", "outcome"), [(StorageFull, "storage_full"), (Unavailable, "queued")]
)
def test_a_job_fails_if_its_input_cannot_be_written_and_waits_out_an_outage(stage, error, outcome):
    stage.worker("keeper", GB)
    stage.worker("host", GB, Device.CPU)
    ref = stage.kept("keeper", 10**5)
    job = stage.submit(inputs=ref, device=Device.CPU)
    assert (stage.claim("host"), stage.chores("keeper")) == (None, [[], [ref]])
    fault = json.dumps(error("No.").to_problem())
    stage.call("array_not_written", worker="keeper", ref=ref, fault=fault)
    assert (stage.claim("host"), stage.outcome(job)) == (None, outcome)


def test_a_deleted_input_is_forgotten_with_the_claim_that_follows_its_last_job(stage):
    stage.worker("keeper", GB)
    ref = stage.kept("keeper", 10**5)
    reader, following = stage.submit(inputs=ref), stage.submit()
    stage.call("delete_array", owner="default", ref=ref)
    assert stage.claim("keeper") == reader
    result = {"status": "finished", "report": "{}", "counts": {}, "phases": {}, "outputs": []}
    _, (forget, _), claimed = stage.call("finish", worker="keeper", id=reader, **result)
    assert (forget, claimed[0]) == ([ref.encode()], following.encode())


def test_a_running_job_fails_with_its_keeper_and_an_array_deleted_meanwhile_is_garbage(stage):
    stage.worker("keeper", GB)
    ref, deleted = stage.kept("keeper", 10**5), stage.kept("keeper", 10**5)
    job = stage.submit(inputs=ref)
    assert stage.claim("keeper") == job
    stage.call("delete_array", owner="default", ref=deleted)
    stage.write("keeper", deleted, 10**5)
    stage.fleet.deregister("keeper", "was killed")
    assert (stage.outcome(job), stage.call("garbage")) == ("array_lost", [deleted.encode()])
