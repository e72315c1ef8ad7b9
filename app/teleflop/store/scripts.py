"""Connections to Redis, and the Lua scripts through which every record is read and changed."""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import hiredis
import redis
import redis.asyncio
from redis.exceptions import NoScriptError

from teleflop.errors import StorageFull, TeleflopError, Unavailable

Word = bytes | str | int | float
Command = tuple[Word, ...]

MOST_CONNECTIONS = 64

_LUA = Path(__file__).parent / "lua"
_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "protocol": 2}
_REPLY_SECONDS = 15


@cache
def source() -> str:
    """All the files as one script. Its first argument names the command to run."""
    files = ("keys", "arrays", "uploads", "jobs", "leases")
    body = "\n".join((_LUA / f"{name}.lua").read_text() for name in files)
    return f"{body}\nreturn commands[ARGV[1]](unpack(ARGV, 2))"


@cache
def sha() -> str:
    return hashlib.sha1(source().encode(), usedforsecurity=False).hexdigest()


def script(*words: Word) -> Command:
    return ("EVALSHA", sha(), 0, *words)


def connect(url: str) -> redis.Redis:
    with _valid_url():
        return redis.Redis.from_url(url, socket_timeout=_REPLY_SECONDS, **_OPTIONS)


def _packed(commands: Sequence[Command], *, is_retry: bool) -> list[bytes]:
    """A second try also loads the script: the server may have restarted since the last call."""
    loading = [("SCRIPT", "LOAD", source())] if is_retry else []
    return [hiredis.pack_command(command) for command in (*loading, *commands)]  # type: ignore[arg-type]


# Both classes use redis-py's connections directly. Its clients' pools, retries and metrics cost
# more than the commands themselves, several times a job.


class Scripts:
    """Runs commands for workers and supervisors, from one thread."""

    def __init__(self, url: str) -> None:
        self._connection = connect(url).connection_pool.make_connection()

    def __call__(self, *words: Word) -> Any:
        return self.exchange(script(*words))[0]

    def exchange(self, *commands: Command, spin_until: float = 0) -> list[Any]:
        """Send commands in one trip. Until `spin_until`, wait for the replies without sleeping."""
        with reachable():
            with contextlib.suppress(redis.ConnectionError, NoScriptError):
                return self._try(_packed(commands, is_retry=False), spin_until)
            return self._try(_packed(commands, is_retry=True), spin_until)[1:]

    def _try(self, packed: list[bytes], spin_until: float) -> list[Any]:
        connection: Any = self._connection
        try:
            connection.send_packed_command([b"".join(packed)])
            while time.monotonic() < spin_until and not connection.can_read():
                pass
            return [connection.read_response() for _ in packed]
        except BaseException:
            connection.disconnect()  # Replies may still be on their way.
            raise


class AsyncScripts:
    """Runs commands for the gateway."""

    def __init__(self, url: str) -> None:
        with _valid_url():
            self.redis = redis.asyncio.Redis.from_url(url, socket_timeout=None, **_OPTIONS)
        self._idle: list[Any] = []
        self._turns = asyncio.Semaphore(MOST_CONNECTIONS)

    async def __call__(self, *words: Word) -> Any:
        return (await self.exchange(script(*words)))[0]

    async def exchange(self, *commands: Command) -> list[Any]:
        """Send commands in one trip."""
        with reachable():
            async with asyncio.timeout(_REPLY_SECONDS), self._turns:
                pool: Any = self.redis.connection_pool
                connection = self._idle.pop() if self._idle else pool.make_connection()
                try:
                    with contextlib.suppress(redis.ConnectionError, NoScriptError):
                        return await self._try(connection, _packed(commands, is_retry=False))
                    return (await self._try(connection, _packed(commands, is_retry=True)))[1:]
                finally:
                    self._idle.append(connection)

    async def close(self) -> None:
        for connection in self._idle:
            await connection.disconnect(nowait=True)
        await self.redis.aclose()

    @staticmethod
    async def _try(connection: Any, packed: list[bytes]) -> list[Any]:
        try:
            await connection.send_packed_command(b"".join(packed))
            return [await connection.read_response() for _ in packed]
        except BaseException:
            await connection.disconnect(nowait=True)  # Replies may still be on their way.
            raise


@contextlib.contextmanager
def reachable() -> Iterator[None]:
    """Turn Redis's own troubles into ours."""
    try:
        yield
    except (redis.ConnectionError, redis.TimeoutError, TimeoutError) as error:
        raise Unavailable(
            f"Redis cannot be reached: {str(error) or 'it does not answer.'}"
        ) from None
    except redis.ResponseError as error:
        if isinstance(error, redis.exceptions.OutOfMemoryError) or "MISCONF" in str(error):
            raise StorageFull(f"Redis cannot store any more: {error}") from None
        raise


@contextlib.contextmanager
def _valid_url() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TeleflopError(f"The Redis URL cannot be used: {error}.") from None
