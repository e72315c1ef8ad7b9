"""Evenly spaced elements of an array, read or replaced: what basic indexing comes to."""

from typing import Any

from teleflop.arrays import Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch
from teleflop.ops.arrays.options import NUMBERS, checked_shape, common_dtype, updated_dtype
from teleflop.ops.op import Ints, Op, Signature
from teleflop.ops.operand import Form, Operand


class _Strided(Op):
    dtypes = NUMBERS
    pure = True
    forms = {"value": Form.SCALAR_OR_MATRIX}
    index_fields = ("axes", "start")
    plain_integers = ("shape", "step")

    x: Operand
    shape: Ints
    """That of the view."""
    axes: Ints
    """For each axis of x, the axis of the view that it follows. No two follow the same."""
    start: Ints
    """For each axis of x, the first index."""
    step: Ints
    """For each axis of x. It may be negative, or 0 for an axis that stays at its start."""

    def _region(self) -> tuple[Shape, dict[str, Any]]:
        """The shape, and options in which only an axis that moves has a step."""
        shape, rank = checked_shape(self.shape, "shape"), len(self.x.shape)
        options = {name: [0] * rank for name in ("axes", "start", "step")}
        if 0 in shape:
            return shape, options
        for name in options:
            if len(given := getattr(self, name)) != rank:
                detail = f"x has {rank} axes, but {name} has {len(given)} entries."
                raise ShapeMismatch(f"{detail} Give one for each axis.", field=name)
        followed = [axis for axis, step in zip(self.axes, self.step, strict=True) if step]
        if len(set(followed).intersection(range(len(shape)))) < len(followed):
            raise InvalidRequest(
                f"The axes of x that have a step follow {followed}, but each needs another of the "
                f"view's {len(shape)} axes, counted from 0.",
                field="axes",
            )
        for k, length in enumerate(self.x.shape):
            axis, start, step = self.axes[k], self.start[k], self.step[k]
            last = start + step * (shape[axis] - 1) if step else start
            if not (0 <= start < length and 0 <= last < length):
                raise ShapeMismatch(
                    f"The view goes from {start} to {last} on axis {k} of x, whose length is "
                    f"{length}.",
                    field="start",
                )
            if last != start:
                options["axes"][k], options["step"][k] = axis, step
        return shape, options | {"start": self.start}


class StridedView(_Strided):
    """Evenly spaced elements: result[i] = x[start[0] + step[0] * i[axes[0]], ...].

    That is any slicing, transposing and broadcasting at once. The result is constant along an axis
    that no axis of x follows.
    """

    name = "view"
    example = {
        "x": [[1, 2, 3], [4, 5, 6]],
        "shape": [2, 2],
        "axes": [1, 0],
        "start": [0, 2],
        "step": [1, -2],
    }
    answer = {"result": [[3, 6], [1, 4]]}

    def check(self) -> Signature:
        dtype, (shape, options) = common_dtype(self.x), self._region()
        return Signature({"result": Spec(dtype, shape)}, dtype, options=options)


class Assign(_Strided):
    """A copy of x, with `value` in place of the elements that the same `view` would give."""

    name = "assign"
    example = {"x": [1, 2, 3, 4], "value": 0, "shape": [2], "axes": [0], "start": [1], "step": [2]}
    answer = {"result": [1, 0, 3, 0]}

    value: Operand
    """It has the dtype of x, and broadcasts to shape."""

    def check(self) -> Signature:
        shape, options = self._region()
        dtype = updated_dtype(self.x, self.value, shape)
        moving = {a for a, step in zip(options["axes"], options["step"], strict=True) if step}
        if 0 not in shape and len(moving) < sum(n > 1 for n in shape):
            raise InvalidRequest(
                "The view repeats elements of x, which can take only one value each. An axis of x "
                "must follow each axis of shape that is longer than 1.",
                field="shape",
            )
        return Signature({"result": Spec(dtype, self.x.shape)}, dtype, options=options)
