"""What the store keeps about arrays and jobs. These fields are part of the stored format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import xxhash
from pydantic import TypeAdapter

from teleflop.arrays import Layout
from teleflop.errors import DamagedArray
from teleflop.jobs import JobWarning, Status, Timings

STATUS_OF_RQ = {
    b"queued": Status.QUEUED,
    b"started": Status.RUNNING,
    b"finished": Status.SUCCEEDED,
    b"failed": Status.FAILED,
    b"canceled": Status.CANCELLED,
}


@dataclass(frozen=True)
class Part:
    """One file of a large array: its name, its length in bytes and the XXH3-64 of its content."""

    name: str
    size: int
    checksum: str


@dataclass(frozen=True)
class StoredArray:
    """An array in the store. Its bytes are in `parts`, or, where it has none, in `data`."""

    ref: str
    layout: Layout
    parts: list[Part] = field(default_factory=list)
    data: bytes | None = None
    expires_us: int | None = None
    skipped: list[str] = field(default_factory=list)
    """What the uploaded file had besides the array, such as a header row."""
    checksum: str | None = None
    """Of `data`, once it is stored. The first release kept none."""

    @property
    def is_intact(self) -> bool:
        return self.checksum in (None, xxhash.xxh3_64_hexdigest(self.data or b""))

    def checked_data(self) -> bytes:
        if not self.is_intact:
            raise DamagedArray(
                f"{self.ref} does not match its checksum. Upload or compute the array again."
            )
        return self.data or b""

    def content(self) -> tuple[bytes, bytes, bytes]:
        """The record, has_parts and data that `add_array` of the scripts takes."""
        checksum = None if self.parts else xxhash.xxh3_64_hexdigest(self.data or b"")
        kept = StoredArray(self.ref, self.layout, self.parts, None, None, self.skipped, checksum)
        record = _ARRAY.dump_json(kept, exclude_defaults=True)
        return record, b"1" if self.parts else b"0", self.data or b""

    @staticmethod
    def from_reply(reply: Sequence[Any]) -> "StoredArray":
        """From what `array_reply` of the scripts gives."""
        record, expires_us, data = reply
        a, expires = _ARRAY.validate_json(record), int(expires_us) or None
        return StoredArray(a.ref, a.layout, a.parts, data, expires, a.skipped, a.checksum)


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

    def to_json(self) -> bytes:
        return _REPORT.dump_json(self, exclude_defaults=True)


@dataclass(frozen=True)
class JobRecord:
    """A job as it stands. Times are microseconds since 1970, by the clock of the Redis server."""

    id: str
    op: str
    status: Status
    priority: str
    device: str
    device_name: str | None
    worker: str | None
    attempts: int
    progress: float
    created_us: int
    started_us: int | None
    finished_us: int | None
    expires_us: int | None
    report: Report
    notes: list[JobWarning]
    """Warnings from its submission."""
    values: Mapping[str, bytes]
    """The bytes of the small outputs that still exist undamaged, by ref."""

    @staticmethod
    def from_reply(reply: Sequence[Any]) -> "JobRecord":
        """From what `job_reply` of the scripts gives."""
        job_id, fields, values = reply
        op, status, priority, asked, ran_on, name, worker, attempts, progress = fields[:9]
        *times, report, notes = fields[9:]
        created, started, finished, expires = [int(time) if time else None for time in times]
        return JobRecord(
            id=job_id.decode(),
            op=op.decode(),
            status=STATUS_OF_RQ[status],
            priority=priority.decode(),
            device=(ran_on or asked).decode(),
            device_name=name and name.decode(),
            worker=worker and worker.decode(),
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
    job: str | None
    job_owner: str | None

    @staticmethod
    def from_reply(reply: Sequence[bytes | None]) -> "WorkerRecord":
        fields = zip(WorkerRecord.__dataclass_fields__, reply, strict=True)
        texts = {name: value.decode() if value else None for name, value in fields}
        load = min(1.0, max(0.0, float(texts["load"] or 0)))
        return _WORKER.validate_python(texts | {"load": load, "draining": bool(texts["draining"])})


def pairs(flat: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


_ARRAY = TypeAdapter(StoredArray)
_REPORT = TypeAdapter(Report)
_WORKER = TypeAdapter(WorkerRecord)
PARTS = TypeAdapter(list[Part])
WARNINGS = TypeAdapter(list[JobWarning])
