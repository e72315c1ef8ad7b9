"""Requests from a language that has only matrices: the shapes that steps take and give there."""

from collections.abc import Collection

from teleflop.arrays import DType, Shape
from teleflop.ops import Op, Operand
from teleflop.ops.operand import Form


def as_matrix(shape: Shape, *, is_row: bool = False) -> Shape:
    """The one shape that stands for all those that such a language cannot tell apart."""
    while shape and shape[-1] == 1:
        shape = shape[:-1]
    if len(shape) == 1:
        return (1, *shape) if is_row else (*shape, 1)
    return shape


def taken(op: Op, x: Operand, operands: Collection[Operand]) -> Shape:
    """The shape in which the op reads one of its operands."""
    form, shape = _form(op, x, operands), as_matrix(x.shape)
    if not shape:
        return {Form.MATRIX: (1, 1), Form.VECTOR: (1,)}.get(form, ())
    if form in (Form.VECTOR, Form.SCALAR_OR_VECTOR) and len(shape) == 2 and 1 in shape:
        return (shape[0] * shape[1],)
    return shape


def gives_rows(op: Op, given: Operand | None, read: Operand | None) -> bool:
    """Whether vectors that come of x are rows: if x was one, or if its first axis is reduced."""
    if not (given and read and op.operand_fields()[0] == "x"):
        return False
    if len(read.shape) == 1:
        return len(given.shape) == 2 and given.shape[1] != 1
    options = op.options()
    return len(read.shape) == 2 and options.get("axes", [options.get("axis")]) in ([0], [-2])


def _form(op: Op, x: Operand, operands: Collection[Operand]) -> Form:
    if x.is_scalar:
        return Form.SCALAR
    form, options = op.form_of(x.name.partition(".")[0]), op.options()
    if form is Form.ALONG_AXIS:
        has_several = any(isinstance(each, list) and len(each) > 1 for each in options.values())
        has_axes = has_several or op.model_fields_set & {"axis", "axes"}
        form = Form.MATRIX if has_axes else Form.VECTOR
    has_big_integers = DType.BIGINT in (options.get("dtype"), *(each.dtype for each in operands))
    return Form.SCALAR_OR_VECTOR if has_big_integers and form is not Form.VECTOR else form
