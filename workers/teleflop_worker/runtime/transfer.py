"""Moves the parts of a large array between the storage and a device, side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import numpy as np

from teleflop.arrays import HostArray, Layout, cut
from teleflop.storage.blobs import Blobs, spans
from teleflop.storage.records import Part, StoredArray
from teleflop_worker.backends.interface import Array, Backend

T = TypeVar("T")

_THREADS = min(12, os.cpu_count() or 1)


class Transfer:
    def __init__(self, backend: Backend, blobs: Blobs) -> None:
        self._backend = backend
        self.blobs = blobs
        self._threads = ThreadPoolExecutor(_THREADS, "transfer")

    def read(self, array: StoredArray) -> Array:
        """The parts of an array, as one vector of bytes on the device."""
        backend = self._backend
        raw = backend.xp.empty(array.layout.nbytes, np.uint8)
        backend.synchronize()  # A kernel may still be reading what this memory last held.
        read = partial(self.blobs.read_part, array.ref)
        self._side_by_side(
            [
                partial(backend.fill, raw, *span, partial(read, part))
                for part, span in zip(array.parts, spans(array.parts), strict=True)
            ]
        )
        return raw

    def store(self, ref: str, value: Array) -> StoredArray:
        """Write the parts of a dense array."""
        layout = Layout.of(value)
        raw = value.ravel(layout.order.value).view(np.uint8)
        return StoredArray(ref, layout, self.write(ref, raw))

    def put(self, ref: str, array: HostArray, draft: Callable[[str], None]) -> StoredArray:
        """Store a value in host memory. To start threads for it would take as long as to write."""
        return self.blobs.put(ref, array, draft, self._side_by_side)

    def write(self, ref: str, raw: Array) -> list[Part]:
        backend = self._backend
        backend.synchronize()  # The parts leave on streams that wait for no other.
        return self._side_by_side(
            [
                partial(backend.drain, raw, *span, partial(self.blobs.write_part, ref, index))
                for index, span in enumerate(cut(len(raw)))
            ]
        )

    def _side_by_side(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        if len(tasks) == 1:
            return [tasks[0]()]
        futures = [self._threads.submit(task) for task in tasks]
        try:
            return [future.result() for future in futures]
        finally:  # After a failure the rest need not start, and none may go on into the next job.
            wait([future for future in futures if not future.cancel()])
