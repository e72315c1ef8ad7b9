"""Whose turn it is on a card. The test plays the workers itself, against the real Lua."""

import random
from collections import Counter

import pytest

from teleflop.jobs import Priority

GB = 10**9
LONG, BLOCKING = {"seconds": 100}, {"seconds": 100, "longest": 100}


@pytest.fixture
def alone(stage):
    stage.worker("w", 80 * GB, card="a")
    return stage


@pytest.fixture
def pair(alone):
    alone.worker("spare", 80 * GB, card="a", partner="w")
    assert [alone.claim("spare"), alone.claim("w")] == [None, None]
    return alone


def started(stage, name="w", **job):
    """A job that has had its first turn."""
    assert stage.claim(name) is None
    job = stage.submit(**job)
    assert stage.claim(name) == job == stage.turn(name, job, 0.02)
    stage.rung("w", "spare")
    return job


def cancel(stage, job):
    stage.call("cancel_job", id=job, owner="default")


@pytest.mark.parametrize("owner", ["default", "other"])
def test_a_short_job_is_let_in_at_once_and_the_long_one_then_goes_on(alone, owner):
    long = started(alone, **LONG)
    short = alone.submit(owner=owner)
    assert alone.rung("w", bell="nudge") == ["w"]
    assert alone.turn("w", long, 5) == short
    assert alone.turn("w", long) == short, "a lost reply"
    assert [each.job_owners for each in alone.fleet.workers()] == [{long: "default", short: owner}]
    assert alone.finish("w", short) == long
    assert alone.finish("w", long) is None
    assert alone.redis.redis.keys("rq:wip:*") + alone.redis.redis.keys("tf:listening:*") == []


def test_an_owners_long_jobs_run_in_order_unless_one_has_a_higher_priority(alone):
    first = started(alone, **LONG)
    second, low = alone.submit(**LONG), alone.submit(priority=Priority.LOW)
    assert alone.turn("w", first, 1) == first
    urgent = alone.submit(priority=Priority.HIGH, **LONG)
    assert alone.turn("w", first) == urgent == alone.turn("w", urgent, 9)
    assert alone.finish("w", urgent) == first
    assert [alone.finish("w", job) for job in (first, second)] == [second, low]


def test_an_owners_stream_of_short_jobs_does_not_starve_its_long_one(alone):
    long = started(alone, **LONG)
    first, _ = alone.submit(), alone.submit()
    assert alone.turn("w", long, 5) == first
    alone.age(long, "due", 6)
    assert alone.finish("w", first) == long


def test_owners_share_evenly_however_many_jobs_they_have_and_however_long_their_steps(alone):
    steps = {"default": 0.1, "coarse": 0.7, "many": 0.05}
    jobs = [started(alone, **LONG), alone.submit(owner="coarse", **LONG)]
    jobs += [alone.submit(owner="many", **LONG) for _ in range(5)]
    owners, had, job = dict(zip(jobs, [*steps, *["many"] * 4], strict=True)), Counter(), jobs[0]
    for _ in range(600):
        had[owners[job]] += steps[owners[job]]
        job = alone.turn("w", job, steps[owners[job]])
    assert all(0.28 < had[owner] / had.total() < 0.39 for owner in steps), had


def test_time_in_a_pause_does_not_count_toward_a_timeout(alone):
    long = started(alone, **LONG)
    short = alone.submit()
    assert alone.turn("w", long, 35) == short
    alone.age(long, "started", 1000)
    assert alone.finish("w", short) == long
    assert (alone.fleet.renew("w").state, alone.outcome(long)) == ("busy", "running")
    assert alone.turn("w", long, 35) == "drop"
    assert alone.outcome(long) == "timed_out"


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_cancelled_job_is_dropped_and_no_worker_is_killed(alone, is_paused):
    long = started(alone, **LONG)
    short = is_paused and alone.turn("w", long, 5 * bool(alone.submit()))
    cancel(alone, long)
    assert alone.rung("w", bell="nudge") == ["w"]
    assert alone.fleet.renew("w").state == "busy"
    assert (alone.finish("w", short) if is_paused else alone.turn("w", long)) == "drop"
    assert isinstance(alone.call("let_go", worker="w", id=long), int)
    assert alone.redis.redis.keys("rq:wip:*") == []
    assert alone.fleet.renew("w").state == "idle"


def test_a_worker_that_stays_in_an_ended_job_is_killed_at_its_owners_cost(alone):
    alone.redis.redis.hset("rq:worker:w", "start_time", 3 * 10**6)
    cancel(alone, started(alone, **BLOCKING))
    assert alone.fleet.renew("w").state == "busy"
    alone.redis.redis.hincrby("rq:worker:w", "doomed", -(10**6))
    assert alone.fleet.renew("w").state == "kill"
    alone.submit()
    others = [alone.submit(owner="other") for _ in range(20)]
    alone.fleet.deregister("w", None)
    alone.worker("next", 80 * GB)
    served = [alone.claim("next")]
    while served[-1] in others:
        served.append(alone.finish("next", served[-1], 0.5))
    assert 8 <= len(served) - 1 <= 11


def test_a_death_counts_only_against_the_job_that_was_running(stage):
    long, bad = stage.submit(**LONG), stage.submit()
    for _ in range(3):
        stage.worker("w", 80 * GB)
        assert stage.claim("w") == long
        assert stage.turn("w", long, 5) == bad
        stage.fleet.deregister("w", "died")
    assert [stage.outcome(long), stage.outcome(bad)] == ["queued", "worker_crashed"]
    assert stage.redis.redis.keys("rq:wip:*") == []


def test_long_jobs_gather_in_one_process_and_leave_the_other_for_short_ones(pair):
    first = started(pair, **LONG)
    second = pair.submit(owner="other", **LONG)
    assert (pair.rung("spare"), pair.rung("w", bell="nudge")) == ([], ["w"])
    assert pair.claim("spare") is None
    assert pair.turn("w", first, 1) == second
    short = pair.submit(owner="third")
    assert pair.rung("spare") == ["spare"]
    assert pair.claim("spare") == short
    assert pair.turn("w", second, 5) == first


def test_a_blocking_job_gets_a_process_to_itself_and_a_second_one_waits(pair):
    long = started(pair, **LONG)
    first, second = (pair.submit(owner=owner, **BLOCKING) for owner in "ab")
    assert pair.turn("w", long, 1) == long
    assert pair.claim("spare") == first
    short = pair.submit(owner="c")
    assert pair.turn("w", long, 1) == short
    assert pair.finish("w", short) == long
    assert pair.finish("spare", first) == second


def test_a_job_goes_to_a_free_card_before_it_shares_one(pair):
    pair.worker("free", 80 * GB, card="b")
    assert pair.claim("free") is None
    long = started(pair, **LONG)
    for kind in (LONG, BLOCKING, {}):
        job = pair.submit(owner="other", **kind)
        assert pair.rung("spare", "free") == ["free"]
        assert pair.claim("free") == job
        assert pair.finish("free", job) is None
    pair.submit(owner="other", **LONG)
    assert pair.turn("w", long, 1) == long


def test_a_spare_is_listed_while_it_works_and_takes_its_partners_place(pair):
    def listed():
        return [worker.name for worker in pair.fleet.workers()]

    assert listed() == ["w"]
    job = started(pair, "spare")
    assert listed() == ["spare", "w"]
    pair.finish("spare", job)
    job = started(pair, **LONG)
    pair.fleet.deregister("w", "died")
    assert pair.rung("spare") == listed() == ["spare"]
    assert pair.claim("spare") == job


def test_an_idle_spare_comes_second_but_keeps_a_long_job_away_from_kept_arrays(pair):
    job = started(pair, "spare")
    assert [pair.claim("w"), pair.finish("spare", job)] == [None, None]
    for kind in ({}, LONG):
        job = pair.submit(**kind)
        assert pair.rung("w", "spare") == ["w"]
        assert pair.claim("w") == job
        pair.finish("w", job)
        pair.claim("spare"), pair.rung("spare")
    pair.kept("w", 10**6), pair.rung("w")
    pair.submit(**BLOCKING)
    assert pair.rung("w", "spare") == ["spare"]


def test_partners_are_drained_together(pair):
    long = started(pair, **LONG)
    pair.fleet.drain(["w"], is_on=True)
    short = pair.submit()
    assert [pair.claim("spare"), pair.turn("w", long, 1)] == [None, long]
    pair.fleet.drain(["w"], is_on=False)
    assert pair.claim("spare") == short


def test_a_keeper_takes_a_job_on_its_arrays_between_the_turns_of_a_long_one(pair):
    ref = pair.kept("w", 10**6)
    long = started(pair, owner="other", **LONG)
    job = pair.submit(inputs=ref)
    assert pair.rung("w", bell="nudge") == ["w"]
    assert pair.claim("spare") is None
    assert pair.turn("w", long, 1) == job


def test_workers_of_one_card_share_its_memory(alone):
    alone.worker("same", 80 * GB, card="a")
    alone.worker("elsewhere", 80 * GB, card="b")
    first = started(alone, peak=50 * GB)
    second, third = alone.submit(peak=50 * GB), alone.submit(peak=50 * GB)
    assert [alone.claim("same"), alone.claim("elsewhere")] == [None, second]
    assert alone.finish("w", first) == third


def test_a_large_job_is_not_starved_by_smaller_ones(pair):
    running = started(pair, owner="b", peak=10 * GB)
    large = pair.submit(peak=75 * GB)
    pair.submit(owner="b", peak=10 * GB)
    assert pair.turn("w", running, 1) == running
    tiny = pair.submit(owner="b")
    assert pair.claim("spare") == tiny
    assert pair.finish("spare", tiny) is None
    assert pair.finish("w", running) == large


def test_a_job_whose_worst_case_is_more_than_the_card_runs_alone(pair):
    job = started(pair, peak=200 * GB, least=60 * GB)
    other = pair.submit(peak=GB)
    assert [pair.claim("spare"), pair.finish("w", job)] == [None, other]


def test_short_jobs_use_the_free_memory_while_a_large_one_waits_for_a_long_one(alone):
    long = started(alone, peak=10 * GB, **LONG)
    alone.submit(owner="a", peak=75 * GB)
    alone.submit(owner="b", peak=GB, **LONG)
    short = alone.submit(owner="c", peak=GB)
    assert alone.turn("w", long, 1) == short
    assert alone.finish("w", short) == long


def test_a_job_that_ran_out_of_memory_is_tried_once_more_on_an_empty_card(pair):
    other, job = started(pair, "spare", peak=GB), started(pair, peak=GB)
    assert pair.call("retry_alone", worker="w", id=job) == 1
    assert [pair.claim("w"), pair.finish("spare", other)] == [None, None]
    for name in ("spare", "w"):
        assert pair.claim(name) == "trim"
        pair.call("trimmed", worker=name)
    assert pair.claim("w") == job
    assert pair.call("retry_alone", worker="w", id=job) == 0


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_jobs_ends_and_never_overfills_the_card(pair, seed):
    dice, peaks = random.Random(seed), {}
    running, held = {"w": None, "spare": None}, set()
    for step in range(1500):
        if step < 200 and dice.random() < 0.3:
            kind, peak = (
                dice.choice([{}, {}, LONG, BLOCKING]),
                dice.choice([1, GB, 30 * GB, 70 * GB]),
            )
            whose = {"owner": dice.choice("abc"), "priority": dice.choice(list(Priority))}
            peaks[pair.submit(peak=peak, **kind, **whose)] = peak
        job = running[name := dice.choice(list(running))]
        if job is None:
            running[name] = pair.claim(name)
        elif dice.random() < 0.3:
            held.remove(job)
            del peaks[job]
            running[name] = pair.finish(name, job, 0.01)
        else:
            running[name] = pair.turn(name, job, 0.01)
        held |= set(running.values()) - {None}
        assert sum(peaks[each] for each in held) <= 80 * GB + len(held)
        if step >= 200 and not peaks:
            return
    pytest.fail(f"{len(peaks)} jobs never ended")


def score(stage, owner="default"):
    return stage.redis.redis.zscore("tf:turns", owner) / 1e6


@pytest.mark.parametrize("end", ["turn", "finish"])
@pytest.mark.parametrize("command", ["cancel_job", "delete_job"])
def test_the_rest_of_a_cancelled_jobs_step_is_charged(alone, command, end):
    job = started(alone)
    alone.call(command, id=job, owner="default")
    before = score(alone)
    alone.redis.redis.hincrby("rq:worker:w", "doomed", -900_000)
    getattr(alone, end)("w", job)
    assert 0.9 <= score(alone) - before < 10


@pytest.mark.parametrize("command", ["deregister", "retry_alone"])
def test_a_run_that_comes_to_nothing_is_charged(pair, command):
    job, before = started(pair), score(pair)
    pair.has_run(job, 5)
    pair.call(command, worker="w", id=job, cause="died")
    assert (pair.outcome(job), score(pair) - before >= 5) == ("queued", True)


def test_an_owners_kills_do_not_keep_anothers_job_from_its_checkpoint(stage):
    long, longest = stage.submit(owner="other", **LONG), 0
    for _ in range(12):
        stage.worker("w", 80 * GB)
        stage.redis.redis.hset("rq:worker:w", "start_time", 3 * 10**6)
        stuck, job, seconds = stage.submit(**BLOCKING), stage.claim("w"), 0
        while job == long:
            job, seconds = stage.turn("w", long, 1), seconds + 1
        cancel(stage, stuck)
        stage.fleet.deregister("w", None)
        if (longest := max(longest, seconds)) > 30:
            return
    pytest.fail(f"It never ran for more than {longest} s.")


def test_a_blocking_job_waits_for_a_spare_that_is_starting(alone):
    long = started(alone, **LONG)
    alone.worker("spare", card="a", partner="w")
    job = alone.submit(owner="other", **BLOCKING)
    assert alone.turn("w", long, 1) == long
    alone.redis.redis.hincrby("rq:worker:spare", "enrolled", -61 * 10**6)
    assert alone.turn("w", long, 1) == job, "It will never start."


def test_a_blocking_job_on_a_kept_array_does_not_hold_up_the_keepers_long_job(pair):
    ref = pair.kept("w", 10**6)
    long = started(pair, owner="other", **LONG)
    job = pair.submit(inputs=ref, **BLOCKING)
    assert [pair.claim("spare"), pair.turn("w", long, 1)] == [None, long]
    assert (pair.turn("w", long), pair.chores("w")) == ("chores", [[], [ref]])
    pair.write("w", ref, 10**6)
    assert pair.rung("spare") == ["spare"]
    assert [pair.claim("w"), pair.claim("spare")] == [long, job]


def test_a_blocking_job_stays_with_an_array_that_would_take_longer_to_write(pair):
    ref = pair.kept("w", GB)
    long = started(pair, owner="other", **LONG)
    job = pair.submit(inputs=ref, seconds=0.2, longest=0.2)
    assert pair.turn("w", long, 1) == job


def test_a_large_job_is_not_starved_by_those_of_the_partner(pair):
    long = started(pair, owner="a", **LONG)
    first = pair.submit(owner="b", peak=10 * GB, **LONG)
    assert pair.turn("w", long, 1) == first
    large = pair.submit(peak=75 * GB, **BLOCKING)
    pair.submit(owner="later", peak=10 * GB, **LONG)
    assert pair.call("claim", worker="spare") <= 100_000, "It soon looks again."
    assert pair.turn("w", first, 2) == long
    assert pair.turn("w", long, 2) == first
    assert pair.finish("w", first, 2) == long
    assert pair.claim("spare") == large


def test_a_job_is_not_left_to_an_idle_worker_whose_card_is_full(alone):
    for name in ("busy", "idle"):
        alone.worker(name, 80 * GB, card="b")
    started(alone, "busy", owner="a", peak=70 * GB, **LONG)
    long = started(alone, **LONG)
    job = alone.submit(owner="b", peak=20 * GB, **LONG)
    assert [alone.claim("idle"), alone.turn("w", long, 1)] == [None, job]


def test_each_job_of_a_stopping_worker_is_told_so(alone):
    low = started(alone, priority=Priority.LOW, **LONG)
    high = alone.submit(**LONG)
    assert alone.turn("w", low) == high
    alone.fleet.renew("w", stopping=True)
    for job, following in ((high, low), (low, high)):
        reply = alone.call("turn", worker="w", id=job, fraction="0")
        assert reply == [following.encode(), b"stopping"]


def test_a_job_that_runs_out_of_memory_after_a_lost_turn_is_queued_again(pair):
    long, short = started(pair, **LONG), pair.submit(owner="other")
    assert pair.turn("w", long, 1) == short  # The worker never hears of it.
    assert [pair.call("retry_alone", worker="w", id=long) for _ in range(2)] == [1, 1]
    assert pair.outcome(long) == "queued"
    assert (pair.claim("w"), pair.finish("w", short)) == (short, "drop")
