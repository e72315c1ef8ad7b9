"""What a declaration is made of."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from teleflop.arrays import MAX_AXES, DType, Spec
from teleflop.errors import InvalidRequest, nearest, quoted
from teleflop.ops.checks import default_axis_warnings
from teleflop.ops.counting import from_zero
from teleflop.ops.descriptions import descriptions
from teleflop.ops.operand import Form, Operand
from teleflop.ops.refusals import refusal

Int = Annotated[int, Field(ge=-(2**63), lt=2**63, json_schema_extra={"format": "int64"})]
Count = Annotated[Int, Field(ge=0)]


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
    scalars: Collection[str] = ()
    """More operands to pass as scalars are passed: on the host, where they start there."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Options that were worked out from the shapes, in place of the fields of the same name.
    None leaves one out."""
    scratch: int = 0
    """Bytes that the op needs besides its operands and outputs."""
    may_grow: bool = False
    """Whether the outputs' sizes are guesses, so that a worker must hold them to the limit."""


class Fields(BaseModel):
    """A JSON object of a request, some of whose fields are operands."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: ClassVar[str]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for name, text in descriptions(cls).items():
            if (info := cls.__pydantic_fields__.get(name)) and info.description is None:
                info.description = text

    @classmethod
    def parse(cls, fields: Any) -> Self:
        if not isinstance(fields, dict):
            raise InvalidRequest(f"The fields of {cls.name} must be given as a JSON object.")
        known = cls.__pydantic_fields__
        try:
            parsed = cls.model_validate(
                {name: v for name, v in fields.items() if v is not None or name not in known}
            )
        except ValidationError as error:
            raise refusal(error.errors(), known, f"{cls.name} has no field") from None
        for name, value in fields.items():
            _refuse_bool_as_integer(name, value, getattr(parsed, name))
        return parsed

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of the docstring."""
        return " ".join((cls.__doc__ or "").partition("\n\n")[0].split())

    @classmethod
    @cache
    def operand_fields(cls) -> list[str]:
        """The names of the fields that take arrays."""
        fields = cls.__pydantic_fields__
        return [name for name, info in fields.items() if "Operand" in repr(info.annotation)]

    @classmethod
    @cache
    def is_group(cls, field: str) -> bool:
        """Whether this field of operands takes a list or a dict of them."""
        return get_origin(cls.__pydantic_fields__[field].annotation) in (list, dict)

    @classmethod
    def field_of(cls, name: str) -> str:
        """The field that a name in a form or a shell sets. `args.x` is a member of `args`."""
        field, is_member, _ = name.partition(".")
        known = cls.__pydantic_fields__
        if field not in known or (is_member and not cls.is_group(field)):
            detail = f"{cls.name} has no field {quoted(name)}. {nearest(name, known)}"
            raise InvalidRequest(detail, field=name)
        return field

    @classmethod
    def gathered(cls, named: Mapping[str, Any]) -> dict[str, Any]:
        """The fields, with members such as `args.x` and `arrays.0` in their dicts and lists."""
        fields = grouped({name: value for name, value in named.items() if "." in name})
        for name, members in fields.items():
            if name in named:
                raise InvalidRequest(f"{name} is given both whole and in members.", field=name)
            if get_origin(cls.__pydantic_fields__[name].annotation) is list:
                fields[name] = [members[key] for key in sorted(members, key=lambda k: (len(k), k))]
        return fields | {name: value for name, value in named.items() if "." not in name}

    def operands(self) -> Iterator[tuple[str, Operand]]:
        """Those in a list or a dict are named as in `arrays.0` and `args.x`."""
        for name in self.operand_fields():
            value = getattr(self, name)
            if isinstance(value, Operand):
                yield name, value
            elif value is not None:
                members = value.items() if isinstance(value, dict) else enumerate(value)
                yield from ((f"{name}.{key}", member) for key, member in members)

    def options(self) -> dict[str, Any]:
        """The fields that were given or have a default, other than operands."""
        operands = self.operand_fields()
        return {name: v for name, v in vars(self).items() if v is not None and name not in operands}

    def with_operands(self, operands: Mapping[str, Operand]) -> Self:
        return self.with_fields(self.gathered(operands))

    def with_fields(self, changes: Mapping[str, Any]) -> Self:
        """A copy in which the same fields count as given."""
        copy = self.model_copy(update=changes)
        object.__setattr__(copy, "__pydantic_fields_set__", self.model_fields_set)
        return copy


class Op(Fields):
    """One operation. The docstring is its formula, and the fields are its request."""

    dtypes: ClassVar[tuple[DType, ...]]
    """The dtypes that it computes in."""
    outputs: ClassVar[tuple[str, ...]] = ("result",)
    takes_sparse: ClassVar[tuple[str, ...]] = ()
    """The operands that may be sparse matrices."""
    forms: ClassVar[Mapping[str, Form]] = {}
    """Of the operands that are neither scalars nor matrices."""
    index_fields: ClassVar[tuple[str, ...]] = ()
    """The operands and options that are indices or axes, and so follow `index_base`..."""
    index_outputs: ClassVar[tuple[str, ...]] = ()
    """...and the outputs."""
    plain_integers: ClassVar[tuple[str, ...]] = ()
    """The other fields and outputs that are integers: sizes, counts and values."""
    pure: ClassVar[bool] = False
    """Whether running it leaves nothing behind but its outputs: no warning, no deferred check and
    no place in a random stream. A pure step can be run speculatively, and its outputs dropped."""
    can_fail: ClassVar[bool] = False
    """Whether even a pure step may fail on its values, and so runs if nothing reads it."""
    draws: ClassVar[bool] = False
    """Whether it draws random numbers, and so must run in every pass of a loop."""
    is_hermitian: ClassVar[bool] = False
    """Whether it is the twin, for Hermitian matrices, of an op with nearly the same name."""
    example: ClassVar[dict[str, Any]]
    """A request..."""
    answer: ClassVar[dict[str, Any]]
    """...and the values of its outputs."""

    def check(self) -> Signature:
        """Refuse whatever dtypes and shapes show to be wrong, and say what the outputs will be."""
        raise NotImplementedError

    def options_from_zero(self) -> dict[str, Any]:
        """Of a request that counts from 1: the indices among its options, as `check` wants them."""
        return {
            name: [from_zero(name, i) for i in v] if type(v) is list else from_zero(name, v)
            for name, v in self.options().items()
            if name in self.index_fields and name in self.model_fields_set
        }

    @classmethod
    def form_of(cls, field: str) -> Form:
        """Of an operand that is not declared a scalar."""
        is_batch = cls.dtypes == (DType.BIGINT,)
        return cls.forms.get(field, Form.SCALAR_OR_VECTOR if is_batch else Form.MATRIX)

    @classmethod
    def is_pure_for(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> bool:
        """Whether a planned step is pure. Some steps of an op that is not `pure` are."""
        return cls.pure

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        """A GPU's time beyond moving the bytes, guessed from the operands and outputs by name."""
        return 0

    @classmethod
    def passes(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> int:
        """How often it is likely to do all that work. It gives way to other jobs in between."""
        return 1

    def warnings(self) -> dict[str, str]:
        """What a request that passed `check` may not have meant, by code."""
        fields = vars(self)
        if fields.get("axis") == -1 and "axis" not in self.model_fields_set:
            return default_axis_warnings(fields["x"], "axis={}")
        return {}


def _refuse_bool_as_integer(name: str, given: Any, parsed: Any) -> None:
    """Pydantic reads true as 1, and its strict mode would refuse 2.0 and "2" as well."""
    if type(parsed[0] if type(parsed) is list and parsed else parsed) is int and any(
        isinstance(item, bool) for item in _listed(given)
    ):
        raise InvalidRequest(f"{name} takes integers, not true or false.", field=name)


def grouped(named: Mapping[str, Any]) -> dict[str, Any]:
    """{"args.x": 1} as {"args": {"x": 1}}."""
    groups: dict[str, Any] = {}
    for name, value in named.items():
        group, is_member, key = name.partition(".")
        if is_member:
            groups.setdefault(group, {})[key] = value
        else:
            groups[name] = value
    return groups
