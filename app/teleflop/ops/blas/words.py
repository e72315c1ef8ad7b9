"""The options and checks that the BLAS routines share."""

from enum import StrEnum

from teleflop.arrays import DType
from teleflop.errors import InvalidRequest
from teleflop.ops.op import Op
from teleflop.ops.operand import Operand


class Trans(StrEnum):
    """op(a): a itself, its transpose, or its conjugate transpose."""

    NONE = "none"
    TRANSPOSE = "transpose"
    CONJUGATE = "conjugate"

    def applied(self, rows: int, columns: int) -> tuple[int, int]:
        return (rows, columns) if self is Trans.NONE else (columns, rows)


def check_beta(op: Op, beta: Operand, addend: Operand | None, name: str) -> None:
    """A beta with nothing to scale is a mistake, unless it is plainly zero."""
    if addend is None and "beta" in op.model_fields_set and beta.value(DType.COMPLEX128) != 0:
        raise InvalidRequest(f"beta scales {name}, but there is no {name}.", field="beta")
