"""Several jobs in one thread. Each has a stack of its own, and runs until it gives way."""

import contextvars
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from greenlet import getcurrent, greenlet

from teleflop.db.client import BlockingPop

T = TypeVar("T")

_LEAST_SECONDS, _FIRST_SECONDS, _USUAL_SECONDS = 0.005, 0.02, 0.1
"""Of a turn: before a nudge may end it, a job's first, and any later one."""
_LISTEN_SECONDS = 0.001


class Turns(Generic[T]):
    def __init__(self, nudges: BlockingPop) -> None:
        self._nudges = nudges
        self._paused: dict[str, greenlet] = {}
        self._ends = self._listens = 0.0

    def __bool__(self) -> bool:
        """Whether any job is paused."""
        return bool(self._paused)

    def run(self, job_id: str, work: Callable[[], T]) -> T | None:
        """Start the work, or go on with it. None means that it has paused."""
        if task := self._paused.pop(job_id, None):
            self._nudges.start()
            self.extend()
        else:
            task = greenlet(work)
            task.gr_context = contextvars.copy_context()  # NumPy keeps its error modes there.
            self._ends = self._listens = time.monotonic() + _FIRST_SECONDS
        result: T | None = task.switch()
        if not task.dead:
            self._paused[job_id] = task
        return result

    def drop(self, job_id: str) -> None:
        """Unwind a job, if it is paused, so that its memory is freed."""
        task = self._paused.pop(job_id, None)
        if task:
            task.throw()

    def is_over(self) -> bool:
        """Whether the running job should ask whose turn it is."""
        if (now := time.monotonic()) < self._listens:
            return False
        self._listens = now + _LISTEN_SECONDS
        return now >= self._ends or self._nudges.has_popped()

    def extend(self) -> None:
        now = time.monotonic()
        self._listens, self._ends = now + _LEAST_SECONDS, now + _USUAL_SECONDS

    def pause(self) -> None:
        """From within the running job. It returns when that is run again."""
        parent = getcurrent().parent
        assert parent is not None
        parent.switch(None)
