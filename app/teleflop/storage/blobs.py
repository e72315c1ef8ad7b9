"""Where the bytes of large arrays are kept: in a folder, or in a bucket.

A blob is a run of bytes in parts, which are never joined. It counts only once a record in Redis
names it. Every method may block, and may be called from several threads at once.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import xxhash

from teleflop.arrays import HostArray, cut, from_bytes, stretch_of, to_bytes
from teleflop.errors import DamagedArray
from teleflop.storage.records import Part, StoredArray

BLOCK_BYTES = 2**20
"""A block stays in the processor's cache from its checksum to its copy."""

Buffer = bytes | memoryview
T = TypeVar("T")
SideBySide = Callable[[Sequence[Callable[[], Any]]], list[Any]]
"""Runs tasks, and gives their results in order. None is still running when it ends."""

_THREADS = 8


def on_new_threads(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """One part after another would leave most of a disk or a network unused."""
    if len(tasks) < 2:
        return [task() for task in tasks]
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(operator.call, tasks))


class Blobs(ABC):
    """A store that cannot be reached raises Unavailable, and a full one StorageFull."""

    @abstractmethod
    def __str__(self) -> str:
        """Where this is, for messages. It holds no secret."""

    @abstractmethod
    def write_part(self, blob: str, name: int | str, *pieces: Buffer) -> Part:
        """Write the pieces, one after another, as one part."""

    @abstractmethod
    def blocks(self, blob: str, part: Part) -> Iterator[Buffer]:
        """What is stored of a part, unchecked. Raises `damaged` if it is missing."""

    @abstractmethod
    def part_sizes(self, blob: str, parts: Sequence[Part]) -> list[int | None]:
        """The stored length of each part; None where it is missing."""

    @abstractmethod
    def delete_part(self, blob: str, part: Part) -> None:
        """It is no error if the part is already gone."""

    @abstractmethod
    def delete(self, blob: str) -> None:
        """Remove every part. It is no error if there is none."""

    @abstractmethod
    def names(self) -> Iterator[str]:
        """Every blob, however many there are."""

    def read_part(self, blob: str, part: Part, into: memoryview | None = None) -> memoryview:
        """Fill `into`, or a new buffer, with the part, and check it."""
        into = np.empty(part.size, np.uint8).data if into is None else into
        start = 0
        for block in self.stream_part(blob, part, 0, part.size):
            into[start : start + len(block)] = block
            start += len(block)
        return into

    def stream_part(self, blob: str, part: Part, start: int, stop: int) -> Iterator[memoryview]:
        """A stretch of the part, in blocks. The last comes only once the whole part is checked."""
        digest, held, at = xxhash.xxh3_64(), memoryview(b""), 0
        for block in self.blocks(blob, part):
            digest.update(block)
            if wanted := memoryview(block)[max(start - at, 0) : max(stop - at, 0)]:
                if held:
                    yield held
                held = wanted
            at += len(block)
        if digest.hexdigest() != part.checksum:
            raise damaged(blob, part, "does not match its checksum")
        yield held

    def check_parts(self, blob: str, parts: Sequence[Part]) -> None:
        """Find missing and shortened parts without reading any."""
        for part, size in zip(parts, self.part_sizes(blob, parts), strict=True):
            if size != part.size:
                raise damaged(blob, part, "is missing" if size is None else "has the wrong length")

    def read(self, blob: str, parts: Sequence[Part]) -> memoryview:
        """The whole blob."""
        whole = np.empty(sum(part.size for part in parts), np.uint8).data
        stretches = [whole[start:stop] for start, stop in spans(parts)]
        pairs = zip(parts, stretches, strict=True)
        on_new_threads([partial(self.read_part, blob, *pair) for pair in pairs])
        return whole

    def write(
        self, blob: str, pieces: Sequence[Buffer], run: SideBySide = on_new_threads
    ) -> list[Part]:
        """Make a blob of bytes that are all at hand."""
        slices = [stretch_of(pieces, *span) for span in cut(sum(map(len, pieces)))]
        return run([partial(self.write_part, blob, i, *each) for i, each in enumerate(slices)])

    def put(
        self,
        ref: str,
        array: HostArray,
        draft: Callable[[str], None],
        run: SideBySide = on_new_threads,
    ) -> StoredArray:
        """The array as it is stored. Where it needs parts, `draft` is told first."""
        layout, pieces = to_bytes(array)
        if layout.is_small:
            return StoredArray(ref, layout, data=b"".join(pieces))
        draft(ref)
        return StoredArray(ref, layout, self.write(ref, pieces, run))

    def get(self, array: StoredArray) -> HostArray:
        data = self.read(array.ref, array.parts) if array.parts else array.checked_data()
        return from_bytes(array.layout, data)


def spans(parts: Sequence[Part]) -> list[tuple[int, int]]:
    """Where each part of a stored blob starts and stops."""
    stops = accumulate(part.size for part in parts)
    return [(stop - part.size, stop) for part, stop in zip(parts, stops, strict=True)]


def damaged(blob: str, part: Part, how: str) -> DamagedArray:
    return DamagedArray(f"Part {part.name} of {blob} {how}. Upload or compute the array again.")
