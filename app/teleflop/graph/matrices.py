"""Requests from a language that has only matrices: the shapes that steps take and give there."""

from collections.abc import Collection

from teleflop.arrays import DType, Shape, Spec
from teleflop.graph.index_base import SOURCE
from teleflop.ops import Op, Operand
from teleflop.ops.arrays.shaping import Cast
from teleflop.ops.operand import Form


def as_matrix(shape: Shape) -> Shape:
    """The one shape that stands for all those that such a language cannot tell apart."""
    while shape and shape[-1] == 1:
        shape = shape[:-1]
    return (*shape, 1) if len(shape) == 1 else shape


def taken(op: Op, x: Operand, operands: Collection[Operand]) -> Shape:
    """The shape in which the op reads one of its operands."""
    form, shape = _form(op, x, operands), as_matrix(x.shape)
    if not shape:
        return {Form.MATRIX: (1, 1), Form.VECTOR: (1,)}.get(form, ())
    if form in (Form.VECTOR, Form.SCALAR_OR_VECTOR) and len(shape) == 2 and 1 in shape:
        return (shape[0] * shape[1],)
    return shape


def given_back(op: Op, given: Operand | None, read: Operand | None, shape: Shape) -> Shape:
    """An output's shape. What comes of a row x is a row, and an axis that x loses has length 1."""
    if not (given and read and op.operand_fields()[0] == "x"):
        return as_matrix(shape)
    if len(shape) == len(read.shape) - 1 and (axis := vars(op).get("axis")) is not None:
        axis %= len(read.shape)
        return as_matrix((*shape[:axis], 1, *shape[axis:]))
    is_row = len(shape) == 1 and len(given.shape) == 2 and given.shape[0] == 1 != given.shape[1]
    return (1, *shape) if is_row and shape != (1,) else as_matrix(shape)


def steps_to_double(op: Op, output: str, spec: Spec, operands: Collection[Operand]) -> list[Op]:
    """Indices and counts are doubles in MATLAB, where k / 2 of an integer would be rounded."""
    has_integers = any(x.dtype and x.dtype.numpy.kind in "iu" for x in operands)
    is_asked_for = has_integers or "dtype" in op.model_fields_set
    if spec.dtype is DType.INT64 and (output in op.index_outputs or not is_asked_for):
        return [Cast.parse({"x": SOURCE, "dtype": DType.FLOAT64})]
    return []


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
