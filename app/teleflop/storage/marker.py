"""Ties the records in Redis to the store that has their bytes, by a marker blob that both know.

A worker can then tell that it sees the gateway's store, and a blob that no record names can be
removed without fear that it belongs to the records of another Redis.
"""

import asyncio
import contextlib
import logging
import time
from itertools import islice

from teleflop.db.client import AsyncRedisClient, RedisClient
from teleflop.errors import DamagedArray, StorageFull, TeleflopError, Unavailable
from teleflop.jobs import ARRAY_PREFIX, JOB_PREFIX, new_id
from teleflop.storage.arrays import Arrays
from teleflop.storage.blobs import Blobs
from teleflop.storage.records import Part

log = logging.getLogger(__name__)

MARKER_PREFIX = "svc_"

_CONTENT = b"These arrays belong to the Teleflop whose Redis names this blob in tf:store.\n"
_PART = Part.of("0", _CONTENT)


async def ensure_marker(redis: AsyncRedisClient, blobs: Blobs, *, adopt: bool) -> str:
    """The gateway's side. Gives the marker, or raises DamagedArray if this store lacks it."""
    if not (found := await redis.call("get_marker")):
        cursor = None
        while cursor := await redis.call("charge_old_arrays", cursor=cursor):
            pass
        ours = new_id(MARKER_PREFIX)
        await redis.call("draft", blob=ours)
        await asyncio.to_thread(blobs.write_part, ours, _PART.name, _CONTENT)
        found = await redis.call("set_marker", blob=ours)
    marker: str = found.decode()
    if adopt:
        await asyncio.to_thread(blobs.write_part, marker, _PART.name, _CONTENT)
    await asyncio.to_thread(_check, blobs, marker)
    return marker


def wait_for_storage(url: str, blobs: Blobs) -> None:
    """The worker's side. Returns once it can write to the gateway's store; till then, says why."""
    redis, logged, start = RedisClient(url), "", time.monotonic()
    while True:
        try:
            if marker := redis.call("get_marker"):
                _check(blobs, blob := marker.decode())
                with contextlib.suppress(StorageFull):  # Small jobs can still run.
                    blobs.delete_part(blob, blobs.write_part(blob, "probe", b"."))
                return
            if time.monotonic() > start + 10:
                raise Unavailable("No gateway has started on this Redis yet.")
        except TeleflopError as error:
            if error.detail != logged:
                log.warning("%s This worker takes no job until that is fixed.", error.detail)
            logged = error.detail
        time.sleep(0.5 if logged else 0.05)


async def collect_orphans(arrays: Arrays, marker: str) -> None:
    """Remove the blobs that are neither drafts nor named by a record, as a power cut leaves them.

    Those from before the marker stay, and so do all where another Redis has used this store.
    """
    blobs, since = arrays.blobs, marker.removeprefix(MARKER_PREFIX)
    markers = await asyncio.to_thread(
        lambda: {name for name in blobs.names() if name.startswith(MARKER_PREFIX)}
    )
    names = blobs.names()
    while markers == {marker} and (page := await asyncio.to_thread(list, islice(names, 500))):
        ours = (name for name in page if name.startswith((ARRAY_PREFIX, JOB_PREFIX)))
        await arrays.sweep([name for name in ours if name.partition("_")[2] > since])


def _check(blobs: Blobs, marker: str) -> None:
    if blobs.part_sizes(marker, [_PART]) == [None]:
        raise DamagedArray(
            f"{blobs} is not the store of this Redis: it lacks the marker {marker}. "
            "Gateways and workers must share one data folder, or one TELEFLOP_BUCKET. If that "
            "store is lost for good, start a gateway once with TELEFLOP_ADOPT_STORE=true."
        )
