"""Ops that convert, pick or move elements."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch
from teleflop.ops import batches
from teleflop.ops.arrays.options import (
    NUMBERS,
    axis_of,
    checked_shape,
    common_dtype,
    replaced,
    require_fit,
    rounding_warnings,
)
from teleflop.ops.bigint import transfer_bytes
from teleflop.ops.checks import axes_of, refuse_bigint, require_integer, require_real
from teleflop.ops.counting import from_zero, range_from_zero
from teleflop.ops.op import Int, Ints, Op, Signature
from teleflop.ops.operand import Form, Operand, Scalar, default

MAX_ARRAYS = 1024

Positive = Annotated[Int, Field(ge=1)]


def out_of_range(length: int, *more: int) -> InvalidRequest:
    allowed = f"Use {-length} to {length - 1}." if length else "No index fits it."
    where = (
        f"axes of lengths {[length, *more]}." if more else f"an axis of length {length}. {allowed}"
    )
    return InvalidRequest(f"An index is out of range for {where}", field="indices")


def require_indices(indices: Operand, length: int, *, is_used: bool) -> None:
    """Integers, which are in range as far as is known before the job runs."""
    require_integer(indices)
    refuse_bigint(indices, why="must be integers such as int64")
    known = indices.inline.values if indices.inline and indices.inline.is_integral else None
    if is_used:
        low, high = (0, 0) if known is None else (int(known.min()), int(known.max()))
        if not -length <= low <= high < length:
            raise out_of_range(length)


def index_bytes(indices: Operand) -> int:
    """Indices may be copied into the order of x, and a CPU widens them to int64."""
    given = Spec(indices.dtype or DType.INT64, indices.shape)
    return given.nbytes * (len(given.shape) > 1) + 8 * given.size * (given.dtype is not DType.INT64)


class Cast(Op):
    """The same values in another dtype.

    Floats round to nearest, and lose their fraction on the way to an integer dtype; one that does
    not fit it fails with `overflow`. Integers wrap around, as in NumPy. A cast to or from bigint is
    exact, or fails.
    """

    name = "cast"
    dtypes = tuple(DType)
    forms = {"x": Form.SCALAR_OR_MATRIX}
    plain_integers = ("x", "result")
    example = {"x": [1.9, -2.5, 300], "dtype": "int16"}
    answer = {"result": [1, -2, 300]}

    x: Operand
    dtype: DType

    def check(self) -> Signature:
        x, dtype = self.x, self.dtype
        if not dtype.is_complex and dtype is not DType.BOOL:
            require_real(x, why=f"{dtype} is not. Apply real, imag or abs first")
        if x.dtype or (x.inline and dtype is not DType.BOOL and x.inline.is_integral):
            source = x.dtype or dtype
        else:
            source = dtype if dtype.is_inexact or dtype is DType.BIGINT else DType.FLOAT64
            source = source.complex if x.is_complex else source
        result, scratch = Spec(dtype, checked_shape(x.shape, "x", dtype)), 0
        if DType.BIGINT in (source, dtype):
            numbers = batches.within(x, x.shape)
            result = numbers if dtype is DType.BIGINT else result
            if source is not dtype:  # It goes through Python's numbers.
                scratch = transfer_bytes(numbers) + numbers.footprint
        return Signature({"result": result}, source, options={"source": source}, scratch=scratch)

    @classmethod
    def is_pure_for(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> bool:
        old, new = DType(options["source"]), outputs["result"].dtype
        return DType.BIGINT not in (old, new) and not (old.is_inexact and new.numpy.kind in "iu")


class _Rearrangement(Op):
    dtypes = NUMBERS
    pure = True

    x: Operand

    def _giving(self, shape: Shape, /, **options: Any) -> Signature:
        dtype = common_dtype(self.x)
        return Signature({"result": Spec(dtype, shape)}, dtype, options=options)


class Reshape(_Rearrangement):
    """The same elements, in row-major order, in another shape.

    With `index_base=1` the order is column-major.
    """

    name = "reshape"
    plain_integers = ("shape",)
    example = {"x": [1, 2, 3, 4, 5, 6], "shape": [2, -1]}
    answer = {"result": [[1, 2, 3], [4, 5, 6]]}

    shape: Ints
    """One length may be -1, for whatever is left."""

    def check(self) -> Signature:
        if self.shape.count(-1) > 1:
            raise InvalidRequest("Only one length of shape may be -1.", field="shape")
        size = math.prod(self.x.shape)
        known = math.prod(checked_shape([n for n in self.shape if n != -1], "shape"))
        shape = tuple(size // (known or 1) if n == -1 else n for n in self.shape)
        if math.prod(shape) != size or (-1 in self.shape and not known):
            raise ShapeMismatch(
                f"x has {size} elements, which do not make the shape {self.shape}.", field="shape"
            )
        return self._giving(shape, shape=list(shape))


class Transpose(_Rearrangement):
    """The same elements with the axes in another order. Nothing is conjugated."""

    name = "transpose"
    index_fields = ("axes",)
    example = {"x": [[1, 2, 3], [4, 5, 6]]}
    answer = {"result": [[1, 4], [2, 5], [3, 6]]}

    axes: Ints | None = None
    """For each axis of the result, the axis of x that it is. The default reverses them."""

    def check(self) -> Signature:
        rank = len(self.x.shape)
        axes = axes_of(self.x, range(rank)[::-1] if self.axes is None else self.axes)
        if len(axes) != rank:
            raise ShapeMismatch(
                f"x has {rank} axes, but axes names {len(axes)}. Name each once.", field="axes"
            )
        return self._giving(tuple(self.x.shape[axis] for axis in axes), axes=axes)


class Slice(_Rearrangement):
    """x[start:stop:step] along one axis, as in Python.

    With `index_base=1` it is the range start:step:stop, which includes stop.
    """

    name = "slice"
    dtypes = tuple(DType)
    forms = {"x": Form.ALONG_AXIS}
    index_fields = ("axis", "start", "stop")
    plain_integers = ("step",)
    example = {"x": [0, 1, 2, 3, 4, 5], "start": -2, "step": -2}
    answer = {"result": [4, 2, 0]}

    axis: Int = -1
    start: Int | None = None
    stop: Int | None = None
    step: Int = 1

    def options_from_zero(self) -> dict[str, Any]:
        axis = from_zero("axis", self.axis)
        length = self.x.shape[axis_of(self.x, axis)]
        start, stop = range_from_zero(self.start, self.stop, self.step or 1, length)
        return {"axis": axis, "start": start, "stop": stop}

    def check(self) -> Signature:
        if self.step == 0:
            raise InvalidRequest("step must not be 0.", field="step")
        axis = axis_of(self.x, self.axis)
        picked = range(self.x.shape[axis])[self.start : self.stop : self.step]
        # A long step picks at most one element, and would overflow as a stride.
        step = self.step if len(picked) > 1 else 1 if self.step > 0 else -1
        start = picked.start if picked else 0
        stop = start + len(picked) * step
        shape = replaced(self.x.shape, axis, len(picked))
        options = {"axis": axis, "start": start, "stop": stop if stop >= 0 else None, "step": step}
        if batches.has_integers(self.x):
            result = batches.within(self.x, shape)
            return Signature({"result": result}, DType.BIGINT, options=options)
        return self._giving(shape, **options)

    def warnings(self) -> dict[str, str]:
        return super().warnings() | rounding_warnings(self.x)


class Take(_Rearrangement):
    """The elements at these indices along one axis. The axes of indices take its place."""

    name = "take"
    dtypes = tuple(DType)
    pure = False
    forms = {"x": Form.ALONG_AXIS, "indices": Form.SCALAR_OR_VECTOR}
    index_fields = ("indices", "axis")
    example = {"x": [10, 20, 30], "indices": [2, 0, -1]}
    answer = {"result": [30, 10, 30]}

    indices: Operand
    """Integers. One out of range fails the job. Where they count from 0, -1 is the last."""
    axis: Int = -1

    def check(self) -> Signature:
        x, axis, indices = self.x, axis_of(self.x, self.axis), self.indices
        require_indices(indices, x.shape[axis], is_used=0 not in indices.shape)
        shape = checked_shape(replaced(x.shape, axis, *indices.shape), "indices")
        if batches.has_integers(x):
            result, may_grow = batches.taken(x, indices)
            scratch = 8 * (x.shape[0] + math.prod(shape))
        else:
            result, may_grow, scratch = Spec(common_dtype(x), shape), False, 0
        return Signature(
            {"result": result},
            result.dtype,
            {"indices": indices.dtype or DType.INT64},
            options={"axis": axis},
            scratch=scratch + index_bytes(indices),
            may_grow=may_grow,
        )

    def warnings(self) -> dict[str, str]:
        return super().warnings() | rounding_warnings(self.x)


class Concatenate(Op):
    """Arrays joined along one of their axes. Their dtypes promote as in NumPy.

    Integers that are joined to big integers become big integers.
    """

    name = "concatenate"
    dtypes = tuple(DType)
    pure = True
    index_fields = ("axis",)
    example = {"arrays": [[1, 2], [3], [4, 5]]}
    answer = {"result": [1, 2, 3, 4, 5]}

    arrays: list[Operand] = Field(min_length=1, max_length=MAX_ARRAYS)
    """Their shapes agree on every other axis."""
    axis: Int = 0

    def check(self) -> Signature:
        first = self.arrays[0]
        axis = axis_of(first, self.axis)
        for array in self.arrays:
            agrees = replaced(array.shape, axis) == replaced(first.shape, axis)
            if not agrees or len(array.shape) != len(first.shape):
                raise ShapeMismatch(
                    f"{array.name} has shape {list(array.shape)} and {first.name} has "
                    f"{list(first.shape)}, but they may differ only on axis {axis}.",
                    field=array.name,
                )
        shape = replaced(first.shape, axis, sum(array.shape[axis] for array in self.arrays))
        if batches.has_integers(*self.arrays):
            result = batches.concatenated(self.arrays, shape)
        else:
            result = Spec(common_dtype(*self.arrays), shape)
        return Signature({"result": result}, result.dtype, options={"axis": axis})

    def warnings(self) -> dict[str, str]:
        return rounding_warnings(*self.arrays)


class Padding(StrEnum):
    """After 1 2 3 come `value` twice, 3 3 (edge), 2 1 (reflect), 3 2 (symmetric) or 1 2 (wrap)."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"
    WRAP = "wrap"


class Pad(_Rearrangement):
    """x with more elements at the ends of its axes, as numpy.pad adds them."""

    name = "pad"
    forms = {"x": Form.ALONG_AXIS}
    plain_integers = ("before", "after")
    example = {"x": [1, 2, 3], "before": [2], "after": [1], "mode": "reflect"}
    answer = {"result": [3, 2, 1, 2, 3, 2]}

    before: Ints | None = None
    """How many to add at the start: a number for each axis, or one for all. The default is 0."""
    after: Ints | None = None
    """The same, at the end."""
    mode: Padding = Padding.CONSTANT
    value: Scalar = default(0)
    """The constant, in the dtype of x."""

    def check(self) -> Signature:
        dtype, is_constant = common_dtype(self.x), self.mode is Padding.CONSTANT
        before, after = self._widths("before", self.before), self._widths("after", self.after)
        shape = tuple(map(sum, zip(before, self.x.shape, after, strict=True)))
        if is_constant:
            require_fit(self.value, dtype)
        elif "value" in self.model_fields_set:
            raise InvalidRequest(f"The mode {self.mode} takes no value.", field="value")
        elif any(new and not old for old, new in zip(self.x.shape, shape, strict=True)):
            raise ShapeMismatch(
                f"x has shape {list(self.x.shape)}, and only a constant can pad an empty axis.",
                field="mode",
            )
        result = Spec(dtype, shape)
        return Signature(
            {"result": result},
            dtype,
            {"value": dtype if is_constant else None},
            options={"before": before, "after": after},
        )

    def _widths(self, field: str, widths: list[int] | None) -> list[int]:
        rank, widths = len(self.x.shape), [0] if widths is None else widths
        if len(widths) not in (1, rank):
            raise ShapeMismatch(
                f"{field} has {len(widths)} entries, but x has {rank} axes. "
                "Give one for each axis, or one for all.",
                field=field,
            )
        if min(widths, default=0) < 0:
            raise InvalidRequest(f"{field} must not be negative. To cut, use slice.", field=field)
        return widths * rank if len(widths) == 1 else widths


class Frame(_Rearrangement):
    """Windows that may overlap: result[i, j] = x[i * hop + j]. A tail too short for one is dropped.

    The two axes [windows, length] take the place of `axis`.
    """

    name = "frame"
    forms = {"x": Form.ALONG_AXIS}
    index_fields = ("axis",)
    plain_integers = ("length", "hop")
    example = {"x": [0, 1, 2, 3, 4, 5, 6], "length": 4, "hop": 2}
    answer = {"result": [[0, 1, 2, 3], [2, 3, 4, 5]]}

    length: Positive
    hop: Positive | None = None
    """From the start of one window to that of the next. The default is length."""
    axis: Int = -1

    def check(self) -> Signature:
        axis, hop = axis_of(self.x, self.axis), self.hop or self.length
        windows = max(0, (self.x.shape[axis] - self.length) // hop + 1)
        shape = checked_shape(replaced(self.x.shape, axis, windows, self.length), "length")
        return self._giving(shape, axis=axis, windows=windows, hop=hop if windows > 1 else 1)
