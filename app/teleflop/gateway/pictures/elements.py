"""Reads a stored array's elements as doubles, a few at a time, holding one or two parts at most."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BIG_INTEGERS, DENSE, SPARSE, DType, Kind
from teleflop.gateway.pictures.grid import Floats, Places
from teleflop.gateway.queries import View
from teleflop.gateway.stored_bytes import StoredBytes, StoredCsr
from teleflop.storage.blobs import Blobs, spans
from teleflop.storage.records import StoredArray

Chunks = Iterator[tuple[Places, Floats]]
"""Elements, a few at a time, and where they lie."""

_CHUNK = 2**17  # As doubles, these stay in the processor's cache through the passes over them.
_BIGINT_CHUNK = 2**14
_LEADING_BYTES = {2: 16, 10: 18}  # Two words or 18 digits say more than a double can hold.


def _dense(blobs: Blobs, array: StoredArray, view: View, wanted: range, max_bytes: int) -> Chunks:
    """The `wanted` elements, or a sample of them where they are more than `max_bytes`."""
    source, dtype = StoredBytes(blobs, array), array.layout.dtype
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
    table, magnitudes = StoredBytes(blobs, array), StoredBytes(blobs, array)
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
    (rows, columns), matrix = array.layout.shape, StoredCsr(blobs, array)
    for top in range(0, rows, _CHUNK):
        indptr = matrix.read("indptr", top, min(top + _CHUNK, rows) + 1).astype(np.int64)
        for start in range(indptr[0], indptr[-1], _CHUNK):
            stop = min(start + _CHUNK, int(indptr[-1]))
            row = top + indptr.searchsorted(np.arange(start, stop), "right") - 1
            places = row * columns + matrix.read("indices", start, stop)
            yield places, _seen(matrix.read("data", start, stop), view)


READERS: dict[Kind, Callable[[Blobs, StoredArray, View, range, int], Chunks]] = {
    DENSE: _dense,
    BIG_INTEGERS: _big_integers,
    SPARSE: _sparse,
}
