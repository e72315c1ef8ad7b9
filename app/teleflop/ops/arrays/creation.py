"""Arrays made on the device from a few numbers."""

import math

import numpy as np

from teleflop.arrays import DType, Spec
from teleflop.errors import InvalidRequest, TooLarge, UnsupportedDtype, about
from teleflop.formats.inline import EXACT_INTEGERS, Inline
from teleflop.ops.arrays.options import NUMBERS, ORDERED, checked_shape, common_dtype, require_fit
from teleflop.ops.checks import refuse_bool, require_real
from teleflop.ops.op import Count, Ints, Op, Signature
from teleflop.ops.operand import Operand, Scalar, default


class _Creation(Op):
    dtypes = NUMBERS
    pure = True

    def _allowed(self, dtype: DType) -> DType:
        if dtype not in self.dtypes:
            raise UnsupportedDtype(
                f"{self.name} does not make {dtype}. Make another dtype, and cast it.",
                field="dtype",
            )
        return dtype


class Full(_Creation):
    """An array with one value everywhere."""

    name = "full"
    plain_integers = ("shape",)
    example = {"shape": [2, 2], "value": 7}
    answer = {"result": [[7, 7], [7, 7]]}

    shape: Ints
    value: Scalar = default(0)
    dtype: DType | None = None
    """The default is that of value, or float64."""

    def check(self) -> Signature:
        dtype = self._allowed(self.dtype or common_dtype(self.value))
        require_fit(self.value, dtype)
        result = Spec(dtype, checked_shape(self.shape, "shape"))
        return Signature({"result": result}, dtype, options={"dtype": dtype})


class Arange(_Creation):
    """start + i * step for i = 0, 1, 2 and so on, ceil((stop - start) / step) values in all.

    The three numbers fix the shape, so they are written in the request, and are no refs.
    """

    name = "arange"
    dtypes = tuple(dtype for dtype in ORDERED if dtype is not DType.BOOL)
    example = {"start": 1, "stop": 2, "step": 0.25}
    answer = {"result": [1, 1.25, 1.5, 1.75]}

    start: Scalar = default(0)
    stop: Scalar
    step: Scalar = default(1)
    dtype: DType | None = None
    """The default is int64 if all three are integers, and else float64."""

    def check(self) -> Signature:
        operands = (self.start, self.stop, self.step)
        require_real(*operands, why="a range is real")
        refuse_bool(*operands)
        values = [_known(operand) for operand in operands]
        is_integral = all(_is_integer(value) for value in values)
        dtype = self._allowed(self.dtype or (DType.INT64 if is_integral else DType.FLOAT64))
        wide = DType.FLOAT64 if dtype.is_inexact else DType.INT64
        start, step = self.start.value(wide), self.step.value(wide)
        stop = self.stop.value(wide if is_integral else DType.FLOAT64)
        if step == 0:
            raise InvalidRequest("step must not be 0.", field="step")
        steps = -((start - stop) // step) if isinstance(stop, int) else (stop - start) / step
        if steps > 2**56:
            raise TooLarge("The range has more than 2^56 values. Use a longer step.", field="step")
        count = math.ceil(max(0, steps))
        with about("dtype"):
            Inline(np.array([start, start + (count - 1) * step][:count])).as_dtype(dtype)
        return Signature(
            {"result": Spec(dtype, (count,))},
            wide,
            {"stop": None},
            options={"count": count, "dtype": dtype},
            scratch=8 * count,
        )


def _known(operand: Operand) -> Inline:
    if operand.inline is None or not math.isfinite(operand.value(DType.FLOAT64)):
        raise InvalidRequest(
            f"{operand.name} fixes the shape, so it must be a finite number, and no ref.",
            field=operand.name,
        )
    return operand.inline


def _is_integer(number: Inline) -> bool:
    """A float past 2^53 may have been rounded, so it counts as none."""
    value = number.values.item()
    return isinstance(value, int) or (value.is_integer() and abs(value) < EXACT_INTEGERS)


class Eye(_Creation):
    """A matrix with ones on its diagonal and zeros elsewhere."""

    name = "eye"
    plain_integers = ("n", "m")
    example = {"n": 2, "m": 3}
    answer = {"result": [[1, 0, 0], [0, 1, 0]]}

    n: Count
    """The rows."""
    m: Count | None = None
    """The columns. The default is n."""
    dtype: DType = DType.FLOAT64

    def check(self) -> Signature:
        shape = checked_shape((self.n, self.n if self.m is None else self.m), "n")
        result = Spec(self._allowed(self.dtype), shape)
        return Signature({"result": result}, self.dtype, options={"m": shape[1]})
