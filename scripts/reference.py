"""Writes docs/ops.md from the catalogue: python scripts/reference.py > docs/ops.md"""

import inspect
import json
from enum import Enum
from typing import get_args

from teleflop.ops import FAMILIES, Op

HEAD = """# Operations

Generated from the catalogue by `scripts/reference.py`. Every example here runs as a test.

Each op is `POST /v1/ops/NAME`, a step of a [pipeline](pipelines.md), a method of the
[Python client](python.md), and `teleflop run NAME`. Arrays never change: where BLAS would overwrite
an argument, the op returns a new array. Indices start at 0. An op's dtypes are those that it
computes in; [other input is converted](http.md#dtypes).
"""


def kind(op: type[Op], name: str) -> str:
    field, schema = op.model_fields[name], op.model_json_schema()["properties"][name]
    for each in (field.annotation, *get_args(field.annotation)):
        if isinstance(each, type) and issubclass(each, Enum):
            return "a dtype" if name == "dtype" else ", ".join(f"`{member}`" for member in each)
    text = json.dumps(schema)
    if name in op.operand_fields():
        return "arrays" if op.is_group(name) else "scalar" if "x-scalar" in text else "array"
    words = {"array": "integers", "integer": "integer", "boolean": "boolean", "number": "number"}
    return next((word for key, word in words.items() if f'"type": "{key}"' in text), "string")


def default(op: type[Op], name: str) -> str:
    field = op.model_fields[name]
    if field.is_required():
        return "required"
    value = (field.json_schema_extra or {}).get("x-default", field.default)
    return f"`{json.dumps(value)}`".replace('"', "") if isinstance(value, int | float | str) else ""


def section(op: type[Op]) -> str:
    rows = [
        f"| `{name}` | {kind(op, name)} | {default(op, name)} | {_plain(field.description or '')} |"
        for name, field in op.model_fields.items()
    ]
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
