"""What a declaration is made of."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from teleflop.arrays import MAX_AXES, DType, Spec
from teleflop.errors import InvalidRequest
from teleflop.ops.operand import Operand
from teleflop.ops.refusals import refusal

Int = Annotated[int, Field(ge=-(2**63), lt=2**63, json_schema_extra={"format": "int64"})]


def _listed(value: Any) -> Any:
    """One item stands for a list of one, and "2,3" for [2, 3], as forms and shells have them."""
    if isinstance(value, str):
        return [item for item in value.split(",") if item.strip()]
    return value if isinstance(value, list | tuple) else [value]


Ints = Annotated[list[Int], Field(max_length=MAX_AXES), BeforeValidator(_listed)]


@dataclass(frozen=True)
class Signature:
    """What an op will do with the operands it was given."""

    outputs: dict[str, Spec]
    dtype: DType
    """What the operands are cast to..."""
    dtypes: Mapping[str, DType | None] = field(default_factory=dict)
    """...except these. None leaves an operand out of the call."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Options that were worked out from the shapes, in place of the fields of the same name."""
    scratch: int = 0
    """Bytes that the op needs besides its operands and outputs."""


class Op(BaseModel):
    """One operation. The docstring is its formula, and the fields are its request."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    name: ClassVar[str]
    dtypes: ClassVar[tuple[DType, ...]]
    """The dtypes that it computes in."""
    outputs: ClassVar[tuple[str, ...]] = ("result",)
    example: ClassVar[dict[str, Any]]
    """A request..."""
    answer: ClassVar[dict[str, Any]]
    """...and the values of its outputs."""

    def check(self) -> Signature:
        """Refuse whatever dtypes and shapes show to be wrong, and say what the outputs will be."""
        raise NotImplementedError

    @classmethod
    def parse(cls, fields: Any) -> Self:
        """The op that a request's JSON object asks for."""
        if not isinstance(fields, dict):
            raise InvalidRequest(f"The body must be a JSON object with the fields of {cls.name}.")
        known = cls.__pydantic_fields__
        try:
            return cls.model_validate(
                {name: v for name, v in fields.items() if v is not None or name not in known}
            )
        except ValidationError as error:
            raise refusal(error.errors(), known, f"{cls.name} has no field") from None

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of the docstring."""
        return " ".join((cls.__doc__ or "").partition("\n\n")[0].split())

    @classmethod
    def operand_fields(cls) -> list[str]:
        """The names of the fields that take arrays."""
        fields = cls.__pydantic_fields__
        return [name for name, info in fields.items() if "Operand" in repr(info.annotation)]

    def operands(self) -> Iterator[tuple[str, Operand]]:
        return ((name, value) for name, value in vars(self).items() if isinstance(value, Operand))

    def options(self) -> dict[str, Any]:
        """The fields that were given or have a default, other than operands."""
        fields = vars(self).items()
        return {name: v for name, v in fields if v is not None and not isinstance(v, Operand)}

    def with_operands(self, operands: Mapping[str, Operand]) -> Self:
        given = self.model_fields_set.copy()
        copy = self.model_copy(update=operands)
        object.__setattr__(copy, "__pydantic_fields_set__", given)
        return copy
