"""What Redis's errors mean. The gateway, the supervisor and the worker all read them here."""

import contextlib
import logging
import re
from collections.abc import Iterator

import redis

from teleflop.errors import StorageFull, TeleflopError, Unavailable

TRANSIENT = (Unavailable, StorageFull)
"""The errors that pass, by themselves or with an operator's help. A process waits them out."""


class NoPermission(Unavailable, code=Unavailable.code, status=Unavailable.status):
    """The ACL of the Redis user denies what Teleflop needs."""


_BUSY = (Unavailable, "Redis cannot serve just now: {code} {text}.")
_FULL = "Redis cannot store any more: {code} {text}."
_BY_CODE: dict[str, tuple[type[TeleflopError], str]] = {
    "BUSY": _BUSY,  # Another client's script is taking long.
    "LOADING": _BUSY,
    "MASTERDOWN": _BUSY,  # a replica that has lost its primary
    "NOREPLICAS": _BUSY,  # fewer replicas than min-replicas-to-write
    "READONLY": _BUSY,  # a replica, as after a failover
    "UNBLOCKED": _BUSY,  # a blocking pop, ended by a failover or by CLIENT UNBLOCK
    "MISCONF": (StorageFull, _FULL),  # It cannot write to its disk.
    # Deleting may be no way out: it needs our functions, which a full Redis will not load.
    "OOM": (StorageFull, f"{_FULL} Raise its `maxmemory`."),
    "NOPERM": (
        NoPermission,
        "The Redis user has too few permissions: {text}. docs/security.md has the ACL to grant.",
    ),
    "ROLLEDBACK": (TeleflopError, "A Redis script failed, and changed nothing: {text}."),
}


class Outage:
    """Suppresses transient errors in the body of a retry loop, and logs each new cause once."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._cause = ""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        cause = error.detail if isinstance(error, TRANSIENT) else ""
        if cause and cause != self._cause:
            self._log.warning("%s Waiting for it.", cause)
        self._cause = cause
        return bool(cause)


def deserves_retry(error: BaseException) -> bool:
    """Whether only this connection was affected, so that a new one may succeed at once."""
    return isinstance(error, redis.ConnectionError) or _split(error)[0] == "UNBLOCKED"


@contextlib.contextmanager
def translated() -> Iterator[None]:
    """Raise Teleflop's error in place of Redis's."""
    try:
        yield
    except (redis.RedisError, OSError) as error:
        code, text = _split(error)
        if code in _BY_CODE:
            kind, message = _BY_CODE[code]
            raise kind(message.format(code=code, text=text.rstrip("."))) from None
        if isinstance(error, redis.ConnectionError | redis.TimeoutError | OSError):
            cause = str(error) or "it does not answer."
            raise Unavailable(f"Redis cannot be reached: {cause}") from None
        if unknown := re.match(r"unknown command \W?(\w+)", str(error)):
            detail = f"This Redis hides a command that Teleflop uses: {unknown[1]!r}."
            if unknown[1].upper() in ("FCALL", "FUNCTION"):
                detail = "This Redis is too old. Use Redis 7 or newer, or Valkey."
            raise TeleflopError(detail) from None
        raise


def _split(error: BaseException) -> tuple[str, str]:
    """The code of an error reply, and the rest. redis-py cuts off the codes that it knows."""
    code = getattr(error, "status_code", None) or str(error).partition(" ")[0]
    return code, str(error).removeprefix(f"{code} ")
