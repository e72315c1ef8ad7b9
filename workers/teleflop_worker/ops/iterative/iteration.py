"""Repeats a traced pass until it sets `until`: on a GPU from a recording that later jobs reuse."""

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.recorder import Handover, Recorder, Unrecordable, in_stretches
from teleflop_worker.ops.iterative.programs import Program, Values, program
from teleflop_worker.ops.iterative.tracing import Function, Operator


class Iteration:
    """A pass assigns the next state. Pass i also leaves, as row i, each value that has a stack.

    Every run has the same Operators, dtypes and shapes. Copy from `state` what must outlast a run.
    """

    def __init__(self, backend: Backend, step: Function, stacks: Mapping[str, Array] = {}) -> None:
        self._backend, self._step, self._stacks = backend, step, stacks
        self._key: Hashable = None
        self._recording: _Recording | None = None
        self.state: dict[str, Any] = {}

    def run(self, start: Values, most: int) -> Iterator[int]:
        """Yields how many passes have run, after each stretch of some milliseconds."""
        self.state, self._passes = dict(start), 0
        del start
        self._program = program(self._backend, self._step, self.state)
        if self._backend.recorder and not self._key:
            self._prepare(self._backend.recorder)
        if recording := self._recording:
            recording.load(self.state)
            self.state |= recording.state
        run = recording.replay if recording else self._one_by_one
        return (passes for passes, _ in in_stretches(run, 0, most))

    def close(self) -> None:
        """Only now may another job have the recording, though it may have run between stretches."""
        recorder, recording = self._backend.recorder, self._recording
        if recorder and recording and recording.nbytes <= recorder.kept.maxsize:
            recorder.kept[self._key] = recording.nbytes, recording

    def _prepare(self, recorder: Recorder) -> None:
        operators = _operators(self._program, self.state).values()
        stacks = map(self._backend.address, self._stacks.values())
        self._key = self._program, *(each.identity for each in operators), *stacks
        if kept := recorder.kept.pop(self._key, None):
            self._recording = kept[1]
            return
        self._program(self.state)  # which compiles its kernels, and prepares its matrices
        with contextlib.suppress(Unrecordable):
            self._recording = _Recording(
                self._backend, recorder, self._program, self.state, self._stacks
            )

    def _one_by_one(self, stop: int) -> tuple[int, bool]:
        is_met = False
        while self._passes < stop and not is_met:
            self.state |= self._program(self.state)
            for name, stack in self._stacks.items():
                stack[self._passes] = self.state[name]
            self._passes += 1
            is_met = bool(self._backend.download(self.state["until"]))
        return self._passes, is_met


class _Recording:
    """It has arrays of its own for the state. A pass updates the vectors there in place where it
    can, and the handover copies the rest."""

    def __init__(
        self,
        backend: Backend,
        recorder: Recorder,
        one_pass: Program,
        start: Values,
        stacks: Mapping[str, Array],
    ) -> None:
        operators = _operators(one_pass, start)
        self._backend, self._recorder = backend, recorder
        self._read = [name for name in one_pass.inputs if name not in operators]
        specs = {name: one_pass.inputs[name] for name in self._read}
        assert all(specs.setdefault(name, x) == x for name, x in one_pass.outputs.items())
        self.state = {name: backend.xp.empty(x.shape, x.dtype.numpy) for name, x in specs.items()}
        # The values within a pass take about as much as its state.
        self.nbytes = 2 * sum(each.nbytes for each in specs.values())
        self.nbytes += sum(each.nbytes for each in operators.values())

        def work(indices: Array) -> Handover:
            self._index = indices
            made = one_pass(self.state | operators, in_place=True)
            copies = [
                (x, self.state[name]) for name, x in made.items() if x is not self.state[name]
            ]
            rows = [(made[name], stack, 0) for name, stack in stacks.items()]
            return Handover(copies, rows, made["until"])

        self.replay = recorder.record_passes(work, 0, 1, has_until=True)

    def load(self, start: Values) -> None:
        on_device = self._backend.on_device
        self._recorder.copy([(on_device(start[name]), self.state[name]) for name in self._read])
        self._index.fill(0)


def _operators(one_pass: Program, values: Values) -> dict[str, Operator]:
    return {name: values[name] for name in one_pass.inputs if isinstance(values[name], Operator)}
