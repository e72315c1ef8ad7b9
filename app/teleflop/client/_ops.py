"""Gives a class a method for each op of the catalogue, with its signature and its docstring."""

import inspect
import textwrap
from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from teleflop.arrays import DType
from teleflop.jobs import Device, Priority
from teleflop.ops import CATALOGUE, Op, nearest_op
from teleflop.ops.manual import Kind, Parameter, parameters

JOB_OPTIONS = {
    "device": f"Literal{list(map(str, Device))} | None",
    "priority": f"Literal{list(map(str, Priority))} | None",
    "timeout": "float | None",
    "ttl": "int | None",
    "label": "str | None",
}
"""What a call takes besides its op's fields, with the annotations."""

_ANNOTATIONS = {
    Kind.ARRAY: "Operand",
    Kind.SCALAR: "Operand",
    Kind.ARRAYS: "Sequence[Operand]",
    Kind.NAMED_ARRAYS: "Mapping[str, Operand]",
    Kind.DTYPE: "DTypeLike",
    Kind.INTEGERS: "Integers",
    Kind.INTEGER: "SupportsIndex",
    Kind.BOOLEAN: "bool",
    Kind.NUMBER: "float",
    Kind.STRING: "str",
}


class OpMethods:
    """A subclass that says what its ops give gets the methods. `options` are further keywords."""

    def __init_subclass__(cls, gives: str = "", options: Mapping[str, str] | None = None) -> None:
        for op in CATALOGUE.values() if gives else ():
            setattr(cls, op.name, _LazyMethod(cls, op, gives, options or {}))

    def _run_op(self, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        """The op's outputs, by name."""
        raise NotImplementedError

    if not TYPE_CHECKING:  # A type checker would take it to mean that any name will do.

        def __getattr__(self, name: str) -> Any:
            kind = type(self).__name__
            raise AttributeError(f"{kind} has no op {name!r}. {nearest_op(name)}")


class _LazyMethod:
    """Becomes the method when it is first looked at. Making all of them would slow the import."""

    def __init__(self, owner: type, op: type[Op], gives: str, options: Mapping[str, str]) -> None:
        self._owner, self._op, self._gives, self._options = owner, op, gives, options

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        op, method = self._op, _method(self._op.name)
        method.__name__, method.__qualname__ = op.name, f"{self._owner.__name__}.{op.name}"
        method.__doc__ = _docstring(op)
        vars(method)["__signature__"] = _signature(op, self._gives, self._options)
        setattr(self._owner, op.name, method)
        return method.__get__(instance, owner)


def _method(op: str) -> Callable[..., Any]:
    def method(self: OpMethods, /, *unnamed: Any, **fields: Any) -> Any:
        if unnamed:
            wanted = ", ".join(f"{p.name}=..." for p in parameters(CATALOGUE[op]) if p.is_required)
            raise TypeError(f"{op} takes its fields by name: {op}({wanted})")
        return as_returned(self._run_op(op, fields))

    return method


def as_returned(outputs: Mapping[str, Any]) -> Any:
    """An op's only output, or else a named tuple."""
    if len(outputs) == 1:
        return next(iter(outputs.values()))
    return _outputs(tuple(outputs), tuple(outputs.values()))


def _outputs(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _outputs_tuple(names)(*values)


@cache
def _outputs_tuple(names: tuple[str, ...]) -> Any:
    kind: Any = cast(Any, namedtuple)("Outputs", names)
    kind.__reduce__ = lambda self: (_outputs, (names, tuple(self)))  # No module has the class.
    return kind


class _Source(str):
    """An annotation that `help` prints without quotes."""

    __repr__ = str.__str__


def _signature(op: type[Op], gives: str, options: Mapping[str, str]) -> inspect.Signature:
    def keyword(name: str, annotation: str, default: object = None) -> inspect.Parameter:
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, kind, default=default, annotation=_Source(annotation))

    if DType.BIGINT in op.dtypes and gives != "Lazy":
        gives = "Any"  # an int, a list of them or an array, as the operands have it
    if len(op.outputs) > 1:
        gives = f"{op.__name__}Outputs[{gives}]"
    listed = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    for field in parameters(op):
        default = inspect.Parameter.empty if field.is_required else field.default
        listed.append(keyword(field.name, _annotation(field), default))
    listed += [keyword(name, annotation) for name, annotation in options.items()]
    return inspect.Signature(listed, return_annotation=_Source(gives))


def _annotation(field: Parameter) -> str:
    name = _ANNOTATIONS.get(field.kind) or f"Literal{list(field.choices)}"
    return name if field.is_required or field.default is not None else f"{name} | None"


def _docstring(op: type[Op]) -> str:
    def filled(text: str, indent: str = "") -> str:
        return textwrap.fill(" ".join(text.split()), 88, subsequent_indent=indent)

    described = [f"{p.name}: {p.description}" for p in parameters(op) if p.description]
    paragraphs = [
        *map(filled, (op.__doc__ or "").split("\n\n")),
        "\n".join(filled(line, "    ") for line in described),
        f"Gives a named tuple: {', '.join(op.outputs)}." if len(op.outputs) > 1 else "",
    ]
    return "\n\n".join(filter(None, paragraphs))
