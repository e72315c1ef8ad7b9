"""Floored division by Newton's reciprocal, in either radix. It costs a few products."""

from teleflop_worker.backends.cuda.bigint.arithmetic import (
    absolute,
    add,
    lengths,
    negate_where,
    one,
    shift,
    sign_of,
    subtract,
)
from teleflop_worker.backends.cuda.bigint.newton import reciprocal, scaled, words_of_precision
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS, Binary, Numbers

# Digits beyond what a step needs. Each truncation then costs at most radix^(1 - guard) of a unit.
_GUARD = {2: 5, 10: 3}


def divide(multiply: Binary, a: Numbers, b: Numbers, shortest: int) -> tuple[Numbers, Numbers]:
    """Python's divmod(a, b), where every b has at least `shortest` > 0 digits."""
    # divmod(a, b) is divmod(-a, -b), but for the sign of the remainder.
    dividend, divisor = negate_where(a, b), absolute(b)
    digits = max(a.digits - shortest, 0) + 1
    quotient = _estimate(multiply, dividend, divisor, digits)
    remainder = subtract(dividend, multiply(quotient, divisor)).known(b.digits, signed=True)
    step = sign_of(remainder)
    quotient = add(quotient, step).known(digits + 1, signed=dividend.signed)
    remainder = subtract(remainder, multiply(step, divisor)).known(b.digits, signed=False)
    return quotient, negate_where(remainder, b)


def _estimate(multiply: Binary, a: Numbers, b: Numbers, digits: int) -> Numbers:
    """floor(a / b) or one more, where b > 0 and |a / b| is below radix^`digits`."""
    guard, sizes, k = _GUARD[a.radix], lengths(b), words_of_precision(a, digits)
    word = WORD_DIGITS[a.radix]
    inverse = reciprocal(multiply, scaled(b, (k + 1) * word, sizes, (k + 1) * word), k)
    estimate = multiply(scaled(a, guard, sizes, digits + guard), inverse)
    # The error is less than one unit in the first place after the point, so adding one there
    # leaves no estimate too small.
    raised = add(shift(estimate, 1 - k * word - guard), one(a))
    return shift(raised, -1).known(digits + 1, signed=a.signed)
