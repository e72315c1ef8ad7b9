"""A pipeline as it is asked for: steps, each an op or a loop, and the outputs to store."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field

from teleflop.aliases import is_alias, is_stored
from teleflop.errors import InvalidRequest, TeleflopError, TooLarge, quoted
from teleflop.formats.numerals import read_number
from teleflop.jobs import ARRAY_PREFIX
from teleflop.ops import CATALOGUE, Op, Operand, nearest_op
from teleflop.ops.op import Fields, Int

MAX_NESTING = 4
MAX_PASSES = 10**9
MAX_ARRAYS = 1000
"""The most stored inputs, and the most outputs, of one job."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")

F = TypeVar("F", bound=Fields)
StepList = Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]


class RepeatFields(Fields):
    """Runs its steps again and again, on the device.

    Inside, the names in `state`, all earlier steps and `index` (the pass, from 0) are refs. The
    outputs are the last state, `iterations`, and what is collected.
    """

    name = "repeat"

    steps: StepList
    times: Annotated[Int, Field(ge=0, le=MAX_PASSES)]
    """The most passes to run."""
    state: dict[str, Operand] = Field(default_factory=dict)
    """The values that go from pass to pass. One without a dtype takes that of its `next`."""
    next: dict[str, Operand] = Field(default_factory=dict)
    """Replaces the state after every pass, all at once, with the same dtypes and shapes."""
    until: str | None = None
    """A scalar. The loop stops after a pass in which it is neither 0 nor NaN."""
    collect: list[str] = Field(default_factory=list)
    """Steps whose results are stacked over the passes, and output under the same names."""


class PipelineFields(Fields):
    """Steps that run as one job. Their intermediates never leave the device."""

    name = "a pipeline"

    steps: StepList
    outputs: Annotated[list[str], Field(min_length=1, max_length=MAX_ARRAYS)] | None = None
    """What to store: "f" means "f.result". The default is all the outputs of the last step."""


@dataclass(frozen=True)
class Repeat:
    fields: RepeatFields
    steps: "Steps"

    def reads_index(self) -> bool:
        return any(operand.ref == "index" for operand in _operands({"": self}))


Steps = Mapping[str, Op | Repeat]


@dataclass(frozen=True)
class Pipeline:
    steps: Steps
    outputs: list[str] | None = None
    index_base: int = 0
    matrices: bool = False

    @classmethod
    def parse(cls, request: Any, max_steps: int) -> Self:
        fields = PipelineFields.parse(request)
        return cls(_parse_steps(fields.steps, "", count(1), max_steps), fields.outputs)

    @classmethod
    def of(cls, op: Op) -> Self:
        return cls({"": op})

    def stored_refs(self) -> list[str]:
        """The stored arrays whose specs the planner needs."""
        refs = dict.fromkeys(_stored_refs(_operands(self.steps)))
        if len(refs) > MAX_ARRAYS:
            raise TooLarge(f"The job reads {len(refs)} stored arrays. The limit is {MAX_ARRAYS}.")
        return list(refs)

    def refs(self) -> set[str]:
        """All that its operands name."""
        return {operand.ref for operand in _operands(self.steps) if operand.ref}

    def stored_uses(self) -> int | None:
        """How often it names a stored array. None if the same text may mean something else."""
        operands = list(_operands(self.steps))
        refs = _stored_refs(operands)
        return None if any(x.is_drawn for x in operands) or any(map(is_alias, refs)) else len(refs)

    def bound(self, refs: Mapping[str, str]) -> Self:
        """With the arrays' own refs in place of their aliases, so that each has one name."""
        if not any(map(is_alias, refs)):
            return self
        return replace(self, steps={name: _bound(step, refs) for name, step in self.steps.items()})


def too_many_steps(limit: int) -> TooLarge:
    detail = f"There are more than {limit} steps (TELEFLOP_MAX_STEPS). Use repeat."
    return TooLarge(detail, field="steps")


def _stored_refs(operands: Iterable[Operand]) -> list[str]:
    return [x.ref for x in operands if x.ref and is_stored(x.ref)]


def _operands(steps: Steps) -> Iterator[Operand]:
    for step in steps.values():
        fields = step.fields if isinstance(step, Repeat) else step
        yield from (operand for _, operand in fields.operands())
        if isinstance(step, Repeat):
            yield Operand(ref=step.fields.until)
            yield from _operands(step.steps)


def _bound(step: Op | Repeat, refs: Mapping[str, str]) -> Op | Repeat:
    if not isinstance(step, Repeat):
        return _with_refs(step, refs)
    fields = _with_refs(step.fields, refs)
    if fields.until and fields.until in refs:
        fields = fields.model_copy(update={"until": refs[fields.until]})
    return Repeat(fields, {name: _bound(each, refs) for name, each in step.steps.items()})


def _with_refs(fields: F, refs: Mapping[str, str]) -> F:
    return fields.with_operands(
        {
            name: replace(x, ref=refs.get(x.ref, x.ref)) if x.ref else x
            for name, x in fields.operands()
        }
    )


def _parse_steps(
    listed: list[dict[str, Any]], path: str, tally: Iterator[int], limit: int
) -> Steps:
    """`tally` counts the steps of the whole pipeline."""
    if path.count("/") > MAX_NESTING:
        raise TooLarge(f"Loops are nested more than {MAX_NESTING} deep.", field="steps")
    steps: dict[str, Op | Repeat] = {}
    for index, step in enumerate(listed):
        if next(tally) > limit:
            raise too_many_steps(limit)
        label = f"{path}steps[{index}]"
        try:
            name = checked_name(step.get("id"), "id")
            label = path + name
            if name in steps:
                raise InvalidRequest(f"Two steps have the id {name!r}.", field="id")
            steps[name] = _parse_step(step, f"{label}/", tally, limit)
        except TeleflopError as error:
            error.step = error.step or label
            raise
    return steps


def _parse_step(step: dict[str, Any], path: str, tally: Iterator[int], limit: int) -> Op | Repeat:
    names = [name for name, value in step.items() if name != "id" and value is not None]
    for name in names:
        if name != "repeat" and name not in CATALOGUE:
            advice = nearest_op(name, "repeat")
            raise InvalidRequest(
                f"There is no op {quoted(name)}. {advice}", field=ascii(name)[1:-1][:100]
            )
    if len(names) != 1:
        found = " and ".join(names) or "none"
        raise InvalidRequest(f"A step has an id and exactly one op, but this has {found}.")
    if names != ["repeat"]:
        return CATALOGUE[names[0]].parse(step[names[0]])
    fields = RepeatFields.parse(step["repeat"])
    return Repeat(fields, _parse_steps(fields.steps, path, tally, limit))


def checked_name(name: Any, field: str) -> str:
    """An id, or a name in a loop's state. No ref to it may be taken for anything else."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InvalidRequest(
            f"{field} needs a name: a letter, then up to 63 letters, digits and _."
            + (f" It has {quoted(name)}." if isinstance(name, str) else ""),
            field=field,
        )
    is_number = read_number(name) is not None
    if is_number or name.startswith(ARRAY_PREFIX) or name in ("index", "iterations"):
        raise InvalidRequest(f"{name!r} already has a meaning. Choose another name.", field=field)
    return name
