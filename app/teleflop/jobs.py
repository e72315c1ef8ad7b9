"""The states, options and ids of jobs. No I/O."""

import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

JOB_PREFIX = "job_"
ARRAY_PREFIX = "arr_"
UPLOAD_PREFIX = "upl_"

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _CROCKFORD for second in _CROCKFORD]


class Status(StrEnum):
    """Where a job stands. The last three never change."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (Status.QUEUED, Status.RUNNING)


class Device(StrEnum):
    """What a job runs on. `auto` is a GPU wherever there is one."""

    AUTO = "auto"
    CUDA = "cuda"
    CPU = "cpu"


class Priority(StrEnum):
    """Orders the queued jobs of one API key. Different API keys get a fair share each."""

    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"


class Keep(StrEnum):
    """Where a job leaves its large outputs. On the `device` they are lost if the worker dies."""

    STORE = "store"
    DEVICE = "device"


@dataclass(frozen=True)
class JobWarning:
    """Something to know about a result that is still returned."""

    code: str
    detail: str


@dataclass(frozen=True)
class Timings:
    """Where a worker spent its time on a job, in milliseconds."""

    load_ms: float = 0.0
    compute_ms: float = 0.0
    store_ms: float = 0.0


@dataclass(frozen=True)
class PackedPlan:
    """What the queue needs of a plan."""

    op: str
    """An op's name, or "pipeline"."""
    data: bytes
    """The plan, as the data of an RQ job."""
    inputs: str
    """The refs of the stored arrays that it reads, with spaces between."""
    peak_bytes: int | None
    output_bytes: int
    estimate: int = 0
    """Its microseconds on a GPU, roughly."""
    longest: int = 0
    """Those of its longest step."""
    least_bytes: int | None = None
    """A worker needs this much memory, if less than the peak will do."""
    carried: bytes | None = None
    """Of a call: in JSON, where each input lies in the bytes that came with it."""
    carried_bytes: int = 0


def new_id(prefix: str) -> str:
    """A ULID behind a prefix. Its time has 12 bits below the millisecond, so ids sort by age."""
    return _id(prefix, time.time_ns(), secrets.randbits(68))


def first_id(prefix: str, seconds: float) -> str:
    """Ids that were made before this time sort before it."""
    return _id(prefix, int(seconds * 10**9), 0)


def _id(prefix: str, nanoseconds: int, random: int) -> str:
    number = (nanoseconds * 4096 // 10**6) << 68 | random
    return prefix + "".join([_PAIRS[number >> shift & 1023] for shift in range(120, -1, -10)])
