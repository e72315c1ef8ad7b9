"""An op's fields as its manual page has them, for the reference, the CLI and the client."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any, get_args, get_origin

from teleflop.arrays import DType
from teleflop.ops import FAMILIES, Op
from teleflop.ops.operand import Form, Operand, Scalar


class Kind(StrEnum):
    ARRAY = "array"
    SCALAR = "scalar"
    ARRAYS = "arrays"
    NAMED_ARRAYS = "named arrays"
    CHOICE = "choice"
    DTYPE = "a dtype"
    INTEGERS = "integers"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    NUMBER = "number"
    STRING = "string"


_KINDS: dict[Any, Kind] = {
    DType: Kind.DTYPE,
    list: Kind.INTEGERS,
    int: Kind.INTEGER,
    bool: Kind.BOOLEAN,
    float: Kind.NUMBER,
    str: Kind.STRING,
}
_SCALAR_MARK = get_args(Scalar)[1]


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    choices: tuple[str, ...]
    is_required: bool
    default: float | str | None
    """None where there is none that can be written down."""
    description: str


def parameters(op: type[Op]) -> list[Parameter]:
    return [_parameter(op, name) for name in op.__pydantic_fields__]


def entry(op: type[Op]) -> dict[str, Any]:
    """What the catalogue says of an op, besides its fields."""
    return {
        "name": op.name,
        "family": next(family for family, ops in FAMILIES.items() if op in ops),
        "summary": op.summary(),
        "outputs": op.outputs,
        "dtypes": op.dtypes,
        "example": op.example,
    }


def facts(op: type[Op]) -> dict[str, Any]:
    """What a client needs to call an op that it has never heard of."""
    return {
        "description": inspect.cleandoc(op.__doc__ or ""),
        "parameters": [_facts(op, parameter) for parameter in parameters(op)],
        "index_outputs": op.index_outputs,
    }


def _facts(op: type[Op], parameter: Parameter) -> dict[str, Any]:
    name, is_operand = parameter.name, parameter.name in op.operand_fields()
    form = Form.SCALAR if parameter.kind is Kind.SCALAR else op.form_of(name)
    is_index = name in op.index_fields
    only_integers = not any(dtype.is_inexact for dtype in op.dtypes)
    is_counter = name in op.plain_integers and parameter.kind is not Kind.ARRAY
    return {
        "name": name,
        "kind": parameter.kind,
        "form": form if is_operand else None,
        "is_index": is_index,
        "is_integer": is_index or is_counter or (is_operand and only_integers),
        "choices": parameter.choices,
        "default": parameter.default,
        "description": parameter.description,
    }


def flat_example(op: type[Op]) -> Iterator[tuple[str, Any]]:
    """The example's fields, with the members of a group named as in `args.x` and `arrays.0`."""
    for name, value in op.example.items():
        if name in op.operand_fields() and op.is_group(name):
            members = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}.{key}", member) for key, member in members)
        else:
            yield name, value


def _parameter(op: type[Op], name: str) -> Parameter:
    field = op.__pydantic_fields__[name]
    parts = [*_parts(field.annotation), *field.metadata]
    types = [part for part in parts if isinstance(part, type)]
    choices = tuple(str(member) for each in types if issubclass(each, Enum) for member in each)
    if Operand not in types:
        kind = next((_KINDS[each] for each in types if each in _KINDS), Kind.CHOICE)
    elif op.is_group(name):
        kind = Kind.NAMED_ARRAYS if dict in types else Kind.ARRAYS
    else:
        kind = Kind.SCALAR if _SCALAR_MARK in parts else Kind.ARRAY
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    default = extra.get("x-default", field.default)
    default = default.value if isinstance(default, Enum) else default
    return Parameter(
        name,
        kind,
        choices,
        field.is_required(),
        default if isinstance(default, int | float | str) else None,
        " ".join((field.description or "").split()),
    )


def _parts(annotation: Any) -> Iterator[Any]:
    """Everything that an annotation mentions, outermost first."""
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
