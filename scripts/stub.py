"""Writes the stub from which editors and type checkers learn the client's ops.

Run it after a change to the catalogue: python scripts/stub.py
"""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path

from teleflop.client._methods import ClientOps, PipelineOps
from teleflop.ops import CATALOGUE, Op
from teleflop.ops.random import Generator, Random

STUB = Path(__file__).parents[1] / "app/teleflop/client/_methods.pyi"

HEAD = """# Generated from the catalogue by scripts/stub.py.
# fmt: off

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import (
    Any,
    Generic,
    Literal,
    NamedTuple,
    Protocol,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    overload,
)

from numpy.typing import DTypeLike, NDArray

from teleflop.client._lazy import Lazy
from teleflop.client._ops import OpMethods

class Array(Protocol):
    def __array__(self) -> NDArray[Any]: ...

class Sparse(Protocol):
    def tocsr(self) -> Any: ...

Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[Any]
Operand: TypeAlias = (
    Array | Sparse | Lazy | PathLike[str] | complex | SupportsIndex | Sequence[Any]
    | Mapping[str, Any]
)

_T = TypeVar("_T")"""


def outputs(op: type[Op]) -> str:
    members = "".join(f"\n    {name}: _T" for name in op.outputs)
    return f"class {op.__name__}Outputs(NamedTuple, Generic[_T]):{members}"


def definition(name: str, signature: inspect.Signature, docstring: str) -> str:
    words = [str(parameter) for parameter in signature.parameters.values()]
    # Lines break between parameters, and inside one only where it is too long for a line.
    words = [word if len(word) > 90 else word.replace(" ", "\0") for word in words]
    lines = textwrap.fill(", ".join([words[0], "*", *words[1:]]) + ",", 92).replace("\0", " ")
    end = "\n" if "\n" in docstring or len(docstring) > 86 else ""
    return "\n".join(
        [
            f"    def {name}(",
            textwrap.indent(lines, 8 * " "),
            f"    ) -> {signature.return_annotation}:",
            textwrap.indent(f'"""{docstring}{end}"""', 8 * " "),
        ]
    )


def definitions(owner: type, op: type[Op]) -> Iterator[str]:
    method = getattr(owner, op.name)
    signature = inspect.signature(method)
    if op is not Random:
        yield definition(op.name, signature, method.__doc__)
        return
    for is_sobol in (False, True):  # Sobol gives no seed, and so no tuple.
        yield "    @overload\n" + definition(op.name, drawn(signature, is_sobol), method.__doc__)


def drawn(signature: inspect.Signature, is_sobol: bool) -> inspect.Signature:
    """The signature of `random` for the Sobol generators, or for the others."""
    fields, gives = dict(signature.parameters), signature.return_annotation
    source = type(gives)
    names = [generator.value for generator in Generator if generator.is_sobol == is_sobol]
    fields["generator"] = fields["generator"].replace(annotation=source(f"Literal{names}"))
    if is_sobol:
        fields["generator"] = fields["generator"].replace(default=inspect.Parameter.empty)
        del fields["seed"]
        gives = gives.partition("[")[2][:-1]
    return inspect.Signature(list(fields.values()), return_annotation=gives)


def stub() -> str:
    ops = CATALOGUE.values()
    parts = [HEAD, *(outputs(op) for op in ops if len(op.outputs) > 1)]
    for owner in (ClientOps, PipelineOps):
        parts.append(f'class {owner.__name__}(OpMethods):\n    """{owner.__doc__}"""')
        parts += [text for op in ops for text in definitions(owner, op)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    STUB.write_text(stub())
