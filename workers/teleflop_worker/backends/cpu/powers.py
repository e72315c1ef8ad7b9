"""Powers, roots and product trees on GMP, in calls short enough to give way between."""

import math
import operator

import gmpy2
from gmpy2 import mpz

from teleflop.ops.powers import negative_square
from teleflop_worker.backends.interface import Progress

_BITS_AT_ONCE = 2**22
"""GMP takes some 10 ms for results as long."""


def log2(a: mpz) -> float:
    dropped = max(a.bit_length() - 64, 0)
    return math.log2(abs(a >> dropped)) + dropped if a else -1.0


def power(a: mpz, exponent: int, progress: Progress) -> mpz:
    if exponent < 2 or a.bit_length() * exponent <= _BITS_AT_ONCE:
        return a**exponent
    if twos := a.bit_scan1():
        return power(a >> twos, exponent, progress) << twos * exponent
    root = power(a, exponent // 2, lambda fraction: progress(fraction / 2))
    progress(1 / 2)
    return root * root * a if exponent % 2 else root * root


def isqrt(a: mpz, progress: Progress) -> mpz:
    if a < 0:
        raise negative_square()
    return gmpy2.isqrt(a)


def product(factors: list[mpz], bits: int, progress: Progress) -> mpz:
    """`bits` is their total. Each level multiplies neighbours."""
    levels = (len(factors) - 1).bit_length() if factors else 0
    for level in range(levels):
        step = 2 * max(len(factors) * _BITS_AT_ONCE // (2 * bits + 1), 1)
        products: list[mpz] = []
        for start in range(0, len(factors), step):
            progress((level + start / len(factors)) / levels)
            pairs = iter(factors[start : start + step])
            products += map(operator.mul, pairs, pairs)
        factors = products + factors[2 * len(products) :]
    return factors[0] if factors else mpz(1)
