"""RQ's work loop, with our own claiming and finishing: stock RQ can lose a job at either."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from rq import Queue, SimpleWorker
from rq.job import Job

from teleflop.db.client import BlockingPop, RedisClient
from teleflop.db.errors import TRANSIENT, Outage
from teleflop.db.library import Command, fcall
from teleflop.errors import ArrayLost, OutOfMemory, TeleflopError, Unavailable
from teleflop.jobs import Device
from teleflop.queue.calls import ClaimedCall
from teleflop.queue.checkpoints import CheckpointRecords
from teleflop.queue.records import Report
from teleflop.queue.rq_format import plan_of, queue_names
from teleflop.queue.turns import Turns
from teleflop.storage.records import PARTS, Part, StoredArray

log = logging.getLogger(__name__)

_RETRY_SECONDS = _EVICT_SECONDS = 0.2
_SECOND = 10**6

_POLL_SECONDS = 0.05 if (os.cpu_count() or 1) >= 4 else 0
"""For how long after a job a GPU worker waits for Redis without sleeping. On a GPU host this
busy-wait alone takes a fifth off a small job's round trip, and nearly doubles the jobs a second."""


@dataclass(frozen=True)
class Claim:
    """A job in a worker's hands, with all that Redis holds of its inputs."""

    id: str
    plan: bytes
    """As JSON."""
    inputs: dict[str, StoredArray]
    """By ref, in the order in which they were submitted."""
    constants: bytes
    constant_parts: list[Part]
    """Large constants are a blob under the job's id."""
    draft: Callable[[str], None]
    """To be called with an output's ref before its parts are written."""
    give_way: Callable[[float], None]
    """Takes the fraction done, and returns once other jobs have had their turn. If this one has
    ended meanwhile, it raises what no `except Exception` catches."""
    persist: Callable[[str], None]
    """Has the runner `write` an array that is not durable, and records that."""
    keeps_outputs: bool = False
    """Whether large outputs stay on the device, and are not written."""
    should_give_way: Callable[[], bool] = lambda: False
    """May be asked as often as one likes."""
    is_stopping: Callable[[], bool] = lambda: False
    """After `give_way`, whether the worker has only seconds left."""
    checkpoints: CheckpointRecords | None = None
    call: ClaimedCall | None = None


Outcome = tuple[Report, Sequence[StoredArray]]


class JobRunner(Protocol):
    def perform(self, claim: Claim) -> Outcome: ...

    def settle(self) -> None:
        """Wait for the outputs that were still on their way when `perform` gave them."""

    def resident(self) -> Sequence[str]:
        """The refs of the arrays that it keeps."""

    def forget(self, refs: Iterable[str]) -> None: ...

    def write(self, ref: str) -> StoredArray:
        """Write the parts of an array that only it has. Raises ArrayLost if it has no such one."""

    def trim(self, persist: Callable[[str], None]) -> None:
        """Give back all the memory that no paused job needs."""

    def take_counts(self) -> dict[str, int]:
        """What it has counted since it was last asked."""


class LeasedWorker(SimpleWorker):
    """Runs job after job in one process, so that its CUDA context stays warm."""

    def __init__(
        self,
        url: str,
        name: str,
        device: Device,
        facts: dict[str, str],
        runner: JobRunner,
        wait_for_storage: Callable[[], None] = lambda: None,
    ) -> None:
        self._wait_for_storage = wait_for_storage
        self._client = RedisClient(url)
        self._facts = facts | {"pid": str(os.getpid())}
        self._runner = runner
        self._next_eviction = self._poll_until = 0.0
        self._turns = Turns[Outcome](BlockingPop(self._client, f"tf:nudge:{name}"))
        self._poll_seconds = _POLL_SECONDS if device is Device.CUDA else 0
        self._claimed: Any = 0  # A job, or the microseconds after which to ask again.
        redis, queues = self._client.redis, queue_names(device)
        super().__init__(queues, name, connection=redis, serializer="json", prepare_for_work=False)
        self._job = Job(connection=redis, serializer="json")  # One serves all: it is slow to make.

    def bootstrap(self, *args: Any, **kwargs: Any) -> None:
        self._wait_for_storage()
        self._call("ready", fields=self._facts)

    def dequeue_job_and_maintain_ttl(self, *args: Any, **kwargs: Any) -> tuple[Job, Queue]:
        self._accept(self._claimed)
        while isinstance(self._claimed, int):
            self._evict_deleted()
            # The claim is sent behind the blocking pop, so waking costs no further round trip.
            wait = "BLPOP", f"tf:doorbell:{self.name}", max(self._claimed / 1e6, 0.01)
            self._accept(self._send(wait, fcall("claim", worker=self.name)))
        self._job.id = self._claimed[0].decode()
        return self._job, self.queues[0]

    def execute_job(self, job: Job, queue: Queue) -> None:
        try:
            outcome = self._turns.run(job.id, partial(self._perform, job, *self._claimed[1:]))
        except Unavailable as error:  # Another worker may still reach the store.
            log.warning("%s The job goes back to its queue.", error.detail, extra={"job": job.id})
            self._call("release", id=job.id, cause=error.detail)
            time.sleep(1)
            self._wait_for_storage()
            self._claimed = 0
            return
        if outcome:
            self._finish(job, *outcome)

    def _finish(self, job: Job, report: Report, outputs: Sequence[StoredArray]) -> None:
        code = report.error and report.error["code"]
        if code == OutOfMemory.code and self._call("retry_alone", id=job.id):
            self._claimed = 0
            return
        self._poll_until = time.monotonic() + self._poll_seconds
        timings = vars(report.timings) if report.timings else {}
        claimed = self._call(
            "finish",
            id=job.id,
            status="failed" if report.error else "finished",
            report=report.to_json(),
            outputs=[array.content() for array in outputs],
            counts={name: n for name, n in self._runner.take_counts().items() if n},
            phases={name.removesuffix("_ms"): round(1000 * ms) for name, ms in timings.items()},
        )
        self._runner.settle()
        outcome = f"failed with {code}" if code else "succeeded"
        log.info("The job %s.", outcome, extra={"job": job.id, "worker": self.name, **timings})
        self._claimed = claimed

    def _accept(self, reply: Any) -> None:
        """Take what `claim` in claims.lua gives."""
        while isinstance(reply, list) and reply[0] in (b"chores", b"drop", b"trim"):
            if reply[0] == b"drop":
                self._turns.drop(job_id := reply[1].decode())
                reply = self._call("let_go", id=job_id)
            elif reply[0] == b"trim":
                with contextlib.suppress(TeleflopError):  # What cannot be written stays.
                    self._runner.trim(self._persist)
                reply = self._send(
                    *(fcall(each, worker=self.name) for each in ("trimmed", "claim"))
                )
            else:
                has_failed, reply = self._do_chores(*reply[1]), reply[2]
                if reply is None and has_failed and not self._turns:
                    reply = _SECOND
                elif reply is None:
                    reply = self._call("claim", skips_chores=has_failed)
        self._claimed = reply

    def _do_chores(self, forget: list[bytes], write: list[bytes]) -> bool:
        """Gives whether a write failed."""
        self._runner.forget(map(bytes.decode, forget))
        has_failed = False
        for ref in map(bytes.decode, write):
            try:
                self._persist(ref)
            except ArrayLost:
                self._call("array_not_written", ref=ref)
            except TeleflopError as error:
                if not has_failed:
                    log.warning("%s The array %s is still not durable.", error.detail, ref)
                self._call("array_not_written", ref=ref, fault=json.dumps(error.to_problem()))
                has_failed = True
        return has_failed

    def _persist(self, ref: str) -> None:
        self._call("draft", blob=ref)
        self._call("array_written", array=self._runner.write(ref).content())

    def _perform(
        self,
        job: Job,
        data: bytes,
        constants: bytes,
        parts: bytes,
        inputs: list[Any],
        keep: Any,
        checkpoint: bytes | None,
        carried: bytes | None,
        *shared: bytes | None,
    ) -> Outcome:
        try:
            shares, buffer = (each.decode() if each else None for each in shared)
            ask = partial(self._call, id=job.id)
            claim = Claim(
                id=job.id,
                plan=plan_of(job, data),
                inputs={array.ref: array for array in map(StoredArray.from_reply, inputs)},
                constants=constants or b"",
                constant_parts=PARTS.validate_json(parts) if parts else [],
                draft=lambda ref: self._call("draft_output", blob=ref),
                give_way=partial(self._give_way, job.id),
                persist=self._persist,
                keeps_outputs=bool(keep),
                should_give_way=self._turns.is_over,
                is_stopping=lambda: self._claimed[1:] == [b"stopping"],
                checkpoints=CheckpointRecords(self._client, self.name, job.id, checkpoint),
                call=ClaimedCall(carried, shares, buffer, ask) if carried or shares else None,
            )
        except (ValueError, TypeError) as error:
            detail = (
                f"The job's record in Redis cannot be decoded: {error!s:.200}. Submit it again."
            )
            return Report(error=TeleflopError(detail).to_problem()), []
        return self._runner.perform(claim)

    def _give_way(self, job_id: str, fraction: float) -> None:
        try:
            turn = {"worker": self.name, "id": job_id, "fraction": f"{fraction:f}"}
            self._claimed = self._client.call("turn", **turn)
        except TRANSIENT:  # The job goes on while Redis is away.
            self._turns.extend()
        else:
            self._turns.pause()

    def _evict_deleted(self) -> None:
        if time.monotonic() >= self._next_eviction and (refs := self._runner.resident()):
            self._runner.forget(ref.decode() for ref in self._call("missing_arrays", refs=refs))
            self._next_eviction = time.monotonic() + _EVICT_SECONDS

    def _call(self, command: str, /, **arguments: object) -> Any:
        return self._send(fcall(command, worker=self.name, **arguments))

    def _send(self, *commands: Command) -> Any:
        """The last reply. It waits for as long as Redis is away, so that no result is lost."""
        outage = Outage(log)
        while True:
            with outage:
                return self._client.pipeline(*commands, poll_until=self._poll_until)[-1]
            time.sleep(_RETRY_SECONDS)

    # The supervisor renews the lease, reaps, stops this process and deregisters it. The claim
    # honours `rq suspend`. So none of these may touch Redis.

    def _skip(self, *args: Any, **kwargs: Any) -> None:
        pass

    check_for_suspension = heartbeat = teardown = _install_signal_handlers = _skip
    should_run_maintenance_tasks = False
