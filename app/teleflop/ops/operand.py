"""An operand: a ref or inline values, and what the planner has learnt about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field, GetCoreSchemaHandler, GetJsonSchemaHandler, GetPydanticSchema
from pydantic_core import core_schema

from teleflop.aliases import MAX_REF_LENGTH
from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch, TeleflopError, UnsupportedDtype, about
from teleflop.formats import array_object
from teleflop.formats.inline import Inline, from_nested
from teleflop.formats.numerals import read_number

_SPARSE_TWINS = {
    "sparse_matmul": ("gemm", "gemv", "matmul", "spmv"),
    "cg or gmres": ("solve", "lu", "cholesky", "inv"),
    "lsmr": ("lstsq",),
    "eigsh": ("eigh", "eigvalsh"),
    "svds": ("svd", "svdvals"),
}
_FOR_SPARSE = {op: twin for twin, ops in _SPARSE_TWINS.items() for op in ops}


class Form(StrEnum):
    """What an operand makes of n x 1, 1 x n and 1 x 1, in a language that has only matrices."""

    MATRIX = "matrix"
    SCALAR = "scalar"
    VECTOR = "vector"
    SCALAR_OR_VECTOR = "scalar_or_vector"
    SCALAR_OR_MATRIX = "scalar_or_matrix"
    ALONG_AXIS = "along_axis"
    """A vector, unless the request names axes."""


@dataclass(frozen=True, eq=False)
class Operand:
    """An array given to an op. The dtype and shape of a ref are filled in before `Op.check`."""

    name: str = ""
    ref: str | None = None
    inline: Inline | None = None
    dtype: DType | None = None
    """None for weak values, which take the precision of the other operands."""
    shape: Shape = ()
    bits: int | None = None
    is_scalar: bool = False
    """Whether the op wants shape []. A scalar known beforehand stays in host memory."""
    claimed_shape: Shape | None = None
    is_checked: bool = False
    """Whether it is an int64 that counts as an integer without a dtype, and so never wraps."""
    is_drawn: bool = False
    """Whether it is a default that is drawn anew for each request."""
    nnz: int | None = None
    """Only a sparse matrix has it: the most entries that it stores."""
    total_bits: int | None = None

    @classmethod
    def parse(cls, value: Any, *, is_scalar: bool = False) -> "Operand":
        """An operand from an Array object, a number, a nested list or a string."""
        is_checked = False
        if isinstance(value, dict):
            inline, is_checked = array_object.read_values(value), array_object.is_checked(value)
            if inline is None:
                dtype, shape = array_object.read_header(value)
                ref = _checked_ref(value.get("ref"))
                return cls("", ref, None, dtype, (), None, is_scalar, shape, is_checked)
        elif isinstance(value, str) and read_number(value) is None:
            return cls(ref=_checked_ref(value), is_scalar=is_scalar)
        else:
            inline = from_nested(value)
        if is_scalar and not inline.has_shape and inline.values.size == 1:
            inline = replace(inline, values=inline.values.reshape(()))
        dtype, shape = inline.dtype, inline.values.shape
        return cls("", None, inline, dtype, shape, is_scalar=is_scalar, is_checked=is_checked)

    def resolved(self, name: str, spec: Spec | None, value: str | None = None) -> "Operand":
        """This operand under its field's name. A ref gets its `spec`, and becomes `value`."""
        dtype, shape, bits, nnz = self.dtype, self.shape, self.bits, self.nnz
        total_bits = self.total_bits if spec is None else spec.total_bits
        if spec is not None:
            if self.dtype not in (None, spec.dtype):
                raise UnsupportedDtype(f"{self.ref} is {spec.dtype}, not {self.dtype}.")
            if self.claimed_shape not in (None, spec.shape):
                raise ShapeMismatch(f"{self.ref} has shape {list(spec.shape)}, not the one given.")
            dtype, shape, bits, nnz = spec.dtype, spec.shape, spec.bits, spec.nnz
        if self.is_scalar and shape != ():
            advice = replace(self, shape=shape).squeeze_advice(())
            raise ShapeMismatch(f"{name} must be a scalar, but has shape {list(shape)}.{advice}")
        flags = self.is_scalar, None, self.is_checked
        return Operand(
            name, value, self.inline, dtype, shape, bits, *flags, nnz=nnz, total_bits=total_bits
        )

    def require_dense(self, taker: str) -> None:
        if self.nnz is not None:
            instead = _FOR_SPARSE.get(taker) if self.name == "a" else None
            raise UnsupportedDtype(
                f"{self.name} is a sparse matrix, and {taker} takes only a dense one there. "
                f"{f'Use {instead}, or convert' if instead else 'Convert'} it with "
                "sparse_to_dense.",
                field=self.name,
            )

    def floats_as_ints(self) -> "Operand":
        """For where an integer is needed, and a weak 2.0 will do."""
        if self.dtype or not self.inline:
            return self
        return replace(self, inline=self.inline.floats_as_ints())

    def squeeze_advice(self, wanted: Shape) -> str:
        """MATLAB and Matrix Market give two axes even to a vector or a scalar."""
        if self.inline or len(self.shape) < 2 or wanted != tuple(n for n in self.shape if n != 1):
            return ""
        return " If it is from a .mat or Matrix Market file, upload that with squeeze=true."

    @property
    def is_stored(self) -> bool:
        """Of a resolved one: whether it is an input of the job, rather than a step's output."""
        return bool(self.ref and self.ref.startswith("$"))

    @property
    def is_computed(self) -> bool:
        """Of a resolved one: whether it is a step's output, whose lengths are only bounds."""
        return bool(self.ref) and not (self.is_stored or self.inline)

    @property
    def is_complex(self) -> bool:
        return self.inline.is_complex if self.inline else bool(self.dtype and self.dtype.is_complex)

    def value(self, dtype: DType) -> Any:
        """An inline scalar as a Python number; None if its value is not known at submission."""
        with about(self.name):
            return self.inline.as_dtype(dtype).item() if self.inline else None

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return _validator(is_scalar=False)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"x-operand": True}  # The gateway's spec turns this into its Array schema.


_SCALAR = GetPydanticSchema(
    lambda *_: _validator(is_scalar=True), lambda *_: {"x-operand": True, "x-scalar": True}
)
Scalar = Annotated[Operand, _SCALAR]
"""An operand of shape []."""


def default(number: float | Callable[[], int]) -> Any:
    """The default of a Scalar field: a weak number, or one drawn anew for each request."""
    if callable(number):
        return Field(
            default_factory=lambda: replace(Operand.parse(number(), is_scalar=True), is_drawn=True)
        )
    operand = Operand.parse(number, is_scalar=True)
    # Not a default of the schema, where an operand is an object.
    return Field(default_factory=lambda: operand, json_schema_extra={"x-default": number})


def _validator(*, is_scalar: bool) -> core_schema.CoreSchema:
    def validate(value: Any, info: core_schema.ValidationInfo) -> Operand:
        try:
            return Operand.parse(value, is_scalar=is_scalar)
        except TeleflopError as error:
            error.field = info.field_name
            raise

    return core_schema.with_info_plain_validator_function(validate)


def _checked_ref(ref: Any) -> str:
    if ref is None:
        raise InvalidRequest("An array needs a ref, or values in data, text or base64.")
    if not (isinstance(ref, str) and len(ref) <= MAX_REF_LENGTH and ref.isprintable()):
        raise InvalidRequest('This is neither a number nor a ref, such as "arr_01J..." or "@x".')
    return ref
