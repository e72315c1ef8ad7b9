"""Copies of arrays, joined, rolled or repeated. The views are in shapes.py."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from teleflop.client.array import core
from teleflop.client.array.core import Array, asarray
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions import shapes
from teleflop.client.array.functions.creation import arange
from teleflop.client.array.functions.shapes import along, lengths_of, sliced
from teleflop.client.array.ops import apply

_JOINED_AT_ONCE = 256
"""A job reads a limited number of stored arrays."""


@implements(np.concatenate)
def concatenate(
    parts: Any, /, axis: int | None = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    given = [x.reshape(-1) if axis is None else x for x in core.arrays(*parts)]
    if not given[0].shape:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis or 0, given[0].ndim)
    dtype = np.result_type(*{x.dtype for x in given}) if dtype is None else dtype
    given = [x.astype(dtype, casting=casting, copy=False) for x in given]
    while True:
        starts = range(0, len(given), _JOINED_AT_ONCE)
        given = [
            apply("concatenate", arrays=given[k : k + _JOINED_AT_ONCE], axis=axis) for k in starts
        ]
        if len(given) == 1:
            return given[0]


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, **options: Any) -> Array:
    given = core.arrays(*arrays)
    if len(found := {x.shape for x in given}) > 1:
        raise ValueError(f"Stacked arrays must have one shape, and these have {sorted(found)}.")
    return concatenate([shapes.expand_dims(x, axis) for x in given], axis, **options)


@implements(np.roll)
def roll(a: Array, shift: Any, axis: Any = None) -> Array:
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    shift = shift.tolist() if type(shift) is Array else shift
    for by, each in np.broadcast(shift, axis):
        each = normalize_axis_index(each, a.ndim)
        if cut := -operator.index(by) % max(a.shape[each], 1):
            a = concatenate([sliced(a, each, slice(cut, None)), sliced(a, each, slice(cut))], each)
    return a.copy()


@implements(np.repeat)
def repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    a, axis = along(a, axis)
    before, n, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    counts: Any = repeats if type(repeats) is Array else np.asarray(repeats, np.int64)
    if counts.shape not in ((), (1,), (n,)):
        raise ValueError(f"repeats has shape {counts.shape}, and the axis has {n} elements.")
    if counts.dtype.kind not in "biu":
        raise TypeError(f"repeats must be integers, and they are {counts.dtype}.")
    counts = counts.astype(np.int64)
    least, total = np.stack([counts.min(initial=0), counts.sum()]).tolist()
    if least < 0:
        raise ValueError("repeats may not contain negative values.")
    if counts.size == 1:
        spread = shapes.broadcast_to(shapes.expand_dims(a, axis + 1), (*before, n, total, *after))
        return spread.reshape(*before, n * total, *after).copy()
    ends = apply("cumsum", x=asarray(counts, device=a.device))
    places = apply("searchsorted", x=ends, values=arange(total, device=a.device), side="right")
    return sliced(a, axis, places)


@implements(np.tile)
def tile(A: Any, reps: Any) -> Array:
    x, counts = asarray(A, device=core.device_of((A, reps))), lengths_of(reps)
    if any(count < 0 for count in counts):
        raise ValueError("negative dimensions are not allowed")
    tiled = x.reshape((1,) * (len(counts) - x.ndim) + x.shape).copy()
    for axis, count in enumerate(counts, tiled.ndim - len(counts)):
        if count != 1:
            shape = (*tiled.shape[:axis], count * tiled.shape[axis], *tiled.shape[axis + 1 :])
            tiled = repeat(shapes.expand_dims(tiled, axis), count, axis).reshape(shape)
    return tiled
