"""Copies of an array with elements added, removed or turned about."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from teleflop.client.array import views
from teleflop.client.array.core import Array, arrays, asarray, device_of, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import positions
from teleflop.client.array.functions.manipulation import concatenate
from teleflop.client.array.functions.shapes import along, moveaxis, sliced
from teleflop.client.array.ops import apply

_REPEATING = ("edge", "reflect", "symmetric", "wrap")
_STATISTICS: dict[str, Any] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}
_PAD_OPTIONS = {"constant": "constant_values", "empty": "", "linear_ramp": "end_values"}
_PAD_OPTIONS |= dict.fromkeys(_REPEATING, "") | dict.fromkeys(_STATISTICS, "stat_length")


@implements(np.fliplr)
def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


@implements(np.flipud)
def flipud(m: Any) -> Any:
    return np.flip(m, 0)


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = np.swapaxes(np.flip(m, second), first, second)
    return m[...]


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    zeros = full(new_shape, 0, a.dtype, a.device)
    return a.ravel()[positions(zeros.size, a) % a.size].reshape(zeros.shape) if a.size else zeros


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    if filt.ndim != 1:
        raise ValueError("trim_zeros takes a vector.")
    if not len(places := np.flatnonzero(filt)):
        return filt[:0]
    trim = trim.lower()
    return filt[places[0] if "f" in trim else None : places[-1] + 1 if "b" in trim else None]


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    arr, axis = along(device_of([arr, obj]).asarray(arr), axis)
    if isinstance(obj, int | np.integer):
        if not -(n := arr.shape[axis]) <= obj < n:
            raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {n}")
        halves = slice(obj % n), slice(obj % n + 1, None)
        return np.concatenate([sliced(arr, axis, half) for half in halves], axis=axis)
    kept = full(arr.shape[axis], True, bool, arr.device)
    kept[list(obj) if isinstance(obj, tuple) else obj] = False
    return sliced(arr, axis, kept)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """The values are appended, and then all are sorted by where they belong."""
    arr, axis = along(device_of([arr, obj, values]).asarray(arr), axis)
    n, values = arr.shape[axis], asarray(values, arr.dtype, device=arr.device)
    at = np.arange(*obj.indices(n)) if isinstance(obj, slice) else obj
    at = at if type(at) is Array else np.asarray(at, None if np.size(at) else np.int64)
    at = np.flatnonzero(at) if at.dtype == bool else at
    if np.any((at < -n) | (at > n)):
        raise IndexError(f"An index is out of bounds for axis {axis} with size {n}.")
    values = values[(None,) * (arr.ndim - values.ndim)]
    values = values if at.ndim else np.moveaxis(values, 0, axis)
    count = values.shape[axis] if at.size == 1 else at.size
    values = np.broadcast_to(values, (*arr.shape[:axis], count, *arr.shape[axis + 1 :]))
    at = np.broadcast_to(np.where(at < 0, at + n, at).reshape(-1), count)
    order = np.argsort(np.concatenate([at, positions(n, arr)]), stable=True)
    return sliced(concatenate([values, arr], axis), axis, order)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode not in _PAD_OPTIONS:
        raise ValueError(f"The modes of pad are {', '.join(_PAD_OPTIONS)}, and not {mode!r}.")
    given = options.pop(_PAD_OPTIONS[mode], None)
    if options.pop("reflect_type", "even") != "even" or options:
        raise ValueError(f"pad has no such option for the mode {mode!r} on a teleflop.Array.")
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(k, array.ndim): n for k, n in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(k, 0), 2) for k in range(array.ndim)]
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError("The widths of pad must be integers, and not negative.")
    before, after = widths.T.tolist()
    if mode in _REPEATING:
        return apply("pad", x=array, before=before, after=after, mode=mode)
    if given is None and mode in ("constant", "empty"):
        return apply("pad", x=array, before=before, after=after)
    given = given if given is not None else 0 if mode == "linear_ramp" else max(array.shape)
    given = np.broadcast_to(given, widths.shape)
    for axis in range(array.ndim):
        lines: Any = np.moveaxis(array, axis, 0)
        head = _margin(lines, before[axis], mode, given[axis, 0])
        tail = _margin(lines[::-1], after[axis], mode, given[axis, 1])[::-1]
        array = np.moveaxis(np.concatenate([head, lines, tail]), 0, axis)
    return array


def _margin(lines: Any, width: int, mode: str, option: Any) -> Any:
    """What goes before the first axis."""
    value = option
    if mode == "linear_ramp":
        steps = positions(width, lines).reshape(-1, *[1] * (lines.ndim - 1))
        value = steps * ((lines[0] - 1.0 * option) / width) + option
        value = value if lines.dtype.kind in "fc" else np.floor(value)
    elif mode in _STATISTICS:
        value = _STATISTICS[mode](lines[:option], axis=0)
        value = value if lines.dtype.kind in "fc" or value.dtype == lines.dtype else np.rint(value)
    return full((width, *lines.shape[1:]), value, lines.dtype, lines.device)


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None, **_: Any) -> Any:
    lengths = np.atleast_1d(window_shape).tolist()
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, None, True)
    if len(lengths) != len(axes):
        raise ValueError("window_shape must have a length for each axis.")
    for k, length in zip(axes, lengths, strict=True):
        if not 0 < operator.index(length) <= x.shape[k]:
            raise ValueError(f"A window here has from 1 to {x.shape[k]} elements, not {length}.")
        x = moveaxis(x._viewed(views.Windows(x.shape, k, length)), k + 1, -1)
    return x


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **options: Any) -> Any:
    axis, lines = normalize_axis_index(axis, arr.ndim), np.moveaxis(arr, axis, -1)
    results = [func1d(lines[key], *args, **options) for key in np.ndindex(lines.shape[:-1])]
    stacked = np.stack(arrays(*results, device=arr.device))
    inner = range(stacked.ndim - 1)
    stacked = stacked.reshape(lines.shape[:-1] + stacked.shape[1:])
    return np.moveaxis(stacked, [arr.ndim - 1 + k for k in inner], [axis + k for k in inner])


@implements(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    axis, start = normalize_axis_index(axis, a.ndim), start + a.ndim * (start < 0)
    return np.moveaxis(a, axis, start - (axis < start))
