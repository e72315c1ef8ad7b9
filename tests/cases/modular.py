"""Python's pow and math.gcd are the reference."""

import itertools
import math
import random

import numpy as np

from cases import Case, cases
from cases.bigint import each


def triples():
    """Two operands, of which the second is not negative, and a modulus."""
    draw = random.Random(3).getrandbits
    moduli = [1, 2, 7, 2**64, 2**64 - 1, 10**30, draw(200) | 1]
    rows = itertools.product([0, 1, -1, draw(70), -draw(400)], [0, 1, 2, draw(90)], moduli, [1, -1])
    yield tuple(map(list, zip(*((a, b, sign * m) for a, b, m, sign in rows), strict=True)))
    yield draw(2048), draw(2048), draw(2048) | 1
    yield [draw(500), -5], 65537, draw(1024)
    yield 3, [draw(20), 0], [2**9000 - 1, -draw(8500)]
    yield -draw(20_000), draw(12), draw(10_000)
    yield np.array([-128, 127], np.int8), np.uint64(2**64 - 1), [1000003]
    yield [], 3, 5


@cases("bigint_mulmod")
def bigint_mulmod(name, dtype, rng):
    for a, b, modulus in triples():
        expected = each(lambda a, b, m: a * b % m, a, b, modulus)
        yield Case({"a": a, "b": b, "modulus": modulus}, expected)


@cases("bigint_powmod")
def bigint_powmod(name, dtype, rng):
    inverses = [
        ([3, -(7**90), 1, 3], [-1, -5, -(2**70), 4], [2**64, 10**30, -9, 9]),
        (0, -1, [1, -1]),
        (5**400, -65537, 2**521 - 1),
    ]
    for a, exponent, modulus in (*triples(), *inverses):
        fields = {"a": a, "exponent": exponent, "modulus": modulus}
        yield Case(fields, each(pow, a, exponent, modulus))


@cases("bigint_gcd")
def bigint_gcd(name, dtype, rng):
    for a, b, common in triples():
        a, b = (each(lambda x, y: x * y, x, common) for x in (a, b))
        a, b = (x.tolist() if isinstance(x, np.ndarray) else x for x in (a, b))
        yield Case({"a": a, "b": b}, each(math.gcd, a, b))
