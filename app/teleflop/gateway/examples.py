"""The spec's examples. Their operands are Array objects, the one form that the schemas show."""

from typing import Any

import numpy as np

from teleflop.formats.inline import EXACT_INTEGERS
from teleflop.ops import Op
from teleflop.ops.manual import flat_example

PIPELINE = {
    "steps": [
        {
            "id": "root",
            "repeat": {
                "state": {"x": {"shape": [], "data": [1]}},
                "times": 6,
                "steps": [
                    {
                        "id": "better",
                        "elementwise": {"expr": "(x + 2 / x) / 2", "args": {"x": {"ref": "x"}}},
                    }
                ],
                "next": {"x": {"ref": "better"}},
            },
        }
    ],
    "outputs": ["root.x"],
}


def request(op: type[Op]) -> dict[str, Any]:
    """The op's example, with its short forms written out."""
    operands = op.operand_fields()
    named = {n: _array(v) if op.field_of(n) in operands else v for n, v in flat_example(op)}
    return op.example | op.gathered(named)


def _array(operand: Any) -> dict[str, Any]:
    if isinstance(operand, dict):
        return operand
    values = np.array(operand, object)
    shape, entries = list(values.shape), values.ravel().tolist()
    if any(isinstance(entry, str) and entry.endswith("j") for entry in entries):
        pairs = np.array([complex(entry) for entry in entries]).view(float)
        return {"dtype": "complex128", "shape": shape, "data": pairs.tolist()}
    if any(isinstance(entry, str) or abs(entry) > EXACT_INTEGERS for entry in entries):
        return {"shape": shape, "text": [str(entry) for entry in entries]}
    return {"shape": shape, "data": entries}
