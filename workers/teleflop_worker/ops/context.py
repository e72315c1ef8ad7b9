"""All the state of one run of a job. Backends and bound plans hold none, so jobs can share them."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from teleflop.errors import TeleflopError
from teleflop.jobs import JobWarning
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.recorder import Unrecordable
from teleflop_worker.ops.diagnostics import Diagnostics
from teleflop_worker.ops.draws import DrawHistory

_AHEAD_MICROSECONDS = 2000


class Replay(NamedTuple):
    """The passes that a recording will stand for."""

    indices: Array = None
    """On the device: those of the recorded passes, in the replay that is running."""
    first: int = 0
    passes: int = 1
    draws: Mapping[str, int] = {}
    """How often each random step runs in one pass."""


@dataclass(slots=True)
class Frame:
    """A loop that is under way."""

    loop: str
    stacks: dict[str, Any]
    passes: int = 0
    """Those that are complete."""
    made: Collection[str] = ()
    """The values that each pass makes anew."""
    casts: Collection[str] = ()
    """The values that are made again if they are missing."""


class Checkpointer(Protocol):
    is_due: bool

    def take(self, context: "Context", draws: Mapping[str, DrawHistory]) -> None:
        """At the end of a pass of the innermost loop, which has not met its `until`."""


class Context:
    """`progress` is told the fraction done, between steps and passes. Other jobs may run in it."""

    def __init__(
        self, backend: Backend, progress: Callable[[float], None] = lambda fraction: None
    ) -> None:
        self.backend, self._progress = backend, progress
        self._fraction, self._queued = 0.0, 0
        self.step_share = 1.0
        """Of the job's progress, for each step outside a loop."""
        self._earlier: Callable[[], None] = lambda: None
        self.values: dict[str, Any] = {}
        """The values that are live, by their names in the plan."""
        self.diagnostics = Diagnostics(backend.download)
        self.bigint = backend.integers()
        self.draws: defaultdict[str, DrawHistory] = defaultdict(DrawHistory)
        self.replay: Replay | None = None
        """Set where steps are being recorded rather than run."""
        self.frames: tuple[Frame, ...] = ()
        """From the outermost."""
        self.checkpoints: Checkpointer | None = None
        self.growth_limit: int | None = None
        """The plan's."""
        self._flags: dict[str, tuple[Array, Callable[[NDArray[Any]], None]]] = {}

    def progress(self, fraction: float | None = None) -> None:
        """Without a fraction, the last one stands."""
        if not self.replay:
            self._fraction = self._fraction if fraction is None else fraction
            self._progress(self._fraction)

    def step_progress(self, fraction: float) -> None:
        """A long step's Progress. It waits for the piece of work before the last."""
        if not self.replay:
            self.pace(_AHEAD_MICROSECONDS)
            self._progress(self._fraction + (0 if self.frames else fraction * self.step_share))

    def pace(self, microseconds: int) -> None:
        """Told of queued work, it keeps the host only a little ahead, so a turn can end soon."""
        self._queued += microseconds
        if self._queued >= _AHEAD_MICROSECONDS and not self.replay:
            earlier, self._earlier, self._queued = self._earlier, self.backend.fence(), 0
            earlier()

    def for_recording(self, replay: Replay) -> Self:
        """A copy that can be thrown away. It raises the same flags on the device."""
        other = copy.copy(self)
        other.replay, other.values, other.checkpoints = replay, dict(self.values), None
        other.draws = copy.deepcopy(self.draws)
        other.diagnostics = Diagnostics(self.backend.download)
        return other

    def require_no_checks(self) -> None:
        """Of a recording: each replay would overwrite what a deferred check has yet to see."""
        if self.diagnostics.has_checks:
            raise Unrecordable("A step has a check that is not a flag.")

    def draw_history(self) -> DrawHistory:
        """What the running step has drawn in earlier passes."""
        return self.draws[self.diagnostics.step]

    def flag(self, error: TeleflopError) -> Array:
        """A bool on the device. If a kernel sets it, the job fails with `error` before it ends."""

        def check(is_set: NDArray[Any]) -> None:
            if is_set:
                raise copy.copy(error)  # With a traceback it would keep this context alive.

        step = self.diagnostics.step
        if not self.replay:
            if step not in self._flags:
                self._flags[step] = self.backend.upload(np.array(False)), check
            self.diagnostics.check_later(*self._flags[step])
        return self._flags[step][0]

    def check_flags(self) -> None:
        """Wait for the device, and raise the error of a flag that a replay has set."""
        for self.diagnostics.step, flag in self._flags.items():  # noqa: B020
            self.diagnostics.check_later(*flag)
        self.diagnostics.run_checks()

    def finish(self) -> list[JobWarning]:
        """Run the deferred checks, which may raise, and give the warnings."""
        self.bigint.verify()
        self.diagnostics.run_checks()
        return self.diagnostics.warnings()
