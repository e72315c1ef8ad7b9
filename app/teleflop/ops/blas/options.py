"""The options and checks that the BLAS routines share."""

import math
from enum import StrEnum
from typing import Any, ClassVar

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch
from teleflop.ops.checks import FLOATING, REAL, floating_dtype, matrix, require_real, square, vector
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Form, Operand

PACKING = "a packed matrix: its triangle, column by column"


class Trans(StrEnum):
    """op(a): a itself, its transpose, or its conjugate transpose."""

    NONE = "none"
    TRANSPOSE = "transpose"
    CONJUGATE = "conjugate"

    def applied(self, rows: int, columns: int) -> tuple[int, int]:
        return (rows, columns) if self is Trans.NONE else (columns, rows)

    def advice(self, field: str, would_fit: bool) -> str:
        """The end of a refusal, where the other setting of this field would have fitted."""
        other = Trans.TRANSPOSE if self is Trans.NONE else Trans.NONE
        return f' Did you mean {field}="{other}"?' if would_fit else ""


class Uplo(StrEnum):
    """The triangle that is read. The other may hold anything."""

    UPPER = "upper"
    LOWER = "lower"


class Side(StrEnum):
    """Whether a stands to the left of b, or to its right."""

    LEFT = "left"
    RIGHT = "right"


class Storage(StrEnum):
    """How a square matrix is given, as in `scipy.linalg.blas`."""

    DENSE = "dense"
    BAND = "band"
    PACKED = "packed"

    def order_of(self, a: Operand) -> int:
        """The n of the n by n matrix that `a` holds."""
        if self is Storage.DENSE:
            return square(a)
        if self is Storage.BAND:
            diagonals, n = matrix(a)
            if diagonals == 0:
                raise ShapeMismatch("a has no rows, but a band has shape [k + 1, n].", field="a")
            return n
        n = math.isqrt(2 * vector(a))
        if n * (n + 1) // 2 != a.shape[0]:
            raise ShapeMismatch(
                f"a has {a.shape[0]} elements, but a packed triangle has n * (n + 1) / 2.",
                field="a",
            )
        return n

    def holding(self, example: dict[str, Any]) -> dict[str, Any]:
        """An example with the upper triangle of its 2 by 2 matrix in a band, or packed."""
        for name, value in example.items():
            match value:
                case [[first, corner], [_, last]]:
                    band, packed = [[0, corner], [first, last]], [first, corner, last]
                    return example | {name: band if self is Storage.BAND else packed}
        return example


class Routine(Op):
    dtypes: ClassVar[tuple[DType, ...]] = FLOATING
    pure = True
    storage: ClassVar[Storage] = Storage.DENSE
    twin: ClassVar[str] = ""
    """Where cuBLAS has the routine for real numbers only: the one to use for complex ones."""
    real_scalars: ClassVar[tuple[str, ...]] = ()
    """The scalars that stay real when the other operands are complex..."""
    why_real: ClassVar[str] = "the result would not be Hermitian"
    """...and the end of the refusal of a complex one."""

    @classmethod
    def stored(cls, storage: Storage, name: str, doc: str, twin: str = "") -> type["Routine"]:
        """The routine that does the same to a band, or to a packed matrix."""
        example, answer = storage.holding(cls.example), storage.holding(cls.answer)
        traits = {"name": name, "storage": storage, "example": example, "answer": answer}
        traits |= {"twin": twin, "dtypes": REAL} if twin else {}
        return type(name.title(), (cls,), traits | {"__doc__": doc, "__module__": cls.__module__})

    @classmethod
    def form_of(cls, field: str) -> Form:
        is_packed = field == "a" and cls.storage is Storage.PACKED
        return Form.VECTOR if is_packed or field in ("x", "y", "param") else Form.MATRIX

    def giving(self, shape: Shape, /, **others: Spec) -> Signature:
        """Every output has this shape and the common dtype, except the `others`."""
        require_real(*(getattr(self, name) for name in self.real_scalars), why=self.why_real)
        dtype = self.common_dtype()
        outputs = dict.fromkeys(self.outputs, Spec(dtype, shape)) | others
        scalars = dict.fromkeys(self.real_scalars, dtype.real)
        copies = sum(Spec(dtype, each).nbytes for each in self.copied(shape, dtype))
        return Signature(outputs, dtype, scalars, scratch=copies)

    def copied(self, result: Shape, dtype: DType) -> list[Shape]:
        """The shapes of the copies that it makes, in the worst memory order of its operands."""
        return []

    def common_dtype(self) -> DType:
        operands = [operand for _, operand in self.operands()]
        if DType.COMPLEX128 not in self.dtypes:
            advice = f". For a Hermitian matrix, use {self.twin}" if self.twin else ""
            require_real(*operands, why=f"BLAS has {self.name} for real numbers only{advice}")
        arrays = [operand for operand in operands if not operand.is_scalar]
        scalars = [operand for operand in operands if operand.is_scalar]
        return floating_dtype(arrays or scalars, scalars, keep_float16=DType.FLOAT16 in self.dtypes)

    def check_beta(self, beta: Operand, addend: Operand | None, name: str) -> None:
        """A beta with nothing to scale is a mistake, unless it is plainly zero."""
        if addend is None and "beta" in self.model_fields_set and beta.value(DType.COMPLEX128) != 0:
            raise InvalidRequest(f"beta scales {name}, but there is no {name}.", field="beta")
