"""Finds the steps that a job needs, where a long graph is best cut, and the job's JSON."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from teleflop.arrays import INLINE_BYTES
from teleflop.client._encoding import as_big_integers, as_operand
from teleflop.client.array.values import Step, Value

MAX_REFS = 600  # Past these a job carries what it can. The service takes 1,000.
_MAX_STORED, _MAX_LARGE = 400, 8
HEAVY_BYTES = 2**31
_PICKS = {"view", "reshape", "transpose", "gather", "assign", "scatter"}  # of a part, or of none
_SLOT = "\0"


def steps_of(values: Iterable[Value]) -> list[Step]:
    """All that have yet to run for these values, in the order in which they were written."""
    pending = list(found := {value.step for value in values if value.step})
    while pending:
        for value in pending.pop().inputs:
            if (step := value.step) and step not in found:
                found.add(step)
                pending.append(step)
    return sorted(found, key=attrgetter("number"))


def narrowest_cut(steps: Sequence[Step], held: Iterable[Value]) -> int:
    """How many steps to send so that the fewest bytes are kept, of the latter half.

    In a loop that is the same place of some pass each time, and so each job is like the last.
    """
    places = {step: place for place, step in enumerate(steps)}
    last_reads = {value: place for place, step in enumerate(steps) for value in step.inputs}
    last_reads.update(dict.fromkeys(held, len(steps)))
    changes = [0] * (len(steps) + 1)
    for value, last in last_reads.items():
        if value.step in places:
            changes[places[value.step]] += (nbytes := value.nbytes + 1)
            changes[last] -= nbytes
    crossing = list(accumulate(changes))  # after each step
    return 1 + min(reversed(range(len(steps) // 2, len(steps))), key=crossing.__getitem__)


def is_heavy(steps: Sequence[Step], held: Iterable[Value]) -> bool:
    """Whether they read enough to outlast a round trip, and far more than they leave to keep."""
    read = sum(value.nbytes for step in steps if step.op not in _PICKS for value in step.inputs)
    return read >= max(HEAVY_BYTES, 16 * sum(value.nbytes for value in held))


def holds_much(steps: Sequence[Step]) -> bool:
    """Whether many large arrays, which Python may have dropped, are kept until these have run."""
    own = set(steps)
    read = {value for step in steps for value in step.inputs if value.step not in own}
    return sum(value.nbytes > INLINE_BYTES for value in read) > _MAX_LARGE


def fitting(steps: Sequence[Step]) -> int:
    """How many of them one job can take, given the stored arrays that they read."""
    stored = set[Value]()
    for count, step in enumerate(steps):
        stored.update(value for value in step.inputs if not (value.step or value.is_carried))
        if count and len(stored) > _MAX_STORED:
            return count
    return len(steps)


class Body(NamedTuple):
    """A job's JSON, in pieces between which go the refs of its inputs."""

    pieces: list[bytes]
    slots: list[int]

    def text(self, refs: Sequence[str]) -> bytes:
        quoted, parts = [b'"%b"' % ref.encode() for ref in refs], [b""] * (2 * len(self.pieces) - 1)
        parts[::2], parts[1::2] = self.pieces, [quoted[slot] for slot in self.slots]
        return b"".join(parts)


def encoded(steps: Sequence[Step], outputs: Sequence[Value]) -> tuple[Body, list[Value]]:
    """The body, and the stored values that it reads. Step n is called sn."""
    names = {step: f"s{place}" for place, step in enumerate(steps)}
    inputs: dict[Value, int] = {}
    slots: list[int] = []

    def operand(value: Value) -> Any:
        if value.step:
            name = names[value.step]
            return name if value.output == "result" else f"{name}.{value.output}"
        if value.is_carried and (value.lease is None or len(inputs) >= MAX_REFS):
            return (as_big_integers if value.dtype.hasobject else as_operand)(value.host)
        slots.append(inputs.setdefault(value, len(inputs)))
        return _SLOT

    listed = [{"id": name, step.op: step.fields} for step, name in names.items()]
    text = orjson.dumps({"steps": listed, "outputs": outputs}, operand)
    return Body(text.split(orjson.dumps(_SLOT)), slots), list(inputs)
