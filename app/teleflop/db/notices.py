"""Lets requests wait for a job to end, or for an array to be written."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from itertools import chain
from typing import TypeVar

from teleflop.db.client import AsyncRedisClient
from teleflop.db.errors import TRANSIENT, NoPermission, translated

log = logging.getLogger(__name__)

T = TypeVar("T")

_RECHECK_SECONDS = 1.0  # A message is lost while the subscription is down.
_POLL_SECONDS = 0.1  # for a Redis user that may not subscribe


class Notices:
    def __init__(self, redis: AsyncRedisClient) -> None:
        self._redis = redis
        self._waiters: dict[str, set[asyncio.Event]] = {}
        self.is_closing = False
        self._recheck_seconds = _RECHECK_SECONDS

    async def wait(
        self, id: str, read: Callable[[], Awaitable[T]], is_over: Callable[[T], bool], wait: float
    ) -> T:
        """Read a record whenever its id is published, until it is over or `wait` seconds are."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        deadline = loop.time() + wait
        (waiters := self._waiters.setdefault(id, set())).add(ended)
        try:
            while True:
                record = await read()
                if is_over(record) or self.is_closing or (left := deadline - loop.time()) <= 0:
                    return record
                alarm = loop.call_later(min(left, self._recheck_seconds), ended.set)
                await ended.wait()
                alarm.cancel()
                ended.clear()
        finally:
            waiters.remove(ended)
            if not waiters:
                del self._waiters[id]

    async def listen(self) -> None:
        """Wake the requests that wait. One subscription serves them all."""
        while True:
            try:
                with translated():
                    await self._subscribe()
            except NoPermission:
                log.warning(
                    "The Redis user may not subscribe, so this gateway polls for the ends of jobs. "
                    "To answer sooner, grant &tf:ended +subscribe +publish, and start it again."
                )
                self._recheck_seconds = _POLL_SECONDS
                return
            except TRANSIENT:
                await asyncio.sleep(0.2)

    def wake(self, id: str) -> None:
        """Have whoever waits for this id read again."""
        for ended in self._waiters.get(id, ()):
            ended.set()

    def stop_waiting(self) -> None:
        """Let every request that waits be answered now, because the gateway is stopping."""
        self.is_closing = True
        for ended in chain.from_iterable(self._waiters.values()):
            ended.set()

    async def _subscribe(self) -> None:
        async with self._redis.redis.pubsub(ignore_subscribe_messages=True) as channel:
            await channel.subscribe("tf:ended")
            while True:
                if message := await channel.get_message(timeout=10):
                    self.wake(message["data"].decode())
