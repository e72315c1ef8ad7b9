"""Requests that count from 1. Their plans count from 0, with ordinary steps that convert."""

from dataclasses import replace

from teleflop.arrays import DType
from teleflop.errors import about
from teleflop.formats.inline import Inline
from teleflop.ops import Op, Operand
from teleflop.ops.arrays.elementwise import Elementwise
from teleflop.ops.arrays.shaping import Cast
from teleflop.ops.counting import below_one

_NO_INDEX = -(2**62)
"""Out of range on every axis, whereas 0 - 1 would be the last element."""

SOURCE = "i"
"""The ref by which each of these steps reads the value before it."""


def steps_to_one() -> list[Op]:
    return [_expression("i + 1")]


def steps_to_zero(dtype: DType) -> list[Op]:
    """A uint64 that is too large for int64 turns negative, and so stays out of range."""
    if dtype is DType.FLOAT64:  # MATLAB's and R's indices. A fraction is out of range too.
        lowered = _expression(f"where((i < 1) | (i != floor(i)), {_NO_INDEX}, i - 1)")
        return [lowered, Cast.parse({"x": SOURCE, "dtype": DType.INT64})]
    widen = [] if dtype is DType.INT64 else [Cast.parse({"x": SOURCE, "dtype": DType.INT64})]
    return [*widen, _expression(f"where(i < 1, {_NO_INDEX}, i - 1)")]


def holds_integers(operand: Operand) -> bool:
    """What does not is left for its op to refuse."""
    if operand.dtype is DType.FLOAT64:
        return operand.inline is None
    if operand.dtype:
        return not operand.dtype.is_inexact and operand.dtype is not DType.BOOL
    return bool(operand.inline and not operand.inline.has_bools and not operand.is_complex)


def written_from_zero(indices: Operand, inline: Inline) -> Operand:
    """Indices that are written in the request need no step, and the passes can still read them."""
    with about(indices.name):
        values = inline.as_dtype(DType.INT64)
    if values.size and (least := int(values.min())) < 1:
        raise below_one(indices.name, least)
    dtype = indices.dtype and DType.INT64
    lowered = values.copy()
    lowered -= 1
    return replace(indices, inline=replace(inline, values=lowered, dtype=dtype), dtype=dtype)


def _expression(expr: str) -> Op:
    return Elementwise.parse({"expr": expr, "args": {SOURCE: SOURCE}})
