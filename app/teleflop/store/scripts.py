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

from teleflop.errors import StorageFull, TeleflopError, Unavailable

Word = bytes | str | int | float
Command = tuple[Word, ...]


_LUA = Path(__file__).parent / "lua"
OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "protocol": 2}
REPLY_SECONDS = 15


_ADDING = frozenset({"enqueue", "add_array", "begin_upload"})
"""What Redis refuses at its `maxmemory`. All else must go on, or nothing could be deleted."""


@cache
def _library() -> tuple[str, str]:
    """The name and the source of all the files as one library of Redis functions.

    As a plain script they would be defined anew in each call, which costs more than running them.
    The name follows from the source, so that two releases can share a server.
    """
    files = ("prelude", "owners", "metrics", "arrays", "uploads", "queues", "jobs", "leases")
    body = "\n".join((_LUA / f"{name}.lua").read_text() for name in files)
    name = f"teleflop_{hashlib.sha256(body.encode()).hexdigest()[:12]}"
    return name, (
        f"#!lua name={name}\n{body}\nlocal register = redis.register_function\n"
        f"register('{name}_add', dispatch)\n"
        f"register{{function_name='{name}', callback=dispatch, flags={{'allow-oom'}}}}"
    )


def script(command: Word, *words: Word) -> Command:
    return ("FCALL", _library()[0] + "_add" * (command in _ADDING), b"0", command, *words)


def preparation(error: Exception, tries: int) -> list[Command]:
    """What to send before another try. Raises where another would not help."""
    if "Function not found" in str(error) and tries < 3:
        return [("FUNCTION", "LOAD", "REPLACE", _library()[1])]
    if isinstance(error, redis.ConnectionError) and tries < 2:
        return []  # The server may have restarted since the last call.
    with reachable():
        raise error


def or_empty(value: float | None) -> Word:
    """An optional number as the scripts take it."""
    return "" if value is None else str(value if isinstance(value, float) else int(value))


def connect(url: str) -> redis.Redis:
    with valid_url():
        return redis.Redis.from_url(url, socket_timeout=REPLY_SECONDS, **OPTIONS)


def pack(commands: Sequence[Command]) -> list[bytes]:
    return [hiredis.pack_command(command) for command in commands]  # type: ignore[arg-type]


class Scripts:
    """Runs commands from one thread.

    It uses redis-py's connection directly: a client's pool, retries and metrics cost more than the
    commands themselves.
    """

    def __init__(self, url: str, spin_seconds: float = 0) -> None:
        """For `spin_seconds`, a call waits for its reply without sleeping."""
        self._spin_seconds = spin_seconds
        self._connection = connect(url).connection_pool.make_connection()

    def __call__(self, *words: Word) -> Any:
        return self.exchange(script(*words), spin_until=time.monotonic() + self._spin_seconds)[0]

    def exchange(self, *commands: Command, spin_until: float = 0) -> list[Any]:
        """Send commands in one trip. Until `spin_until`, wait for the replies without sleeping."""
        first: list[Command] = []
        tries = 0
        while True:
            try:
                return self._try(pack([*first, *commands]), spin_until)[len(first) :]
            except (redis.RedisError, OSError) as error:
                first = preparation(error, tries := tries + 1)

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
        if str(error).startswith("unknown command"):
            raise TeleflopError("This Redis is too old. Use Redis 7 or newer, or Valkey.") from None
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
