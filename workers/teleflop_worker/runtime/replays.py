"""Records a few passes of a loop, and replays them for the rest.

The recording reads the state from arrays of its own, and ends by copying the new state into them.
It holds as many passes as make that copy and its launch negligible, or one if the loop has `until`.
"""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from teleflop.arrays import DENSE
from teleflop.graph import Node
from teleflop.ops import CATALOGUE
from teleflop_worker.backends.interface import Array
from teleflop_worker.backends.recorder import Handover, Recorder, Unrecordable, in_stretches
from teleflop_worker.ops import waits
from teleflop_worker.ops.arrays.elementwise import evaluate
from teleflop_worker.ops.context import Context, Replay
from teleflop_worker.ops.draws import DrawHistory
from teleflop_worker.runtime.arguments import Call, Fetch, Scope
from teleflop_worker.runtime.kinds import ON_DEVICE, Stack

_MAX_PASSES, _USUAL_NODES, _MAX_NODES = 32, 256, 2048  # in one recording
_LEAST_REPLAYS = 8
_MAX_COPIED_BYTES = 2**22
"""For each pass. A pass over a larger state is long enough for the host to keep ahead of it."""


class Body(NamedTuple):
    """One pass of a loop."""

    scope: Scope
    calls: Sequence[Call]
    following: Mapping[str, Fetch]
    """The state of the next pass, by name."""

    def replace_state(self, context: Context) -> None:
        path = self.scope.path
        context.values.update([(path + k, fetch(context)) for k, fetch in self.following.items()])


def can_replay(node: Node) -> bool:
    """Whether a loop is worth trying. Only a try shows that no step wants a value on the host."""
    assert node.loop
    runs = list(_runs(node.loop.nodes))
    return (
        node.loop.times > _LEAST_REPLAYS
        and sum(times for _, times in runs) <= _MAX_NODES
        and not any(each.loop.until if each.loop else waits(each) for each, _ in runs)
        and all(
            each.outputs[name].kind is DENSE
            for each in (node, *(inner for inner, _ in runs))
            for name in (each.loop.collect if each.loop else ())
        )
    )


def _runs(nodes: list[Node], times: int = 1) -> Iterator[tuple[Node, int]]:
    """Every node, and how often it runs."""
    for node in nodes:
        yield node, times
        if node.loop:
            yield from _runs(node.loop.nodes, times * node.loop.times)


class LoopReplay:
    """The passes from `first` on. Raises Unrecordable, and the loop can then go on as it was."""

    def __init__(
        self, recorder: Recorder, context: Context, body: Body, stacks: dict[str, Stack], first: int
    ) -> None:
        self._context, self._body, self._stacks, self._first = context, body, stacks, first
        scope, values = body.scope, context.values
        runs, self._left = list(_runs(scope.loop.nodes)), scope.loop.times - first
        draws = (run for run in runs if run[0].op in CATALOGUE and CATALOGUE[run[0].op].draws)
        self._draws = Counter({node.id: times for node, times in draws})
        specs = scope.node.outputs
        self._kinds = {scope.path + name: ON_DEVICE[specs[name].kind] for name in body.following}

        most = max(1, _USUAL_NODES // max(1, sum(times for _, times in runs)))
        most = 1 if scope.loop.until else min(most, _MAX_PASSES)
        self._passes = min(most, self._left // _LEAST_REPLAYS)
        copied = sum(values[key].nbytes for key in self._kinds)
        if not self._passes or copied > self._passes * _MAX_COPIED_BYTES:
            raise Unrecordable("It would gain nothing.")

        for key in scope.made:
            values.pop(key, None)
        self._state: dict[str, Array] = {}
        for key, kind in self._kinds.items():
            self._state[key] = kind.memory(context, values[key]).copy("K")
            values[key] = kind.holding(self._state[key], values[key])
        has_until = scope.loop.until is not None
        self._replay = recorder.record_passes(self._work, first, self._passes, has_until=has_until)

    def run(self, report: Callable[[int], None]) -> tuple[int, bool]:
        """How many passes have run in all, and whether `until` is met. A few may be left."""
        index, is_met = self._first, False
        end = index + self._left - self._left % self._passes
        for index, is_met in in_stretches(self._replay, self._first, end, self._passes):
            self._context.check_flags()
            report(index)
            if (checkpoints := self._context.checkpoints) and checkpoints.is_due and not is_met:
                draws = copy.deepcopy(self._context.draws)
                self._skip(draws, index)
                checkpoints.take(self._context, draws)
                self._hold_state(self._context)  # What reading it has cached will soon be stale.
        self._skip(self._context.draws, index)
        return index, is_met

    def _skip(self, draws: Mapping[str, DrawHistory], index: int) -> None:
        for step, times in self._draws.items():
            draws[step].skip(times * (index - self._first))

    def _hold_state(self, context: Context) -> None:
        for key, kind in self._kinds.items():
            context.values[key] = kind.holding(self._state[key], context.values[key])

    def _work(self, indices: Array) -> Handover:
        outer, body, loop = self._context, self._body, self._body.scope.loop
        context = outer.for_recording(Replay(indices, self._first, self._left, self._draws))
        backend, values, rows, until = context.backend, context.values, [], None
        self._hold_state(context)
        for position in range(self._passes):
            values[body.scope.index] = indices[position, ...]
            for call in body.calls:
                call(context)
            for name, stack in self._stacks.items():
                row = backend.on_device(values[loop.collect[name].value])
                rows.append((self._apart(row, "C"), stack.rows, position))
            if loop.until:
                until = backend.on_device(values[loop.until.value])
                is_bool = until.dtype == np.bool
                until = until if is_bool else evaluate(backend, "(x != 0) & (x == x)", x=until)
                until = self._apart(until, "C")
            body.replace_state(context)
        context.require_no_checks()
        copies = []
        for key, kind in self._kinds.items():
            if kind.form(values[key]) != kind.form(outer.values[key]):
                raise Unrecordable("The state has not settled.")
            order = "C" if self._state[key].flags.c_contiguous else "F"
            copies.append((self._apart(kind.memory(context, values[key]), order), self._state[key]))
        return Handover(copies, rows, until)

    def _apart(self, array: Array, order: str) -> Array:
        """In this order, and in none of the memory that the handover writes."""
        address = self._context.backend.address
        start = address(array)
        is_state = any(0 <= start - address(each) < each.nbytes for each in self._state.values())
        is_ordered = array.flags.c_contiguous if order == "C" else array.flags.f_contiguous
        return array if is_ordered and not is_state else array.copy(order)
