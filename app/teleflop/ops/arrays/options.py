"""The dtypes and checks that the array operations share."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType, Shape, check_shape
from teleflop.errors import ShapeMismatch, UnsupportedDtype, about
from teleflop.formats.inline import EXACT_INTEGERS, Inline
from teleflop.ops.checks import axes_of, refuse_bigint, require_real, require_unrounded
from teleflop.ops.operand import Operand

T = TypeVar("T")

NUMBERS = tuple(dtype for dtype in DType if dtype is not DType.BIGINT)
ORDERED = tuple(dtype for dtype in NUMBERS if not dtype.is_complex)


def common_dtype(*operands: Operand) -> DType:
    """What typed operands promote to, as in NumPy. Weak ones raise its kind, and no precision."""
    refuse_bigint(*operands)
    typed = [operand.dtype.numpy for operand in operands if operand.dtype]
    weak = [operand.inline for operand in operands if operand.inline and not operand.dtype]
    kinds = (0j if inline.is_complex else 0 if inline.is_integral else 0.0 for inline in weak)
    return DType.of(np.result_type(*typed or [np.dtype(_natural(weak))], *kinds))


def rounding_warnings(*operands: Operand) -> dict[str, str]:
    """Of an op that only moves elements, and would move big integers if they had that dtype."""
    weak = [x.inline.values for x in operands if x.inline and not x.dtype and x.inline.values.size]
    if any(x.dtype for x in operands) or not all(map(_holds_ints, weak)):
        return {}
    if common_dtype(*operands) is not DType.FLOAT64 or all(v.dtype.kind != "O" for v in weak):
        return {}
    return {
        "rounded_integers": "No 64-bit dtype holds these integers, so they were rounded to "
        'float64. To keep them exact, give them the dtype "bigint".'
    }


def _natural(weak: list[Inline]) -> type:
    """float64, unless that would round integers which a 64-bit dtype holds."""
    arrays = [inline.values for inline in weak if inline.values.size]
    if not arrays or not all(map(_holds_ints, arrays)):
        return np.float64
    low, high = min(int(v.min()) for v in arrays), max(int(v.max()) for v in arrays)
    if max(-low, high) > EXACT_INTEGERS:
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return dtype
    return np.float64


def _holds_ints(values: NDArray[Any]) -> bool:
    kind = values.dtype.kind
    return kind == "i" or (kind == "O" and all(type(value) is int for value in values.flat))


def axis_of(operand: Operand, axis: int) -> int:
    """`axis` counted from the front."""
    return axes_of(operand, [axis], "axis")[0]


def replaced(shape: tuple[T, ...], axis: int, *lengths: T) -> tuple[T, ...]:
    """A shape or an index, with these in place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def checked_shape(shape: Sequence[int], field: str, dtype: DType | None = None) -> Shape:
    with about(field):
        return check_shape(shape, dtype)


def require_fit(value: Operand, dtype: DType) -> None:
    """A scalar becomes `dtype` only if that drops no fraction and no imaginary part."""
    refuse_bigint(value)
    if not dtype.is_complex:
        require_real(value, why=f"the result is {dtype}")
    if not dtype.is_inexact:
        require_unrounded(value)


def require_order(*operands: Operand) -> None:
    require_real(*operands, why="complex numbers have no order. Apply abs, real or imag first")


def updated_dtype(x: Operand, value: Operand, shape: Shape) -> DType:
    """That of x, if `value` can go into a part of it that has this shape."""
    refuse_bigint(x)
    dtype = x.dtype or common_dtype(x, value)
    if value.dtype not in (None, dtype):
        detail = f"{value.name} is {value.dtype}, but x is {dtype}. Cast one of them."
        raise UnsupportedDtype(detail, field=value.name)
    require_fit(value, dtype)
    ends = zip(value.shape[::-1], shape[::-1], strict=False)
    if len(value.shape) > len(shape) or any(own not in (1, n) for own, n in ends):
        raise ShapeMismatch(
            f"{value.name} has shape {list(value.shape)}, which does not broadcast to "
            f"{list(shape)}.",
            field=value.name,
        )
    return dtype
