"""Sums, statistics, extremes and sorting, along axes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import Any

from teleflop.arrays import DType, Spec
from teleflop.errors import ShapeMismatch
from teleflop.ops.arrays.options import (
    NUMBERS,
    ORDERED,
    axis_of,
    common_dtype,
    replaced,
    require_order,
)
from teleflop.ops.checks import axes_of
from teleflop.ops.op import Count, Int, Ints, Op, Signature
from teleflop.ops.operand import Form, Operand


class Method(StrEnum):
    """How floating-point numbers are added.

    `fast` is a tree, in double precision. `sequential` adds in row-major order and `sorted` from
    the smallest magnitude up, both in the dtype of x. `exact` rounds the true sum once.
    """

    FAST = "fast"
    SEQUENTIAL = "sequential"
    SORTED = "sorted"
    EXACT = "exact"


def total_dtype(dtype: DType) -> DType:
    """The dtype of a sum or a product."""
    return dtype if dtype.is_inexact else DType.UINT64 if dtype.numpy.kind == "u" else DType.INT64


def sum_fits(dtype: DType, length: int) -> bool:
    """Whether a sum of so many elements needs no check for overflow."""
    return dtype.is_inexact or length << 8 * dtype.numpy.itemsize <= 2**64


def partial_bytes(lines: int, length: int) -> int:
    """A long line is reduced in parts, whose results are then joined."""
    return lines * length // (4 if lines > 1 else 128) if length > 256 else 0


def _sorting_bytes(x: Spec, *, has_rows: bool) -> int:
    """Several rows are sorted as one, each element with the number of its row beside it."""
    return 3 * x.nbytes + (x.nbytes + 16 * x.size) * has_rows


def _require_candidates(x: Operand, axes: list[int]) -> None:
    require_order(x)
    if any(x.shape[axis] == 0 for axis in axes):
        raise ShapeMismatch(
            f"x has shape {list(x.shape)}, and an empty axis has no least or greatest element.",
            field="x",
        )


class _Reduction(Op):
    dtypes = NUMBERS
    pure = True
    index_fields = ("axes",)

    x: Operand
    axes: Ints | None = None
    """The axes to reduce. The default is all of them."""
    keepdims: bool = False
    """Whether the reduced axes stay, with length 1."""

    def check(self) -> Signature:
        dtype, lengths, axes = common_dtype(self.x), self.x.shape, self._axes()
        kept = [axis for axis in range(len(lengths)) if self.keepdims or axis not in axes]
        shape = tuple(1 if axis in axes else lengths[axis] for axis in kept)
        result = Spec(self._result_dtype(dtype), shape)
        scratch = partial_bytes(result.size, math.prod(lengths[axis] for axis in axes))
        scratch += self._copies(axes) * Spec(dtype, lengths).nbytes + self._line_bytes(result)
        return Signature({"result": result}, dtype, options={"axes": axes}, scratch=scratch)

    def _axes(self) -> list[int]:
        every = range(len(self.x.shape))
        return sorted(axes_of(self.x, every if self.axes is None else self.axes))

    def _copies(self, axes: list[int]) -> int:
        """Axes that are not neighbours are first brought together."""
        return int(bool(axes) and axes[-1] - axes[0] >= len(axes))

    def _line_bytes(self, result: Spec) -> int:
        """What it keeps for all the lines, besides their results."""
        return 0

    def _result_dtype(self, dtype: DType) -> DType:
        return dtype if dtype.is_inexact else DType.FLOAT64


class Sum(_Reduction):
    """The sum of the elements: fast, in a stated order, or exact.

    Every method but `fast` gives the same bits on any device, and `sorted` and `exact` do so for
    any order of the elements. Integers are summed exactly, to int64 or uint64, and a sum that does
    not fit fails with `overflow`.
    """

    name = "sum"
    pure = False
    example = {"x": [1e100, 1, -1e100], "method": "exact"}
    answer = {"result": 1}

    method: Method = Method.FAST

    @classmethod
    def is_pure_for(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> bool:
        return outputs["result"].dtype.is_inexact or "fits" in options

    def check(self) -> Signature:
        signature = super().check()
        length = math.prod(self.x.shape[axis] for axis in self._axes())
        if signature.dtype.is_inexact or not sum_fits(signature.dtype, length):
            return signature
        return replace(signature, options={**signature.options, "fits": True})

    def _copies(self, axes: list[int]) -> int:
        if self.method is not Method.FAST and self.x.is_complex:
            return 1  # Its parts are summed one after the other, each from up to two copies.
        return super()._copies(axes) + (self.method is Method.SEQUENTIAL and len(axes) > 1)

    def _line_bytes(self, result: Spec) -> int:
        if self.method is Method.FAST or not result.dtype.is_inexact:
            return 0
        parts, x = result.dtype.is_complex * result.nbytes, Spec(result.dtype.real, self.x.shape)
        if self.method is Method.SORTED:
            return parts + x.nbytes + _sorting_bytes(x, has_rows=result.size > 1)
        # A GPU has 71 words for the exact sum of each line of more than 2^11 elements.
        return parts + (self.method is Method.EXACT) * min(568 * result.size, x.size // 3)

    def _result_dtype(self, dtype: DType) -> DType:
        return total_dtype(dtype)


class Prod(_Reduction):
    """The product of the elements, multiplied in double precision. That of nothing is 1.

    Integers give int64 or uint64, and wrap around.
    """

    name = "prod"
    example = {"x": [[1, 2], [3, 4]], "axes": [0]}
    answer = {"result": [3, 8]}

    def _result_dtype(self, dtype: DType) -> DType:
        return total_dtype(dtype)


class Mean(_Reduction):
    """The arithmetic mean. That of integers is float64, and that of nothing is NaN."""

    name = "mean"
    example = {"x": [[1, 2], [3, 6]], "axes": [0]}
    answer = {"result": [2, 4]}


class _Spread(_Reduction):
    plain_integers = ("ddof",)

    ddof: Count = 0
    """1 gives the unbiased estimate from a sample, and is the default with `index_base=1`."""

    def _line_bytes(self, result: Spec) -> int:
        return result.size * (16 if self.x.is_complex else 8)  # the means

    def _result_dtype(self, dtype: DType) -> DType:
        return super()._result_dtype(dtype).real


class Var(_Spread):
    """The variance: the sum of abs(x - mean(x)) ** 2, divided by n - ddof."""

    name = "var"
    example = {"x": [1, 2, 3, 6], "ddof": 1}
    answer = {"result": 14 / 3}


class Std(_Spread):
    """The standard deviation: the square root of `var`, even where that does not fit the dtype."""

    name = "std"
    example = {"x": [2, 4, 4, 4, 5, 5, 7, 9]}
    answer = {"result": 2}


class EuclideanNorm(_Reduction):
    """The 2-norm of the elements: sqrt(sum(abs(x) ** 2)). No square overflows or underflows."""

    name = "norm"
    example = {"x": [[3, 4], [5, 12]], "axes": [1]}
    answer = {"result": [5, 13]}

    def _result_dtype(self, dtype: DType) -> DType:
        return super()._result_dtype(dtype).real


class _Extreme(_Reduction):
    dtypes = ORDERED

    def _result_dtype(self, dtype: DType) -> DType:
        _require_candidates(self.x, self._axes())
        return dtype


class Min(_Extreme):
    """The least element, or NaN if there is one."""

    name = "min"
    example = {"x": [3, -1, 2]}
    answer = {"result": -1}


class Max(_Extreme):
    """The greatest element, or NaN if there is one."""

    name = "max"
    example = {"x": [[3, -1], [2, 5]], "axes": [1]}
    answer = {"result": [3, 5]}


class _AlongAxis(Op):
    dtypes = ORDERED
    pure = True
    forms = {"x": Form.ALONG_AXIS}
    index_fields = ("axis",)

    x: Operand
    axis: Int = -1

    def _giving(self, result: Spec, dtype: DType, axis: int) -> Signature:
        scratch = partial_bytes(math.prod(replaced(self.x.shape, axis)), self.x.shape[axis])
        return Signature({"result": result}, dtype, options={"axis": axis}, scratch=scratch)


class _Position(_AlongAxis):
    index_outputs = ("result",)

    def check(self) -> Signature:
        dtype, axis = common_dtype(self.x), axis_of(self.x, self.axis)
        _require_candidates(self.x, [axis])
        result = Spec(DType.INT64, replaced(self.x.shape, axis))
        return self._giving(result, dtype, axis)


class Argmin(_Position):
    """The index of the first least element along an axis, or of the first NaN."""

    name = "argmin"
    example = {"x": [3, -1, 2, -1]}
    answer = {"result": 1}


class Argmax(_Position):
    """The index of the first greatest element along an axis, or of the first NaN."""

    name = "argmax"
    example = {"x": [[3, -1], [2, 5]]}
    answer = {"result": [0, 1]}


class Cumsum(_AlongAxis):
    """The running sums along an axis, added in double precision.

    Integers are summed exactly, to int64 or uint64. A sum that does not fit fails with `overflow`.
    """

    name = "cumsum"
    dtypes = NUMBERS
    pure = False
    example = {"x": [1, 2, 3, 4]}
    answer = {"result": [1, 3, 6, 10]}

    def check(self) -> Signature:
        dtype, axis = common_dtype(self.x), axis_of(self.x, self.axis)
        result = Spec(total_dtype(dtype), self.x.shape)
        return self._giving(result, dtype, axis)


class ScanFunction(StrEnum):
    """What joins each element to the result before it."""

    MULTIPLY = "multiply"
    MINIMUM = "minimum"
    MAXIMUM = "maximum"


class Scan(_AlongAxis):
    """The running product, minimum or maximum along an axis, as `prod`, `min` or `max` has it."""

    name = "scan"
    dtypes = NUMBERS
    example = {"x": [1, 3, 2, 4], "function": "maximum"}
    answer = {"result": [1, 3, 3, 4]}

    function: ScanFunction

    def check(self) -> Signature:
        dtype, axis = common_dtype(self.x), axis_of(self.x, self.axis)
        if not (is_product := self.function is ScanFunction.MULTIPLY):
            require_order(self.x)
        result = Spec(total_dtype(dtype) if is_product else dtype, self.x.shape)
        return self._giving(result, dtype, axis)


class Sort(_AlongAxis):
    """The elements in ascending order along an axis. -0.0 comes before 0.0, and NaN last."""

    name = "sort"
    example = {"x": [3, -1, 2]}
    answer = {"result": [-1, 2, 3]}

    def check(self) -> Signature:
        require_order(self.x)
        result, axis = Spec(common_dtype(self.x), self.x.shape), axis_of(self.x, self.axis)
        scratch = _sorting_bytes(result, has_rows=math.prod(replaced(result.shape, axis)) > 1)
        return Signature({"result": result}, result.dtype, options={"axis": axis}, scratch=scratch)


class Argsort(Sort):
    """The indices that would sort x along an axis. Equal elements keep their order.

    -0.0 equals 0.0, and NaN is greater than every number.
    """

    name = "argsort"
    index_outputs = ("result",)
    example = {"x": [3, -1, 2, -1]}
    answer = {"result": [1, 3, 2, 0]}

    descending: bool = False

    def check(self) -> Signature:
        signature, result = super().check(), Spec(DType.INT64, self.x.shape)
        scratch = signature.scratch + 2 * result.nbytes
        return replace(signature, outputs={"result": result}, scratch=scratch)
