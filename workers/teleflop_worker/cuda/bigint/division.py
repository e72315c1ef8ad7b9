"""Floored division by Newton's reciprocal, in either radix. It costs a few products."""

from teleflop_worker.cuda.bigint.arithmetic import (
    absolute,
    add,
    each_word,
    lengths,
    negate_where,
    one,
    result_of,
    shift,
    sign_of,
    subtract,
)
from teleflop_worker.cuda.bigint.numbers import Numbers
from teleflop_worker.cuda.bigint.product import Multiplier

# The digits beyond what a step needs, which keep its rounding errors below one unit.
_GUARD = {2: 5, 10: 2}
# Up to this many digits, one 64-bit division gives a reciprocal.
_SEED = {2: 31, 10: 9}


def divide(multiply: Multiplier, a: Numbers, b: Numbers, shortest: int) -> tuple[Numbers, Numbers]:
    """Python's divmod(a, b), where every b has at least `shortest` > 0 digits."""
    # divmod(a, b) is divmod(-a, -b), but for the sign of the remainder.
    dividend, divisor = negate_where(a, b), absolute(b)
    digits = max(a.digits - shortest, 0) + 1
    quotient = _estimate(multiply, dividend, divisor, digits)
    remainder = subtract(dividend, multiply(quotient, divisor)).known(b.digits + 1, signed=True)

    # The estimate may be one off either way. Make it too large or right, then step down twice.
    quotient, remainder = add(quotient, one(a)), subtract(remainder, divisor)
    for _ in range(2):
        step = sign_of(remainder)
        quotient, remainder = add(quotient, step), subtract(remainder, multiply(step, divisor))
    remainder = negate_where(remainder.known(b.digits, signed=False), b)
    return quotient.known(digits + 1, signed=dividend.signed), remainder


def _estimate(multiply: Multiplier, a: Numbers, b: Numbers, digits: int) -> Numbers:
    """floor(a / b), give or take 1, where b > 0 and the quotient has at most `digits`."""
    guard, sizes = _GUARD[a.radix], lengths(b)
    precision = digits + guard

    def scaled(x: Numbers, up: int, result_digits: int) -> Numbers:
        """floor(x * radix^up), with each x shifted down by the length of its own divisor."""
        out = result_of(x, b, result_digits, x.signed)
        return each_word("shift", out, x.struct, up, sizes, int(b.count > 1))

    inverse = _reciprocal(multiply, scaled(b, precision, precision))
    estimate = multiply(scaled(a, guard, precision), inverse)
    return shift(estimate, -precision - guard).known(digits + 1, signed=a.signed)


def _reciprocal(multiply: Multiplier, d: Numbers) -> Numbers:
    """radix^2n / d, give or take 2, where every d has exactly n digits."""
    n, guard = d.digits, _GUARD[d.radix]
    if n <= _SEED[d.radix]:
        return each_word("reciprocal", result_of(d, d, n + 2, signed=False), d.struct, 2 * n)
    # Newton's step x + x (1 - d x) doubles the digits that are right, from h to n.
    h = n // 2 + guard + 1
    x = _reciprocal(multiply, shift(d, h - n))
    excess = subtract(multiply(d, x), shift(one(d), n + h)).known(n + guard + 1, signed=True)
    correction = shift(multiply(x, shift(excess, guard - h)), -h - guard)
    return subtract(shift(x, n - h), correction).known(n + 2, signed=False)
