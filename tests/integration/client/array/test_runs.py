"""Copies of single elements that are joined into one leave an array as NumPy's is."""

import random

import numpy as np
import pytest

import teleflop
from teleflop.client.array.stretches import steps_of


def program(dice, a, d, evaluate):
    """Runs of any stride, broken off by other sources, by snapshots and by evaluations."""
    snapshots = []
    for _ in range(12):
        target, source = dice.choice([a, a.T, a[::-1]]), dice.choice([d, d, a[0], a[:, 1]])
        i, j, k = (dice.randrange(6) for _ in range(3))
        di, dj, dk = (dice.choice([-1, 0, 1, 1, 2]) for _ in range(3))
        for n in range(dice.randint(1, 9)):
            target[(i + n * di) % 6, (j + n * dj) % 6] = source[(k + n * dk) % 6]
            if (luck := dice.random()) < 0.1:
                snapshots.append(a.copy())
            elif luck < 0.15:
                evaluate(a)
        d = d * 2 + a[2]
    return [a, *snapshots]


@pytest.mark.parametrize("seed", range(20))
def test_element_copies_give_what_numpy_gives(client, seed):
    a, d = np.arange(42.0).reshape(6, 7), np.arange(100.0, 106)
    ours = client.asarray(a) + 0, client.asarray(d) + 0
    found = program(random.Random(seed), ours[0][:, :6], ours[1], teleflop.compute)
    expected = program(random.Random(seed), a[:, :6], d, len)
    assert [x.tolist() for x in found] == [x.tolist() for x in expected]


def test_a_diagonal_filled_in_a_loop_is_a_few_steps(client):
    a, d = client.asarray(np.ones((100, 100))), client.asarray(np.arange(100.0)) * 2
    teleflop.compute(d)
    for i in range(100):
        a[i, i] = d[i]
    assert len(steps_of([a._value])) <= 10  # A stretch may end within the loop.
    assert np.array_equal(a.numpy(), np.where(np.eye(100), np.arange(100.0) * 2, 1))
