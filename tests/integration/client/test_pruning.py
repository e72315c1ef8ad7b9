"""A pipeline sends only what its outputs need."""

import numpy as np
import pytest

from teleflop import TeleflopError

SINGULAR = np.ones((3, 3))


def sent(p, *outputs):
    """The ops that reach the service."""
    return [call["op"] for call in p.plan(*outputs, optimize=False)["schedule"]]


@pytest.mark.parametrize("optimize", [True, False])
def test_a_step_fails_only_the_runs_that_need_it(client, optimize):
    p = client.pipeline()
    a = p.array(SINGULAR)
    inverse = p.inv(a=a).result
    assert p.run(a.sum(), optimize=optimize) == 9
    assert p.submit(a.max(), optimize=optimize).wait().status == "succeeded"
    with pytest.raises(TeleflopError, match="singular"):
        p.run(inverse, optimize=optimize)


def test_operands_in_groups_and_scalars_are_needed(client):
    p = client.pipeline()
    x = p.array(np.arange(3.0))
    joined = np.concatenate([x[::-1], p.scal(x=x, alpha=x.sum())])
    assert p.run(joined + x.max()).tolist() == [4, 3, 2, 2, 5, 8]


def test_a_loop_keeps_the_state_that_its_outputs_come_to_depend_on(client):
    p = client.pipeline()
    with p.repeat(3, a=0.0, b=0.0, c=1.0, matrix=SINGULAR) as loop:
        loop.a, loop.b, loop.c = loop.b, loop.c, loop.c * 2
        loop.matrix = p.inv(a=loop.matrix).result
        matrices, history = loop.collect(loop.matrix), loop.collect(loop.c)
    assert p.run(loop.a) == 2
    assert p.run(history).tolist() == [2, 4, 8]
    assert p.run(loop.iterations) == 3
    with pytest.raises(TeleflopError, match="singular"):
        p.run(matrices)


def test_a_loop_keeps_what_its_condition_needs(client):
    p = client.pipeline()
    with p.repeat(100, count=0.0, x=1.0) as loop:
        loop.count, loop.x = loop.count + 1, loop.x * 2
        loop.until(loop.x > 1000)
    assert p.run(loop.count) == 10


def test_an_inner_loop_goes_or_stays_with_what_reads_it(client):
    p = client.pipeline()
    with p.repeat(2, total=0.0, step=1.0, matrix=SINGULAR) as outer:
        with p.repeat(3, t=outer.total) as adding:
            adding.t += outer.step
        with p.repeat(3, m=outer.matrix) as failing:
            failing.m = p.inv(a=failing.m).result
        outer.total, outer.step, outer.matrix = adding.t, outer.step * 10, failing.m
    assert p.run(outer.total) == 33


def test_a_loop_that_nothing_reads_is_not_run(client):
    p = client.pipeline()
    with p.repeat(10**9, x=1.0) as loop:
        loop.x += 1
        loop.until(loop.x < 0)
    assert sent(p, p.array(SINGULAR).sum()) == ["sum"]


@pytest.mark.parametrize("seed", [None, 7])
def test_a_draw_is_the_same_whichever_others_are_sent(client, seed):
    p = client.pipeline()
    with p.repeat(3) as loop:
        first, second = (loop.collect(p.random(shape=[4], seed=seed).result) for _ in range(2))
    assert sent(p, second) == ["random"]
    assert np.array_equal(p.run(second), p.run(first, second)[1])


def test_a_plan_shows_what_is_fused(client):
    p = client.pipeline()
    x = p.array(np.ones(10**5))
    largest = (np.roll(x, 1, 0) - x).max()
    assert [call["op"] for call in p.plan(largest)["schedule"]] == ["fused"]
    assert sent(p, largest) == ["slice", "slice", "concatenate", "elementwise", "max"]
