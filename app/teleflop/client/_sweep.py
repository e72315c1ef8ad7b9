"""Runs a job for each of many items, a window of them at a time."""

import contextlib
import copy
import time
import warnings
from collections.abc import Callable, Iterable, Sized
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any

from teleflop.client._completion import Unfinished
from teleflop.client._http import Http
from teleflop.client._job import Job, of_job
from teleflop.client._progress import progress
from teleflop.client._requests import freeing_quota
from teleflop.errors import QuotaExceeded, TeleflopError, TeleflopWarning, Unauthorized, Unavailable

_WINDOW = 100  # unfinished jobs: enough to keep the workers busy, and few to cancel
_QUOTA_SECONDS = 0.5
_CANCEL_SECONDS = 3
_NAMED_FAILURES = 3


class Sweep:
    def __init__(self, http: Http, submit: Callable[[Any], Job], *, keeps_jobs: bool) -> None:
        self._http, self._submit, self._keeps_jobs = http, submit, keeps_jobs
        self._unfinished, self._window = Unfinished(), float(_WINDOW)
        self._places: dict[Job, int] = {}
        self._results: list[Any] = []
        self._failed: list[int] = []
        self._outage: TeleflopError | None = None

    def run(self, op: str, items: Iterable[Any]) -> list[Any]:
        total = len(items) if isinstance(items, Sized) else None
        try:
            with progress(op, total, in_bytes=False) as self._report:
                self._title = f"{op}: {{:,}}{'' if total is None else f' of {total:,}'} done"
                for item in items:
                    self._start(item)
                    while len(self._places) >= self._window or self._unfinished.has_ended():
                        self._collect()
                while self._places:
                    self._collect()
        except BaseException as cause:
            self._cancel(cause)
            raise
        if self._failed:
            warnings.warn(TeleflopWarning(self._failures(), "failed_items"), stacklevel=3)
        return self._results

    def _start(self, item: Any) -> None:
        place = len(self._results)
        self._results.append(None)
        if self._outage:  # Each item would wait it out again.
            return self._fail(place, self._outage)
        try:
            job = self._within_quota(item)
        except (TeleflopError, TypeError, ValueError, OSError) as error:
            if isinstance(error, Unavailable | Unauthorized):
                self._outage = error
            return self._fail(place, error)
        self._places[job] = place
        return self._unfinished.add(job)

    def _within_quota(self, item: Any) -> Job:
        """Our own jobs make room as they end. So do others' queued jobs, but not their bytes."""
        while True:
            try:
                return freeing_quota(self._http, lambda: self._submit(item))
            except QuotaExceeded as error:
                self._http.threads.close()  # What was uploaded for it is being deleted.
                if self._places:
                    self._window = len(self._places)
                    self._collect()
                elif error.members.get("quota") == "jobs" and error.members.get("limit"):
                    time.sleep(_QUOTA_SECONDS)
                else:
                    raise

    def _collect(self) -> None:
        job, failure = self._unfinished.take()
        place = self._places.pop(job)
        self._window = min(self._window + 1 / self._window, _WINDOW)
        try:
            if isinstance(failure, TeleflopError):  # All that were awaited have the same one.
                raise of_job(copy.copy(failure), job.id)
            if failure:
                raise failure
            self._results[place] = job.result()
        except TeleflopError as error:
            error.job_id = job.id
            return self._fail(place, error)
        if not self._keeps_jobs:
            self._release(job)
        return self._show()

    def _release(self, job: Job) -> None:
        """As after a call. It is not left to the background, since the next item needs the room."""
        if all(output._inline_values() is not None for output in job.outputs.values()):
            self._http.fetched_jobs.append(job.id)
        else:
            with contextlib.suppress(TeleflopError):  # It then expires.
                job.delete()

    def _fail(self, place: int, error: BaseException) -> None:
        self._results[place] = error
        self._failed.append(place)
        self._show()

    def _show(self) -> None:
        done = len(self._results) - len(self._places)
        failed = f", {len(self._failed):,} failed" if self._failed else ""
        self._report(done, self._title.format(done) + failed)

    def _failures(self) -> str:
        first = sorted(self._failed)[:_NAMED_FAILURES]
        return (
            f"{len(self._failed)} of {len(self._results)} items failed, and have their exceptions "
            f"in place of results.{''.join(f' Item {n}: {self._results[n]}' for n in first)}"
        )

    def _cancel(self, cause: BaseException) -> None:
        """It goes on for as long as the service keeps answering."""
        self._unfinished.close()
        cancels = [self._http.threads.submit(job.cancel) for job in self._places]
        left = set(cancels)
        while done := wait(left, _CANCEL_SECONDS, FIRST_COMPLETED).done:
            left -= done
        if missed := sum(each in left or each.exception() is not None for each in cancels):
            cause.add_note(f"{missed} of the jobs could not be cancelled, and may still run.")
