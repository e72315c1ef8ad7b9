"""Moves the parts of something large on several connections at once."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, Self

from teleflop.client._http import STREAMS, Http
from teleflop.client._progress import progress
from teleflop.client._threads import SLICE_SECONDS, settle

_FEWEST = 4
_IN_FLIGHT_SECONDS = 0.3
"""On a slow link, more parts would only share it, end together, and leave it idle meanwhile."""


class Lanes:
    """Each lane takes the next part when it is done with one. Leaving the block stops them."""

    def __init__(
        self, http: Http, move: Callable[[int, int], None], spans: Sequence[tuple[int, int]]
    ) -> None:
        self._http, self._move, self._waiting = http, move, deque(spans)
        self._total, self._moved = spans[-1][1] - spans[0][0], 0
        self._part_bytes = spans[0][1] - spans[0][0]
        self._ends: SimpleQueue[int | BaseException] = SimpleQueue()
        self._lanes: list[Future[Any]] = []
        self._began = time.perf_counter()

    def __enter__(self) -> Self:
        self._widen()
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self._waiting.clear()
        if kind:
            settle([lane for lane in self._lanes if not lane.cancel()])

    def wait(self, title: str, *, for_all: bool = True) -> None:
        """Until all parts have moved, or else until each is on its way or has a lane."""
        with progress(title, self._total) as show:
            while self._total - self._moved > (not for_all) * len(self._lanes) * self._part_bytes:
                self._note(SLICE_SECONDS)
                show(self._moved)

    def check(self) -> None:
        """Raise what has stopped a part."""
        while not self._ends.empty():
            self._note(0)

    def _note(self, timeout: float) -> None:
        try:
            end = self._ends.get(timeout=timeout)
        except Empty:
            return
        if isinstance(end, BaseException):
            raise end
        self._moved += end
        self._http.bytes_a_second = self._moved / (time.perf_counter() - self._began)
        self._widen()

    def _widen(self) -> None:
        wanted = int(self._http.bytes_a_second * _IN_FLIGHT_SECONDS / self._part_bytes)
        more = min(max(wanted, _FEWEST), STREAMS) - len(self._lanes)
        for _ in range(min(more, len(self._waiting))):
            self._lanes.append(self._http.threads.submit(self._run))

    def _run(self) -> None:
        while True:
            try:
                start, stop = self._waiting.popleft()
            except IndexError:
                return None
            try:
                self._move(start, stop)
            except BaseException as error:
                self._waiting.clear()
                return self._ends.put(error)
            self._ends.put(stop - start)


def in_parallel(
    http: Http, title: str, move: Callable[[int, int], None], spans: Sequence[tuple[int, int]]
) -> None:
    if len(spans) <= 1:
        for span in spans:
            move(*span)
        return
    with Lanes(http, move, spans) as lanes:
        lanes.wait(title)
