"""Square roots of binary numbers, from their reciprocal roots. One costs a few products."""

from teleflop_worker.backends.cuda.bigint.arithmetic import (
    add,
    lengths,
    one,
    shift,
    sign_of,
    subtract,
)
from teleflop_worker.backends.cuda.bigint.newton import reciprocal_root, scaled, words_of_precision
from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers


def isqrt(multiply: Binary, a: Numbers) -> Numbers:
    """Python's math.isqrt, where no number is negative."""
    # Unlike `a`, this is never zero. Its root, rounded to nearest, is that of `a` or one more.
    estimate = _nearest_root(multiply, add(a, one(a)))
    step = sign_of(subtract(a, multiply(estimate, estimate)))
    return add(estimate, step).known(-(-a.digits // 2), signed=False)


def _nearest_root(multiply: Binary, a: Numbers) -> Numbers:
    """Within a little more than 1 / 2 of the root, for a > 0."""
    digits, halves = -(-a.digits // 2), (lengths(a) + 1) >> 1
    k = words_of_precision(a, digits)
    d = scaled(a, 32 * (k + 1), 2 * halves, 32 * (k + 1))
    root = multiply(d, reciprocal_root(multiply, d, k))
    twice = scaled(root, 1 - 32 * (2 * k + 1), -halves, digits + 2)
    return shift(add(twice, one(a)), -1)
