"""Plans kept by the structure of their requests, since programs repeat themselves.

The structure is all that a plan can depend on. Of a stored array that is its spec. So it is of a
parameter: an inline array with a floating dtype, which could as well have been a stored one, or
a seed that was left out and so is drawn anew.

A request whose very text has come before, but for its refs, need not even be parsed.
"""

import hashlib
import marshal
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from cachetools import LRUCache
from numpy.typing import NDArray

from teleflop.arrays import DType, Order, Spec
from teleflop.graph.builder import Constant
from teleflop.graph.inference import infer
from teleflop.graph.pipeline import MAX_ARRAYS, Pipeline, Repeat, Steps
from teleflop.graph.plan import Plan, Planned
from teleflop.graph.planner import lower
from teleflop.jobs import ARRAY_PREFIX, PackedPlan
from teleflop.ops import Operand
from teleflop.settings import Limits

_BUDGET_BYTES = 2**19  # Of keys, text and constants. As objects, plans take ten times their text.
_ENTRY_BYTES = _BUDGET_BYTES // 4

_MAX_TEXT_BYTES = 2**21
_PACKED_BYTES = (2**13, 2**19, 2**23)
"""Of a packed plan and its constants: the least that they count for, the most kept, and all."""
_REF_START = f'"{ARRAY_PREFIX}'.encode()
_REF_END, _REF_END_BYTES = re.compile(rb'[0-9A-Z]{26}"'), 27


class RequestText(NamedTuple):
    """A JSON body, taken apart into the strings that look like refs and all the rest."""

    digest: bytes
    refs: list[str]
    uses: int

    @staticmethod
    def of(body: bytes, *context: str | int) -> "RequestText | None":
        """`context` is what else the plan depends on. An escape could hide a ref."""
        if len(body) > _MAX_TEXT_BYTES or b"\\" in body:
            return None
        first, *pieces = body.split(_REF_START)
        ends: dict[bytes, int] = {}
        positions = [ends.setdefault(piece[:_REF_END_BYTES], len(ends)) for piece in pieces]
        if len(ends) > MAX_ARRAYS or not all(map(_REF_END.fullmatch, ends)):
            return None
        rest = _REF_START.join([first, *[piece[_REF_END_BYTES:] for piece in pieces]])
        digest = hashlib.sha256(marshal.dumps((context, positions), 2) + rest).digest()
        return RequestText(digest, [ARRAY_PREFIX + end[:-1].decode() for end in ends], len(pieces))

    def key(self, stored: Mapping[str, Spec]) -> tuple[object, ...]:
        return self.digest, *map(stored.get, self.refs)


class _Packed(NamedTuple):
    nbytes: int
    plan: PackedPlan
    inputs: list[int]
    """The position of each among the refs of the text."""
    constants: bytes


class _Entry(NamedTuple):
    plan: Plan
    constants: list[bytes | int]
    """The bytes of each, or which parameter it is."""
    nbytes: int


class _Parameter(NamedTuple):
    source: NDArray[Any]
    """Its values as they were given."""
    dtype: DType

    def tobytes(self) -> bytes:
        return self.source.astype(self.dtype.numpy, copy=False).tobytes()


class PlanCache:
    """Threads may share it."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._lock = limits, threading.Lock()
        self._entries = LRUCache[bytes, _Entry](_BUDGET_BYTES, lambda entry: entry.nbytes)
        self._packed = LRUCache[object, _Packed](_PACKED_BYTES[2], itemgetter(0))

    def recall(
        self, text: RequestText, stored: Mapping[str, Spec]
    ) -> tuple[PackedPlan, bytes] | None:
        """The plan and the constants that `remember` was given, with the refs of this text."""
        with self._lock:
            if not (packed := self._packed.get(text.key(stored))):
                return None
        inputs = " ".join([text.refs[position] for position in packed.inputs])
        return replace(packed.plan, inputs=inputs), packed.constants

    def remember(
        self, text: RequestText, stored: Mapping[str, Spec], plan: PackedPlan, constants: bytes
    ) -> None:
        """Only for a text whose `uses` are its pipeline's `stored_uses`: all of them operands."""
        nbytes = max(len(plan.data) + len(constants) + 256 * len(text.refs), _PACKED_BYTES[0])
        positions = {ref: position for position, ref in enumerate(text.refs)}
        inputs = [positions.get(ref, -1) for ref in plan.inputs.split()]
        if nbytes <= _PACKED_BYTES[1] and -1 not in inputs:
            with self._lock:
                self._packed[text.key(stored)] = _Packed(nbytes, plan, inputs, constants)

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
        positions = {id(each.source): index for index, each in enumerate(structure.parameters)}
        kept: list[bytes | int] = []
        nbytes = len(structure.key) + len(plan.json)
        for layout, pieces, source in constants:
            if (index := positions.get(id(source.values))) is None:
                if (nbytes := nbytes + layout.nbytes) <= _ENTRY_BYTES:
                    kept.append(b"".join(pieces))
            elif layout.dtype is structure.parameters[index].dtype and layout.order is Order.C:
                kept.append(index)
            else:
                return  # Its values are converted, and the next ones may be refused.
        if nbytes <= _ENTRY_BYTES:
            with self._lock:
                self._entries[structure.key] = _Entry(plan, kept, nbytes)


class _Structure:
    def __init__(self, pipeline: Pipeline, stored: Mapping[str, Spec], optimize: bool) -> None:
        self.parameters: list[_Parameter] = []
        self._positions = {ref: index for index, ref in enumerate(stored)}
        specs = [
            (x.dtype.value, x.shape, x.bits, x.total_bits, x.is_decimal, x.nnz)
            for x in stored.values()
        ]
        # Unlike a tuple, these bytes tell 1 from 1.0 and True, and 0.0 from -0.0.
        options = optimize, pipeline.index_base, pipeline.matrices
        self.key = marshal.dumps((self._steps(pipeline.steps), pipeline.outputs, specs, options), 2)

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
        if operand.is_drawn:
            self.parameters.append(_Parameter(inline.values, DType.UINT64))
            return header
        if dtype and dtype.is_inexact and operand.shape:
            self.parameters.append(_Parameter(inline.values, dtype))
            return *header, inline.has_shape
        values = inline.values
        content = values.tolist() if values.dtype.hasobject else values.tobytes()
        return *header, inline.has_shape, inline.has_bools, values.dtype.char, content

    def _ref(self, ref: str | None) -> int | str | None:
        return self._positions.get(ref or "", ref)
