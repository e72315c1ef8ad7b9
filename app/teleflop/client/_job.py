"""The handle of a job: waiting for it, and its result."""

import contextlib
import time
import warnings
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Self

from teleflop.client._connection import with_member
from teleflop.client._deadlines import Overdue, cleaning_up, within
from teleflop.client._http import Http
from teleflop.client._ops import as_returned
from teleflop.client._remote_array import RemoteArray
from teleflop.client._watcher import watch
from teleflop.errors import Cancelled, TeleflopError, TeleflopWarning
from teleflop.jobs import Status

LONGEST_WAIT = 25  # Proxies commonly give up on a reply after 30 or 60 s.


def of_job(error: TeleflopError, job_id: str) -> TeleflopError:
    """Name the job in an error, so that the caller can come back for its result."""
    error.job_id = job_id
    if job_id not in error.detail:
        error.detail += f" The job is {job_id}."
        error.args = (error.detail,)
    return error


@contextlib.contextmanager
def cancelled_by_ctrl_c(job: "Job") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        with cleaning_up(interrupt, f"{job.id} could not be cancelled, and may still run."):
            job.cancel()
        raise


class Job:
    """A job, as it stood when it was last asked about."""

    id: str
    op: str
    label: str | None = None
    status: str
    """queued, running, succeeded, failed or cancelled."""
    device: str
    device_name: str | None
    worker: str | None
    """The name of the worker that took it."""
    attempts: int
    progress: float
    timings: dict[str, float]
    outputs: dict[str, RemoteArray]
    error: TeleflopError | None
    webhook: dict[str, Any] | None = None
    """How its delivery stands, as GET /v1/jobs/{id} describes it."""

    def __init__(self, http: Http, fields: Mapping[str, Any]) -> None:
        self._http = http
        self._update(fields)

    def __repr__(self) -> str:
        name = self.op if self.label is None else f"{self.op} {self.label!r}"
        text = f"{name} {self.status} on {self.device_name or self.device}"
        if self.status == Status.RUNNING:
            text += f", {self.progress:.0%}"
        elif self.status == Status.SUCCEEDED:
            text += f" in {self.timings['compute_ms']:.2f} ms; outputs: {', '.join(self.outputs)}"
        elif self.error:
            text += f"; {self.error.code}: {self.error.detail}"
        return f"<Job {self.id}: {text}>"

    def refresh(self) -> Self:
        """Ask how the job stands now."""
        return self._poll(0)

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until the job has succeeded. If it fails, raise the exception of its code.

        After `timeout` seconds this raises TimeoutError, and the job goes on.
        """
        if not Status(self.status).is_final:
            self._await_end(timeout)
        if self.status == Status.CANCELLED:
            raise of_job(Cancelled(f"{self.id} was cancelled."), self.id)
        if self.error:
            raise self.error
        while self._warnings:
            warning = self._warnings.pop(0)
            warnings.warn(TeleflopWarning(warning["detail"], warning["code"]), stacklevel=2)
        return self

    def done(self) -> bool:
        """Whether the job has ended by now, in any way."""
        return Status(self.status).is_final or Status(self.refresh().status).is_final

    def result(self, timeout: float | None = None) -> Any:
        """`wait`, and then give the values as the op's method or the pipeline's `run` would."""
        values = {name: each._fetched() for name, each in self.wait(timeout).outputs.items()}
        if self.op == "pipeline" and len(values) > 1:
            return tuple(values.values())
        return as_returned(values)

    def __await__(self) -> Generator[Any, None, Any]:
        """Gives the `result`. If the task that waits is cancelled, the job goes on."""
        import asyncio  # It is slow to import.

        if fields := (yield from asyncio.wrap_future(self._watched()).__await__()):
            self._update(fields)
        return (yield from asyncio.to_thread(self.result).__await__())

    def cancel(self) -> Self:
        """Stop the job, unless it has ended."""
        self._update(self._http.json("POST", f"/v1/jobs/{self.id}/cancel"))
        return self

    def delete(self) -> None:
        """Forget the job and delete its outputs, except those that are named or shared."""
        self._http.json("DELETE", f"/v1/jobs/{self.id}")

    def _watched(self) -> Future[Any]:
        """Is done once the job has ended or is gone, with any newer fields."""
        if not Status(self.status).is_final:
            return watch(self._http, self.id)
        (future := Future[Any]()).set_result(None)
        return future

    def _await_end(self, timeout: float | None) -> None:
        with within(timeout) as deadline:
            while True:
                try:
                    self._poll(min(LONGEST_WAIT, max(0, deadline - time.monotonic())))
                except Overdue as error:
                    raise TimeoutError(f"After {timeout} s: {error.detail}") from None
                if Status(self.status).is_final:
                    return
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"{self.id} is still {self.status} after {timeout} s.")

    def _poll(self, wait: float) -> Self:
        query = {"wait": round(wait, 3), "values": "base64"}
        try:
            self._update(self._http.json("GET", f"/v1/jobs/{self.id}", query))
        except TeleflopError as error:
            of_job(error, self.id)
            raise
        return self

    def _update(self, reply: Mapping[str, Any]) -> None:
        fields = with_member("timings", self._http, reply)
        self.id, self.op, self.status = fields["id"], fields["op"], fields["status"]
        self.device, self.device_name = fields["device"], fields["device_name"]
        self.attempts, self.progress = fields["attempts"], fields["progress"]
        self.timings, self.worker = fields["timings"], fields.get("worker")
        self.label, self.webhook = fields.get("label"), fields.get("webhook")
        self.outputs = {name: RemoteArray(self._http, a) for name, a in fields["outputs"].items()}
        self.error = fields["error"] and TeleflopError.from_problem(fields["error"])
        if self.error:
            self.error.job_id = self.id
        self._warnings = list(fields["warnings"])
