"""Plans kept by the structure of their requests, since programs repeat themselves.

The structure is all that a plan can depend on. Of a stored array that is its spec. So it is of a
parameter: an inline array with a floating dtype, which could as well have been a stored one.
"""

import marshal
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cachetools import LRUCache

from teleflop.arrays import Order, Spec
from teleflop.graph.inference import Constant, infer
from teleflop.graph.pipeline import Pipeline, Repeat, Steps
from teleflop.graph.plan import Plan, Planned
from teleflop.graph.planner import lower
from teleflop.ops import Operand
from teleflop.settings import Limits

_BUDGET_BYTES = 2**19  # Of keys, text and constants. As objects, plans take ten times their text.
_ENTRY_BYTES = _BUDGET_BYTES // 4


class _Entry(NamedTuple):
    plan: Plan
    constants: list[bytes | int]
    """The bytes of each, or which parameter it is."""
    nbytes: int


class PlanCache:
    """Threads may share it."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._lock = limits, threading.Lock()
        self._entries = LRUCache[bytes, _Entry](_BUDGET_BYTES, lambda entry: entry.nbytes)

    def plan(
        self, pipeline: Pipeline, stored: Mapping[str, Spec], *, optimize: bool = True
    ) -> Planned:
        structure = _Structure(pipeline, stored, optimize)
        with self._lock:
            entry = self._entries.get(structure.key)
        if entry:
            plan, given = entry.plan, structure.parameters
            pieces = [[given[c].tobytes() if isinstance(c, int) else c] for c in entry.constants]
            return Planned.of(plan, list(stored), pieces)
        graph, constants = infer(pipeline, stored, self._limits)
        plan = lower(graph, constants, self._limits, optimize=optimize)
        self._keep(structure, plan, constants)
        return Planned.of(plan, list(stored), [constant.pieces for constant in constants])

    def _keep(self, structure: "_Structure", plan: Plan, constants: Sequence[Constant]) -> None:
        positions = {id(values): index for index, values in enumerate(structure.parameters)}
        kept: list[bytes | int] = []
        nbytes = len(structure.key) + len(plan.json)
        for layout, pieces, source in constants:
            if (index := positions.get(id(source.values))) is None:
                if (nbytes := nbytes + layout.nbytes) <= _ENTRY_BYTES:
                    kept.append(b"".join(pieces))
            elif layout.dtype is source.dtype and layout.order is Order.C:
                kept.append(index)
            else:
                return  # Its values are converted, and the next ones may be refused.
        if nbytes <= _ENTRY_BYTES:
            with self._lock:
                self._entries[structure.key] = _Entry(plan, kept, nbytes)


class _Structure:
    def __init__(self, pipeline: Pipeline, stored: Mapping[str, Spec], optimize: bool) -> None:
        self.parameters: list[Any] = []
        self._positions = {ref: index for index, ref in enumerate(stored)}
        specs = [(spec.dtype.value, spec.shape, spec.bits) for spec in stored.values()]
        # Unlike a tuple, these bytes tell 1 from 1.0 and True, and 0.0 from -0.0.
        self.key = marshal.dumps(
            (self._steps(pipeline.steps), pipeline.outputs, specs, optimize), 2
        )

    def _steps(self, steps: Steps) -> list[Any]:
        described = []
        for name, step in steps.items():
            fields = step.fields if isinstance(step, Repeat) else step
            options = fields.options()
            if isinstance(step, Repeat):
                options |= {"steps": None, "until": self._ref(step.fields.until)}
                described.append(self._steps(step.steps))
            operands = [(field, *self._operand(operand)) for field, operand in fields.operands()]
            given = sorted(fields.model_fields_set)
            described.append([name, fields.name, repr(options), given, operands])
        return described

    def _operand(self, operand: Operand) -> tuple[Any, ...]:
        dtype, inline = operand.dtype, operand.inline
        header = (dtype and dtype.value, operand.shape, operand.claimed_shape, operand.is_checked)
        if inline is None:
            return *header, self._ref(operand.ref)
        if dtype and dtype.is_inexact and operand.shape:
            self.parameters.append(inline.values)
            return *header, inline.has_shape
        values = inline.values
        content = values.tolist() if values.dtype.hasobject else values.tobytes()
        return *header, inline.has_shape, inline.has_bools, values.dtype.char, content

    def _ref(self, ref: str | None) -> int | str | None:
        return self._positions.get(ref or "", ref)
