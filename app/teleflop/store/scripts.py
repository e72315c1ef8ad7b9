"""Connections to Redis, and the Lua scripts through which every record is read and changed."""

import contextlib
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError

from teleflop.errors import StorageFull, TeleflopError, Unavailable

Word = bytes | str | int | float

_LUA = Path(__file__).parent / "lua"
_OPTIONS: dict[str, Any] = {"socket_timeout": 15, "socket_connect_timeout": 3, "protocol": 2}


@cache
def source() -> str:
    """All the files as one script. Its first argument names the command to run."""
    files = ("keys", "arrays", "uploads", "jobs", "leases")
    body = "\n".join((_LUA / f"{name}.lua").read_text() for name in files)
    return f"{body}\nreturn commands[ARGV[1]](unpack(ARGV, 2))"


@cache
def sha() -> str:
    return hashlib.sha1(source().encode(), usedforsecurity=False).hexdigest()


class Scripts:
    """Runs commands for workers and supervisors."""

    def __init__(self, url: str) -> None:
        # One retry, because a pooled connection may be from before a restart of the server.
        with _valid_url():
            self.redis = redis.Redis.from_url(
                url, retry=redis.retry.Retry(NoBackoff(), 1), **_OPTIONS
            )

    def __call__(self, command: str, *args: Word) -> Any:
        with reachable():
            try:
                return self.redis.execute_command("EVALSHA", sha(), 0, command, *args)  # type: ignore[no-untyped-call]
            except NoScriptError:
                self.redis.script_load(source())
                return self(command, *args)


class AsyncScripts:
    """Runs commands for the gateway."""

    def __init__(self, url: str) -> None:
        with _valid_url():
            pool = redis.asyncio.BlockingConnectionPool.from_url(
                url, max_connections=64, retry=redis.asyncio.retry.Retry(NoBackoff(), 1), **_OPTIONS
            )
        self.redis = redis.asyncio.Redis.from_pool(pool)

    async def __call__(self, command: str, *args: Word) -> Any:
        with reachable():
            try:
                return await self.redis.execute_command("EVALSHA", sha(), 0, command, *args)  # type: ignore[no-untyped-call]
            except NoScriptError:
                await self.redis.script_load(source())
                return await self(command, *args)


@contextlib.contextmanager
def reachable() -> Iterator[None]:
    """Turn Redis's own troubles into ours."""
    try:
        yield
    except (redis.ConnectionError, redis.TimeoutError) as error:
        raise Unavailable(f"Redis cannot be reached: {error}") from None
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
