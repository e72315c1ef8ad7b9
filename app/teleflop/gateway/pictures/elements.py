"""Reads a stored array's elements as doubles, a few at a time, holding one or two parts at most."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BIG_INTEGERS, DENSE, SPARSE, DType, Kind, index_dtype
from teleflop.gateway.pictures.grid import Floats, Places
from teleflop.gateway.queries import View
from teleflop.storage.blobs import Blobs, spans
from teleflop.storage.records import StoredArray

Chunks = Iterator[tuple[Places, Floats]]
"""Elements, a few at a time, and where they lie."""

_CHUNK = 2**17  # As doubles, these stay in the processor's cache through the passes over them.
_BIGINT_CHUNK = 2**14
_LEADING_BYTES = {2: 16, 10: 18}  # Two words or 18 digits say more than a double can hold.


class _Bytes:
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


def _dense(blobs: Blobs, array: StoredArray, view: View, wanted: range, max_bytes: int) -> Chunks:
    """The `wanted` elements, or a sample of them where they are more than `max_bytes`."""
    source, dtype = _Bytes(blobs, array), array.layout.dtype
    width = dtype.numpy.itemsize
    for stretch in _stretches(array, wanted, max_bytes):
        for start in stretch[::_CHUNK]:
            raw = source.read(start * width, min(start + _CHUNK, stretch.stop) * width)
            yield start, _seen(raw != 0 if dtype is DType.BOOL else raw.view(dtype.numpy), view)


def _stretches(array: StoredArray, wanted: range, max_bytes: int) -> list[range]:
    """A sample is whole parts, because only a whole one can be checked."""
    width = array.layout.dtype.numpy.itemsize
    inside = (
        range(max(-(-start // width), wanted.start), min(stop // width, wanted.stop))
        for start, stop in spans(array.parts)
    )
    parts = [part for part in inside if part]
    count = max(2, max_bytes // (width * max(map(len, parts), default=1)))
    if len(wanted) * width <= max_bytes or count >= len(parts):
        return [wanted]
    return [parts[index * (len(parts) - 1) // (count - 1)] for index in range(count)]


def _seen(values: NDArray[Any], view: View) -> Floats:
    if view is not View.LOG_MAGNITUDE:
        return np.asarray(values.imag if view is View.IMAGINARY else values.real, np.float64)
    wide = np.asarray(values, np.complex128 if values.dtype.kind == "c" else np.float64)
    logs: Floats = np.log10(np.abs(wide))
    if (past := logs == np.inf).any():  # The magnitude of two finite parts can overflow.
        halves = np.hypot(wide[past].real / 2, wide[past].imag / 2)
        logs[past] = np.log10(halves) + math.log10(2)
    return logs


def _big_integers(blobs: Blobs, array: StoredArray, view: View, *_: object) -> Chunks:
    """Every number, from its size and its leading words or digits alone."""
    layout = array.layout
    count, radix = math.prod(layout.shape), layout.radix or 2
    sizes_at, done = layout.buffers["sizes"].start, 0
    table, magnitudes = _Bytes(blobs, array), _Bytes(blobs, array)
    for start in range(0, count, _BIGINT_CHUNK):
        stop = min(start + _BIGINT_CHUNK, count)
        sizes = table.read(sizes_at + 8 * start, sizes_at + 8 * stop).view(np.int64)
        lengths = np.abs(sizes) * (8 if radix == 2 else 1)
        ends = done + np.cumsum(lengths)
        done = int(ends[-1])

        # Each row is a number's leading bytes, with zeros where a short one has none.
        kept = np.minimum(lengths, _LEADING_BYTES[radix])
        back = np.arange(_LEADING_BYTES[radix], 0, -1)
        last, present = ends if radix == 2 else ends - lengths + kept, back <= kept[:, None]
        leading = np.zeros(present.shape, np.uint8)
        leading[present] = magnitudes.pick((last[:, None] - back)[present])
        if radix == 2:
            lead = leading.view(np.uint64) @ [2.0**-64, 1.0]
            power = 8.0 * np.maximum(lengths - 8, 0)
        else:
            lead, power = (leading & 15) @ 10 ** (back - 1), (lengths - kept).astype(np.float64)
        if view is View.LOG_MAGNITUDE:
            yield start, np.log10(lead) + power * math.log10(radix)
        else:
            yield start, np.sign(sizes) * lead * float(radix) ** power


def _sparse(blobs: Blobs, array: StoredArray, view: View, *_: object) -> Chunks:
    """Every stored entry."""
    layout = array.layout
    (rows, columns), index = layout.shape, index_dtype(layout.shape, layout.spec.size)
    sources = {name: (_Bytes(blobs, array), at.start) for name, at in layout.buffers.items()}

    def read(name: str, dtype: np.dtype[Any], start: int, stop: int) -> NDArray[Any]:
        (source, at), width = sources[name], dtype.itemsize
        return source.read(at + start * width, at + stop * width).view(dtype)

    for top in range(0, rows, _CHUNK):
        indptr = read("indptr", index, top, min(top + _CHUNK, rows) + 1).astype(np.int64)
        for start in range(indptr[0], indptr[-1], _CHUNK):
            stop = min(start + _CHUNK, int(indptr[-1]))
            row = top + indptr.searchsorted(np.arange(start, stop), "right") - 1
            places = row * columns + read("indices", index, start, stop)
            yield places, _seen(read("data", layout.dtype.numpy, start, stop), view)


READERS: dict[Kind, Callable[[Blobs, StoredArray, View, range, int], Chunks]] = {
    DENSE: _dense,
    BIG_INTEGERS: _big_integers,
    SPARSE: _sparse,
}
