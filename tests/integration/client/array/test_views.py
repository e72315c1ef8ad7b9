"""Random sequences of views and of writes through them leave every array as NumPy's is."""

import random

import numpy as np
import pytest

import teleflop


def random_key(dice, shape):
    items = []
    for n in shape[: dice.randint(0, len(shape))]:
        bound = lambda n=n: dice.choice([None, None, dice.randint(-n - 1, n + 1)])  # noqa: E731
        part = slice(bound(), bound(), dice.choice([None, 1, 2, -1, -3]))
        items += [None] * (dice.random() < 0.1)
        items.append(dice.randrange(-n, n) if n and dice.random() < 0.25 else part)
    return (*items, ...)


def random_view(dice, x):
    """A function that gives it, of either library's array."""
    key, order = random_key(dice, x.shape), dice.sample(range(x.ndim), x.ndim)
    lengths = dice.choice([(-1,), (1, x.size), *[(2, -1)] * (x.size % 2 == 0)]) if x.size else (0,)
    return dice.choice(
        [
            *[lambda a: a[key]] * 3,
            lambda a: a.transpose(order),
            lambda a: a.reshape(lengths),
            lambda a: a.real,
            lambda a: a.imag if a.dtype.kind == "c" else a,
            lambda a: a.copy(),
        ]
    )


def random_write(dice, x):
    key, number = random_key(dice, x.shape), dice.randint(1, 9)
    fresh = np.arange(x[key].size).reshape(x[key].shape)
    picks = [dice.randrange(-len(x), len(x)) for _ in range(3)] if x.ndim and len(x) else None

    def add(a):
        a[key] += number

    def flip(a):
        a[...] = a[::-1] * 2 if a.ndim else -a

    def masked(a):
        a[a.real % 3 == 1] = number

    def picked(a):
        if picks:
            a[picks] = a[picks[::-1]] + number

    filled = (lambda a, value=value: a.__setitem__(key, value) for value in (number, fresh))
    return dice.choice([add, flip, masked, picked, *filled])


@pytest.mark.parametrize("seed", range(60))
def test_writes_through_views(client, seed):
    dice = random.Random(seed)
    shape = dice.choice([(6,), (4, 6), (2, 3, 4), (30, 40), (12, 30, 40)])  # carried, or not
    dtype = dice.choice(["int64", "float32", "complex128"])
    start = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    pairs = [(client.asarray(start), start.copy())]
    for _ in range(25):
        ours, theirs = dice.choice(pairs)
        if dice.random() < 0.5:
            view = random_view(dice, theirs)
            pairs.append((view(ours), view(theirs)))
        else:
            write = random_write(dice, theirs)
            write(ours), write(theirs)
        if dice.random() < 0.1:
            teleflop.compute(ours)
    for ours, theirs in pairs:
        np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize(
    "key",
    [
        ([0, 1], [2, -1]),
        (slice(None), [[0], [2]], [1, 3]),
        ([1, 0], slice(1, None), [3, 0]),
        (1, slice(None), [0, 2]),
        (..., None, [3, 1]),
        ([0], ..., [1], [2]),
        (np.array([True, False]), ..., 1),
        (slice(None), np.arange(12).reshape(3, 4) % 5 == 0),
        (True, 0),
        (False,),
        ([],),
    ],
    ids=str,
)
def test_arrays_of_indices_read_and_write_as_in_numpy(client, key):
    theirs = np.arange(24.0).reshape(2, 3, 4)
    ours = client.asarray(theirs) + 0
    np.testing.assert_array_equal(ours[key].numpy(), theirs[key], strict=True)
    ours[key] = theirs[key] = -theirs[key]
    np.testing.assert_array_equal(ours.numpy(), theirs)


def test_an_element_is_a_scalar_that_later_writes_leave_alone(client):
    x = client.asarray([1, 2, 3]) * 1
    x[0], x[2] = x[2], x[0]
    total = first = x[1]
    total += 10
    assert (x.tolist(), int(first), int(total)) == ([3, 2, 1], 2, 12)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (lambda x: x + np.ones(4), ValueError),
        (lambda x: x[2], IndexError),
        (lambda x: x[[0, 5]], IndexError),
        (lambda x: x[0.5], IndexError),
        (lambda x: x & x, TypeError),
        (lambda x: x.reshape(4), ValueError),
        (lambda x: x.__setitem__(0, [1, 2]), ValueError),
        (lambda x: x.astype(int).__iadd__(x), TypeError),
        (lambda x: np.broadcast_to(x, (2, 2, 3)).fill(0), ValueError),
        (lambda x: np.busday_count(x, x), TypeError),
    ],
)
def test_a_mistake_is_raised_on_its_line(client, line, error):
    with pytest.raises(error):
        line(client.asarray(np.ones((2, 3))))
