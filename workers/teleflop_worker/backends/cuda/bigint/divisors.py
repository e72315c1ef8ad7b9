"""Greatest common divisors and modular inverses. One long division brings a pair into registers."""

import numpy as np
from numpy.typing import NDArray

from teleflop.ops.modular import MAX_GCD_BITS, not_invertible, too_long_for_gcd
from teleflop_worker.backends.cuda.bigint import lanes
from teleflop_worker.backends.cuda.bigint.arithmetic import (
    absolute,
    lengths,
    negate_where,
    one,
    sign_of,
    subtract,
)
from teleflop_worker.backends.cuda.bigint.division import divide
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers
from teleflop_worker.backends.cuda.bigint.picking import where
from teleflop_worker.backends.interface import Progress


def gcd(multiply: Binary, a: Numbers, b: Numbers, progress: Progress) -> Numbers:
    if max(a.digits, b.digits) <= MAX_GCD_BITS:
        return absolute(lanes.gcd(a, b, progress))
    a, b = absolute(a), absolute(b)
    a_bits, b_bits = _bits(a), _bits(b)
    shorter = np.minimum(a_bits, b_bits)
    if (most := int(shorter.max(initial=0))) > MAX_GCD_BITS:
        raise too_long_for_gcd("a and b")
    if (a_bits > b_bits).all():
        a, b = b, a
    elif (a_bits > b_bits).any():
        is_less = sign_of(subtract(a, b))
        a, b = where(is_less, a, b), where(is_less, b, a)
    divisor = _at_least_one(a.known(most, signed=False))
    remainder = divide(multiply, b, divisor, int(shorter.min(initial=most)) or 1)[1]
    out = absolute(lanes.gcd(divisor, remainder, progress))
    return out if shorter.all() else where(a, out, b)


def inverse(a: Numbers, m: Modulus, progress: Progress) -> Numbers:
    """Some number whose product with a is 1 modulo m. This waits for the device."""
    x, y, quotient = absolute(a), m.numbers, None
    if y.digits > MAX_GCD_BITS:
        x_bits, y_bits = _bits(x), _bits(y)
        if (most := int(np.minimum(x_bits, y_bits).max(initial=0))) > MAX_GCD_BITS:
            raise too_long_for_gcd("The exponent is negative, but a and modulus")
        x = m.reduce(x).known(most, signed=False)
        if ((_bits(x) == 0) & (y_bits > 1)).any():
            raise not_invertible()
        x = _at_least_one(x)
        quotient, y = divide(m.multiply, y, x, shortest=1)
    elif x.digits > MAX_GCD_BITS:
        x = m.reduce(x)
    divisor, s, t = lanes.bezout(x, y, progress)
    if (_bits(absolute(divisor)) != 1).any():
        raise not_invertible()
    if quotient:  # s x + t y, where y is m - quotient x
        s = subtract(s, m.multiply(t, quotient))
    return negate_where(negate_where(s, divisor), a)


def _bits(magnitudes: Numbers) -> NDArray[np.int64]:
    return magnitudes.gpu.to_host(lengths(magnitudes))


def _at_least_one(magnitudes: Numbers) -> Numbers:
    return where(magnitudes, magnitudes, one(magnitudes))
