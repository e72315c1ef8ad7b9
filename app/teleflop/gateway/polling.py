"""Keeps the event loop from sleeping while one caller sends one short job after another.

On a GPU host a core that has slept wakes slowly and with cold caches: this busy-wait alone takes a
third off a small job's round trip. It costs a core, so it is done only where there are many.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterator

_SHORT_SECONDS = 0.008  # A job is slower without polling, and must count as short even then.
_GAP_SECONDS = 0.002
_HAS_CORES = (os.cpu_count() or 1) >= 8


class BusyPolling:
    def __init__(self) -> None:
        self._is_worth_it = self._is_polling = False
        self._until, self._open = 0.0, 0

    @contextlib.contextmanager
    def submission(self) -> Iterator[None]:
        self._open += 1
        self._poll_for(_SHORT_SECONDS)
        deadline = time.monotonic() + _SHORT_SECONDS
        try:
            yield
        finally:
            self._open -= 1
            self._is_worth_it = _HAS_CORES and time.monotonic() < deadline and not self._open
            self._poll_for(_GAP_SECONDS)

    def _poll_for(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds if self._is_worth_it else 0
        if not self._is_polling:
            self._poll()

    def _poll(self) -> None:
        self._is_polling = time.monotonic() < self._until
        if self._is_polling:
            asyncio.get_running_loop().call_soon(self._poll)
