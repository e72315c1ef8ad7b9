"""Exact arithmetic on signed integers of any length."""

from teleflop.arrays import DType, Spec
from teleflop.errors import ShapeMismatch
from teleflop.ops.checks import broadcast, require_integer
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Operand


def _bits(operand: Operand) -> int:
    """No number of the operand is longer than this."""
    require_integer(operand)
    if len(operand.shape) > 1:
        raise ShapeMismatch(
            f"{operand.name} has shape {list(operand.shape)}, but big integers have shape [] "
            "(one number) or [n] (a batch).",
            field=operand.name,
        )
    if operand.inline and operand.inline.values.dtype.kind == "O":
        numbers = (value for value in operand.inline.values.flat if type(value) is int)
        return max(64, *(number.bit_length() for number in numbers), 0)
    return 64 if operand.bits is None else operand.bits


class BigintMul(Op):
    """The exact product a * b."""

    name = "bigint_mul"
    dtypes = (DType.BIGINT,)
    example = {"a": "-123456789012345678901234567890", "b": 1000003}
    answer = {"result": -123457159382712715938271271593703670}

    a: Operand
    """One number, or a batch of shape [n]."""
    b: Operand
    """The same. One number is paired with each of a batch."""

    def check(self) -> Signature:
        bits = _bits(self.a) + _bits(self.b)
        result = Spec(DType.BIGINT, broadcast("shapes", a=self.a.shape, b=self.b.shape), bits)
        return Signature({"result": result}, DType.BIGINT, scratch=16 * result.nbytes)
