"""A gateway's periodic work. Any number of gateways may do it at once."""

import asyncio
import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from redis import ResponseError

from teleflop.db.client import AsyncRedisClient
from teleflop.db.errors import TRANSIENT
from teleflop.errors import DamagedArray, TeleflopError, Unavailable
from teleflop.settings import Durability
from teleflop.storage.arrays import Arrays
from teleflop.storage.context import StorageContext
from teleflop.storage.marker import collect_orphans, ensure_marker

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600


class Maintenance:
    def __init__(self, redis: AsyncRedisClient, arrays: Arrays, storage: StorageContext) -> None:
        self._redis = redis
        self._arrays = arrays
        self._storage = storage
        self._marker = ""
        self._cursor = b"0"
        self._swept = -math.inf
        self.counts: Counter[str] = Counter()
        """What this gateway has counted, and not yet added to the counters in Redis."""
        self.storage_fault: dict[str, Any] | None = None
        """The problem, while this gateway's store is not the one that the records belong to."""

    async def run(self) -> None:
        """The records have a loop of their own, so that a slow store cannot hold up a lease."""
        await asyncio.gather(
            every_second(self._maintain_records), every_second(self._maintain_store)
        )

    async def counters(self) -> dict[str, int]:
        await self._add_counts()
        flat = await self._redis.call("counters")
        return {name.decode(): int(n) for name, n in zip(flat[::2], flat[1::2], strict=True)}

    async def _maintain_records(self) -> None:
        await self._redis.call("reap")
        await self._redis.call("reconcile_queues")
        ended = 1
        while ended:  # One page a second, unless `rq empty` has left more to do.
            self._cursor, ended = await self._redis.call("reconcile_jobs", cursor=self._cursor)
        while await self._redis.call("expire"):
            pass
        await self._add_counts()

    async def _add_counts(self) -> None:
        while self.counts:
            counter, amount = self.counts.popitem()
            await self._redis.call("count", counter=counter, amount=amount)

    async def _maintain_store(self) -> None:
        if self._marker.encode() != await self._redis.call("get_marker"):
            adopt = self._storage.settings.adopt_store
            try:
                self._marker = await ensure_marker(self._redis, self._storage.blobs, adopt=adopt)
            except DamagedArray as error:
                self.storage_fault = Unavailable(error.detail).to_problem() | {"lasting": True}
                raise
            self.storage_fault = None
            await self._check_redis()
        await self._arrays.collect()
        if time.monotonic() > self._swept + _SWEEP_SECONDS:
            await asyncio.to_thread(self._storage.folder.sweep_scratch)
            await collect_orphans(self._arrays, self._marker)
            self._swept = time.monotonic()

    async def _check_redis(self) -> None:
        is_strict = self._storage.settings.durability is Durability.POWER
        wanted = {
            "appendonly": ["yes"],
            "appendfsync": ["always"] if is_strict else ["no", "always"],
            "maxmemory-policy": ["noeviction"],
        }
        with contextlib.suppress(ResponseError, TeleflopError):  # A hosted one may not say.
            (flat,) = await self._redis.pipeline(("CONFIG", "GET", *wanted))
            for name, value in zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True):
                if value.decode() not in wanted[name]:
                    log.warning("Redis can lose jobs: set its %s to %s.", name, wanted[name][0])


async def every_second(task: Callable[[], Awaitable[None]]) -> None:
    logged = ""
    while True:
        try:
            await task()
            logged = ""
        except TeleflopError as error:
            if error.detail != logged and not (logged and isinstance(error, TRANSIENT)):
                log.warning("%s", error.detail)
            logged = error.detail
        except Exception:
            log.exception("Maintenance failed")
        await asyncio.sleep(1)
