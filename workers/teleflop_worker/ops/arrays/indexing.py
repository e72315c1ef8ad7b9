"""Ops that read, update or find the places that arrays of integers name."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from teleflop.arrays import DType, Shape
from teleflop.ops.arrays.options import replaced
from teleflop.ops.arrays.shaping import out_of_range
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.lines import lines_of
from teleflop_worker.ops.arrays.elementwise import evaluate
from teleflop_worker.ops.context import Context

# Position p among m, and then index i among n. Either out of range makes the result so.
_NEXT_AXIS = "where((p == m) | (i < -n) | (i >= n), m * n, p * n + where(i < 0, i + n, i))"


def take(context: Context, *, x: Array, indices: Array, axis: int, is_check: bool = False) -> Array:
    if is_check:  # Any elements will do, if they are as many as the axis has.
        x, axis = x.ravel("C" if x.flags.c_contiguous else "F")[: x.shape[axis]], 0
    return gather(context, x=x, indices={"0": indices}, axis=axis)


def gather(context: Context, *, x: Array, indices: Mapping[str, Array], axis: int) -> Array:
    backend, arrays, stop = context.backend, list(indices.values()), axis + len(indices)
    lengths, flag = x.shape[axis:stop], context.flag(out_of_range(*x.shape[axis:stop]))
    lined, lines = lines_of(x, range(axis, stop))
    picks, way = arrays[0], 1 if lines.order == "C" else -1
    if len(arrays) > 1:
        picks = _positions(backend, arrays[::way], lengths[::way], DType.INT64)
    lines = lines._replace(shape=(*x.shape[:axis], *picks.shape, *x.shape[stop:]))
    return backend.arrays.take(lined, lines, picks.ravel(lines.order), flag)


def scatter(
    context: Context,
    *,
    x: Array,
    indices: Mapping[str, Array],
    values: Array,
    axis: int,
    mode: str,
    in_place: bool = False,
) -> Array:
    backend, stop = context.backend, axis + len(indices)
    lengths, flag = x.shape[axis:stop], context.flag(out_of_range(*x.shape[axis:stop]))
    narrowest = DType.of(np.min_scalar_type(math.prod(lengths)))  # which sorts soonest
    places = _positions(backend, list(indices.values()), lengths, narrowest)
    shape = replaced((*x.shape[: axis + 1], *x.shape[stop:]), axis, *places.shape)
    result = x if in_place and x.flags.c_contiguous else x.copy(order="C")
    if 0 in shape:
        return result
    values = backend.xp.ascontiguousarray(backend.xp.broadcast_to(values, shape))
    result, lines = lines_of(result, range(axis, stop))
    backend.arrays.scatter(mode, result, lines, places.ravel(), values.ravel(), flag)
    return result


def nonzero(backend: Backend, *, x: Array, count: int) -> Array:
    """The nth of them is where their running count first comes to n."""
    mask, lines = lines_of(evaluate(backend, "x != 0", x=x).ravel(), [0])
    counts = backend.arrays.scan("sum", mask, lines._replace(shape=mask.shape))
    return backend.arrays.searchsorted(counts, backend.xp.arange(count, dtype="int64"), "right")


def searchsorted(backend: Backend, *, x: Array, values: Array, side: str) -> Array:
    return backend.arrays.searchsorted(x, values.ravel(), side).reshape(values.shape)


def _positions(backend: Backend, indices: Sequence[Array], lengths: Shape, dtype: DType) -> Array:
    """Row-major, in these axes taken as one. For an index out of range, it is their size."""
    positions, size = np.array(0), 1
    for axis, (i, n) in enumerate(zip(indices, lengths, strict=True), 1):
        if i.dtype == np.uint64:  # With an int64, it would promote to a float.
            i = evaluate(backend, "minimum(i, n)", DType.INT64, i=i, n=np.array(n, np.uint64))
        numbers = {"m": np.array(size), "n": np.array(n)}
        own = dtype if axis == len(lengths) else None
        positions, size = evaluate(backend, _NEXT_AXIS, own, p=positions, i=i, **numbers), size * n
    return positions
