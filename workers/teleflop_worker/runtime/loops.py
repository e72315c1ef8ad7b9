"""Runs the passes of a loop: the first few one by one, and then from a recording if it can.

To read `until` after every pass would leave the device idle while the next pass is being queued.
So the pure nodes that open that pass run first, and are thrown away if the loop turns out to have
ended. Arrays never change and the state is replaced only afterwards, so nothing of them is seen.
"""

import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from operator import itemgetter
from typing import Any, cast

import numpy as np

from teleflop.errors import TeleflopError
from teleflop_worker.backends.interface import Backend
from teleflop_worker.backends.recorder import Recorder, Unrecordable
from teleflop_worker.ops.context import Context, Frame
from teleflop_worker.runtime.arguments import Call, Scope, fetcher
from teleflop_worker.runtime.kinds import ON_DEVICE, Stack, new_stacks
from teleflop_worker.runtime.replays import Body, LoopReplay, can_replay

_SHORT_PASS_SECONDS = 0.002
"""A longer pass gains little from being begun early, and would be a loss to throw away."""

_RECORD_AFTER = (2, 32)
"""Passes. They compile kernels and make plans, and the lengths of big integers settle in them."""

Report = Callable[[int], None]
"""Is told how many passes have run."""


class BoundLoop:
    """`calls` run one pass, and each comes with whether it is pure."""

    def __init__(
        self,
        backend: Backend,
        scope: Scope,
        calls: Sequence[tuple[bool, Call]],
        recorder: Recorder | None,
    ) -> None:
        node, loop, path = scope.node, scope.loop, scope.path
        self._start = {name: fetcher(backend, a) for name, a in node.arguments.items()}
        following = {name: fetcher(backend, a, scope) for name, a in loop.next.items()}
        self._body = Body(scope, [call for _, call in calls], following)
        self._early = len(list(takewhile(itemgetter(0), calls)))
        self._uses_index = any(argument.value == scope.index for argument in node.uses())
        self._frees = [*scope.made, *scope.casts, scope.index, *node.frees]
        self._node, self._loop, self._path = node, loop, path
        self.id = node.id
        self._recorder = recorder if recorder and can_replay(node) else None
        read = (each for inner in loop.nodes for each in inner.uses())
        self._measured = {a.value: a.kind for a in read if a.value not in scope.changing}

    def __call__(
        self, context: Context, done: float = 0, share: float = 0, resumed: Sequence[Frame] = ()
    ) -> None:
        """An outermost loop is a `share` of its job, of which a fraction is `done` before it.

        `resumed` is where a checkpoint has left this loop, and then those inside it.
        """
        values, node, path, scope = context.values, self._node, self._path, self._body.scope
        if resumed:
            stacks, passes = resumed[0].stacks, resumed[0].passes
        else:
            values.update({path + name: fetch(context) for name, fetch in self._start.items()})
            stacks, passes = new_stacks(context, node), 0
        frame, outer = Frame(node.id, stacks, passes, scope.made, scope.casts), context.frames

        def report(passes: int) -> None:
            frame.passes = passes
            context.progress(done + share * passes / self._loop.times if share else None)

        context.frames, is_met = (*outer, frame), False
        if inner := resumed[1:]:
            calls = self._body.calls[position_of(inner[0], self._body.calls) :]
            rest: list[Call] = [partial(cast(BoundLoop, calls[0]), resumed=inner), *calls[1:]]
            passes, is_met = self._one_by_one(
                context, stacks, range(passes, passes + 1), report, rest
            )
        if not is_met:
            passes, is_met = self._run(context, stacks, passes, report)
        context.frames = outer
        context.diagnostics.step = node.id
        if self._loop.until and passes and not is_met:
            detail = f"until was still false after {passes} passes."
            context.diagnostics.warn("not_converged", detail)
        for warning in node.warnings.items() if passes > 1 else ():
            context.diagnostics.warn(*warning)
        values.update({f"{node.id}.{name}": values.pop(path + name) for name in self._start})
        values.update({f"{node.id}.{name}": each.first(passes) for name, each in stacks.items()})
        stacks.clear()  # A resumed frame outlives the loop.
        values[f"{node.id}.iterations"] = np.array(passes, np.int64)
        for key in self._frees:
            values.pop(key, None)

    def _run(
        self, context: Context, stacks: dict[str, Stack], first: int, report: Report
    ) -> tuple[int, bool]:
        """How many passes have run, and whether `until` is met."""
        times, recorder, index = self._loop.times, self._recorder, first
        if not recorder or context.replay:
            return self._one_by_one(context, stacks, range(first, times), report)
        for name, kind in self._measured.items():
            if name in context.values:
                ON_DEVICE[kind].measure(context, context.values[name])
        for stop in (first + passes for passes in _RECORD_AFTER):
            if not index <= stop < times:
                break
            index, is_met = self._one_by_one(context, stacks, range(index, stop), report)
            if not is_met:
                with contextlib.suppress(Unrecordable):
                    replay = LoopReplay(recorder, context, self._body, stacks, index)
                    index, is_met = replay.run(report)
                    del replay  # and its memory
            if is_met:
                return index, True
        return self._one_by_one(context, stacks, range(index, times), report)

    def _one_by_one(
        self,
        context: Context,
        stacks: dict[str, Stack],
        passes: range,
        report: Report,
        rest: Sequence[Call] = (),
    ) -> tuple[int, bool]:
        """`rest` is what is left of a single pass that has begun."""
        values, loop, body = context.values, self._loop, self._body
        calls, checkpoints = rest or body.calls, context.checkpoints
        until, early, started = None, 0, time.perf_counter()
        for index in passes:
            if self._uses_index:
                values[body.scope.index] = np.array(index, np.int64)
            try:
                for call in calls[:early]:
                    call(context)
            except (TeleflopError, MemoryError):
                if _is_true(until):
                    return index, True
                raise
            if _is_true(until):
                return index, True
            for call in calls[early:]:
                call(context)
            for name, stack in stacks.items():
                stack.put(index, values[loop.collect[name].value])
            if loop.until:
                until = context.backend.download_later(values[loop.until.value])
                before, started = started, time.perf_counter()
                # Only from the second pass on does that time include a wait for the device.
                is_short = index > passes.start and started - before < _SHORT_PASS_SECONDS
                early = self._early if is_short else 0
            body.replace_state(context)
            report(index + 1)
            if checkpoints and checkpoints.is_due:
                if _is_true(until):
                    return index + 1, True
                until = None
                checkpoints.take(context, context.draws)
        return passes.stop, _is_true(until)


def position_of(frame: Frame, calls: Sequence[Call]) -> int:
    return [isinstance(call, BoundLoop) and call.id for call in calls].index(frame.loop)


def _is_true(download: Callable[[], Any] | None) -> bool:
    return download is not None and abs(download().item()) > 0  # NaN is not.
