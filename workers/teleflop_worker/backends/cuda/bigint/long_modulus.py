"""Products and powers modulo numbers that are too long for registers.

Operands have any sign and length, but no exponent is negative. Results are from 0 to m - 1.
"""

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.backends.cuda.bigint.arithmetic import (
    add,
    compare,
    lengths,
    one,
    shift,
    subtract,
)
from teleflop_worker.backends.cuda.bigint.barrett import Barrett
from teleflop_worker.backends.cuda.bigint.irrational_base import irrational_base
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers
from teleflop_worker.backends.cuda.bigint.weighted import Weighted
from teleflop_worker.backends.interface import Array, Progress

Reducer = Barrett | Weighted
"""What is worked out once for a modulus, and kept with it."""

_WIDEST_WINDOW, _TABLE_BYTES = 6, 2**29


def reducer_for(multiply: Binary, m: Numbers) -> Reducer:
    """Looks at the positive `m`, so it waits for the device."""
    gpu = m.gpu
    bits = gpu.to_host(lengths(m))
    m = m.known(int(bits.max(initial=1)), signed=False)
    for n, sign, combine in ((m.digits, -1, subtract), (m.digits - 1, 1, add)):
        if m.count == 1 and (base := irrational_base(n, sign)):
            special = combine(shift(one(m), n), one(m))
            if not gpu.to_host(compare(m, special)).any():
                return Weighted(base)
    return Barrett.of(multiply, m, int(bits.min(initial=m.digits)))


def multiply(a: Numbers, b: Numbers, m: Modulus) -> Numbers:
    return m.product(a, b)


def power(a: Numbers, exponent: Numbers, m: Modulus, progress: Progress) -> Numbers:
    """By windows of a fixed width, so that a batch keeps in step whatever its exponents are."""
    gpu, a = a.gpu, m.product(a, one(a))
    words, bits = gpu.to_host(exponent.words), max(exponent.digits, 1)
    width = _window(bits, 4 * a.count * a.size)
    table, rows = _powers(a, 1 << width, m, progress), np.arange(a.count)

    def factor(digits: NDArray[np.int64]) -> Numbers:
        picked = table.take(gpu.xp.asarray(digits * a.count + rows), axis=0)
        return Numbers.of_words(gpu, picked, a.digits, signed=False)

    top = (bits - 1) // width * width
    x = factor(_digits(words, top, width))
    for low in reversed(range(0, top, width)):
        for _ in range(width):
            x = m.product(x, x)
            progress(1 - low / top)
        if (digits := _digits(words, low, width)).any():
            x = m.product(x, factor(digits))
    return x


def _window(bits: int, entry_bytes: int) -> int:
    """The width that takes the fewest products, of those whose table is small enough."""
    widths = (w for w in range(1, _WIDEST_WINDOW + 1) if w == 1 or entry_bytes << w <= _TABLE_BYTES)
    return min(widths, key=lambda width: 2**width + bits / width)


def _powers(a: Numbers, count: int, m: Modulus, progress: Progress) -> Array:
    """The words of the batches a^0, a^1 and so on, one under another. `a` is reduced."""
    table, x = a.gpu.xp.zeros((count, a.count, a.size), np.uint32), a
    table[0] = m.product(one(a), one(a)).words
    table[1] = a.words
    for k in range(2, count):
        x = m.product(x, a)
        table[k] = x.words
        progress(0)
    return table.reshape(-1, a.size)


def _digits(words: NDArray[np.uint32], low: int, width: int) -> NDArray[np.int64]:
    """Of each exponent, `width` bits from bit `low` up."""
    pair = words[:, low // 32 :][:, :2].astype(np.int64)
    return (pair[:, 0] | pair[:, -1] << 32) >> low % 32 & (1 << width) - 1
