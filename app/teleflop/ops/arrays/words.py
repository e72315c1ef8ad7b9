"""The dtypes and checks that the array operations share."""

from collections.abc import Sequence

import numpy as np

from teleflop.arrays import DType, Shape, check_shape
from teleflop.errors import TeleflopError, UnsupportedDtype
from teleflop.formats.inline import EXACT_INTEGERS
from teleflop.ops.checks import axes_of, require_integer, require_real
from teleflop.ops.operand import Operand

NUMBERS = tuple(dtype for dtype in DType if dtype is not DType.BIGINT)
ORDERED = tuple(dtype for dtype in NUMBERS if not dtype.is_complex)


def common_dtype(*operands: Operand) -> DType:
    """What typed operands promote to, as in NumPy. Weak ones raise its kind, and no precision."""
    refuse_bigint(*operands)
    typed = [operand.dtype.numpy for operand in operands if operand.dtype]
    weak = [operand.inline for operand in operands if operand.inline and not operand.dtype]
    if not typed:
        # float64 is the natural type, but is no reason to round an integer.
        values = [inline.values for inline in weak]
        is_long = all(v.dtype.kind == "i" for v in values) and any(
            np.any((v > EXACT_INTEGERS) | (v < -EXACT_INTEGERS)) for v in values
        )
        typed = [np.dtype(np.int64 if is_long else np.float64)]
    kinds = (0j if inline.is_complex else 0 if inline.is_integral else 0.0 for inline in weak)
    return DType.of(np.result_type(*typed, *kinds))


def refuse_bigint(*operands: Operand) -> None:
    for operand in operands:
        if operand.dtype is DType.BIGINT:
            raise UnsupportedDtype(
                f"{operand.name} is bigint, which this op does not take. "
                "Use the bigint ops, or cast it first.",
                field=operand.name,
            )


def axis_of(operand: Operand, axis: int) -> int:
    """`axis` counted from the front."""
    return axes_of(operand, [axis], "axis")[0]


def replaced(shape: Shape, axis: int, *lengths: int) -> Shape:
    """`shape` with these lengths in place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def checked_shape(shape: Sequence[int], field: str, dtype: DType | None = None) -> Shape:
    try:
        return check_shape(shape, dtype)
    except TeleflopError as error:
        error.field = field
        raise


def require_fit(value: Operand, dtype: DType) -> None:
    """A scalar becomes `dtype` only if that drops no fraction and no imaginary part."""
    refuse_bigint(value)
    if not dtype.is_complex:
        require_real(value, why=f"the result is {dtype}")
    if not dtype.is_inexact:
        require_integer(value)
