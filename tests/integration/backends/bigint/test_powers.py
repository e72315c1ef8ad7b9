"""Powers, roots, trees and changes of radix in the CUDA engine, against GMP."""

import math
import random

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpz

from integration.backends.bigint.operands import awkward, down, same, up
from teleflop.errors import InvalidRequest
from teleflop_worker.backends.cuda.bigint.batches import Ragged
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.product import Multiplier


def unheard(fraction):
    assert 0 <= fraction <= 1


def power(engine, gpu, a, exponents, radix=2):
    x = up(engine, a, radix)
    exponents, logarithms = np.array(exponents), gpu.to_host(engine.log2(x))
    return engine.power(x, exponents, logarithms, unheard)


@pytest.mark.parametrize("radix", [2, 10])
def test_logarithms_tell_zero_and_one_from_the_rest(engine, gpu, radix):
    a = [0, 1, -1, 2, -3, 10, 2**64 - 1, -(10**400), 3**2000]
    logarithms = gpu.to_host(engine.log2(up(engine, a, radix)))
    assert logarithms[0] < 0 == logarithms[1] == logarithms[2]
    np.testing.assert_allclose(logarithms[3:], [math.log2(abs(i)) for i in a[3:]], rtol=1e-14)


@pytest.mark.parametrize("radix", [2, 10])
def test_powers_equal_gmps_for_every_sign_and_exponent(engine, gpu, radix):
    a = [*awkward(random.Random(1), radix, 40), 0, 0, 1, -1, -1, radix, -radix]
    for exponents in ([0] * 17, [1] * 17, [6] * 17, [*range(10, 0, -1), 0, 1, 2, 1, 2, 288, 127]):
        expected = [mpz(i) ** j for i, j in zip(a, exponents, strict=True)]
        assert down(engine, power(engine, gpu, a, exponents, radix)) == expected
    assert down(engine, power(engine, gpu, -7, range(9), radix)) == [(-7) ** j for j in range(9)]
    assert down(engine, power(engine, gpu, 5, np.zeros(0, np.int64), radix)) == []


@pytest.mark.parametrize("exponent", [40_001, pytest.param(2**26 - 1, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("a", [2, -3])
def test_long_power_takes_no_more_room_than_its_bits(engine, gpu, a, exponent):
    result, expected = power(engine, gpu, a, exponent), mpz(a) ** exponent
    assert engine.spec(result).bits == expected.bit_length()
    assert same(down(engine, result), expected)


def test_powers_of_very_unequal_lengths_take_the_room_of_their_bits(engine, gpu):
    for a, exponents in (
        (-3, [5] * 1000 + [20_000]),
        ([2] * 1000 + [7**9000], [99, 3] * 500 + [2]),
    ):
        result = power(engine, gpu, a, exponents)
        assert result.nbytes < 50_000
        assert down(engine, result) == (np.array(a, object) ** exponents).tolist()


def test_batch_of_very_unequal_lengths_goes_through_every_op(engine):
    a = [*range(1, 500), 7**8000, *range(500, 1000)]
    x = up(engine, a)
    assert isinstance(x, Ragged)
    assert down(engine, engine.sum(x)) == sum(a)
    assert down(engine, engine.product(x, unheard)) == math.prod(a)
    assert down(engine, engine.isqrt(x, unheard)) == list(map(math.isqrt, a))
    decimal = engine.download(engine.in_radix(x, 10, unheard))
    assert (decimal.radix, decimal.integers()) == (10, a)


def check_roots(engine, roots, radix=2):
    a = [root**2 + step for root in roots for step in (-1, 0, 2 * root)]
    expected = [root + step for root in roots for step in (-1, 0, 0)]
    assert same(down(engine, engine.isqrt(up(engine, a, radix), unheard)), expected)


# The seed serves 48 bits, and a step of Newton's is added after 3, 5, 9, 17 and 33 words.
LAST_BITS = [32 * words - 16 for words in (2, 3, 4, 5, 9, 17, 33)]


@pytest.mark.parametrize("bits", [2, 32, *(n + side for n in LAST_BITS for side in (0, 1))])
def test_roots_beside_perfect_squares_are_right_at_every_change_of_precision(engine, bits):
    draw, top = random.Random(bits), 2**bits
    ends = [top - 1, top // 2, top // 2 + 1, math.isqrt(top**2 // 2), 1]
    check_roots(engine, [*ends, *(draw.randrange(top // 2, top) for _ in range(5))])


@pytest.mark.parametrize(
    "bits",
    [40_000, *(pytest.param(2**k + 1, marks=pytest.mark.gpu) for k in (18, 21, 23, 25))],
)
def test_long_roots_beside_perfect_squares_are_right(engine, bits):
    check_roots(engine, [gmpy2.mpz_urandomb(gmpy2.random_state(1), bits), mpz(2) ** bits - 1])


@pytest.mark.parametrize("radix", [2, 10])
def test_roots_of_any_lengths_share_a_batch(engine, radix):
    draw = random.Random(2).getrandbits
    check_roots(engine, [draw(bits) + 1 for bits in range(0, 300, 7)], radix)


def test_negative_number_has_no_root_whether_uploaded_or_computed(engine):
    x = up(engine, [5, 3**100])
    assert down(engine, engine.isqrt(engine.subtract(x, up(engine, 5)), unheard))[0] == 0
    for a in (up(engine, [4, -1]), engine.subtract(x, up(engine, 6))):
        with pytest.raises(InvalidRequest, match="a is negative"):
            engine.isqrt(a, unheard)
    assert down(engine, engine.isqrt(up(engine, []), unheard)) == []


@pytest.mark.parametrize("radix", [2, 10])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 16, 17, 100])
def test_trees_equal_pythons_sums_and_products(engine, radix, count):
    draw = random.Random(count)
    mixed = [draw.choice(awkward(draw, radix, draw.choice((1, 9, 64)))) or 1 for _ in range(count)]
    for a in (mixed, [1 - radix**64] * count, [0] * count):
        x = up(engine, a, radix)
        assert down(engine, engine.sum(x)) == sum(a)
        assert down(engine, engine.product(x, unheard)) == math.prod(a)


@pytest.mark.parametrize("n", [5000, pytest.param(10**6, marks=pytest.mark.gpu)])
def test_factorial_equals_gmps_and_keeps_a_tight_bound(engine, gpu, n):
    factorial = engine.product(engine.from_integers(gpu.xp.arange(1, n + 1)), unheard)
    assert engine.spec(factorial).bits < 1.01 * gmpy2.fac(n).bit_length()
    assert same(down(engine, factorial), gmpy2.fac(n))


@pytest.mark.parametrize(("radix", "other"), [(2, 10), (10, 2), (10, 10)])
def test_numbers_are_stored_in_the_radix_that_was_asked_for(engine, radix, other):
    a = [*awkward(random.Random(3), radix, 2000), 0]
    x = engine.in_radix(up(engine, a, radix), other, unheard)
    assert engine.download(x).radix == other
    assert down(engine, x) == a


def test_root_and_quotient_never_wait_for_the_device(emulator):
    engine = CudaIntegers(Multiplier(emulator))
    a, b, before = up(engine, 3**4000), up(engine, 7**1000), emulator.round_trips
    engine.isqrt(a, unheard)
    engine.divmod(a, b)
    assert emulator.round_trips == before


def test_long_tree_gives_way_between_its_levels(engine, monkeypatch):
    monkeypatch.setattr("teleflop_worker.backends.cuda.bigint.pacing._WORDS_AT_ONCE", 200)
    fractions = []
    engine.product(up(engine, [3**200] * 32), fractions.append)
    assert len(fractions) == 5
    assert fractions == sorted(fractions)
