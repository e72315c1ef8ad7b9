"""Writes docs/ops.md from the catalogue: python scripts/reference.py > docs/ops.md"""

import inspect
import json

from teleflop.ops import FAMILIES, Op
from teleflop.ops.manual import Kind, Parameter, parameters

HEAD = """# Operations

Generated from the catalogue by `scripts/reference.py`. Every example here runs as a test.

Each op is `POST /v1/ops/NAME`, a step of a [pipeline](pipelines.md), a method of the
[Python client](python.md), and `teleflop run NAME`. Arrays never change: where BLAS would overwrite
an argument, the op returns a new array. Indices start at 0. An op's dtypes are those that it
computes in; [other input is converted](http.md#dtypes).
"""


def row(field: Parameter) -> str:
    kind = ", ".join(f"`{choice}`" for choice in field.choices) if field.kind is Kind.CHOICE else ""
    default = "" if field.default is None else f"`{json.dumps(field.default)}`".replace('"', "")
    cells = [
        f"`{field.name}`",
        kind or field.kind.removeprefix("named "),
        "required" if field.is_required else default,
        _plain(field.description),
    ]
    return f"| {' | '.join(cells)} |"


def section(op: type[Op]) -> str:
    rows = map(row, parameters(op))
    answers = "\n".join(f"{name}: {value}" for name, value in op.answer.items())
    paragraphs = [
        f"### {op.name}",
        *map(_plain, inspect.getdoc(op).split("\n\n")),
        "\n".join(["| Field | Kind | Default | |", "|---|---|---|---|", *rows]),
        f"Outputs: `{'`, `'.join(op.outputs)}`. Dtypes: {', '.join(op.dtypes)}.",
        f"```\n{json.dumps(op.example)}\n{answers}\n```",
    ]
    return "\n\n".join(paragraphs)


def _plain(text: str) -> str:
    """On one line, with the signs of formulas kept from Markdown outside code."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [piece.replace("*", r"\*").replace("|", r"\|") for piece in pieces[::2]]
    return "`".join(pieces)


def page() -> str:
    index = [
        f"| {family} | {' '.join(f'[{op.name}](#{op.name})' for op in ops)} |"
        for family, ops in FAMILIES.items()
    ]
    parts = [HEAD, "\n".join(["| Family | Ops |", "|---|---|", *index, ""])]
    for family, ops in FAMILIES.items():
        parts += [f"## {family}\n", *(f"{section(op)}\n" for op in ops)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
