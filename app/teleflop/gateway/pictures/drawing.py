"""Decides how an array is pictured, and builds the reply that schemas.Picture describes."""

import math

import numpy as np
import orjson

from teleflop.arrays import SPARSE, Layout, Order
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
    chunks = READERS[layout.kind](storage.blobs, array, view, wanted, query.max_bytes)
    if is_transposed and query.layer is not None:
        chunks = _one_layer(chunks, stack, query.layer)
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


def _one_layer(chunks: Chunks, stack: list[int], layer: int) -> Chunks:
    """Of a column-major stack, the chunks that one matrix would have alone."""
    place = int(np.ravel_multi_index(np.unravel_index(layer, stack), stack, order="F"))
    layers = math.prod(stack)
    for start, values in chunks:
        if (skip := (place - start) % layers) < len(values):
            yield (start + skip) // layers, values[skip::layers]


def _views(layout: Layout) -> list[View]:
    """The first is the default."""
    if layout.dtype.is_complex:
        return [View.LOG_MAGNITUDE, View.REAL, View.IMAGINARY]
    if (layout.bits or 0) > _BITS_OF_A_DOUBLE:
        return [View.LOG_MAGNITUDE]
    return [View.REAL, View.LOG_MAGNITUDE]
