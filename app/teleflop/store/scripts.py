"""Connections to Redis, and the Lua scripts through which every record is read and changed."""

import contextlib
import hashlib
import select
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import hiredis
import redis
from redis.exceptions import NoScriptError

from teleflop.errors import StorageFull, TeleflopError, Unavailable

Word = bytes | str | int | float
Command = tuple[Word, ...]


_LUA = Path(__file__).parent / "lua"
OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "protocol": 2}
REPLY_SECONDS = 15


@cache
def source() -> str:
    """All the files as one script. Its first argument names the command to run."""
    files = ("prelude", "owners", "metrics", "arrays", "uploads", "queues", "jobs", "leases")
    body = "\n".join((_LUA / f"{name}.lua").read_text() for name in files)
    return f"{body}\nreturn commands[ARGV[1]](unpack(ARGV, 2))"


@cache
def sha() -> str:
    return hashlib.sha1(source().encode(), usedforsecurity=False).hexdigest()


def script(*words: Word) -> Command:
    return ("EVALSHA", sha(), 0, *words)


def or_empty(value: float | None) -> Word:
    """An optional number as the scripts take it."""
    return "" if value is None else str(value if isinstance(value, float) else int(value))


def connect(url: str) -> redis.Redis:
    with valid_url():
        return redis.Redis.from_url(url, socket_timeout=REPLY_SECONDS, **OPTIONS)


def pack(commands: Sequence[Command], *, is_retry: bool) -> list[bytes]:
    """A second try also loads the script: the server may have restarted since the last call."""
    loading = [("SCRIPT", "LOAD", source())] if is_retry else []
    return [hiredis.pack_command(command) for command in (*loading, *commands)]  # type: ignore[arg-type]


class Scripts:
    """Runs commands from one thread.

    It uses redis-py's connection directly: a client's pool, retries and metrics cost more than the
    commands themselves.
    """

    def __init__(self, url: str) -> None:
        self._connection = connect(url).connection_pool.make_connection()

    def __call__(self, *words: Word) -> Any:
        return self.exchange(script(*words))[0]

    def exchange(self, *commands: Command, spin_until: float = 0) -> list[Any]:
        """Send commands in one trip. Until `spin_until`, wait for the replies without sleeping."""
        with reachable():
            with contextlib.suppress(redis.ConnectionError, NoScriptError):
                return self._try(pack(commands, is_retry=False), spin_until)
            return self._try(pack(commands, is_retry=True), spin_until)[1:]

    def _try(self, packed: list[bytes], spin_until: float) -> list[Any]:
        connection: Any = self._connection
        try:
            connection.send_packed_command([b"".join(packed)])
            if time.monotonic() < spin_until:
                watch = select.poll()
                watch.register(connection._sock, select.POLLIN)
                while not watch.poll(0) and time.monotonic() < spin_until:
                    pass
            return [connection.read_response() for _ in packed]
        except BaseException:
            connection.disconnect()  # Replies may still be on their way.
            raise


@contextlib.contextmanager
def reachable() -> Iterator[None]:
    """Turn Redis's own troubles into ours."""
    try:
        yield
    except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
        raise Unavailable(
            f"Redis cannot be reached: {str(error) or 'it does not answer.'}"
        ) from None
    except redis.ResponseError as error:
        if str(error).startswith(("BUSY ", "READONLY", "MASTERDOWN", "You can't write against")):
            raise Unavailable(f"Redis cannot serve just now: {error}") from None
        if isinstance(error, redis.exceptions.OutOfMemoryError) or "MISCONF" in str(error):
            raise StorageFull(f"Redis cannot store any more: {error}") from None
        raise


@contextlib.contextmanager
def valid_url() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TeleflopError(f"The Redis URL cannot be used: {error}.") from None
