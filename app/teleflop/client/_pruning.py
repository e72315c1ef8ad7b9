"""Leaves out of a pipeline's JSON what its outputs do not need.

The service runs a step that can fail even if nothing reads it, but in Python a value that is never
asked for is never computed. Each draw has its own stream, so leaving one out changes no other.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from teleflop.ops import CATALOGUE

Step = dict[str, Any]


def pruned(steps: list[Step], outputs: Iterable[str]) -> list[Step]:
    """The ids and the names of state must be unique in the whole pipeline, as the client's are."""
    needs = defaultdict[str, list[Any]](list)
    for name, needed in _needs(steps):
        needs[name] += needed
    live, pending = set[str](), list(outputs)
    while pending:
        if isinstance(name := pending.pop(), str) and name not in live:  # The rest are values.
            live.add(name)
            pending += [*needs[name], name.partition(".")[0]]
    return _only(steps, live)


def _needs(steps: list[Step]) -> Iterator[tuple[str, Iterable[Any]]]:
    """The operands that each step needs, and each of a loop's outputs and names of state."""
    for step in steps:
        (_, name), (op, fields) = step.items()
        if op != "repeat":
            yield name, _operands(op, fields)
            continue
        yield name, [fields.get("until")]
        for state, start in fields["state"].items():
            yield f"{name}.{state}", [state]
            yield state, [start, fields["next"].get(state)]
        yield from ((f"{name}.{ref}", [ref]) for ref in fields.get("collect", ()))
        yield from _needs(fields["steps"])


def _operands(op: str, fields: Mapping[str, Any]) -> Iterator[Any]:
    kind = CATALOGUE[op]
    for name in kind.operand_fields():
        given = fields.get(name)
        if given and kind.is_group(name):
            yield from given.values() if isinstance(given, dict) else given
        else:
            yield given


def _only(steps: list[Step], live: set[str]) -> list[Step]:
    return [_loop(step, live) if "repeat" in step else step for step in steps if step["id"] in live]


def _loop(step: Step, live: set[str]) -> Step:
    name, loop = step["id"], step["repeat"]
    # A loop needs a step, even one that only swaps its state.
    idle = {"id": f"idle_{name}", "reshape": {"x": "index", "shape": []}}
    kept = {
        "steps": _only(loop["steps"], live) or [idle],
        "state": {state: x for state, x in loop["state"].items() if state in live},
        "next": {state: x for state, x in loop["next"].items() if state in live},
        "collect": [ref for ref in loop.get("collect", ()) if f"{name}.{ref}" in live],
    }
    return {"id": name, "repeat": loop | kept}
