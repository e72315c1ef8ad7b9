"""Moves arrays between the store and a backend, the parts of a large one side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

import numpy as np

from teleflop.arrays import INLINE_BYTES, BigInts, DType, HostArray, Layout, cut
from teleflop.jobs import ARRAY_PREFIX, new_id
from teleflop.store.blobs import Blobs, spans
from teleflop.store.records import StoredArray
from teleflop_worker.backend import Backend

T = TypeVar("T")


class Transfer:
    def __init__(self, backend: Backend, blobs: Blobs) -> None:
        self._backend = backend
        self.blobs = blobs
        self._threads = ThreadPoolExecutor(min(12, os.cpu_count() or 1), "transfer")

    def to_device(self, array: StoredArray) -> Any:
        layout, backend = array.layout, self._backend
        if layout.dtype is DType.BIGINT or not array.parts:
            return upload(backend, self.blobs.get(array))
        raw = backend.xp.empty(layout.nbytes, np.uint8)
        read = partial(self.blobs.read_part, array.ref)
        self._side_by_side(
            [
                partial(backend.fill, raw[start:stop], partial(read, part))
                for part, (start, stop) in zip(array.parts, spans(array.parts), strict=True)
            ]
        )
        return raw.view(layout.dtype.numpy).reshape(layout.shape, order=layout.order.value)

    def to_store(self, value: Any, dtype: DType, draft: Callable[[str], None]) -> StoredArray:
        """Write a value's parts, if it needs any. Its record is made as the job finishes."""
        ref, backend = new_id(ARRAY_PREFIX), self._backend
        if dtype is DType.BIGINT or value.nbytes <= INLINE_BYTES:
            return self.blobs.put(ref, download(backend, value, dtype), draft)
        layout = Layout.of(value)
        raw = value.ravel(layout.order.value).view(np.uint8)
        draft(ref)
        parts = self._side_by_side(
            [
                partial(backend.drain, raw[start:stop], partial(self.blobs.write_part, ref, index))
                for index, (start, stop) in enumerate(cut(layout.nbytes))
            ]
        )
        return StoredArray(ref, layout, parts)

    def _side_by_side(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        if len(tasks) == 1:
            return [tasks[0]()]
        futures = [self._threads.submit(task) for task in tasks]
        wait(futures)  # Even after a failure, so that no thread goes on into the next job.
        return [future.result() for future in futures]


def upload(backend: Backend, array: HostArray) -> Any:
    return backend.bigint.upload(array) if isinstance(array, BigInts) else backend.upload(array)


def download(backend: Backend, value: Any, dtype: DType) -> HostArray:
    return backend.bigint.download(value) if dtype is DType.BIGINT else backend.download(value)
