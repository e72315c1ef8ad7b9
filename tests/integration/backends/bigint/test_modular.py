"""Modular arithmetic in the registers of a few lanes, against GMP and Python."""

import itertools
import json
import math
import random

import gmpy2
import pytest

from integration.backends.bigint.operands import down, openssl_vectors, same, up
from support import outside_data
from teleflop.errors import NotInvertible, TooLarge
from teleflop.ops.modular import MAX_GCD_BITS
from teleflop_worker.backends.cpu.bigint import GmpIntegers
from teleflop_worker.backends.cuda.bigint import lanes

EXPECTED = {
    "mulmod": lambda a, b, m: a * b % m,
    "powmod": lambda a, e, m: gmpy2.powmod(a, e, abs(m)) % m,
    "gcd": math.gcd,
}


def run(engine, op, *operands, radix=2, progress=lambda fraction: None):
    given = [up(engine, x, radix) for x in operands]
    return down(engine, getattr(engine, op)(*given, *([] if op == "mulmod" else [progress])))


def check(engine, op, *operands, **options):
    batches = [x for x in operands if isinstance(x, list)]
    count = len(batches[0]) if batches else 1
    rows = zip(*(x if isinstance(x, list) else [x] * count for x in operands), strict=True)
    expected = [EXPECTED[op](*row) for row in rows]
    assert same(run(engine, op, *operands, **options), expected if batches else expected[0]), op


def columns(*choices):
    return map(list, zip(*itertools.product(*choices), strict=True))


@pytest.fixture
def draw():
    """A number of exactly so many bits."""
    dice = random.Random(1)
    return lambda bits: dice.getrandbits(bits) | 1 << bits - 1


@pytest.fixture(params=lanes._LIMBS)
def lane_bits(request, monkeypatch):
    """Each variant of the kernels in turn, whatever the size of the batch."""
    monkeypatch.setattr(lanes, "_LIMBS", (request.param,))
    monkeypatch.setattr("teleflop.ops.modular._FEW_BITS", 32 * 29 * request.param)
    return 29 * request.param


@pytest.fixture
def widths(device):
    """A warp has lanes left over at most of these."""
    return range(1, 33) if device == "cuda" else (1, 2, 3, 8, 17, 32)


def beside_changes(widths, lane_bits, spare):
    """The longest numbers that each count of lanes holds, and the shortest that need one more."""
    return [n * lane_bits - spare + more for n in widths for more in range(1 + (n < 32))]


def test_products_on_both_sides_of_every_width(engine, draw, lane_bits, widths):
    for bits in beside_changes(widths, lane_bits, 0):
        full, least = 2**bits - 1, 2 ** (bits - 1)
        moduli = [full, least, least + 1, draw(bits), draw(bits // 3)]
        a = [full - 1, -full, least // 2, draw(bits + 40), -draw(bits)]
        check(engine, "mulmod", a, [full - 1, full, -2, -draw(bits), draw(bits)], moduli)


@pytest.mark.parametrize("parity", [1, 0])
def test_powers_on_both_sides_of_every_width(engine, draw, lane_bits, widths, parity):
    for bits in beside_changes(widths, lane_bits, 2):
        moduli = [2**bits - 2 + parity, 2 ** (bits - 1) + parity, draw(bits) & ~1 | parity]
        check(engine, "powmod", [-1, 2**bits - 1, draw(bits)], [7, 6, 5], moduli)


def test_the_largest_limbs_do_not_overflow_a_column(engine, lane_bits):
    """Modulo R / 4 - 1, the form of a is 4 a, so these have forms of nearly all ones."""
    m = 2 ** (4 * lane_bits - 2) - 1
    check(engine, "powmod", [-k * pow(4, -1, m) % m for k in (1, 2, 2**29)], 2**20 - 1, m)


def test_divisors_on_both_sides_of_every_width(engine, draw, lane_bits, widths):
    for bits in beside_changes(widths, lane_bits, 16):
        bits = min(bits, MAX_GCD_BITS)
        common, full = draw(bits // 2), 2**bits - 1
        a = [common * draw(bits // 2), full, -(2 ** (bits - 1))]
        check(engine, "gcd", a, [-common * draw(bits // 3), full - 2, 3 << bits - 2])
        units = [2 ** (bits - 1), -(3 ** (bits * 5 // 8))]
        check(engine, "powmod", units, -1, [full, 2 ** (bits - 1)])


@pytest.mark.parametrize("radix", [2, 10])
@pytest.mark.parametrize("moduli", [[1, 3, 2**61 - 1, 3**190], [1, 2, 6, 2**64, 2**300, 10**90]])
def test_every_sign_and_every_trivial_operand(engine, draw, moduli, radix):
    bases = [0, 1, -1, 2, moduli[-1], -draw(29), draw(1000)]
    a, b, m = columns(bases, [0, 1, 2, 37], [*moduli, *(-m for m in moduli)])
    check(engine, "powmod", a, b, m, radix=radix)
    check(engine, "mulmod", a, a[::-1], m, radix=radix)
    check(engine, "gcd", *columns([*bases, -(2**700)], [0, *moduli, -draw(31) << 70]), radix=radix)
    check(engine, "powmod", a[-1], 0, m, radix=radix)


@pytest.mark.parametrize("op", ["mulmod", "powmod"])
def test_one_number_stands_for_every_row(engine, draw, op):
    for counts in itertools.product([None, 11], repeat=3):
        sizes = zip((600, 9, 700), counts, strict=True)
        check(engine, op, *([draw(n) for _ in range(k)] if k else draw(n) for n, k in sizes))
    assert run(engine, op, [], -3, 0) == run(engine, op, 2, 3, []) == []
    assert run(engine, "gcd", [], 2**20_000) == []


def test_exponents_on_both_sides_of_every_window(engine, draw):
    for bits in (1, 2, 4, 5, 24, 25, 96, 97, 320, 321, 960, 961, 3000):
        exponents = [draw(bits), 2**bits - 1, 2 ** (bits - 1), 0]
        check(engine, "powmod", draw(100), exponents, draw(100) | 1)


def test_a_long_batch_goes_in_pieces_and_reports_them(engine, draw, monkeypatch):
    monkeypatch.setattr(lanes, "TABLE_BYTES", 2**14)
    monkeypatch.setattr(lanes, "_LAUNCH_MICROSECONDS", 2)
    for op, count, sizes in (("powmod", 33, (400, 60, 400)), ("gcd", 1100, (90, 90))):
        told = []
        check(engine, op, *([draw(n) for _ in range(count)] for n in sizes), progress=told.append)
        assert told == sorted(told)
        assert len(set(told)) > 2
        assert told[-1] == 1


def test_a_batch_keeps_longer_moduli_in_registers(engine, draw):
    for bits, count in ((8200, 1), (8201, 1), (16702, 32), (16703, 32)):
        check(engine, "mulmod", [-draw(99) for _ in range(count)], 3, draw(bits))


def test_long_operands_are_divided_first(engine, draw):
    for bits in (2**16, 2**16 + 1):
        check(engine, "powmod", -draw(bits), [5, -3], 2**89 - 1)
        check(engine, "mulmod", draw(bits), -draw(bits), [draw(200), 1])


def test_only_the_smaller_of_a_pair_is_limited(either, draw):
    common, long = draw(100), draw(MAX_GCD_BITS + 1)
    check(either, "gcd", long * common, [common * 6, -1])
    check(either, "gcd", [common * 35, -long * common, 0, long, 0], [long * 7, common, -long, 0, 0])
    check(either, "gcd", 2**MAX_GCD_BITS - 1, 2 ** (2 * MAX_GCD_BITS) - 1)
    check(either, "powmod", [-3, long, 0, 0], [-2, -1, -1, 2], [2**20_000, 2**89 - 1, 1, long])
    for op, operands in (("gcd", (long, [1, -long])), ("powmod", (long, -1, long + 1))):
        with pytest.raises(TooLarge, match=f"more than {MAX_GCD_BITS} bits"):
            run(either, op, *operands)


def test_negative_exponents_raise_the_inverse(either, draw):
    moduli = [1, 2, -7, 2**64, 10**100, -(2**521 - 1)]
    check(either, "powmod", *columns([1, -1, 3, -(3**500), 11**30], [-1, -6, 0, 3], moduli))
    check(either, "powmod", [6, 0, 5], [2, 0, -1], 12)


@pytest.mark.parametrize(
    ("a", "modulus"),
    [
        (0, 5),
        (6, 9),
        (2, 4),
        (-4, 2),
        (7, 7),
        (0, 2**17_000),
        (-6, 3**11_000),
        (2**32 + 1, 2**64 - 1),
    ],
    ids=range(8),
)
def test_a_common_factor_leaves_no_inverse(either, a, modulus):
    with pytest.raises(NotInvertible):
        run(either, "powmod", [1, a], -1, modulus)


@pytest.mark.parametrize("op", ["mulmod", "powmod"])
def test_a_modulus_of_zero_is_refused(either, op):
    with pytest.raises(ZeroDivisionError):
        run(either, op, 2, 0, [5, 0])


@pytest.mark.parametrize(("folded_bits", "reports"), [(0, 100), (2048, 20)])
def test_gmp_gives_way_within_one_long_power(draw, monkeypatch, folded_bits, reports):
    monkeypatch.setattr("teleflop_worker.backends.cpu.modular._LONGEST_CALL", 40 * 256**2)
    monkeypatch.setattr("teleflop_worker.backends.cpu.modular.FOLDED_BITS", folded_bits)
    told, operands = [], columns([0, -draw(80)], [0, 1, 2**60, draw(99)], [1, -1, -draw(70), 2**64])
    check(GmpIntegers(), "powmod", *operands)
    check(GmpIntegers(), "powmod", 3, draw(400), draw(90), progress=told.append)
    assert told == sorted(told)
    assert len(set(told)) == reports


def test_published_rsa_numbers(engine, device):
    records = json.loads(outside_data("bignum/rsa_factored.json").read_text())
    p, q, n = ([int(record[name]) for record in records] for name in "pqn")
    assert run(engine, "gcd", n, [x * 65537 for x in p]) == p
    assert run(engine, "mulmod", p, q, [x + 1 for x in n]) == n
    if device != "cuda":
        p, q, n = p[:8], q[:8], n[:8]
    totients = [(x - 1) * (y - 1) for x, y in zip(p, q, strict=True)]
    sealed, keys = run(engine, "powmod", 42, 65537, n), run(engine, "powmod", 65537, -1, totients)
    assert run(engine, "powmod", sealed, keys, n) == [42] * len(n)


def test_published_remainders_and_products(engine):
    """OpenSSL's remainder has the sign of a."""
    a, b, remainders = openssl_vectors("bnmul.txt", "Remainder")
    assert run(engine, "mulmod", a, 1, b) == [r % m for r, m in zip(remainders, b, strict=True)]
    a, b, products = openssl_vectors("bnmul.txt", "Product")
    assert run(engine, "mulmod", a, b, [p + (1 if p >= 0 else -1) for p in products]) == products


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [64, 256, 1024, 2048, 3072, 4096, 8192])
@pytest.mark.parametrize("parity", [1, 0])
def test_whole_exponents_in_batches_that_fill_the_gpu(engine, draw, bits, parity):
    count = 2**23 // max(bits, 256) + 1
    a, e, m = ([draw(bits) | parity for _ in range(count)] for _ in range(3))
    step = count // (2**14 // bits + 1)
    rows = zip(a[::-step], e[::-step], m[::-step], strict=True)
    assert same(run(engine, "powmod", a, e, m)[::-step], [gmpy2.powmod(*row) for row in rows])
    check(engine, "powmod", a, 3, m)
    check(engine, "mulmod", a, e, m)
    check(engine, "gcd", a, m)
