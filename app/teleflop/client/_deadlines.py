"""A time after which this thread's requests are no longer waited for, or sent again."""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

from teleflop.errors import TeleflopError, Unavailable

GRACE_SECONDS = 1.0
"""How long a reply may take once it is due, since it has a network to cross."""

_CLEANUP_SECONDS = 1.0

current = ContextVar("deadline", default=math.inf)


class Overdue(Unavailable, code=Unavailable.code, status=Unavailable.status):
    """The service did not answer by the deadline."""


@contextlib.contextmanager
def within(seconds: float | None) -> Iterator[float]:
    """Gives the deadline, on the clock of `time.monotonic`."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    token = current.set(min(deadline, current.get()))
    try:
        yield deadline
    finally:
        current.reset(token)


@contextlib.contextmanager
def cleaning_up(cause: BaseException, otherwise: str) -> Iterator[None]:
    """Requests that undo what `cause` cut short. They neither delay it for long nor replace it."""
    try:
        with within(_CLEANUP_SECONDS):
            yield
    except TeleflopError:
        cause.add_note(otherwise)
