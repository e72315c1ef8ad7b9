"""Replays a stretch of small pure nodes, once it has come a few times with inputs of one layout.

That serves a plan that comes again, and the parts of a loop that cannot be recorded as a whole.
The recording has arrays of its own, so small inputs are copied in and all outputs are copied out.
A large input is read where it lies, and a scalar on the host is built into the recording.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache

from teleflop.arrays import DENSE
from teleflop.graph import Node
from teleflop_worker.backends.interface import Array
from teleflop_worker.backends.recorder import Recorder, Unrecordable
from teleflop_worker.ops import waits
from teleflop_worker.ops.context import Context, Replay
from teleflop_worker.runtime.arguments import Call

LEAST_NODES = 6
"""Fewer are launched sooner than their inputs and outputs are copied."""

_SMALL_BYTES = 2**20
_MAX_BYTES = 2**24  # that one recording holds
_RECORD_AT = 3  # the time that it comes
_MAX_LAYOUTS = 8


def fits_a_stretch(node: Node) -> bool:
    return (
        node.is_pure
        and not (node.warnings or waits(node))
        and all(spec.nbytes <= _SMALL_BYTES and spec.nnz is None for spec in node.outputs.values())
        and all(
            each.kind is DENSE and not each.value.endswith("/index")
            for each in node.arguments.values()
        )
    )


class Stretch:
    def __init__(self, recorder: Recorder, nodes: Sequence[Node], calls: Sequence[Call]) -> None:
        self._recorder, self._calls = recorder, calls
        made = dict.fromkeys(value for node in nodes for value in node.values())
        read = dict.fromkeys(each.value for node in nodes for each in node.arguments.values())
        freed = {value for node in nodes for value in node.frees}
        self._inputs = [value for value in read if value not in made]
        self._outputs = [value for value in made if value not in freed]
        self._frees = [value for value in self._inputs if value in freed]
        self._seen = LRUCache[Hashable, int](_MAX_LAYOUTS)

    def __call__(self, context: Context) -> None:
        values = context.values
        recorded = None if context.replay else self._recorded(context)
        if recorded is None:
            for call in self._calls:
                call(context)
            return
        replay, inputs, outputs = recorded
        self._recorder.copy([(values[name], own) for name, own in inputs.items()])
        replay()
        made = {name: context.backend.xp.empty_like(own) for name, own in outputs.items()}
        self._recorder.copy([(own, made[name]) for name, own in outputs.items()])
        values.update(made)
        for key in self._frees:
            del values[key]

    def _recorded(self, context: Context) -> Any:
        layout = tuple([_layout(context, context.values[name]) for name in self._inputs])
        if recorded := self._recorder.kept.get((self, layout)):
            return recorded[1:]
        self._seen[layout] = times = self._seen.get(layout, 0) + 1
        if times != _RECORD_AT:
            return None
        try:
            recorded = self._record(context)
        except Unrecordable:
            return None
        self._recorder.kept[self, layout] = recorded
        del self._seen[layout]
        return recorded[1:]

    def _record(self, context: Context) -> tuple[Any, ...]:
        given = {name: context.values[name] for name in self._inputs}
        empty_like = context.backend.xp.empty_like
        inputs = {name: empty_like(each) for name, each in given.items() if _is_copied(each)}
        outputs: dict[str, Array] = {}

        def work() -> None:
            inner = Context(context.backend)
            inner.replay, inner.values = Replay(), given | inputs
            for call in self._calls:
                call(inner)
            outputs.update({name: inner.values[name] for name in self._outputs})

        replay, nbytes = self._recorder.record(work)
        nbytes += sum(each.nbytes for each in inputs.values())
        if nbytes > _MAX_BYTES:
            raise Unrecordable("It would hold too much memory.")
        return nbytes, replay, inputs, outputs


def _is_copied(value: Any) -> bool:
    return not _is_host_scalar(value) and value.nbytes <= _SMALL_BYTES


def _is_host_scalar(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.ndim


def _layout(context: Context, value: Any) -> Hashable:
    if _is_host_scalar(value):
        return value.tobytes()  # type: ignore[no-any-return]
    place = 0 if value.nbytes <= _SMALL_BYTES else context.backend.address(value)
    return place, value.flags.c_contiguous
