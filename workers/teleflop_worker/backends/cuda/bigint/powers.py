"""Powers, in either radix, by squaring and multiplying."""

import math

import numpy as np
from numpy.typing import NDArray

from teleflop.ops.powers import power_bits
from teleflop_worker.backends.cuda.bigint.arithmetic import absolute, add, lengths, one, subtract
from teleflop_worker.backends.cuda.bigint.batches import Batch, DeviceBigInts, Ragged
from teleflop_worker.backends.cuda.bigint.conversion import digits_in
from teleflop_worker.backends.cuda.bigint.newton import scaled
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS, Binary, Numbers
from teleflop_worker.backends.cuda.bigint.picking import picked
from teleflop_worker.backends.cuda.bigint.ragged import Part, assembled, groups_of, size_classes
from teleflop_worker.backends.interface import Array


def log2(a: Numbers) -> Array:
    """Of each magnitude, from its leading digits, as float64. It is negative for zero."""
    xp, magnitudes, word = a.gpu.xp, absolute(a), WORD_DIGITS[a.radix]
    digits = lengths(magnitudes)
    top = scaled(magnitudes, 2 * word, digits, 2 * word).words
    # From 1 up to the radix, so that the logarithm of 1 is exactly 0.
    leading = (top[:, 0] + top[:, 1] * float(a.radix**word)) / float(a.radix ** (2 * word - 1))
    return xp.log2(xp.maximum(leading, 1.0)) + (digits - 1) * math.log2(a.radix)


def power(
    multiply: Binary, a: Batch, exponents: NDArray[np.int64], logarithms: NDArray[np.float64]
) -> Batch:
    """There is an exponent for each result. The `logarithms` of `a` give the results' lengths."""
    shape, parts = exponents.shape, []
    exponents, logarithms = exponents.reshape(-1), np.broadcast_to(logarithms, shape).reshape(-1)
    bits = power_bits(logarithms, exponents).astype(np.int64)
    every = a.places if isinstance(a, Ragged) else [np.arange(len(bits))]
    for places, group in zip(every, groups_of(a), strict=True):
        x = group.numbers
        for rows in size_classes(bits[places], 2) or [np.arange(len(places))]:
            at, is_whole = places[rows], x.count in (1, len(rows))
            bases = x if is_whole else picked(x, x.gpu.xp.asarray(rows))
            out = _power(multiply, bases, exponents[at], logarithms[at])
            longest = int(bits[at].max(initial=1))
            parts.append(Part(at, DeviceBigInts((len(at),) if shape else (), out, a.home, longest)))
    return assembled(parts, a.home) if len(parts) > 1 else parts[0].group


def _power(
    multiply: Binary, a: Numbers, exponents: NDArray[np.int64], logarithms: NDArray[np.float64]
) -> Numbers:
    x = _flags(a, np.ones_like(exponents))
    for place in reversed(range(int(exponents.max(initial=0)).bit_length())):
        x, so_far = multiply(x, x), exponents >> place
        if (is_odd := so_far & 1).all():
            x = multiply(x, a)
        elif is_odd.any():
            x = multiply(x, add(multiply(subtract(a, one(a)), _flags(a, is_odd)), one(a)))
        bits = int(power_bits(logarithms, so_far).max())
        x = x.known(digits_in(a.radix, bits, of=2), signed=a.signed and bool(is_odd.any()))
    return x


def _flags(like: Numbers, flags: NDArray[np.int64]) -> Numbers:
    """Zeros and ones, in the radix of `like`. As words, an int64 is its value and then its sign."""
    memory = like.gpu.to_device(flags)
    return Numbers(like.gpu, memory, len(flags), 2, 2, like.radix, digits=1, signed=False)
