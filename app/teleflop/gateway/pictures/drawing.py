"""Decides how an array is pictured, and builds the reply that schemas.Picture describes."""

import math
from functools import partial

import numpy as np
import orjson

from teleflop.arrays import DENSE, SPARSE, Layout, Order
from teleflop.errors import InvalidRequest
from teleflop.gateway.pictures.elements import READERS, Chunks
from teleflop.gateway.pictures.grid import Flag, Grid
from teleflop.gateway.queries import PictureQuery, View
from teleflop.storage.context import StorageContext
from teleflop.storage.records import StoredArray

_KINDS = ("scalar", "line", "heat_map")
_BITS_OF_A_DOUBLE = 1023


def draw(storage: StorageContext, array: StoredArray, query: PictureQuery) -> bytes:
    """The picture, as JSON."""
    layout, views = array.layout, _views(array.layout)
    if (view := query.view or views[0]) not in views:
        why = "is not complex" if view is View.IMAGINARY else "has numbers past a double's range"
        raise InvalidRequest(f"The array {why}. Its views are: {', '.join(views)}.", field="view")
    is_sparse = layout.kind is SPARSE
    axes = [length for length in layout.shape if length != 1 or is_sparse]
    channels = 1 if query.channel is None else _channels(layout, axes, query.channel)
    axes = axes if query.channel is None else axes[:-1]
    padded = [1, 1, 1, *axes]
    stack, rows, columns = padded[:-2], padded[-2], padded[-1]
    layers, is_empty = math.prod(stack), 0 in axes
    if query.layer is not None and query.layer >= layers:
        detail = f"layer counts from 0, and must be below {layers}: the array has no more."
        raise InvalidRequest(detail, field="layer")

    height, width = (0, 0) if is_empty else (rows, columns)
    down, across = -(-height // query.height) or 1, -(-width // query.width) or 1
    grid, wanted = Grid((height, width), (down, across)), range(layers * rows * columns)
    shown = layers if query.layer is None else 1
    # A column-major array lies as its transpose, with the layers of each element side by side.
    if is_transposed := layout.order is Order.F and not is_empty:
        grid = Grid((width, height * shown), (across, down * shown))
    elif query.layer is not None:
        wanted = range(query.layer * rows * columns, (query.layer + 1) * rows * columns)
    read = partial(READERS[layout.kind], storage.blobs, array, view)
    if is_transposed:  # Its channels lie one after another.
        first = (query.channel or 0) * len(wanted)
        stored = read(range(first, first + len(wanted)), query.max_bytes)
        chunks: Chunks = ((start - first, values) for start, values in stored)
    else:
        chunks = read(range(wanted.start * channels, wanted.stop * channels), query.max_bytes)
        chunks = chunks if query.channel is None else _every(chunks, channels, query.channel)
    if is_transposed and query.layer is not None:
        place = np.ravel_multi_index(np.unravel_index(query.layer, stack), stack, order="F")
        chunks = _every(chunks, layers, int(place))
    with np.errstate(all="ignore"):
        for start, values in chunks:
            grid.add(start, values)
    is_sampled = not is_sparse and grid.counts[Flag.READ] < shown * rows * columns
    if is_sampled:
        grid.close_gaps()

    low, high, flags = (x.T if is_transposed else x for x in (grid.low, grid.high, grid.flags))
    down, across = (grid.steps[1] // shown, grid.steps[0]) if is_transposed else grid.steps
    picture = {
        "kind": "empty" if is_empty else "spy" if is_sparse else _KINDS[min(len(axes), 2)],
        "view": view,
        "views": views,
        "layers": layers,
        "rows": rows,
        "columns": columns,
        "cell_rows": down,
        "cell_columns": across,
        "width": low.shape[1],
        "height": low.shape[0],
        "low": np.nan_to_num(low).ravel(),
        "high": np.nan_to_num(high).ravel(),
        "flags": (flags % Flag.READ + np.isnan(low) * Flag.NOTHING_FINITE).ravel(),
        "sampled": is_sampled,
        "elements_read": grid.counts[Flag.READ],
        "nans": grid.counts[Flag.NAN],
        "positive_infinities": grid.counts[Flag.POSITIVE_INFINITY],
        "negative_infinities": grid.counts[Flag.NEGATIVE_INFINITY],
    }
    return orjson.dumps(picture, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _channels(layout: Layout, axes: list[int], channel: int) -> int:
    """How many there are, if this is one of them."""
    if layout.kind is not DENSE or len(axes) < 2:
        detail = "Only a dense array with two or more axes longer than 1 has channels."
        raise InvalidRequest(detail, field="channel")
    if channel >= axes[-1]:
        detail = f"channel counts from 0, and must be below {axes[-1]}: the array has no more."
        raise InvalidRequest(detail, field="channel")
    return axes[-1]


def _every(chunks: Chunks, step: int, first: int) -> Chunks:
    """The chunks that elements first, first + step and so on would have alone."""
    for start, values in chunks:
        if (skip := (first - start) % step) < len(values):
            yield (start + skip) // step, values[skip::step]


def _views(layout: Layout) -> list[View]:
    """The first is the default."""
    if layout.dtype.is_complex:
        return [View.LOG_MAGNITUDE, View.REAL, View.IMAGINARY]
    if (layout.bits or 0) > _BITS_OF_A_DOUBLE:
        return [View.LOG_MAGNITUDE]
    return [View.REAL, View.LOG_MAGNITUDE]
