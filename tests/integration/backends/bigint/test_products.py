"""Products against GMP, and against closed forms at the edge of exactness."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpz

from integration.backends.bigint.operands import awkward, down, last_lengths, same, up
from teleflop.arrays import BigInts
from teleflop.errors import TeleflopError, TooLarge
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers, Fault
from teleflop_worker.backends.cuda.bigint.product import Multiplier

EMULATED = {2: 24 * 2**16, 10: 250_000}
LONGEST = {2: 2**33, 10: 10**9}


def edges():
    for radix in (2, 10):
        for digits in last_lengths(radix, LONGEST[radix]):
            is_quick = digits <= EMULATED[radix]
            yield pytest.param(radix, digits, marks=() if is_quick else pytest.mark.gpu)


def bits_set(start, stop):
    """The bytes of the words of 2^stop - 2^start."""
    data = np.zeros(-(-stop // 64) * 8 + 1, np.uint8)
    data[start // 8 : stop // 8 + 1] = 255
    data[start // 8] &= 255 << start % 8 & 255
    data[stop // 8] &= (1 << stop % 8) - 1
    return data[:-1]


def full_and_its_square(radix, n):
    """radix^n - 1, and radix^2n - 2 radix^n + 1, written out digit by digit."""
    if radix == 10:
        texts = b"9" * n, b"9" * (n - 1) + b"8" + b"0" * (n - 1) + b"1"
        return [np.frombuffer(text, np.uint8) for text in texts]
    square = bits_set(n + 1, 2 * n)
    square[0] |= 1
    return bits_set(0, n), square


@pytest.mark.parametrize(("radix", "last"), list(edges()))
def test_all_ones_and_all_nines_are_exact_on_both_sides_of_every_change(engine, radix, last):
    unit = 8 if radix == 2 else 1
    for digits, sign in ((last, -1), (last + 1, 1)):
        full, square = full_and_its_square(radix, digits)
        a, b = (
            engine.upload(BigInts((), radix, np.array([s * len(full) // unit]), full))
            for s in (1, sign)
        )
        product = engine.download(engine.multiply(a, b))
        assert product.radix == radix
        assert product.sizes.tolist() == [sign * len(square) // unit]
        assert np.array_equal(product.magnitudes, square)


@pytest.mark.parametrize(
    ("radix", "a_digits", "b_digits"),
    [
        *((2, *sizes) for sizes in [(1, 1), (32, 31), (64, 64), (9000, 9001), (60_000, 50_000)]),
        *((10, *sizes) for sizes in [(1, 1), (9, 8), (18, 19), (3000, 3001), (20_000, 15_000)]),
        # Their longest has a digit more. One thread takes up to 16 words by 48.
        *((2, *sizes) for sizes in [(511, 1535), (512, 511), (1536, 511)]),
        *((10, *sizes) for sizes in [(431, 143), (143, 144), (143, 432)]),
        (2, 30_000, 40_000),
        (10, 9000, 10_000),
        (2, 300_000, 40),
        (2, 1500, 200_000),
    ],
)
def test_batches_of_every_sign_and_unequal_lengths_equal_gmps(engine, radix, a_digits, b_digits):
    draw = random.Random(a_digits)
    a = [*awkward(draw, radix, a_digits), 0, -1]
    b = draw.sample([*awkward(draw, radix, b_digits), 0, 7], 12)
    x, y = up(engine, a, radix), up(engine, b, radix)
    assert same(down(engine, engine.multiply(x, y)), [i * j for i, j in zip(a, b, strict=True)])
    assert same(down(engine, engine.multiply(x, x)), [i * i for i in a])
    assert same(down(engine, engine.multiply(up(engine, a[5], radix), y)), [a[5] * j for j in b])


@pytest.mark.parametrize(
    ("radix", "bits"),
    [
        (2, 786_432),
        (2, 2**24),  # Three stages in the outer pass.
        *(pytest.param(2, 2**k, marks=pytest.mark.gpu) for k in (*range(18, 24), *range(25, 29))),
        *(pytest.param(10, 2**k, marks=pytest.mark.gpu) for k in range(17, 26, 2)),
    ],
)
def test_random_operands_equal_gmps(engine, radix, bits):
    state = gmpy2.random_state(bits)
    a, b = gmpy2.mpz_urandomb(state, bits), -gmpy2.mpz_urandomb(state, bits - 7)
    assert same(down(engine, engine.multiply(up(engine, a, radix), up(engine, b, radix))), a * b)


def test_square_long_enough_for_an_inner_pass_equals_gmps(engine):
    a = gmpy2.mpz_urandomb(gmpy2.random_state(1), 21 * 2**21 + 1)  # Just past 2^22 points.
    x = up(engine, a)
    assert same(down(engine, engine.multiply(x, x)), a * a)


@pytest.mark.gpu
def test_operands_of_four_billion_bits_equal_gmps(engine):
    """GMP takes a minute for this on one core, so it gets 16 products of quarters to share out."""
    state, quarter = gmpy2.random_state(1), 2**30
    a, b = ([gmpy2.mpz_urandomb(state, quarter) for _ in range(4)] for _ in range(2))

    def part(k):
        with gmpy2.context(allow_release_gil=True):
            return a[k // 4] * b[k % 4]

    def joined(pieces):
        return sum(piece << quarter * i for i, piece in enumerate(pieces))

    with ThreadPoolExecutor() as threads:
        parts = threads.map(part, range(16))
        product = engine.download(engine.multiply(up(engine, joined(a)), up(engine, joined(b))))
        columns = [0] * 7
        for k, piece in enumerate(parts):
            columns[k // 4 + k % 4] += piece
    assert same(next(product.numbers()), joined(columns))


@pytest.mark.gpu
def test_longest_operand_is_multiplied_and_a_longer_one_refused(engine):
    one = up(engine, 1)
    power = engine.shift(one, 2**33 - 1)
    full = engine.add(power, engine.subtract(power, one))
    square = engine.download(engine.multiply(full, full))
    assert np.array_equal(square.magnitudes, full_and_its_square(2, 2**33)[1])
    with pytest.raises(TooLarge, match="8589934593 bits"):
        engine.multiply(engine.add(full, one), one)


@pytest.mark.gpu
def test_batch_too_large_for_one_slice_equals_gmps(engine):
    draw = random.Random(1).getrandbits
    a, b = ([mpz(draw(8000)) - 2**7999 for _ in range(20_000)] for _ in range(2))
    products = engine.multiply(up(engine, a), up(engine, b))
    assert same(down(engine, products), [i * j for i, j in zip(a, b, strict=True)])


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [2**24, 22 * 2**20 + 1, 2**28])
def test_scratch_memory_stays_under_16_times_the_result(engine, gpu, bits):
    a, b = up(engine, (1 << bits) - 1), up(engine, (1 << bits) - 3)
    engine.multiply(a, b)
    pool = gpu.xp.get_default_memory_pool()
    pool.free_all_blocks()
    before = pool.used_bytes()

    class Peak(gpu.xp.cuda.MemoryHook):
        bytes = 0

        def malloc_postprocess(self, **details):
            self.bytes = max(self.bytes, pool.used_bytes() - before)

    with Peak() as peak:
        product = engine.multiply(a, b)
    assert product.nbytes < peak.bytes < 17 * product.nbytes  # The result, and 16 times more.


def test_products_of_one_size_do_not_share_their_operands_or_results(engine):
    factors = [2**50_000 - k for k in range(1, 5)]
    numbers = [up(engine, factor) for factor in factors]
    products = [engine.multiply(numbers[k - 1], numbers[k]) for k in range(4)]
    expected = [factors[k - 1] * factors[k] for k in range(4)]
    assert same([down(engine, product) for product in products], expected)


def test_batch_takes_no_more_launches_than_one_product(emulator):
    engine, launches = CudaIntegers(Multiplier(emulator)), []
    for count in (1, 1, 20):
        a = up(engine, [3 ** (40_000 - 1000 * i) for i in range(count)])
        before = emulator.launches
        engine.multiply(a, a)
        launches.append(emulator.launches - before)
    assert launches[1:] == [5, 5]


@pytest.mark.parametrize("radix", [2, 10])
def test_product_from_a_faulty_device_is_not_returned(gpu, radix):
    engine = CudaIntegers(Multiplier(gpu))
    a = up(engine, [3**20_000, 0], radix)
    assert same(down(engine, engine.multiply(a, a)), [3**40_000, 0])
    (engine._multiplier.transform._roots + 1).memset_async(
        1, 1
    )  # One byte of a twiddle goes wrong.
    with pytest.raises(TeleflopError, match="failed its check"):
        engine.download(engine.multiply(a, a))
    assert same(down(engine, a), [3**20_000, 0])


@pytest.mark.parametrize(
    "error",
    [1, -(2**32), 2**64 - 2**32 + 1, 2**150_000, -2 * 3**100_000],
    ids=["1", "a word", "p", "high", "sign"],
)
def test_check_sees_an_error_anywhere_in_a_batch(engine, error):
    a, b = up(engine, [5, 3**60_000, -7]), up(engine, 3**40_000)
    wrong = up(engine, [5 * 3**40_000, 3**100_000 + error, -7 * 3**40_000])
    flag = engine._flag(Fault.WRONG_PRODUCT)
    engine._multiplier.check(wrong.numbers, a.numbers, b.numbers, flag)
    with pytest.raises(TeleflopError, match="failed its check"):
        engine.verify()


@pytest.mark.parametrize("radix", [2, 10])
def test_short_product_is_checked_too(engine, radix):
    a = up(engine, [5, 3**200], radix).numbers
    engine._multiply(replace(a, digits=10), a)  # That leaves it no room.
    with pytest.raises(TeleflopError, match="failed its check"):
        engine.verify()


@pytest.mark.parametrize(("radix", "digits"), [(2, 30), (2, 700), (10, 500), (2, 4000)])
def test_no_carry_passes_between_numbers_that_share_a_block(engine, radix, digits):
    a = [-1, radix**digits - 1, -1, 0, -(radix**digits)] * 61
    x, one = up(engine, a, radix), up(engine, 1, radix)
    assert down(engine, engine.add(x, one)) == [i + 1 for i in a]
    assert down(engine, engine.multiply(x, up(engine, a[::-1], radix))) == [
        i * j for i, j in zip(a, a[::-1], strict=True)
    ]
