"""Connections to Redis, and the Lua scripts through which every record is read and changed."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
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

    def when_rung(self, doorbell: str, command: str, *args: Word) -> Any:
        """Run a command once a list has a token, or after a second.

        It is sent behind the blocking pop, so waking costs no further round trip.
        """
        with reachable(), self.redis.pipeline(transaction=False) as pipeline:
            pipeline.blpop([doorbell], 1)
            pipeline.evalsha(sha(), 0, command, *args)
            with contextlib.suppress(NoScriptError):
                return pipeline.execute()[1]
        return self(command, *args)


class AsyncScripts:
    """Runs commands for the gateway."""

    def __init__(self, url: str) -> None:
        with _valid_url():
            pool = redis.asyncio.BlockingConnectionPool.from_url(
                url, max_connections=64, retry=redis.asyncio.retry.Retry(NoBackoff(), 1), **_OPTIONS
            )
        self.redis = redis.asyncio.Redis.from_pool(pool)

    async def __call__(self, command: Word, *args: Word) -> Any:
        with reachable():
            try:
                return await self.redis.execute_command("EVALSHA", sha(), 0, command, *args)  # type: ignore[no-untyped-call]
            except NoScriptError:
                await self.redis.script_load(source())
                return await self(command, *args)

    async def around_token(
        self, first: Sequence[Word], tokens: str, seconds: float, then: Sequence[Word]
    ) -> tuple[Any, Any]:
        """Run a command, wait a little for a list to have a token, and run another: in one trip."""
        with reachable(), contextlib.suppress(NoScriptError):
            async with self.redis.pipeline(transaction=False) as pipeline:
                pipeline.evalsha(sha(), 0, *first)
                pipeline.blpop([tokens], seconds)
                pipeline.evalsha(sha(), 0, *then)
                before, _, after = await pipeline.execute()
                return before, after
        return await self(*first), await self(*then)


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
