"""The gateway's side of the jobs: queueing them, waiting for them and deleting them."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from operator import attrgetter
from typing import Any

import msgpack

from teleflop.arrays import INLINE_BYTES
from teleflop.db.client import MAX_CONNECTIONS, AsyncRedisClient
from teleflop.db.errors import TRANSIENT
from teleflop.db.library import fcall
from teleflop.errors import (
    IdempotencyConflict,
    NotFound,
    NoWorker,
    OutOfMemory,
    lost_array,
    no_such_array,
    over_quota,
    over_storage,
    quoted,
)
from teleflop.jobs import JOB_PREFIX, Device, JobWarning, Keep, PackedPlan, Priority, Status, new_id
from teleflop.queue.records import RQ_OF_STATUS, WARNINGS, WEBHOOK, JobRecord, Webhook, WorkerRecord
from teleflop.queue.rq_format import job_fields
from teleflop.storage.arrays import Arrays
from teleflop.storage.blobs import Buffer
from teleflop.storage.records import PARTS

log = logging.getLogger(__name__)

CONSTANTS_IN_REDIS = 16 * INLINE_BYTES  # They are dropped as the job ends, so they may be larger.
_RESERVED_FROM = 2**24  # bytes. A smaller job always fits.
_NEGLIGIBLE = 100  # microseconds
_MAX_SCANS = 800  # for one page, each of up to 250 jobs
_MAX_CHARGE = 2**42  # so that no backlog can overflow an owner's count of bytes


@dataclass(frozen=True)
class IdempotencyKey:
    """The digests of an Idempotency-Key and of the request that it came with."""

    digest: str = ""
    fingerprint: str = ""


@dataclass(frozen=True)
class Submission:
    owner: str
    plan: PackedPlan
    constants: bytes
    device: Device
    priority: Priority
    timeout: float
    ttl: int
    idempotency_key: IdempotencyKey
    notes: list[JobWarning]
    keep: Keep = Keep.STORE
    label: str | None = None
    webhook: Webhook | None = None
    index_base: int = 0


class Jobs:
    def __init__(self, redis: AsyncRedisClient, arrays: Arrays, quota_jobs: int | None) -> None:
        self._quotas = {"default_bytes": arrays.default_quota, "default_jobs": quota_jobs}
        self._redis, self._call = redis, redis.call
        self._arrays = arrays
        self._quick_waits = asyncio.Semaphore(MAX_CONNECTIONS // 2)  # Each holds a connection.

    async def submit(self, submission: Submission, wait: float) -> JobRecord:
        """Queue a job, or find the one that its Idempotency-Key made, and wait for its end."""
        job_id = new_id(JOB_PREFIX)
        if len(constants := submission.constants) <= CONSTANTS_IN_REDIS:
            job = await self.enqueue(job_id, submission, wait, constants=constants)
        else:
            async with self._arrays.draft(job_id):
                parts = await asyncio.to_thread(self._arrays.blobs.write, job_id, [constants])
                listed = PARTS.dump_json(parts)
                job = await self.enqueue(job_id, submission, wait, constant_parts=listed)
        return await self.wait_for_accepted(submission.owner, job, wait)

    async def wait_for_accepted(self, owner: str, job: JobRecord, wait: float) -> JobRecord:
        """An outage only ends the wait, because the submitter must learn the job's id."""
        if wait > 0 and not job.status.is_final:
            with contextlib.suppress(*TRANSIENT):
                return await self.get(owner, job.id, wait)
        return self._remembered(owner, job)

    async def replay(self, owner: str, key: IdempotencyKey, wait: float) -> JobRecord | None:
        """The job that this Idempotency-Key has already made."""
        reply = await self._call("replay", owner=owner, **vars(key))
        return reply and await self.get(owner, _accepted(reply).id, wait)

    async def get(self, owner: str, job_id: str, wait: float = 0) -> JobRecord:
        """The job as it stands, or as it ends if that is within `wait` seconds."""
        read = partial(self._read, "get_job", owner, job_id, watch=wait > 0)
        job = await self._arrays.notices.wait(job_id, read, attrgetter("status.is_final"), wait)
        return self._remembered(owner, job)

    async def page(
        self,
        owner: str,
        cursor: str | None,
        limit: int,
        status: Status | None = None,
        op: str | None = None,
        label: str | None = None,
        ids: str | None = None,
    ) -> tuple[list[JobRecord], str | None]:
        """It is searched for in short calls, between which Redis serves others.

        `ids` have commas between.
        """
        jobs: list[JobRecord] = []
        wanted = {
            "owner": owner,
            "status": status and RQ_OF_STATUS[status],
            "op": op,
            "label": label,
            "ids": ids and sorted({i for i in ids.split(",") if not cursor or i < cursor})[::-1],
        }
        for _ in range(_MAX_SCANS):
            left = limit - len(jobs)
            replies, last = await self._call(
                "list_jobs", cursor=cursor or None, limit=left, **wanted
            )
            jobs += map(JobRecord.from_reply, replies)
            cursor = last and last.decode()
            if not cursor or len(jobs) == limit:
                break
        return jobs, cursor

    async def cancel(self, owner: str, job_id: str) -> JobRecord:
        return await self._read("cancel_job", owner, job_id)

    async def delete(self, owner: str, job_id: str) -> None:
        if not await self._call("delete_job", owner=owner, id=job_id):
            raise _no_such_job(job_id)
        await self._arrays.try_collect()

    async def make_durable(self, job_id: str, pieces: Sequence[Buffer]) -> bool:
        """Of a call that shares memory: False if it is ending. `pieces` are what only that has."""
        if not pieces:
            return bool(await self._call("make_durable", id=job_id))
        async with self._arrays.draft(job_id):
            parts = await asyncio.to_thread(self._arrays.blobs.write, job_id, pieces)
            return bool(await self._call("make_durable", id=job_id, parts=PARTS.dump_json(parts)))

    async def abandon_call(self, owner: str, job_id: str) -> None:
        """The request that made it has hung up."""
        with contextlib.suppress(*TRANSIENT):
            await self._call("abandon_call", owner=owner, id=job_id)

    async def shared_memories(self) -> set[str]:
        """The addresses of the live workers', with "" for a worker that has none."""
        return {address.decode() for address in await self._call("shared_memories")}

    async def workers(self) -> list[WorkerRecord]:
        return WorkerRecord.from_replies(await self._call("workers"))

    async def depths(self, owner: str) -> tuple[dict[tuple[Device, Priority], int], int]:
        """The queued jobs of everyone, by device and priority; and how many are the owner's."""
        depths, own = await self._call("depths", owner=owner)
        return dict(zip(product(Device, Priority), depths, strict=True)), own

    def _remembered(self, owner: str, job: JobRecord) -> JobRecord:
        """Kept outputs are the next job's inputs. This saves that job a trip to Redis."""
        if job.keeps_outputs:
            for output in job.report.outputs.values():
                self._arrays.remember(owner, output.ref, output.layout.spec)
        return job

    async def enqueue(
        self, job_id: str, job: Submission, wait: float, **places: bytes | str | None
    ) -> JobRecord:
        """`places` are the fields that say where its constants are. Only a quick job is awaited."""
        is_quick = wait >= 1 and not self._quick_waits.locked()
        fields = job_fields(job.plan.data, job.plan.op, job.timeout, job.ttl) | places
        peak = job.plan.peak_bytes or 0
        fields |= {
            "device": job.device,
            "priority": job.priority,
            "inputs": job.plan.inputs,
            "carried": job.plan.carried,
            "peak_bytes": job.plan.least_bytes or peak or None,
            "reserves": peak if peak >= _RESERVED_FROM else None,
            "estimate": job.plan.estimate if job.plan.estimate > _NEGLIGIBLE else None,
            "longest": job.plan.longest if job.plan.longest > _NEGLIGIBLE else None,
            "time_limit": f"{job.timeout:g}",
            "notes": WARNINGS.dump_json(job.notes) if job.notes else None,
            "keep": job.keep if job.keep is Keep.DEVICE else None,
            "label": job.label,
            "webhook": job.webhook and WEBHOOK.dump_json(job.webhook),
            "index_base": "1" if job.index_base else None,
            "awaited": "1" if is_quick else None,
        }
        charge = job.plan.output_bytes + len(job.constants) + job.plan.carried_bytes
        enqueue = fcall(
            "enqueue",
            id=job_id,
            owner=job.owner,
            job=fields,
            bytes=min(charge, _MAX_CHARGE),
            **vars(job.idempotency_key),
            **self._quotas,
        )
        token = None
        if not is_quick:
            (reply,) = await self._redis.pipeline(enqueue)
        else:
            async with self._quick_waits:  # A short job is queued, awaited and read in one trip.
                done = "BLPOP", f"tf:done:{job_id}", 0.05  # By then the job is accepted.
                reply, token = await self._redis.pipeline(enqueue, done, optional=1)
        if reply[0] == b"queued":
            facts = {"job": job_id, "op": job.plan.op, "label": job.label}
            log.info("The job was accepted.", extra=facts)
        # A worker of an earlier release sends a token that unpacks to a number.
        if token and isinstance(ended := msgpack.unpackb(token[1], raw=True), list):
            return JobRecord.from_reply(ended)
        return _queued(job_id, job, int(reply[1])) if reply[0] == b"queued" else _accepted(reply)

    async def _read(self, command: str, owner: str, job_id: str, watch: bool = False) -> JobRecord:
        if reply := await self._call(command, owner=owner, id=job_id, watch=watch):
            return JobRecord.from_reply(reply)
        raise _no_such_job(job_id)


def _queued(job_id: str, job: Submission, created_us: int) -> JobRecord:
    return JobRecord(
        id=job_id,
        op=job.plan.op,
        label=job.label,
        webhook=job.webhook,
        index_base=job.index_base,
        status=Status.QUEUED,
        priority=job.priority.value,
        device=job.device.value,
        created_us=created_us,
        notes=job.notes,
        keeps_outputs=job.keep is Keep.DEVICE,
    )


def _accepted(reply: Sequence[Any]) -> JobRecord:
    outcome, subject, *more = reply
    if outcome == b"job":
        return JobRecord.from_reply(subject)
    if outcome == b"missing":
        raise no_such_array(subject.decode())
    if outcome == b"lost":
        raise lost_array(subject.decode())
    if outcome == b"no_worker":
        raise NoWorker(
            f"No live worker has the device {subject.decode()}. Use device=auto, or start one.",
            field="device",
        )
    if outcome == b"no_room":
        error = OutOfMemory(
            f"The job needs about {subject} bytes of memory, and the largest live worker has "
            f"{more[0]}. Split the job."
        )
        error.status = 413
        raise error
    if outcome == b"over_bytes":
        raise over_storage(subject, *more)
    if outcome == b"over_jobs":
        detail = f"The quota of {subject} queued jobs is used up. Wait for some, or cancel them."
        raise over_quota("jobs", subject, detail)
    if outcome == b"over_webhooks":
        detail = f"{subject} webhooks are still to be delivered. See to their receiver, and wait."
        raise over_quota("webhooks", subject, detail)
    raise IdempotencyConflict(
        f"This Idempotency-Key made {subject.decode()}, from another request. Use a new one."
    )


def _no_such_job(job_id: str) -> NotFound:
    return NotFound(f"There is no job {quoted(job_id)}. It may have expired or been deleted.")
