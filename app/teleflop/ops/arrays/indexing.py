"""Ops that read, update or find the places that arrays of integers name."""

import math
from enum import StrEnum

from pydantic import Field

from teleflop.arrays import MAX_AXES, DType, Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch
from teleflop.ops.arrays.options import (
    NUMBERS,
    ORDERED,
    axis_of,
    checked_shape,
    common_dtype,
    require_order,
    updated_dtype,
)
from teleflop.ops.arrays.shaping import index_bytes, require_indices
from teleflop.ops.checks import broadcast, vector
from teleflop.ops.op import Count, Int, Op, Signature
from teleflop.ops.operand import Form, Operand


class _Indexed(Op):
    dtypes = NUMBERS
    forms = {
        "x": Form.ALONG_AXIS,
        "indices": Form.SCALAR_OR_VECTOR,
        "values": Form.SCALAR_OR_VECTOR,
    }
    index_fields = ("indices", "axis")

    x: Operand
    indices: list[Operand] = Field(min_length=1, max_length=MAX_AXES)
    """Arrays of integers that broadcast together: one for `axis`, and one for each axis after it
    that is indexed too. One out of range fails the job. Where they count from 0, -1 is the last."""
    axis: Int = 0

    def _picked(self) -> tuple[int, Shape, Shape]:
        """The axis, the shape of the indices, and that of what they pick."""
        shape, axis = self.x.shape, axis_of(self.x, self.axis)
        if (stop := axis + len(self.indices)) > len(shape):
            raise ShapeMismatch(
                f"x has shape {list(shape)}, which has no {len(self.indices)} axes from axis "
                f"{axis} on.",
                field="indices",
            )
        common = broadcast("indices", **{each.name: each.shape for each in self.indices})
        for indices, length in zip(self.indices, shape[axis:stop], strict=True):
            require_indices(indices, length, is_used=0 not in common)
        return axis, common, checked_shape((*shape[:axis], *common, *shape[stop:]), "indices")

    def _position_bytes(self, common: Shape) -> int:
        """Several indices are joined into positions, one axis after another."""
        if len(self.indices) == 1:
            return index_bytes(self.indices[0])
        unsigned = any(each.dtype is DType.UINT64 for each in self.indices)
        return 8 * math.prod(common) * (2 + unsigned)

    def _index_dtypes(self) -> dict[str, DType]:
        return {each.name: each.dtype or DType.INT64 for each in self.indices}


class Gather(_Indexed):
    """x[..., i, j, ...] for arrays of integers. Their shape takes the place of the indexed axes."""

    name = "gather"
    example = {"x": [[1, 2, 3], [4, 5, 6]], "indices": [[0, 1, 1], [2, 0, -1]]}
    answer = {"result": [3, 4, 6]}

    def check(self) -> Signature:
        dtype, (axis, common, shape) = common_dtype(self.x), self._picked()
        return Signature(
            {"result": Spec(dtype, shape)},
            dtype,
            self._index_dtypes(),
            options={"axis": axis},
            scratch=self._position_bytes(common),
        )


class ScatterMode(StrEnum):
    """What becomes of an element and the values that come to it. With `set`, the last one wins."""

    SET = "set"
    ADD = "add"
    MULTIPLY = "multiply"
    MINIMUM = "minimum"
    MAXIMUM = "maximum"


class Scatter(_Indexed):
    """A copy of x, updated with `values` at the places that the same `gather` would read.

    Every mode gives the same bits on every run. Floats are added and multiplied in double
    precision, and integers wrap around.
    """

    name = "scatter"
    example = {"x": [0, 0, 0], "indices": [[2, 0, 2]], "values": 1, "mode": "add"}
    answer = {"result": [1, 0, 2]}

    values: Operand
    """They have the dtype of x, and broadcast to the shape that `gather` would give."""
    mode: ScatterMode = ScatterMode.SET

    def check(self) -> Signature:
        axis, common, shape = self._picked()
        dtype = updated_dtype(self.x, self.values, shape)
        if self.mode in (ScatterMode.MINIMUM, ScatterMode.MAXIMUM):
            require_order(self.x, self.values)
        # The places are sorted, and the values are written out and then joined in double precision.
        wide = (self.mode is not ScatterMode.SET) * (8 << dtype.is_complex)
        values = (dtype.numpy.itemsize + wide) * math.prod(shape)
        # A CPU widens all of a narrow x, unless the places are few.
        is_widened = dtype.is_inexact and dtype.numpy.itemsize < wide
        widened = is_widened * wide * min(math.prod(self.x.shape), 8 * math.prod(shape))
        return Signature(
            {"result": Spec(dtype, self.x.shape)},
            dtype,
            self._index_dtypes(),
            options={"axis": axis},
            scratch=40 * math.prod(common) + values + widened,
        )


class Nonzero(Op):
    """The first `count` positions, in row-major order, of the elements that are not zero.

    If there are fewer, the rest are the position after the last. With `index_base=1` the order is
    column-major.
    """

    name = "nonzero"
    dtypes = NUMBERS
    pure = True
    index_outputs = ("result",)
    plain_integers = ("count",)
    example = {"x": [[0, 7], [3, 0]], "count": 2}
    answer = {"result": [1, 2]}

    x: Operand
    count: Count
    """At most the size of x."""

    def check(self) -> Signature:
        dtype, size = common_dtype(self.x), math.prod(self.x.shape)
        if self.count > size:
            raise InvalidRequest(
                f"count is {self.count}, but x has {size} elements.", field="count"
            )
        result = Spec(DType.INT64, (self.count,))
        return Signature({"result": result}, dtype, scratch=11 * size + result.nbytes)


class SearchSide(StrEnum):
    """Whether a value goes before the elements that equal it (left), or after them."""

    LEFT = "left"
    RIGHT = "right"


class Searchsorted(Op):
    """For each value, the index at which it would go into x and keep that sorted."""

    name = "searchsorted"
    dtypes = ORDERED
    pure = True
    forms = {"x": Form.VECTOR, "values": Form.SCALAR_OR_MATRIX}
    index_outputs = ("result",)
    example = {"x": [1, 2, 2, 5], "values": [2, 3, 9]}
    answer = {"result": [1, 3, 4]}

    x: Operand
    """A vector in ascending order, with any NaN last. That is not checked."""
    values: Operand
    side: SearchSide = SearchSide.LEFT

    def check(self) -> Signature:
        vector(self.x)
        require_order(self.x, self.values)
        result = Spec(DType.INT64, self.values.shape)
        values = Spec(common_dtype(self.x, self.values), self.values.shape)
        scratch = values.nbytes * (len(values.shape) > 1)  # in row-major order
        return Signature({"result": result}, values.dtype, scratch=scratch)
