"""What the array operations make of big integers: the bounds of what they pick and join."""

import math
from collections.abc import Sequence

import numpy as np

from teleflop.arrays import DType, Shape, Spec
from teleflop.ops.bigint import HARMLESS_BITS, total_bits
from teleflop.ops.checks import bits_of, broadcast, require_unrounded, wrong_shape
from teleflop.ops.operand import Operand


def has_integers(*operands: Operand) -> bool:
    """Whether an op on these gives big integers."""
    return any(operand.dtype is DType.BIGINT for operand in operands)


def within(x: Operand, shape: Shape) -> Spec:
    """Some or all of its numbers, none of them twice."""
    return Spec.of_integers(shape, bits_of(x), total_bits(x, x.shape))


def taken(x: Operand, indices: Operand) -> tuple[Spec, bool]:
    """Unless the indices are known, each may be that of the longest number.

    Where that bound is of no use, the spec is a guess that none repeats, and the flag says so.
    """
    _require_batch(indices)
    repeats = math.prod(indices.shape)
    if indices.inline and indices.inline.is_integral and repeats and x.total_bits is not None:
        rows = indices.inline.values.astype(np.int64) % x.shape[0]
        repeats = int(np.unique_counts(rows).counts.max())
    elif x.total_bits is not None and repeats * bits_of(x) > max(HARMLESS_BITS, x.total_bits):
        return within(x, indices.shape), True
    return Spec.of_integers(indices.shape, bits_of(x), repeats * total_bits(x, x.shape)), False


def concatenated(arrays: Sequence[Operand], shape: Shape) -> Spec:
    require_unrounded(*arrays)
    total = sum(total_bits(x, x.shape) for x in arrays)
    return Spec.of_integers(shape, max(map(bits_of, arrays)), total)


def chosen(condition: Operand, a: Operand, b: Operand) -> Spec:
    for operand in (operands := (condition, a, b)):
        require_unrounded(operand)
        _require_batch(operand)
    shape = broadcast("args", **{operand.name: operand.shape for operand in operands})
    total = total_bits(a, shape) + total_bits(b, shape)
    return Spec.of_integers(shape, max(bits_of(a), bits_of(b)), total)


def _require_batch(operand: Operand) -> None:
    if len(operand.shape) > 1:
        raise wrong_shape(operand, "one number or a vector", " Big integers have one axis at most.")
