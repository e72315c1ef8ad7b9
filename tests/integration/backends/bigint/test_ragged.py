"""Batches of unequal lengths give Python's integers, and cost what their bits cost."""

import operator
import random

import numpy as np
import pytest

from integration.backends.bigint.operands import down, same, up
from teleflop.arrays import BIG_INTEGERS
from teleflop_worker.backends.cpu.bigint import GmpIntegers
from teleflop_worker.backends.cuda.bigint import integers
from teleflop_worker.backends.cuda.bigint.batches import Ragged
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS
from teleflop_worker.backends.cuda.bigint.ragged import groups_of
from teleflop_worker.backends.recorder import Unrecordable

PAIRWISE = {
    "multiply": operator.mul,
    "add": operator.add,
    "subtract": operator.sub,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}
RADICES = [(2, 2), (10, 10), (2, 10), (10, 2)]


@pytest.fixture(autouse=True)
def small_batches_are_treated_as_large_ones(monkeypatch):
    monkeypatch.setattr(BIG_INTEGERS, "free_padding", 0)
    monkeypatch.setattr(integers, "_WORTH_MEASURING", 64)


def unequal(radix=2, seed=0, words=(2, 4, 8, 16, 64)):
    """The last number of each size class and the first of the next, in both signs, and zeros."""
    tops = [radix ** (WORD_DIGITS[radix] * n) for n in words]
    values = [0, 0, 1, -1, *(x for top in tops for x in (top - 1, top, 1 - top, -top))]
    random.Random(seed).shuffle(values)
    return values


def vector(engine, values):
    return values if isinstance(engine, GmpIntegers) else engine._gpu.xp.asarray(values)


@pytest.mark.parametrize("radix", [2, 10])
def test_each_size_class_is_a_group(engine, radix):
    values = unequal(radix)
    x = up(engine, values, radix)
    assert [group.numbers.count for group in groups_of(x)] == [6, 4, 4, 4, 2, 2, 2]
    assert down(engine, x) == values
    assert engine.download(x).radix == radix


def test_nearly_equal_numbers_are_one_rectangle(engine):
    assert not isinstance(up(engine, [2**1000, 0, 3**600, -(2**600)]), Ragged)


@pytest.mark.parametrize("radices", RADICES)
def test_pairs_of_any_two_classes_equal_pythons(either, radices):
    a, b = unequal(radices[0], 1), unequal(radices[1], 2)
    x, y = up(either, a, radices[0]), up(either, b, radices[1])
    for name, operation in PAIRWISE.items():
        assert same(down(either, getattr(either, name)(x, y)), list(map(operation, a, b))), name
    assert either.compare(x, y).tolist() == [(i > j) - (i < j) for i, j in zip(a, b, strict=True)]
    assert either.bit_length(x).tolist() == [i.bit_length() for i in a]
    assert down(either, either.shift(x, -65)) == [i >> 65 for i in a]
    assert down(either, either.multiply(x, x)) == [i * i for i in a]


@pytest.mark.parametrize("radices", RADICES)
def test_one_number_or_a_rectangle_is_paired_with_every_group(either, radices):
    a = unequal(radices[0])
    x = up(either, a, radices[0])
    for b in (-(7**200), [-(7**20)], [7**20 - i for i in range(len(a))]):
        expected = (np.array(b, object) - np.array(a, object)).tolist()
        assert down(either, either.subtract(up(either, b, radices[1]), x)) == expected


@pytest.mark.parametrize("radix", [2, 10])
def test_division_by_groups_is_floored_and_finds_a_zero(either, radix):
    a, b = unequal(radix, 1, (2, 32)), [i or 3 for i in unequal(radix, 2, (4, 32))]
    a, b = a + [5] * 20, b + [-3] * 20
    x, y = up(either, a, radix), up(either, b, radix)
    pairs = zip(*(down(either, part) for part in either.divmod(x, y)), strict=True)
    assert list(pairs) == list(map(divmod, a, b))
    with pytest.raises(ZeroDivisionError):
        either.divmod(y, x)


def test_polynomials_of_unequal_coefficients_are_multiplied(either):
    a, b = unequal(10, words=(2, 64)) + [3] * 20, [-2, 3]
    expected = np.convolve(np.array(a, object), np.array(b, object)).tolist()
    assert down(either, either.poly_mul(up(either, a, 10), up(either, b))) == expected


@pytest.mark.parametrize("radix", [2, 10])
@pytest.mark.parametrize("words", [(2, 4, 8, 16, 64), (3, 3, 3)], ids=["unequal", "equal"])
def test_any_rows_can_be_taken(either, radix, words):
    a = unequal(radix, words=words)
    x, every = up(either, a, radix), range(len(a))
    for rows in (every, every[1::2], every[::-1], every[-2:2:-3], every[3:4], every[:0]):
        assert down(either, either.take(x, rows, (len(rows),))) == [a[i] for i in rows]
    for rows in ([], [5], [2, 2, 2], random.Random(1).choices(every, k=60)):
        taken = either.take(x, vector(either, np.array(rows, np.int64)), (len(rows),))
        assert down(either, taken) == [a[i] for i in rows]
    assert [down(either, either.take(x, range(i, i + 1), ())) for i in every] == a


@pytest.mark.parametrize("radices", RADICES)
def test_any_batches_can_be_joined(either, radices):
    ragged, short, long = unequal(radices[0]), list(range(-9, 9)), [-(7**900)]
    for lists in (
        [ragged, ragged, [], ragged],
        [short, long],
        [long, [], long],
        [[], []],
        [short, [2**33], ragged],
        [[i] for i in ragged],
    ):
        batches = [up(either, each, radices[i % 2]) for i, each in enumerate(lists)]
        joined, values = either.concatenate(batches), [i for each in lists for i in each]
        assert down(either, joined) == values
        assert down(either, either.add(joined, joined)) == [2 * i for i in values]


@pytest.mark.parametrize("radices", RADICES)
def test_where_chooses_by_any_number_that_is_not_zero(either, radices):
    a, b = unequal(radices[0], 1), unequal(radices[1], 2)
    for c in ([i * (k % 2) for k, i in enumerate(unequal(2, 3))], 2**64, 0):
        for first, second in ((a, b), (-5, b), (a, [7**30]), (1, -1), ([], 3)):
            if first == [] and isinstance(c, list):
                continue
            chosen = either.where(up(either, c), *map(up, [either] * 2, (first, second), radices))
            exact = (np.array(x, object) for x in (c, first, second))
            expected = np.frompyfunc(lambda c, a, b: a if c else b, 3, 1)(*exact)
            assert down(either, chosen) == np.asarray(expected, object).tolist()


def test_one_long_number_does_not_pad_the_others(engine):
    values = [*range(2000), 2**40_000]
    x = up(engine, values)
    for batch in (x, engine.multiply(x, x), engine.take(x, range(2000, 0, -2), (1000,))):
        spec = engine.spec(batch)
        assert batch.nbytes <= spec.footprint < 300_000
    assert same(down(engine, engine.multiply(x, x)), [i * i for i in values])


def test_groups_do_not_multiply_from_op_to_op(engine):
    a = unequal() * 4
    x = up(engine, a)
    for seed in range(4):
        b = random.Random(seed).sample(a, len(a))
        x, a = engine.add(x, up(engine, b)), list(map(operator.add, a, b))
        assert len(groups_of(x)) <= 14
    assert down(engine, x) == a


def test_groups_that_have_become_alike_are_one_rectangle_again(engine):
    masked = engine.bitwise_and(up(engine, unequal()), up(engine, 255))
    assert not isinstance(masked, Ragged)
    assert down(engine, masked) == [i & 255 for i in unequal()]


def test_a_rectangle_whose_numbers_grow_apart_is_cut_into_groups(engine):
    x = up(engine, [1] * 50 + [3])
    for _ in range(12):
        x = engine.multiply(x, x)
    assert x.nbytes < 8000  # As a rectangle it has 41,000.
    assert down(engine, x) == [1] * 50 + [3**4096]


def test_a_product_tree_carries_no_padding_from_level_to_level(engine, gpu):
    x, count = engine.from_integers(gpu.xp.arange(1, 701)), 700
    while count > 1:
        halves = [engine.take(x, range(i, count & -2, 2), (count // 2,)) for i in (0, 1)]
        odd = engine.take(x, range(count & -2, count), (count % 2,))
        x, count = engine.concatenate([engine.multiply(*halves), odd]), -(-count // 2)
        longest = max(i.bit_length() for i in down(engine, x))
        assert engine.spec(x).bits <= 1.25 * longest
    assert down(engine, x) == [np.prod(np.arange(1, 701).astype(object))]


def test_only_a_rectangle_can_be_the_state_of_a_replay(engine):
    x = up(engine, unequal())
    for name in ("words", "form"):
        with pytest.raises(Unrecordable):
            getattr(x, name)
