"""Reads stretches of a stored array's buffers, holding one or two parts at a time."""

from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import index_dtype
from teleflop.storage.blobs import Blobs, spans
from teleflop.storage.records import StoredArray


class StoredBytes:
    """An array's bytes. Read in rising order, each part is fetched and checked once."""

    def __init__(self, blobs: Blobs, array: StoredArray) -> None:
        self._blobs, self._array = blobs, array
        self._starts = [start for start, _ in spans(array.parts)]
        self._start, self._held = 0, np.frombuffer(array.checked_data(), np.uint8)

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        pieces = []
        while start < stop:
            pieces.append(self._rest_of_part(start)[: stop - start])
            start += len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def pick(self, offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The bytes at rising offsets. Parts that hold none of them are not fetched."""
        picked, done = np.empty(len(offsets), np.uint8), 0
        while done < len(offsets):
            first = int(offsets[done])
            rest = self._rest_of_part(first)
            upto = int(offsets.searchsorted(first + len(rest)))
            picked[done:upto], done = rest[offsets[done:upto] - first], upto
        return picked

    def _rest_of_part(self, offset: int) -> NDArray[np.uint8]:
        if not 0 <= offset - self._start < len(self._held):
            index = bisect_right(self._starts, offset) - 1
            part = self._blobs.read_part(self._array.ref, self._array.parts[index])
            self._start, self._held = self._starts[index], np.frombuffer(part, np.uint8)
        return self._held[offset - self._start :]


class StoredCsr:
    """The three vectors of a sparse matrix."""

    def __init__(self, blobs: Blobs, array: StoredArray) -> None:
        self._layout = layout = array.layout
        self._sources = {name: StoredBytes(blobs, array) for name in layout.buffers}
        self._index = index_dtype(layout.shape, layout.spec.size)

    def read(self, name: str, start: int, stop: int) -> NDArray[Any]:
        dtype = self._layout.dtype.numpy if name == "data" else self._index
        first, last = (self._layout.buffers[name].start + n * dtype.itemsize for n in (start, stop))
        return self._sources[name].read(first, last).view(dtype)
