"""Products of polynomials by Kronecker's substitution: one checked product of two long numbers.

Each coefficient gets a slot of whole words, wide enough for a coefficient of the product and its
sign. The matrix of slots, read as one number, is the polynomial's value at a power of two, except
that every negative coefficient owes 1 to the slot above it.
"""

import numpy as np

from teleflop_worker.cuda.bigint.arithmetic import sign_of, subtract
from teleflop_worker.cuda.bigint.device import Array, Gpu
from teleflop_worker.cuda.bigint.numbers import Numbers, words_for
from teleflop_worker.cuda.bigint.product import Multiplier


def from_integers(gpu: Gpu, values: Array) -> Numbers:
    """A vector of any integer dtype as binary numbers."""
    signed = values.dtype.kind == "i"
    wide = gpu.xp.ascontiguousarray(values, np.int64 if signed else np.uint64)
    words = gpu.xp.zeros((len(wide), 3), np.uint32)
    words[:, :2] = wide.view(np.uint32).reshape(-1, 2)
    if signed:
        words[:, 2] = words[:, 1].view(np.int32) >> 31
    return Numbers(gpu, words, 2, 8 * values.dtype.itemsize, signed)


def multiply_polynomials(multiply: Multiplier, a: Numbers, b: Numbers) -> Numbers:
    """The coefficients of the product. Both operands are binary, and neither is empty."""
    digits = a.digits + b.digits + min(a.count, b.count).bit_length()
    slot, count = words_for(2, digits), a.count + b.count - 1
    x = _evaluate(a, slot)
    product = multiply(x, x if a is b else _evaluate(b, slot))
    # A slot of zeros goes first, so that every slot has one below it.
    matrix = a.gpu.xp.zeros((count + 1, slot), np.uint32)
    matrix[1:] = product.words[0, : count * slot].reshape(count, slot)
    signed = a.signed or b.signed
    slots, below = (Numbers(a.gpu, m, 2, digits, signed) for m in (matrix[1:], matrix[:-1]))
    return subtract(slots, sign_of(below)).known(digits, signed=signed)


def _evaluate(a: Numbers, slot: int) -> Numbers:
    """The polynomial at 2^(32 slot)."""
    size = min(a.size, slot)
    slots, owed = a.gpu.xp.zeros((2, a.count + 2, slot), np.uint32)
    slots[: a.count] = a.words[:, -1:]
    slots[: a.count, :size] = a.words[:, :size]
    owed[1 : a.count + 1, 0] = a.words[:, -1] & 1
    digits = 32 * slot * a.count
    whole, debt = (Numbers(a.gpu, m.reshape(1, -1), 2, digits + 1, False) for m in (slots, owed))
    return subtract(whole, debt).known(digits, signed=a.signed)
