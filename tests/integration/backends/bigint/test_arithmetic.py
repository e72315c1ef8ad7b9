"""Everything but products, in both radices and across them, against GMP and published vectors."""

import itertools
import json
import operator
import random

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpz

from cases import CASES
from integration.backends.bigint.operands import awkward, down, openssl_vectors, same, up
from support import outside_data
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.product import Multiplier

RADICES = [(2, 2), (10, 10), (2, 10), (10, 2)]
ON_GMP = {"add": operator.add, "subtract": operator.sub, "bitwise_and": operator.and_}
ON_GMP |= {"bitwise_or": operator.or_, "bitwise_xor": operator.xor}


def all_pairs(a, b):
    return [list(side) for side in zip(*itertools.product(a, b), strict=True)]


def check_division(engine, a, b, radices=(2, 2)):
    quotient, remainder = engine.divmod(up(engine, a, radices[0]), up(engine, b, radices[1]))
    results = list(zip(down(engine, quotient), down(engine, remainder), strict=True))
    assert same(results, [divmod(mpz(i), j) for i, j in zip(a, b, strict=True)])


@pytest.mark.parametrize("radices", RADICES)
@pytest.mark.parametrize("digits", [(1, 1), (32, 31), (288, 288), (1100, 9), (64, 700)])
def test_linear_operations_equal_gmps_for_every_sign(engine, gpu, radices, digits):
    draw = random.Random(1)
    a, b = all_pairs(*([*awkward(draw, r, n), 0] for r, n in zip(radices, digits, strict=True)))
    x, y = up(engine, a, radices[0]), up(engine, b, radices[1])
    for name, operation in ON_GMP.items():
        assert same(down(engine, getattr(engine, name)(x, y)), list(map(operation, a, b))), name
    assert gpu.to_host(engine.compare(x, y)).tolist() == list(map(gmpy2.cmp, a, b))


@pytest.mark.parametrize("radix", [2, 10])
def test_shift_rounds_down(engine, radix):
    a = [*awkward(random.Random(1), 2, 128), 0, -1]
    x = up(engine, a, radix)
    for bits in (0, 1, 31, 32, 33, 127, 128, 129, 5000):
        assert down(engine, engine.shift(x, bits)) == [i << bits for i in a]
        assert down(engine, engine.shift(x, -bits)) == [i >> bits for i in a]


@pytest.mark.parametrize(
    ("radix", "digits"),
    [
        (2, 600_000),
        (10, 200_000),
        pytest.param(2, 2**28, marks=pytest.mark.gpu),
        pytest.param(10, 3_000_000, marks=pytest.mark.gpu),
    ],
)
def test_carries_and_borrows_run_the_whole_length(engine, gpu, radix, digits):
    top = mpz(radix) ** digits
    a = [top - 1, -top, top - 1 - mpz(radix) ** (digits // 3)]
    x, one = up(engine, a, radix), up(engine, 1, radix)
    more = engine.add(x, one)
    assert same(down(engine, more), [i + 1 for i in a])
    assert gpu.to_host(engine.compare(engine.subtract(more, one), x)).tolist() == [0, 0, 0]
    assert gpu.to_host(engine.compare(x, more)).tolist() == [-1, -1, -1]


@pytest.mark.parametrize("radices", RADICES)
@pytest.mark.parametrize("digits", [(1, 1), (30, 30), (64, 3), (9, 100), (300, 140)])
def test_division_is_floored_for_every_sign(engine, radices, digits):
    draw = random.Random(2)
    a, b = (awkward(draw, r, n) for r, n in zip(radices, digits, strict=True))
    check_division(engine, *all_pairs([*a[::2], 0], [i or 1 for i in b]), radices)


@pytest.mark.parametrize("radix", [2, 10])
def test_division_is_right_on_both_sides_of_a_multiple_for_divisors_of_any_lengths(engine, radix):
    draw = random.Random(3)
    b = [i or 1 for digits in (1, 9, 32, 200) for i in awkward(draw, radix, digits)] * 3
    a = [j * draw.randrange(radix**100) + k // 40 - 1 for k, j in enumerate(b)]
    check_division(engine, a, b, (radix, radix))


@pytest.mark.parametrize(
    ("radix", "a_bits", "b_bits"),
    [
        (2, 100_000, 40_000),
        (10, 60_000, 100),
        pytest.param(2, 2**25, 2**24, marks=pytest.mark.gpu),
        pytest.param(2, 2**25, 61, marks=pytest.mark.gpu),
        pytest.param(10, 2**22, 2**20, marks=pytest.mark.gpu),
    ],
)
def test_long_division_equals_gmps(engine, radix, a_bits, b_bits):
    draw = random.Random(4).getrandbits
    check_division(engine, [-draw(a_bits)], [draw(b_bits)], (radix, radix))


def test_zero_divisor_is_found_whether_uploaded_or_computed(engine):
    x = up(engine, [5, 3**100])
    for b in (up(engine, [1, 0]), engine.subtract(x, up(engine, 5))):
        with pytest.raises(ZeroDivisionError):
            engine.divmod(x, b)


def test_empty_batch_gives_an_empty_batch(engine):
    for a, b in itertools.permutations([up(engine, []), up(engine, -(7**5000), 10)]):
        for name in (*ON_GMP, "multiply"):
            assert down(engine, getattr(engine, name)(a, b)) == []
        assert [down(engine, part) for part in engine.divmod(a, b)] == [[], []]
        assert engine.compare(a, b).shape == (0,)
        assert down(engine, engine.shift(engine.add(a, b), 1)) == []


@pytest.mark.parametrize("bits", [70_000, pytest.param(2**24, marks=pytest.mark.gpu)])
def test_long_decimal_goes_through_binary_and_comes_back_decimal(engine, bits):
    a = [-mpz(random.Random(5).getrandbits(bits)), mpz(10) ** (bits // 4) - 1]
    doubled = engine.shift(up(engine, a, 10), 1)
    assert engine.download(doubled).radix == 10
    assert same(down(engine, doubled), [2 * i for i in a])


def test_polynomial_products_are_exact(engine, gpu):
    def operand(values):
        if isinstance(values, np.ndarray):
            return engine.from_integers(gpu.xp.asarray(values))
        return up(engine, values, 10)

    for case in CASES["poly_mul"]("poly_mul", "bigint", np.random.default_rng(1)):
        product = engine.poly_mul(*map(operand, case.fields.values()))
        assert same(down(engine, product), case.expected.tolist())


@pytest.mark.parametrize(("p", "is_prime"), [(127, True), (131, False)])
def test_lucas_lehmer_never_waits_for_the_device(emulator, p, is_prime):
    engine = CudaIntegers(Multiplier(emulator))
    s, two, mask = (up(engine, value) for value in (4, 2, 2**p - 1))
    before = emulator.round_trips
    for _ in range(p - 2):
        s = engine.subtract(engine.multiply(s, s), two)
        for _ in range(2):
            s = engine.add(engine.bitwise_and(s, mask), engine.shift(s, -p))
    assert emulator.round_trips == before
    assert (down(engine, s) % (2**p - 1) == 0) == is_prime


def test_loop_whose_values_stay_small_stays_small(engine):
    x = up(engine, -1)
    for _ in range(100):
        x = engine.multiply(x, x)
        assert x.nbytes < 300  # Its bound alone would double a hundred times.
    assert down(engine, x) == 1


@pytest.mark.parametrize("radix", [2, 10])
@pytest.mark.parametrize("company", [1, 7**10_000], ids=["schoolbook", "transform"])
def test_published_products(either, radix, company):
    """A batch is cut for its longest number, so a long one takes all through the transform."""
    rsa = json.loads(outside_data("bignum/rsa_factored.json").read_text())
    factored = ([mpz(record[name]) for record in rsa] for name in "pqn")
    published = (openssl_vectors("bnmul.txt", key) for key in ("Product", "Square"))
    for a, b, products in (*published, factored):
        x = up(either, [company, *a], radix)
        y = x if a == b else up(either, [company, *b], radix)
        assert down(either, either.multiply(x, y))[1:] == products


@pytest.mark.parametrize("radix", [2, 10])
def test_published_sums(either, radix):
    a, b, sums = openssl_vectors("bnsum.txt", "Sum")
    assert down(either, either.add(up(either, a, radix), up(either, b, radix))) == sums
    assert down(either, either.subtract(up(either, sums, radix), up(either, b, radix))) == a


@pytest.mark.parametrize("radix", [2, 10])
def test_published_quotients(either, radix):
    """OpenSSL truncates. Flooring differs by a step where the remainder and b differ in sign."""
    a, b, quotients = openssl_vectors("bnmul.txt", "Quotient")
    *_, remainders = openssl_vectors("bnmul.txt", "Remainder")
    expected = [
        (q - 1, r + j) if r * j < 0 else (q, r)
        for q, r, j in zip(quotients, remainders, b, strict=True)
    ]
    results = either.divmod(up(either, a, radix), up(either, b, radix))
    assert list(zip(*(down(either, part) for part in results), strict=True)) == expected
