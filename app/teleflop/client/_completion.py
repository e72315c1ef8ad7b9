"""Gives jobs in the order in which they end."""

import contextlib
import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any

from teleflop.client._job import Job
from teleflop.client._threads import SLICE_SECONDS


class Unfinished:
    """Some jobs, from which each is taken as it ends."""

    def __init__(self) -> None:
        self.jobs: dict[Future[Any], Job] = {}
        self._ended: SimpleQueue[Future[Any]] = SimpleQueue()

    def add(self, job: Job) -> None:
        self.jobs[future := job._watched()] = job
        future.add_done_callback(self._ended.put)

    def has_ended(self) -> bool:
        return not self._ended.empty()

    def take(self, deadline: float = math.inf) -> tuple[Job, BaseException | None]:
        """The next job, with the error if its end could not be learnt."""
        while True:
            left = deadline - time.monotonic()
            with contextlib.suppress(Empty):
                future = self._ended.get(timeout=min(max(left, 0), SLICE_SECONDS))
                job = self.jobs.pop(future)
                if not (error := future.exception()) and future.result():
                    job._update(future.result())
                return job, error
            if left <= 0:
                raise TimeoutError(f"{len(self.jobs)} of the jobs have not ended in time.")

    def close(self) -> None:
        """Stop waiting. The jobs go on."""
        for future in self.jobs:
            future.cancel()


def as_completed(jobs: Iterable[Job], timeout: float | None = None) -> Iterator[Job]:
    """Each job as it ends, however it ends, like `concurrent.futures.as_completed`.

    `timeout` seconds after this call it raises TimeoutError, and the jobs go on.
    """
    distinct = list(dict.fromkeys(jobs))
    if strangers := [each for each in distinct if not isinstance(each, Job)]:
        raise TypeError(
            f"as_completed takes the Jobs of submit, not {type(strangers[0]).__name__}."
        )
    return _as_completed(distinct, time.monotonic() + (math.inf if timeout is None else timeout))


def _as_completed(jobs: list[Job], deadline: float) -> Iterator[Job]:
    with contextlib.closing(Unfinished()) as unfinished:
        for job in jobs:
            unfinished.add(job)
        while unfinished.jobs:
            job, error = unfinished.take(deadline)
            if error:
                raise error
            yield job
