"""The two Redis clients: one for a thread, and one for an event loop.

Both hold redis-py's connections and use them directly. Its pool, retries and metrics would cost
more than the commands themselves, on the path of every job.
"""

import asyncio
import contextlib
import time
from itertools import count
from typing import Any

import hiredis
import redis
import redis.asyncio

from teleflop.db.errors import TRANSIENT, NoPermission, deserves_retry, translated
from teleflop.db.library import SOURCE, Command, fcall
from teleflop.errors import TeleflopError

MAX_CONNECTIONS = 64
_REPLY_SECONDS = 15


class RedisClient:
    def __init__(self, url: str) -> None:
        self.redis: redis.Redis = _from_url(redis.Redis, url, _REPLY_SECONDS)
        self._connection: Any = self.redis.connection_pool.make_connection()

    def call(self, command: str, /, **arguments: object) -> Any:
        """Run one of the library's commands."""
        return self.pipeline(fcall(command, **arguments))[0]

    def pipeline(self, *commands: Command, poll_until: float = 0) -> list[Any]:
        """Send commands in one round trip. Until `poll_until`, it waits without sleeping."""
        connection, batch, tries = self._connection, commands, count(1)
        while True:
            try:
                connection.send_packed_command(_pack(batch), check_health=False)
                while time.monotonic() < poll_until and not connection.can_read():
                    pass
                return [connection.read_response() for _ in batch][-len(commands) :]
            except BaseException as error:
                connection.disconnect()  # Replies may still be on their way.
                batch = _retry(commands, error, next(tries))


class BlockingPop:
    """Waits for a list's next element on a connection of its own, while the caller works on."""

    def __init__(self, client: RedisClient, key: str) -> None:
        self._connection: Any = client.redis.connection_pool.make_connection()
        self._command, self._is_waiting = _pack((("BLPOP", key, 0),)), False

    def start(self) -> None:
        if not self._is_waiting:
            with contextlib.suppress(redis.RedisError):
                self._connection.send_packed_command(self._command, check_health=False)
                self._is_waiting = True

    def has_popped(self) -> bool:
        """Once after each `start`. A failure ends the wait in silence."""
        try:
            if not (self._is_waiting and self._connection.can_read()):
                return False
            self._is_waiting = False
            return bool(self._connection.read_response())
        except redis.RedisError:
            self._is_waiting = False
            return False


class AsyncRedisClient:
    def __init__(self, url: str) -> None:
        # One timeout for a whole round trip is cheaper than redis-py's for each read and write.
        self.redis: redis.asyncio.Redis = _from_url(redis.asyncio.Redis, url, None)
        self._idle: list[Any] = []
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def call(self, command: str, /, **arguments: object) -> Any:
        return (await self.pipeline(fcall(command, **arguments)))[0]

    async def pipeline(self, *commands: Command, optional: int = 0) -> list[Any]:
        """If Redis refuses one of the last `optional` commands, its reply is None."""
        pool: Any = self.redis.connection_pool
        async with self._slots:
            connection = self._idle.pop() if self._idle else pool.make_connection()
            batch, tries = commands, count(1)
            try:
                while True:
                    try:
                        return (await _round_trip(connection, batch, optional))[-len(commands) :]
                    except BaseException as error:
                        await connection.disconnect(nowait=True)
                        batch = _retry(commands, error, next(tries))
            finally:
                self._idle.append(connection)

    async def close(self) -> None:
        for connection in self._idle:
            await connection.disconnect(nowait=True)
        await self.redis.aclose()


def require_permissions(url: str) -> None:
    """Refuse a Redis user whose ACL is too narrow. Of a server that is away, assume the best."""
    with contextlib.suppress(*TRANSIENT):
        try:
            RedisClient(url).call("check_permissions")
        except NoPermission as error:
            raise TeleflopError(error.detail) from None


def _from_url(kind: Any, url: str, timeout: float | None) -> Any:
    try:
        return kind.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=3, protocol=2, driver_info=None
        )
    except ValueError as error:
        raise TeleflopError(f"The Redis URL cannot be used: {error}.") from None


def _pack(batch: tuple[Command, ...]) -> list[bytes]:
    """redis-py's `pack_commands` calls this too, but first goes over each word in Python."""
    return [b"".join(map(hiredis.pack_command, batch))]  # type: ignore[arg-type]


async def _round_trip(connection: Any, batch: tuple[Command, ...], optional: int) -> list[Any]:
    async with asyncio.timeout(_REPLY_SECONDS):
        await connection.send_packed_command(_pack(batch), check_health=False)
        replies = [await connection.read_response() for _ in range(len(batch) - optional)]
        for _ in range(optional):
            try:
                replies.append(await connection.read_response())
            except redis.ResponseError:
                replies.append(None)
        return replies


def _retry(commands: tuple[Command, ...], error: BaseException, tries: int) -> tuple[Command, ...]:
    """What to send on the next try. Raises where another would not help."""
    if "Function not found" in str(error) and tries < 3:
        return ("FUNCTION", "LOAD", "REPLACE", SOURCE), *commands
    if deserves_retry(error) and tries < 2:
        return commands  # The server may have restarted since the last call.
    with translated():
        raise error
