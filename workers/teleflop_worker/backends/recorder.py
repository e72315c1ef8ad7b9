"""Work that a device records once and then replays by itself, as a GPU does with CUDA graphs.

While it is recorded, work is queued as ever but does not run. So it must neither wait for the
device nor copy from the host. The recording keeps the memory that the work allocates.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from cachetools import LRUCache

from teleflop_worker.backends.curand import Sampler

Array = Any

_KEPT_BYTES, _LEAST_BYTES = 2**27, 2**19
_STRETCH_SECONDS = 0.01
"""The device is given so much work at a time. In between, faults are seen and turns end."""

RunUntil = Callable[[int], tuple[int, bool]]
"""Runs passes until the index that it is given, or until `until` is met. It waits, and gives the
index of the next pass and whether it was met."""


class Unrecordable(Exception):
    """None of the work has run, and it can still be done step by step."""


class Handover(NamedTuple):
    """What ends the recorded passes of a loop. Each array is contiguous, and none overlaps."""

    copies: Sequence[tuple[Array, Array]]
    """From the first of a pair to the second, which is laid out alike."""
    rows: Sequence[tuple[Array, Array, int]]
    """A value, the stack that it becomes a row of, and which of the recorded passes made it."""
    until: Array | None
    """A bool."""


class Recorder(ABC):
    def __init__(self) -> None:
        self.kept = LRUCache[Hashable, Any](_KEPT_BYTES, lambda each: max(each[0], _LEAST_BYTES))
        """Recordings that outlast their jobs, each in a tuple that starts with its bytes."""

    @abstractmethod
    def record(self, work: Callable[[], None]) -> tuple[Callable[[], None], int]:
        """The function that queues a replay, and the bytes that the recording holds."""

    @abstractmethod
    def record_passes(
        self, work: Callable[[Array], Handover], first: int, passes: int, *, has_until: bool
    ) -> RunUntil:
        """`work` is given the indices of its passes, which start at `first` and move on each time.

        Those of a loop with `until` may be set back between replays.
        """

    @abstractmethod
    def copy(self, pairs: Sequence[tuple[Array, Array]]) -> None:
        """As a Handover's copies."""

    @abstractmethod
    def draw(
        self, sampler: Sampler, shape: Sequence[int], seed: int, offset: tuple[int, Array, int]
    ) -> Array:
        """As a backend's, where (a, index, b) stands for a + index[0] * b, modulo 2^64."""


def in_stretches(
    run: RunUntil, index: int, end: int, passes: int = 1
) -> Iterator[tuple[int, bool]]:
    """What `run` gives after each stretch of whole replays, each of which has so many `passes`."""
    is_met, replays = False, 2
    while index < end and not is_met:
        started = time.perf_counter()
        index, is_met = run(min(end, index + replays * passes))
        room = _STRETCH_SECONDS / (time.perf_counter() - started)
        replays = max(1, int(replays * min(room, 16)))
        yield index, is_met
