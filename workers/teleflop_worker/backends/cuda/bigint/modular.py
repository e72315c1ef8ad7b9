"""Modular products and powers as Python has them: their signs, and the choice of method."""

from teleflop.ops.modular import fits_registers
from teleflop_worker.backends.cuda.bigint import divisors, lanes, long_modulus
from teleflop_worker.backends.cuda.bigint.arithmetic import (
    absolute,
    add,
    bitwise_and,
    negate_where,
    one,
    sign_of,
)
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.bigint.picking import where
from teleflop_worker.backends.interface import Progress

_STREAMED_BITS = 2**16
"""A few lanes take in a factor limb by limb. The whole GPU divides a longer one first."""


def multiply(a: Numbers, b: Numbers, m: Modulus) -> Numbers:
    if not fits_registers(lanes.rows_of(a, b, m.numbers), m.numbers.digits):
        return long_modulus.multiply(a, b, m)
    return lanes.multiply(_shortened(a, m), _shortened(b, m), m.numbers)


def power(a: Numbers, exponent: Numbers, m: Modulus, progress: Progress) -> Numbers:
    if exponent.signed:
        is_negative = sign_of(exponent)
        inverse = divisors.inverse(where(is_negative, a, one(a)), m, lambda _: progress(0))
        a, exponent = where(is_negative, inverse, a), absolute(exponent)
    if not fits_registers(lanes.rows_of(a, exponent, m.numbers), m.numbers.digits):
        return long_modulus.power(a, exponent, m, progress)
    return lanes.power(_shortened(a, m), exponent, m.numbers, progress)


def with_sign_of(modulus: Numbers, residue: Numbers) -> Numbers:
    """Python's residue, from the one that is not negative."""
    if not modulus.signed:
        return residue
    wraps = sign_of(negate_where(residue, modulus))
    return add(residue, bitwise_and(modulus, wraps)).known(modulus.digits, signed=True)


def _shortened(a: Numbers, m: Modulus) -> Numbers:
    return m.reduce(a) if a.digits > _STREAMED_BITS else a
