"""`teleflop ops`: the catalogue, and each op's manual page. It needs no service."""

import json
import shlex
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer

from teleflop.cli.output import Json, aligned, bold, print_json
from teleflop.ops import CATALOGUE, FAMILIES, Op, find
from teleflop.ops.manual import Kind, Parameter, entry, flat_example, parameters


def command(
    name: Annotated[str | None, typer.Argument(metavar="[OP]", help="Such as gemm.")] = None,
    as_json: Json = False,
) -> None:
    """List the ops, or show one's formula, fields and example. This needs no service."""
    if as_json:
        every = map(_described, CATALOGUE.values())
        print_json(list(every) if name is None else _described(find(name)))
    else:
        print(*(_index() if name is None else _page(find(name))), sep="\n")


def _index() -> Iterator[str]:
    for family, ops in FAMILIES.items():
        yield bold(family)
        yield from _table([[op.name, op.summary()] for op in ops])
        yield ""
    yield "`teleflop ops NAME` shows an op's fields and an example."


def _page(op: type[Op]) -> Iterator[str]:
    yield f"{bold(op.name)} ({entry(op)['family']})"
    for paragraph in (op.__doc__ or "").split("\n\n"):
        yield f"\n{_filled(paragraph, '  ')}"
    yield bold("\nFields")
    yield from _table([_row(field) for field in parameters(op)])
    yield bold("\nOutputs")
    yield _filled(", ".join(op.outputs), "  ")
    yield bold("\nDtypes")
    yield _filled(", ".join(op.dtypes), "  ")
    yield bold("\nExample")
    # Each on one line, however long, so that it can be pasted.
    words = " ".join(f"{name}={shlex.quote(_text(value))}" for name, value in flat_example(op))
    yield f"  teleflop run {op.name} {words}"
    fields = ", ".join(f"{name}={value!r}" for name, value in op.example.items())
    yield f"  teleflop.Client().{op.name}({fields})"
    yield bold("\nIt gives")
    yield from (f"  {name}: {value}" for name, value in op.answer.items())


def _row(field: Parameter) -> list[str]:
    default = "optional" if field.default is None else _text(field.default)
    choices = f"One of: {', '.join(field.choices)}." if field.kind is Kind.CHOICE else ""
    members = {
        Kind.ARRAYS: f"In a shell: {field.name}.0=... {field.name}.1=...",
        Kind.NAMED_ARRAYS: f"In a shell: {field.name}.NAME=...",
    }
    remarks = f"{choices} {field.description} {members.get(field.kind, '')}"
    return [field.name, field.kind, "required" if field.is_required else default, remarks]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _table(rows: list[list[str]]) -> Iterator[str]:
    """The last column is folded to the terminal."""
    starts = aligned([*row[:-1], "|"] for row in rows)
    for start, row in zip(starts, rows, strict=True):
        yield _filled(row[-1], f"  {start[:-1]}") or f"  {start[:-1]}".rstrip()


def _filled(text: str, start: str) -> str:
    width = max(min(shutil.get_terminal_size().columns, 100), len(start) + 30)
    return textwrap.fill(
        " ".join(text.split()), width, initial_indent=start, subsequent_indent=" " * len(start)
    )


def _described(op: type[Op]) -> dict[str, Any]:
    return entry(op) | {"fields": [asdict(field) for field in parameters(op)], "answer": op.answer}
