"""Takes a call from the bytes of its inputs to the end of its job, or of its wait.

Those bytes reach the worker with the job in Redis if they are few, in shared memory where there is
some, and else through the store. A job that uses shared memory is not durable: if anything is lost,
the caller sends its request again. It is made durable before a reply says that it is accepted.
"""

import asyncio
import time
from collections.abc import Awaitable
from functools import partial
from typing import TypeVar

from starlette.requests import ClientDisconnect

from teleflop.arrays import INLINE_BYTES, PART_BYTES
from teleflop.errors import InputsLate, InvalidRequest, TeleflopError
from teleflop.gateway.bodies import hang_up
from teleflop.gateway.calls.body import SizedBody
from teleflop.gateway.quota import within_quota
from teleflop.gateway.routing import ApiRequest
from teleflop.gateway.spool import Spool
from teleflop.jobs import JOB_PREFIX, Status, new_id
from teleflop.queue.jobs import CONSTANTS_IN_REDIS, Submission
from teleflop.queue.records import JobRecord
from teleflop.storage.blobs import Buffer
from teleflop.storage.records import PARTS, Part
from teleflop.storage.shared import SharedBuffer

T = TypeVar("T")

_FEW_BYTES = 2 * INLINE_BYTES
_LEAD_SECONDS, _CARD_BYTES_A_SECOND = 0.001, 25e9
"""A job is queued this long before its inputs will be there, plus their time on the bus."""
_LOOK_SECONDS, _HANDOVER_SECONDS = 1.0, 0.05
"""Between looks at a job that is not durable: as a rule, and if a worker elsewhere may be idle."""


class CallSubmission:
    def __init__(self, request: ApiRequest, submission: Submission, wait: float) -> None:
        self._request, self._service, self._owner = request, request.service, request.owner
        self._submission, self._wait = submission, wait
        self._id = new_id(JOB_PREFIX)
        fits = wait > 0 and len(submission.constants) <= CONSTANTS_IN_REDIS
        self.memory = self._service.host.memory if fits else None
        """Where its inputs and outputs may be."""
        self._buffer: SharedBuffer | None = None
        self._is_durable, self._ends = True, 0.0

    async def from_body(self, body: SizedBody) -> JobRecord:
        constants, nbytes = self._submission.constants, self._submission.plan.carried_bytes
        body.expect(nbytes, "The inputs")
        if nbytes > _FEW_BYTES and self.memory and (buffer := self.memory.reserve(nbytes)):
            return await self._from_shared(buffer, body.fill(buffer, 0, nbytes))
        if len(constants) + nbytes > CONSTANTS_IN_REDIS:
            async with self._service.arrays.draft(self._id):
                parts = PARTS.dump_json(await self._store(body, nbytes))
                job = await self._enqueue(constant_parts=parts)
        else:
            pieces = [piece async for piece in body.pieces(nbytes)]
            await body.require_end()
            job = await self._enqueue(constants=b"".join([constants, *pieces]))
        return await self._awaited(job)

    async def from_buffer(self, body: SizedBody, id: str) -> JobRecord:
        """Other requests fill it, perhaps through other gateways."""
        body.expect(0, "Beside a buffer, the inputs in the body")
        await body.require_end()
        host = self._service.host
        self.memory, buffer = host.memory, host.open(id, self._owner, "inputs")
        if len(self._submission.constants) > CONSTANTS_IN_REDIS:
            raise InvalidRequest("Beside a buffer, the values in the JSON may take only 1 MiB.")
        if len(buffer) != (nbytes := self._submission.plan.carried_bytes):
            detail = f"The inputs take {nbytes} bytes, but the buffer has {len(buffer)}."
            raise InvalidRequest(detail, field="buffer")
        return await self._from_shared(buffer, self._unless_hung_up(self._await_filled(buffer)))

    async def _from_shared(self, buffer: SharedBuffer, arrival: Awaitable[None]) -> JobRecord:
        self._buffer, arriving = buffer, asyncio.ensure_future(arrival)
        enqueue = partial(self._enqueue, constants=self._submission.constants, buffer=buffer.id)
        try:
            # A job that starts too early must have failed before it can be made durable.
            await (_nearly_filled(buffer, arriving) if self._wait >= 1 else arriving)
            job = await enqueue()
            try:
                await arriving
            except (TeleflopError, ClientDisconnect):
                await self._abandon(job)
                raise
            self._ends = time.monotonic() + self._wait
            job = await self._awaited(job)
            if job.report.error and job.report.error["code"] == InputsLate.code:
                await self._service.jobs.delete(self._owner, job.id)
                self._id = new_id(JOB_PREFIX)
                job = await self._awaited(await enqueue())
        finally:
            await asyncio.wait([arriving])  # A refusal may have come just before the body's end.
            arriving.exception()
            buffer.close()
        return job

    async def _await_filled(self, buffer: SharedBuffer) -> None:
        missing, since = buffer.missing_bytes(), time.monotonic()
        while missing:
            idle = time.monotonic() - since
            if idle > self._service.settings.idle_seconds:
                raise InvalidRequest(f"The buffer still lacks {missing} bytes.", field="buffer")
            await asyncio.sleep(min(max(idle / 4, 0.001), 0.05))
            if (now := buffer.missing_bytes()) < missing:
                missing, since = now, time.monotonic()

    async def _store(self, body: SizedBody, nbytes: int) -> list[Part]:
        """Write the constants and the body as the job's blob, each part while the next comes."""
        service, writes = self._service, list[asyncio.Future[Part]]()
        service.require_room()

        async def write(spool: Spool) -> None:
            pieces = await spool.take()
            await asyncio.gather(*writes[-1:])
            task = partial(service.storage.blobs.write_part, self._id, len(writes), *pieces)
            writes.append(asyncio.ensure_future(asyncio.to_thread(task)))

        try:
            with Spool(service.storage.folder) as spool:
                spool.add(self._submission.constants)
                async for piece in await within_quota(
                    service, self._owner, body.pieces(nbytes), nbytes
                ):
                    if spool.size + len(piece) > PART_BYTES:
                        await write(spool)
                    spool.add(piece)
                await body.require_end()
                await write(spool)
            return await asyncio.gather(*writes)
        finally:
            await asyncio.gather(*writes[-1:], return_exceptions=True)

    async def _enqueue(self, **places: bytes | str) -> JobRecord:
        submission, memory = self._submission, self.memory
        self._ends = time.monotonic() + self._wait
        if memory and (self._buffer or submission.plan.output_bytes > INLINE_BYTES):
            places["shares"] = memory.address
        job = await self._service.jobs.enqueue(self._id, submission, self._wait, **places)
        self._is_durable = "shares" not in places or job.id != self._id
        return job

    async def _awaited(self, job: JobRecord) -> JobRecord:
        if job.status.is_final:
            return job
        try:
            return await self._unless_hung_up(self._await_end(job))
        except ClientDisconnect:
            await self._abandon(job)
            raise

    async def _await_end(self, job: JobRecord) -> JobRecord:
        jobs, host, owner = self._service.jobs, self._service.host, self._owner
        while not (self._is_durable or job.status.is_final):
            assert self.memory
            is_alone = host.reaches_all_workers(self.memory)
            left = max(self._ends - time.monotonic(), 0.001)
            look = _LOOK_SECONDS if is_alone else _HANDOVER_SECONDS
            job = await jobs.get(owner, job.id, min(left, look))
            is_over = time.monotonic() >= self._ends or self._service.arrays.notices.is_closing
            is_kept_back = self._buffer and job.status is Status.QUEUED and not is_alone
            if (is_over or is_kept_back) and not job.status.is_final:
                pieces: list[Buffer] = []
                if self._buffer:
                    pieces = [self._submission.constants, self._buffer.data.data]
                self._is_durable = await jobs.make_durable(job.id, pieces)
        return await jobs.wait_for_accepted(owner, job, self._ends - time.monotonic())

    async def _abandon(self, job: JobRecord) -> None:
        if job.id == self._id:  # An earlier request's job may have been accepted.
            await self._service.jobs.abandon_call(self._owner, job.id)

    async def _unless_hung_up(self, work: Awaitable[T]) -> T:
        tasks = asyncio.ensure_future(work), asyncio.ensure_future(hang_up(self._request.receive))
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if not tasks[0].done():
                raise ClientDisconnect
            return tasks[0].result()
        finally:
            for task in tasks:
                task.cancel()


async def _nearly_filled(buffer: SharedBuffer, arriving: asyncio.Future[None]) -> None:
    """Wait until a worker that began now would not catch up with the bytes that are to come."""
    lead = _LEAD_SECONDS + len(buffer) / _CARD_BYTES_A_SECOND
    began, at_first, pause = time.monotonic(), buffer.missing_bytes(), 0.001
    while at_first and not arriving.done():
        await asyncio.wait([arriving], timeout=pause)
        elapsed, missing = time.monotonic() - began, buffer.missing_bytes()
        left = elapsed * missing / (at_first - missing) if missing < at_first else elapsed + lead
        if left < lead:
            break
        pause = min(max((left - lead) / 4, 0.001), 0.1)
    if arriving.done():
        arriving.result()
