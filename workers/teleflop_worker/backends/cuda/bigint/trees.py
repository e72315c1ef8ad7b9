"""A batch's sum or product. Each level joins the first half of what is left with the second."""

from dataclasses import replace

import numpy as np

from teleflop.ops.bigint import MAX_BITS
from teleflop_worker.backends.cuda.bigint.arithmetic import add, summary
from teleflop_worker.backends.cuda.bigint.conversion import digits_in
from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers
from teleflop_worker.backends.cuda.launcher import power_of_two

_UNMEASURED_LEVELS = 4
"""The slack in a bound doubles with each level, and measuring waits for the device."""


def total(a: Numbers) -> Numbers:
    x = _padded(a, 0)
    while x.count > 1:
        x = add(*_halves(x))
    return x


def product(multiply: Binary, a: Numbers) -> Numbers:
    """The caller knows that it is within the limit, and would be without its zeros."""
    x, most = _padded(_measured(a), 1), digits_in(a.radix, MAX_BITS, of=2)
    for level in range(1, x.count.bit_length()):
        x = multiply(*_halves(x)).known(most, signed=x.signed)
        if level % _UNMEASURED_LEVELS == 0:
            x = _measured(x)
    return x


def _halves(x: Numbers) -> tuple[Numbers, Numbers]:
    return x.rows(0, x.count // 2), x.rows(x.count // 2, x.count)


def _padded(a: Numbers, identity: int) -> Numbers:
    """To a power of two of numbers. Halving then spreads the padding evenly over the tree."""
    if a.count == (count := power_of_two(a.count)):
        return a
    size = max(a.size, 2)
    words = a.gpu.xp.zeros((count, size), np.uint32)
    words[: a.count], words[a.count :, 0] = a.words, identity
    memory, digits = a.gpu.memory_of(words), max(a.digits, 1)
    return replace(a, memory=memory, count=count, stride=size, size=size, digits=digits)


def _measured(x: Numbers) -> Numbers:
    found = summary(x)
    return x.known(found.longest, signed=found.signed)
