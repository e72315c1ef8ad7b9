"""Our jobs as RQ's: a call of "teleflop.plan" in RQ's JSON form, whose one argument is the plan.

`Job.create` would parse the plan, write it out again and compress it. Here it stays bytes, and only
a long one is compressed: once, however many jobs have it.
"""

import math
import re
import time
import zlib
from datetime import UTC, datetime
from functools import lru_cache

from cachetools import LRUCache, cached
from rq.job import Job
from rq.utils import utcformat

from teleflop.jobs import Device, Priority

_CALL = re.compile(rb'\["teleflop\.plan", ?null, ?\[(.*)\], ?\{\}\]', re.DOTALL)
_PLAIN_BYTES = 2**14
_CACHED_BYTES = 2**24


def queue_names(device: Device) -> list[str]:
    """Those of the default owner."""
    return [f"{source}-{priority}" for priority in Priority for source in (device, Device.AUTO)]


def job_data(plan: bytes) -> bytes:
    """No array travels in it. A long plan repeats itself, and so shrinks some twenty times."""
    data = b'["teleflop.plan",null,[%b],{}]' % plan
    return zlib.compress(data) if len(data) > _PLAIN_BYTES else data


def job_fields(data: bytes, description: str, timeout: float, ttl: int) -> dict[str, object]:
    """The fields that make a hash an RQ job."""
    return {
        "data": data,
        "description": description,
        "created_at": (created := _timestamp(int(time.time()))),
        "enqueued_at": created,
        "timeout": math.ceil(timeout),
        "result_ttl": ttl,
    }


def plan_of(job: Job, data: bytes | None) -> bytes:
    call = _CALL.fullmatch(data or b"")
    return call[1] if call else _decompressed(job, data or b"")


@cached(LRUCache(_CACHED_BYTES, len), key=lambda job, data: data)
def _decompressed(job: Job, data: bytes) -> bytes:
    job.restore({b"data": data})  # RQ too compresses the data, whenever it saves a job.
    if not (call := _CALL.fullmatch(job.data)):
        raise ValueError("its data is not a call of teleflop.plan")
    return call[1]


@lru_cache(1)
def _timestamp(second: int) -> str:
    return utcformat(datetime.fromtimestamp(second, UTC))
