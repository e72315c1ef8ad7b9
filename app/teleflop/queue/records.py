"""What Redis keeps about jobs and workers. These fields are part of the stored format."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from teleflop.arrays import Layout
from teleflop.jobs import JobWarning, Status, Timings
from teleflop.storage.records import StoredArray

STATUS_OF_RQ = {
    b"queued": Status.QUEUED,
    b"started": Status.RUNNING,
    b"finished": Status.SUCCEEDED,
    b"failed": Status.FAILED,
    b"canceled": Status.CANCELLED,
}
RQ_OF_STATUS = {status: word for word, status in STATUS_OF_RQ.items()}


@dataclass(frozen=True)
class Output:
    ref: str
    layout: Layout


@dataclass(frozen=True)
class Report:
    """How a job ended."""

    outputs: dict[str, Output] = field(default_factory=dict)
    warnings: list[JobWarning] = field(default_factory=list)
    error: dict[str, Any] | None = None
    timings: Timings | None = None
    buffer: str | None = None
    """Of a call: the shared buffer that has its large outputs, one after another."""

    def to_json(self) -> bytes:
        return _REPORT.dump_json(self, exclude_defaults=True)


@dataclass(frozen=True)
class Webhook:
    """A URL, and the parts of it that were checked."""

    url: str
    is_secure: bool
    host: str
    """In lower case. An IPv6 address has its brackets."""
    port: int
    path: str


@dataclass(frozen=True)
class Delivery:
    """How a webhook stands after its last attempt."""

    status: str = "pending"
    attempts: int = 0
    error: str | None = None
    next_attempt_us: int | None = None


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    """A job as it stands. Times are microseconds since 1970, by the clock of the Redis server."""

    id: str
    op: str
    label: str | None = None
    index_base: int = 0
    status: Status
    priority: str
    device: str
    device_name: str | None = None
    worker: str | None = None
    attempts: int = 0
    progress: float = 0.0
    created_us: int
    started_us: int | None = None
    finished_us: int | None = None
    expires_us: int | None = None
    report: Report = field(default_factory=Report)
    notes: list[JobWarning]
    """Warnings from its submission."""
    values: Mapping[str, bytes] = field(default_factory=dict)
    """The bytes of the small outputs that still exist undamaged, by ref."""
    keeps_outputs: bool
    states: Mapping[str, tuple[int | None, bool]] = field(default_factory=dict)
    """Of each output that is renewed or not durable: when it expires, and whether it is durable."""
    webhook: Webhook | None = None
    delivery: Delivery | None = None

    @staticmethod
    def from_reply(reply: Sequence[Any]) -> "JobRecord":
        """From what `job_reply` in jobs.lua gives. In MessagePack, a missing field is False."""
        job_id, fields, values, states = reply
        op, status, priority, asked, ran_on, name, worker, attempts, progress = fields[:9]
        *times, report, notes, keep, label, webhook, delivery, index_base = fields[9:]
        created, started, finished, expires = [int(time) if time else None for time in times]
        return JobRecord(
            id=job_id.decode(),
            op=op.decode(),
            label=label.decode() if label else None,
            index_base=int(index_base or 0),
            status=STATUS_OF_RQ[status],
            priority=priority.decode(),
            device=(ran_on or asked).decode(),
            device_name=name.decode() if name else None,
            worker=worker.decode() if worker else None,
            attempts=int(attempts),
            progress=float(progress or 0),
            created_us=created or 0,
            started_us=started,
            finished_us=finished,
            expires_us=expires,
            report=_REPORT.validate_json(report) if report else Report(),
            notes=WARNINGS.validate_json(notes) if notes else [],
            values={
                a.ref: a.data or b"" for a in map(StoredArray.from_reply, values) if a.is_intact
            },
            keeps_outputs=bool(keep),
            states={ref.decode(): (int(at) or None, bool(durable)) for ref, at, durable in states},
            webhook=WEBHOOK.validate_json(webhook) if webhook else None,
            delivery=_DELIVERY.validate_json(delivery) if delivery else None,
        )


@dataclass(frozen=True)
class WorkerRecord:
    name: str
    hostname: str
    device: str
    state: str
    pid: int | None
    device_name: str | None
    memory_bytes: int | None
    memory_used_bytes: int | None
    load: float
    draining: bool
    keeps_arrays: bool
    job: str | None
    job_owner: str | None
    job_owners: dict[str, str]
    """By job: of those that are paused, and last of the one that runs."""
    partner: str | None
    """The other process on its card."""

    @staticmethod
    def from_replies(replies: Sequence[bytes]) -> list["WorkerRecord"]:
        """From what `workers` in leases.lua gives."""
        workers = []
        for found in map(json.loads, replies):
            fields = {name: found.get(name) or None for name in WorkerRecord.__dataclass_fields__}
            load = min(1.0, max(0.0, float(found.get("load", 0))))
            fields |= {"load": load, "draining": "draining" in found}
            fields |= {"keeps_arrays": found["keeps_arrays"]}
            fields |= {"job_owners": dict(each.split(":") for each in found["job_owners"].split())}
            workers.append(_WORKER.validate_python(fields))
        return sorted(workers, key=lambda worker: worker.name)


_REPORT = TypeAdapter(Report)
_WORKER = TypeAdapter(WorkerRecord)
_DELIVERY = TypeAdapter(Delivery)
WEBHOOK = TypeAdapter(Webhook)
WARNINGS = TypeAdapter(list[JobWarning])
