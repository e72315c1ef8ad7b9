"""Powers, roots and trees, against Python's own integers."""

import math
import operator
import random

import numpy as np

from cases import Case, cases
from cases.bigint import each


@cases("bigint_pow")
def bigint_pow(name, dtype, rng):
    long = random.Random(1).getrandbits(5000)
    for a, exponent in (
        *((a, e) for a in (0, -1, 2, -long) for e in (0, 1, 2, 7)),
        (-3, 100_001),
        ([0, 1, -1, -1], [10**30, 2**64, 2**64 + 1, 2**62 + 2]),
        ([-1, 7, 0, long, -2, 0], [10**40 + 1, 300, 0, 3, 63, 5]),
        (-10, np.arange(70)),
        (np.arange(-5, 6, dtype=np.int8), 33),
        (np.uint64(2**64 - 1), np.uint8(200)),
        ([5], [2, 3]),
        ([], 3),
        (2, []),
    ):
        yield Case({"a": a, "exponent": exponent}, each(operator.pow, a, exponent))


@cases("bigint_isqrt")
def bigint_isqrt(name, dtype, rng):
    draw = random.Random(2).getrandbits
    beside = [draw(bits) + 1 for bits in (5, 32, 47, 48, 49, 200, 3000)]
    squares = [root**2 + step for root in beside for step in (-1, 0, 2 * root)]
    for a in (0, 1, 2**64 - 1, draw(200_000), squares, np.arange(300), np.uint64([2**64 - 1]), []):
        yield Case({"a": a}, each(math.isqrt, a))


def batches():
    draw = random.Random(3).getrandbits
    yield from ([], -7, [-(10**30)], [0, 0, 0], [5, 0, -(3**500)], [-1] * 7)
    yield [draw(bits) - draw(bits) for bits in (20_000, 64, 3, 700, 20_000)]
    yield np.arange(1, 3001)
    yield np.full(33, -(2**63))
    yield np.full(64, 2**64 - 1, np.uint64)


@cases("bigint_sum", "bigint_prod")
def reductions(name, dtype, rng):
    for a in batches():
        numbers = np.ravel(each(int, a)).tolist()
        yield Case({"a": a}, sum(numbers) if name == "bigint_sum" else math.prod(numbers))


@cases("bigint_radix")
def bigint_radix(name, dtype, rng):
    for a in batches():
        yield from (Case({"a": a, "radix": radix}, each(int, a)) for radix in (2, 10))
