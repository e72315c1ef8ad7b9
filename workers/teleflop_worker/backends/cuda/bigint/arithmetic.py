"""The operations that take linear time. Operands share a radix, and one number broadcasts."""

from typing import NamedTuple

import numpy as np

from teleflop_worker.backends.cuda.bigint.gpu import NULL
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.interface import Array

_AND, _OR, _XOR = range(3)
_SUMMARY_BLOCKS = 128  # Each of their threads ends with atomics on the same words.


class Summary(NamedTuple):
    """Of the digits of a batch's magnitudes."""

    longest: int
    shortest: int
    total: int
    signed: bool


def result_of(a: Numbers, b: Numbers, digits: int, signed: bool) -> Numbers:
    """Room for the result of an operation on `a` and `b`."""
    return Numbers.empty(a.gpu, b.count if a.count == 1 else a.count, a.radix, digits, signed)


def one(like: Numbers) -> Numbers:
    """The number 1, in the radix of `like`."""
    return Numbers(like.gpu, like.gpu.one, 1, 2, 2, like.radix, digits=1, signed=False)


def add(a: Numbers, b: Numbers) -> Numbers:
    out = result_of(a, b, max(a.digits, b.digits) + 1, a.signed or b.signed)
    return out.each_run("bigint/add.cu", "add", *a.fields, *b.fields, False)


def subtract(a: Numbers, b: Numbers) -> Numbers:
    out = result_of(a, b, max(a.digits, b.digits) + (a.signed or b.signed), signed=True)
    return out.each_run("bigint/add.cu", "add", *a.fields, *b.fields, True)


def negate_where(a: Numbers, b: Numbers) -> Numbers:
    """-a where b is negative, and a elsewhere."""
    if not b.signed:
        return a
    out = result_of(a, b, a.digits, signed=a is not b)
    return out.each_run("bigint/linear.cu", "negate_where", *a.fields, *b.fields)


def absolute(a: Numbers) -> Numbers:
    return negate_where(a, a)


def shift(a: Numbers, digits: int) -> Numbers:
    """floor(a * radix^digits)."""
    digits = max(digits, -a.digits)
    # Rounding down can make a negative number a digit longer.
    out = result_of(a, a, a.digits + digits + (a.signed and digits < 0), a.signed)
    return out.each_word("bigint/linear.cu", "shift", *a.fields, digits, NULL, 0)


def sign_of(a: Numbers) -> Numbers:
    """-1 where a is negative, and 0 elsewhere."""
    return shift(a, -a.digits)


def bitwise_and(a: Numbers, b: Numbers) -> Numbers:
    masks = [x.digits for x in (a, b) if not x.signed]
    digits = min(masks) if masks else max(a.digits, b.digits) + 1
    out = result_of(a, b, digits, not masks)
    return out.each_word("bigint/linear.cu", "bitwise", *a.fields, *b.fields, _AND)


def bitwise_or(a: Numbers, b: Numbers) -> Numbers:
    out = result_of(a, b, max(a.digits, b.digits), a.signed or b.signed)
    return out.each_word("bigint/linear.cu", "bitwise", *a.fields, *b.fields, _OR)


def bitwise_xor(a: Numbers, b: Numbers) -> Numbers:
    signed = a.signed or b.signed  # -1 ^ 7 is -8, which is a bit longer.
    out = result_of(a, b, max(a.digits, b.digits) + signed, signed)
    return out.each_word("bigint/linear.cu", "bitwise", *a.fields, *b.fields, _XOR)


def signs(a: Numbers) -> Array:
    """-1, 0 or 1 for each number, as int8."""
    out = a.gpu.xp.zeros(a.count, np.int8)
    a.each_word("bigint/linear.cu", "signum", a.gpu.memory_of(out).ptr)
    return out


def compare(a: Numbers, b: Numbers) -> Array:
    """-1, 0 or 1 for each pair, as int8."""
    return signs(subtract(a, b))


def lengths(magnitudes: Numbers) -> Array:
    """The digits of each number, none of which is negative."""
    gpu = magnitudes.gpu
    digits = gpu.xp.zeros(magnitudes.count, np.int64)
    magnitudes.each_word("bigint/linear.cu", "measure", gpu.memory_of(digits).ptr)
    return digits


def summary(a: Numbers) -> Summary:
    """This waits for the device."""
    gpu = a.gpu
    digits, found = gpu.memory_of(lengths(absolute(a))), gpu.xp.zeros(4, np.int64)
    blocks = min(blocks_for(a.count, 16 * THREADS), _SUMMARY_BLOCKS)
    kernel = gpu.kernel("bigint/linear.cu", "summarise", RADIX=a.radix)
    kernel(blocks, THREADS, *a.fields, digits.ptr, gpu.memory_of(found).ptr)
    longest, complement, total, signed = gpu.to_host(found).tolist()
    return Summary(longest, ~complement if a.count else 0, total, bool(signed))
