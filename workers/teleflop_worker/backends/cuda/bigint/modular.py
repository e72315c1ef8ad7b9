"""Modular products and powers as Python has them: their signs, and the choice of method."""

from teleflop.errors import Unsupported
from teleflop_worker.backends.cuda.bigint import long_modulus
from teleflop_worker.backends.cuda.bigint.arithmetic import (
    absolute,
    add,
    bitwise_and,
    negate_where,
    sign_of,
)
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.interface import Progress


def multiply(a: Numbers, b: Numbers, m: Modulus) -> Numbers:
    return long_modulus.multiply(a, b, m)


def power(a: Numbers, exponent: Numbers, m: Modulus, progress: Progress) -> Numbers:
    if exponent.signed:
        raise Unsupported("A GPU worker takes no negative exponent.")
    return long_modulus.power(a, absolute(exponent), m, progress)


def gcd(a: Numbers, b: Numbers, progress: Progress) -> Numbers:
    raise Unsupported("A GPU worker has no bigint_gcd.")


def with_sign_of(modulus: Numbers, residue: Numbers) -> Numbers:
    """Python's residue, from the one that is not negative."""
    if not modulus.signed:
        return residue
    wraps = sign_of(negate_where(residue, modulus))
    return add(residue, bitwise_and(modulus, wraps)).known(modulus.digits, signed=True)
