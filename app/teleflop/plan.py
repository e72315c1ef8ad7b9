"""Turns steps into a checked plan: every dtype and shape, and the peak of memory.

Every job is a plan, and a single op is a plan of one step. A value in a plan is named by a stored
array's ref, by `#n` for a constant, or by `step.output`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from teleflop.arrays import DType, HostArray, Layout, Spec, check_shape, from_bytes, to_bytes
from teleflop.errors import InvalidRequest, NotFound, TeleflopError, TooLarge, nearest, quoted
from teleflop.jobs import ARRAY_PREFIX
from teleflop.ops import Op, Operand

_ALIGNMENT = 16


@dataclass(frozen=True)
class Argument:
    """A value on its way into an op, as `dtype`. A scalar stays on the host if it starts there."""

    value: str
    dtype: DType
    is_scalar: bool = False


@dataclass(frozen=True)
class Step:
    id: str
    op: str
    arguments: dict[str, Argument]
    options: dict[str, Any]
    outputs: dict[str, Spec]
    frees: list[str] = field(default_factory=list)
    """The values that no later step and no output needs."""


@dataclass(frozen=True)
class Plan:
    """What a worker runs. Queued jobs hold plans, so a new field needs a default."""

    steps: list[Step]
    inputs: list[str]
    constants: list[Layout]
    outputs: dict[str, str]
    """The value that is stored under each name."""
    peak_bytes: int

    def to_json(self) -> bytes:
        return _PLAN.dump_json(self, exclude_defaults=True)

    @staticmethod
    def from_parsed_json(fields: Any) -> "Plan":
        return _PLAN.validate_python(fields)

    def unpack_constants(self, packed: bytes | memoryview) -> dict[str, HostArray]:
        constants, start = {}, 0
        for index, layout in enumerate(self.constants):
            piece = memoryview(packed)[start : start + layout.nbytes]
            constants[f"#{index}"] = from_bytes(layout, piece)
            start += layout.nbytes + -layout.nbytes % _ALIGNMENT
        return constants


_PLAN = TypeAdapter(Plan)


def stored_refs(ops: Iterable[Op]) -> list[str]:
    """The stored arrays whose specs `make_plan` needs."""
    refs = (operand.ref for op in ops for _, operand in op.operands())
    return list(dict.fromkeys(ref for ref in refs if ref and ref.startswith(ARRAY_PREFIX)))


def make_plan(
    steps: Mapping[str, Op],
    stored: Mapping[str, Spec],
    max_array_bytes: int,
    outputs: Sequence[str] | None = None,
) -> tuple[Plan, bytes]:
    """The plan and its packed constants. By default the outputs are all of the last step's.

    A lone op has the step id "".
    """
    planner = _Planner(stored, max_array_bytes)
    for step_id, op in steps.items():
        try:
            planner.add(step_id, op)
        except TeleflopError as error:
            error.step = step_id or None
            raise
    return planner.finish(outputs), b"".join(planner.packed)


class _Planner:
    def __init__(self, stored: Mapping[str, Spec], max_array_bytes: int) -> None:
        self.specs = dict(stored)
        self.max_array_bytes = max_array_bytes
        self.steps: list[Step] = []
        self.scratch: list[int] = []
        self.constants: list[Layout] = []
        self.packed: list[bytes | memoryview] = []

    def add(self, step_id: str, op: Op) -> None:
        operands = {name: self._resolve(name, operand) for name, operand in op.operands()}
        signature = op.with_operands(operands).check()
        arguments, scratch = {}, signature.scratch
        for name, operand in operands.items():
            if dtype := signature.dtypes.get(name, signature.dtype):
                is_scalar = operand.is_scalar or name in signature.scalars
                arguments[name] = Argument(self._value(operand, dtype), dtype, is_scalar)
                if operand.ref and operand.dtype is not dtype:
                    scratch += Spec(dtype, operand.shape).nbytes
        for name, spec in signature.outputs.items():
            self._check_size(name, spec)
            self.specs[f"{step_id}.{name}"] = spec
        options = op.options() | dict(signature.options)
        options = {name: value for name, value in options.items() if value is not None}
        self.steps.append(Step(step_id, op.name, arguments, options, signature.outputs))
        self.scratch.append(scratch)

    def finish(self, wanted: Sequence[str] | None) -> Plan:
        last = self.steps[-1]
        outputs = {name: f"{last.id}.{name}" for name in last.outputs}
        if wanted is not None:
            outputs = {ref: self._find(ref, "outputs") for ref in wanted}
        needed = set(outputs.values())
        for step in reversed(self.steps):
            made = (f"{step.id}.{name}" for name in step.outputs)
            touched = dict.fromkeys([*(a.value for a in step.arguments.values()), *made])
            step.frees.extend(value for value in touched if value not in needed)
            needed.update(touched)
        inputs = sorted(value for value in needed if value.startswith(ARRAY_PREFIX))
        return Plan(self.steps, inputs, self.constants, outputs, self._peak_bytes(inputs))

    def _peak_bytes(self, inputs: list[str]) -> int:
        live = sum(self.specs[ref].nbytes for ref in inputs)
        peak = live = live + sum(layout.spec.nbytes for layout in self.constants)
        for step, scratch in zip(self.steps, self.scratch, strict=True):
            live += sum(spec.nbytes for spec in step.outputs.values())
            peak = max(peak, live + scratch)
            live -= sum(self.specs[value].nbytes for value in step.frees)
        return peak

    def _resolve(self, name: str, operand: Operand) -> Operand:
        try:
            spec = None if operand.ref is None else self.specs[self._find(operand.ref, name)]
            return operand.resolved(name, spec)
        except TeleflopError as error:
            error.field = name
            raise

    def _find(self, ref: str, field: str) -> str:
        for value in (ref, f"{ref}.result"):
            if value in self.specs and not value.startswith("#"):
                return value
        if ref.startswith(ARRAY_PREFIX):
            raise NotFound(
                f"There is no array {quoted(ref)}. It may have expired or been deleted.",
                field=field,
            )
        earlier = [f"{step.id}.{name}" for step in self.steps for name in step.outputs]
        advice = nearest(ref, earlier) if earlier else 'A ref looks like "arr_01J...".'
        raise InvalidRequest(f"{quoted(ref)} is neither a number nor a ref. {advice}", field=field)

    def _value(self, operand: Operand, dtype: DType) -> str:
        """The name of the operand's value. Inline values become a constant, already cast."""
        if operand.inline is None:
            return self._find(operand.ref or "", operand.name)
        try:
            layout, pieces = to_bytes(operand.inline.to_host(dtype))
        except TeleflopError as error:
            error.field = operand.name
            raise
        name = f"#{len(self.constants)}"
        self.specs[name] = layout.spec
        self.constants.append(layout)
        self.packed += [*pieces, bytes(-layout.nbytes % _ALIGNMENT)]
        return name

    def _check_size(self, name: str, spec: Spec) -> None:
        check_shape(spec.shape)
        if spec.nbytes > self.max_array_bytes:
            raise TooLarge(
                f"{name} would be {spec.dtype} of shape {list(spec.shape)}: {spec.nbytes} bytes, "
                f"and the limit is {self.max_array_bytes} (TELEFLOP_MAX_ARRAY_BYTES)."
            )
