"""Products and powers modulo numbers of more than 8,192 bits, against GMP and closed forms."""

import random

import gmpy2
import pytest
from gmpy2 import mpz

from integration.backends.bigint.operands import awkward, down, same, up
from teleflop.errors import TeleflopError
from teleflop.ops.bigint import P
from teleflop_worker.backends.cuda.bigint import weighted
from teleflop_worker.backends.cuda.bigint.barrett import Barrett
from teleflop_worker.backends.cuda.bigint.integers import CudaIntegers
from teleflop_worker.backends.cuda.bigint.irrational_base import (
    MOST_BITS,
    SPARE_BITS,
    irrational_base,
    longest,
)
from teleflop_worker.backends.cuda.bigint.product import Multiplier
from teleflop_worker.backends.cuda.bigint.weighted import Weighted

TWO = mpz(2)
SIGNS = pytest.mark.parametrize("sign", [-1, 1])


def mulmod(engine, a, b, m, radix=2):
    x = up(engine, a, radix)
    return down(engine, engine.mulmod(x, x if a is b else up(engine, b), up(engine, m, radix)))


def powmod(engine, a, exponent, m, progress=lambda fraction: None):
    return down(engine, engine.powmod(*(up(engine, x) for x in (a, exponent, m)), progress))


def rows(*operands):
    count = max(len(x) for x in operands if isinstance(x, list))
    return zip(*(x if isinstance(x, list) else [x] * count for x in operands), strict=True)


def on_gpu(*values):
    return [pytest.param(value, marks=pytest.mark.gpu) for value in values]


# Either side of each change in how many limbs start in a word, and of the first lengths. With
# 2^16 - 128 bits and more, the residue's words spill into a second block.
SHORT = [8193, 4 * 4096 - 1, 4 * 4096, 8 * 4096 - 1, 8 * 4096, 2**16 - 1, 2**16, 2**16 + 33]


@SIGNS
@pytest.mark.parametrize("n", [*SHORT, longest(12), longest(12) + 1, *on_gpu(756_839, 2**20)])
def test_products_modulo_a_power_of_two_and_one_equal_gmps(engine, n, sign):
    m, draw = TWO**n + sign, random.Random(n)
    r = mpz(draw.getrandbits(n))
    a = [r, m - 1, m - 1, m, 0, TWO**n - 1, 1 - TWO ** (n + SPARE_BITS), -1, TWO ** (n // 2), r]
    b = [mpz(draw.getrandbits(n)), m - 1, 1, r, r, -r, TWO ** (n + SPARE_BITS) - 1, 5, a[8], -2]
    assert same(mulmod(engine, a, b, m), [x * y % m for x, y in rows(a, b)])
    assert same(mulmod(engine, a[:3], r, m), [x * r % m for x in a[:3]])


@SIGNS
@pytest.mark.parametrize("bits", [12, 13, 15, 17, *on_gpu(14, 16, *range(18, MOST_BITS + 1))])
def test_the_largest_limbs_are_exact_on_both_sides_of_every_change_of_length(engine, bits, sign):
    """All ones, with the spare bits too, are 2^SPARE_BITS 2^n - 1, and 2^n is -sign."""
    for n in (longest(bits), longest(bits) + 1)[: 1 if bits == 17 else 2]:
        full, m = up(engine, (1 << n + SPARE_BITS) - mpz(1)), up(engine, (mpz(1) << n) + sign)
        assert down(engine, engine.mulmod(full, full, m)) == (-sign * 2**SPARE_BITS - 1) ** 2
        assert isinstance(m.reducer, Barrett if n > longest(MOST_BITS) else Weighted)


@pytest.mark.parametrize("bits", range(12, 17))
def test_no_coefficient_of_the_longest_modulus_can_reach_half_of_p(bits):
    n, length = longest(bits), 1 << bits
    starts = [-(-n * i // length) for i in range(length)] + [n + SPARE_BITS]
    limbs = [2 ** (starts[i + 1] - starts[i]) for i in range(length)]
    for k in (0, 1, length // 2, length - 2, length - 1):
        pairs = ((i, (k - i) % length) for i in range(length))
        terms = (limbs[i] * limbs[j] << (starts[i] + starts[j] - starts[k]) % n for i, j in pairs)
        assert P // 8 < sum(terms) < P // 2 - 2**51  # The room is for the carry into it.


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "sign"), [(136_279_841, -1), (2**24, 1), (6_972_593, -1)])
def test_long_random_products_equal_gmps(engine, n, sign):
    a, m = gmpy2.mpz_urandomb(gmpy2.random_state(n), n), (mpz(1) << n) + sign
    high, low = gmpy2.f_divmod_2exp(a * a, n)
    assert same(mulmod(engine, a, a, m), (low - sign * high) % m)


@SIGNS
@pytest.mark.parametrize("bits", [9000 + SPARE_BITS + 1, 18_000, 70_001])
def test_operands_longer_than_a_special_modulus_are_folded(engine, sign, bits):
    m, a = TWO**9000 + sign, awkward(random.Random(bits), 2, bits - 1)[::3]
    assert same(mulmod(engine, a, a, m), [x * x % m for x in a])


def test_batch_goes_through_the_weighted_transform_in_slices(engine, monkeypatch):
    monkeypatch.setattr(weighted, "SLICE_POINTS", 2 * 4096)
    m, a = TWO**9000 - 1, [3**k for k in range(5000, 5005)]
    assert same(mulmod(engine, a, a, m), [x * x % m for x in a])
    assert same(mulmod(engine, -7, a, m), [-7 * x % m for x in a])


OTHERS = {
    "odd": mpz(3) ** 6000,
    "even": mpz(6) ** 4000,
    "2^k": TWO**8192,
    "2^n + 3": TWO**9000 + 3,
    "2^n - 3": TWO**9024 - 3,
    "negative": -(mpz(7) ** 3000),
    "negative 2^n - 1": 1 - TWO**9000,
}


@pytest.mark.parametrize("name", OTHERS)
def test_products_modulo_any_number_equal_pythons(engine, name):
    m = OTHERS[name]
    a = [*awkward(random.Random(1), 2, m.bit_length())[::2], m, m - 1, m + 1, 0]
    b = [*a[1:5], -1, 3, m - 1, m - 1, 5]
    assert same(mulmod(engine, a, b, m), [x * y % m for x, y in rows(a, b)])


@pytest.mark.parametrize("bits", [9513, 9514, 19_027, 19_028, 40_000])
def test_operands_on_both_sides_of_the_reciprocals_reach_are_reduced(engine, bits):
    m, a = OTHERS["odd"], [TWO**bits - 1, 1 - TWO**bits]
    assert 2 * m.bit_length() + 8 == 19_028
    for b in (a, 1):
        assert same(mulmod(engine, a, b, m), [x * y % m for x, y in rows(a, b)])


@pytest.mark.parametrize("radix", [2, 10])
def test_each_number_may_have_its_own_modulus(engine, radix):
    m, a = [*OTHERS.values(), 1, -1, 10], -(mpz(5) ** 4000)
    assert same(mulmod(engine, a, a, m, radix), [a * a % each for each in m])


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [2**17, 786_432, 2**24])
def test_long_products_by_a_reciprocal_equal_gmps(engine, bits):
    state = gmpy2.random_state(bits)
    a, b, m = (gmpy2.mpz_urandomb(state, bits) for _ in range(3))
    assert same(mulmod(engine, a, -b, m), -a * b % m)


@pytest.mark.parametrize("m", [TWO**8200 - 1, TWO**8200 + 1, -OTHERS["even"]], ids="-+e")
def test_powers_equal_pythons(engine, m):
    a = -(mpz(3) ** 7000)
    for exponent in (0, 1, 2**8 + 5):
        assert same(powmod(engine, a, exponent, m), pow(int(a), exponent, int(m)))


@pytest.mark.parametrize("bits", [40, *on_gpu(5, 100, 400, 3000)])
def test_a_batch_of_exponents_keeps_in_step(engine, bits):
    m, exponents, seen = TWO**8200 + 1, [2**bits - 3, 0, 2 ** (bits - 1)], []
    for a in ([5, 0, m - 2], 7):
        expected = [pow(x, e, m) for x, e in rows(a, exponents)]
        assert same(powmod(engine, a, exponents, m, seen.append), expected)
        assert seen == sorted(seen)
        assert (len(seen) > bits / 2, seen[-1]) == (True, 1)
        seen.clear()


def test_one_base_is_raised_modulo_each_of_a_batch(engine):
    m = [OTHERS["odd"] + 2, -OTHERS["2^k"], 1]
    assert same(powmod(engine, 7**3000, [6, 3, 0], m), [7**18_000 % m[0], 7**9000 % m[1], 0])


def test_empty_batches_give_empty_batches(engine):
    for m in (TWO**9000 - 1, OTHERS["odd"]):
        assert mulmod(engine, [], 3, m) == powmod(engine, [], 3, m) == []
        assert powmod(engine, 3, [], m) == []


@pytest.mark.parametrize(("m", "launches"), [(TWO**9000 - 1, 6), (OTHERS["odd"], 17)], ids="wb")
def test_a_modulus_is_looked_at_only_once(emulator, m, launches):
    """Barrett's are three products of three launches each, and eight shifts, sums and masks."""
    multiplier = Multiplier(emulator)
    engine, later = CudaIntegers(multiplier), CudaIntegers(multiplier)
    modulus, x = up(engine, m), up(engine, m - 2)
    x = later.multiply(engine.mulmod(x, x, modulus), up(later, 1))
    before = emulator.launches, emulator.round_trips
    later.mulmod(x, x, modulus)
    assert (emulator.launches - before[0], emulator.round_trips) == (launches, before[1])


def corrupt(gpu, memory, word):
    gpu.array_of(memory + 4 * word, (1,), "uint32", (4,))[...] ^= 4


class FaultyGpu:
    """Flips a bit in what a kernel has written: its first argument."""

    def __init__(self, gpu, monkeypatch, victim, word):
        allocate, kernel, self.memories = gpu.allocate, gpu.kernel, {}

        def tracked(nbytes):
            memory = allocate(nbytes)
            self.memories[memory.ptr] = memory
            return memory

        def faulty(source, name, **defines):
            def launch(blocks, threads, first, *rest):
                kernel(source, name, **defines)(blocks, threads, first, *rest)
                if name == victim and self.memories:
                    corrupt(gpu, self.memories[first], word)
                    self.memories = {}

            return launch

        monkeypatch.setattr(gpu, "allocate", tracked)
        monkeypatch.setattr(gpu, "kernel", faulty)


@SIGNS
@pytest.mark.parametrize(
    ("victim", "word"),
    [
        ("weigh", 5),
        ("multiply_rows", 9001),
        *(("unweigh", word) for word in (0, 8191, 2 * 8192 - 1)),
        *(("wrap_around", word) for word in (0, 2048, 110_000 // 32)),
    ],
)
def test_a_fault_in_a_run_of_squarings_is_caught(gpu, monkeypatch, sign, victim, word):
    engine = CudaIntegers(Multiplier(gpu))
    x, m = up(engine, 3**69_000), up(engine, TWO**110_000 + sign)
    x = engine.mulmod(x, x, m)
    engine.verify()
    FaultyGpu(gpu, monkeypatch, victim, word)
    for _ in range(2):
        x = engine.mulmod(x, x, m)
    with pytest.raises(TeleflopError, match="failed its check"):
        engine.download(x)


def test_a_faulty_reciprocal_is_not_kept(gpu, monkeypatch):
    engine = CudaIntegers(Multiplier(gpu))
    x, m = up(engine, 5), up(engine, OTHERS["odd"])
    FaultyGpu(gpu, monkeypatch, "gather", 0)
    with pytest.raises(TeleflopError, match="failed its check"):
        engine.mulmod(x, x, m)
    assert m.reducer is None


def test_moduli_that_the_field_cannot_weigh_have_no_base():
    assert irrational_base(136_279_841, -1).bits == 23
    assert irrational_base(8192, 1) is irrational_base(longest(MOST_BITS) + 1, -1) is None
