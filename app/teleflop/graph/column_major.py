"""Requests from R, MATLAB and Julia: ops mean what the functions of the same name mean there.

Where those languages disagree and a request does not show which it is from, it must name the axis.
"""

from collections.abc import Mapping
from typing import Any

from teleflop.arrays import Shape
from teleflop.errors import InvalidRequest
from teleflop.graph.index_base import SOURCE
from teleflop.ops import Op, Operand
from teleflop.ops.arrays.indexing import Nonzero, Scatter
from teleflop.ops.arrays.reductions import EuclideanNorm, Std, Var
from teleflop.ops.arrays.shaping import Reshape, Transpose
from teleflop.ops.arrays.views import Assign
from teleflop.ops.blas.level1 import Dot
from teleflop.ops.fft import Fft
from teleflop.ops.operand import Form


def with_defaults(op: Op, operands: Mapping[str, Operand], *, is_matlab: bool) -> Op:
    """Its new axes are negative, and so the same in either way of counting."""
    if (x := operands.get("x")) is None:
        return op
    defaults: dict[str, Any] = {}
    given = op.model_fields_set
    if x.shape[1:] and not given & {"axis", "axes"}:
        defaults = _axes(op, x, is_matlab)
    if is_matlab and "keepdims" in vars(op) and "keepdims" not in given:
        defaults["keepdims"] = True
    if isinstance(op, Dot) and x.is_complex and "conjugate" not in given:
        defaults["conjugate"] = True
    if isinstance(op, Var | Std) and "ddof" not in given:
        defaults["ddof"] = 1
    return op.with_fields(defaults)


def aligned(
    op: Op, operands: Mapping[str, Operand], given: Mapping[str, Operand]
) -> dict[str, Shape]:
    """The shapes in which operands that broadcast have their first axes lined up."""
    names = [n for n in operands if op.form_of(n.partition(".")[0]) is Form.SCALAR_OR_MATRIX]
    rank = max((len(operands[name].shape) for name in names), default=0)
    if isinstance(op, Assign):
        rank = len(op.shape)
    elif isinstance(op, Scatter) and given["values"].shape[:-1] != (1,):  # A row stays one.
        indices = [len(x.shape) for name, x in operands.items() if name.startswith("indices.")]
        names, rank = ["values"], len(operands["x"].shape) - len(indices) + max(indices)
    shapes = {name: shape for name in names if (shape := operands[name].shape)}
    return {name: shape + (1,) * (rank - len(shape)) for name, shape in shapes.items()}


def by_columns(op: Op) -> tuple[list[Op], Op, list[Op]]:
    """Steps for x, the op, and steps for its result. Column-major is row-major, transposed."""
    if not isinstance(op, Reshape | Nonzero):
        return [], op, []
    op.check()  # A refusal quotes the shapes as they were given.
    transpose: list[Op] = [Transpose.parse({"x": SOURCE})]
    before = transpose if op.x.shape[1:] else []
    if isinstance(op, Reshape) and op.shape[1:]:
        return before, op.with_fields({"shape": op.shape[::-1]}), transpose
    return before, op, []


def _axes(op: Op, x: Operand, is_matlab: bool) -> dict[str, Any]:
    every = list(range(-len(x.shape), 0))
    long = [axis for axis in every if x.shape[axis] != 1] or every[:1]
    if isinstance(op, EuclideanNorm):
        if long[1:]:
            raise _ambiguous(op, x, "axes", "All of them give the Frobenius norm.")
    elif "keepdims" in vars(op):
        # MATLAB's sum of [] is 0.
        return {"axes": long[:1]} if is_matlab and x.shape != (0, 0) else {}
    elif isinstance(op, Fft):
        return _transformed(op, x, every, long[:1] if is_matlab else long)
    elif vars(op).get("axis") == -1:
        if long[1:] and not is_matlab:
            raise _ambiguous(op, x, "axis", "With axis=0 it runs down the columns.")
        return {"axis": long[0]}
    return {}


def _transformed(op: Fft, x: Operand, every: list[int], usual: list[int]) -> dict[str, Any]:
    """A real transform halves the first of its axes, which the op wants named last."""
    if not op.lengths:
        return {"axes": usual[::-1]}
    axes = every[: len(op.lengths)] if op.lengths[1:] else usual
    if len(axes) != len(op.lengths):
        raise _ambiguous(op, x, "axes", f"lengths has {len(op.lengths)} of them.")
    return {"axes": axes[::-1], "lengths": op.lengths[::-1]}


def _ambiguous(op: Op, x: Operand, field: str, advice: str) -> InvalidRequest:
    detail = f"x has shape {list(x.shape)}, so {op.name} needs its {field} named. {advice}"
    return InvalidRequest(detail, field=field)
