"""Picks elements by conditions and indices, and writes them so."""

import math
from typing import Any

import numpy as np

from teleflop.client.array.core import arrays, asarray, device_of, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.indexing import key_along_axis
from teleflop.client.array.functions.lines import writable
from teleflop.client.array.ufuncs import WEAK


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(a.ravel())[0]


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a), axis=1) if a.ndim else argwhere(a[None])[:, :0]


@implements(np.compress)
def compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    condition, a = arrays(condition, a)
    if condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, flatnonzero(condition), axis=axis)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return compress(np.ravel(condition), arr)


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select takes as many choices as conditions, and at least one.")
    device = device_of([condlist, choicelist])
    choices = [x if type(x) in WEAK else device.asarray(x) for x in [*choicelist, default]]
    dtype = np.result_type(*(getattr(x, "dtype", x) for x in choices))
    result: Any = device.asarray(choices.pop(), dtype)
    for condition in arrays(*condlist, device=device)[::-1]:
        if condition.dtype != bool:
            raise TypeError("The conditions of select must be arrays of bools.")
        result = np.where(condition, choices.pop(), result)
    return result


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **options: Any) -> Any:
    is_one = not isinstance(condlist, list | tuple) and np.ndim(condlist) == np.ndim(x)
    x, *masks = arrays(x, *([condlist] if is_one else condlist))
    masks = [mask.astype(bool) for mask in masks]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(np.stack(masks), axis=0))
    if len(funclist) != len(masks):
        raise ValueError("piecewise takes a function for each condition, and at most one more.")
    result = full(x.shape, 0, x.dtype, x.device)
    for mask, piece in zip(masks, funclist, strict=True):
        result[mask] = piece(x[mask], *args, **options) if callable(piece) else piece
    return result


@implements(np.choose)
def choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    a, choices = _within(device_of([a, choices]).asarray(a), len(choices), mode), list(choices)
    return select([a == k for k in range(len(choices))], choices, choices[0])


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    lengths = np.atleast_1d(shape).tolist()
    if order == "F":
        return unravel_index(indices, lengths[::-1])[::-1]
    indices = _within(indices, math.prod(lengths), "raise")
    return tuple(indices // math.prod(lengths[k + 1 :]) % n for k, n in enumerate(lengths))


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    modes = [mode] * len(dims) if isinstance(mode, str) else mode
    axes, flat = list(zip(arrays(*multi_index), dims, modes, strict=True)), 0
    for index, n, each in axes[::-1] if order == "F" else axes:
        flat = flat * n + _within(index, n, each)
    return flat


@implements(np.ix_)
def ix_(*args: Any) -> tuple[Any, ...]:
    lists = [flatnonzero(x) if x.dtype == bool else x for x in arrays(*args)]
    return tuple(
        x.reshape(-1, *[1] * (len(lists) - k - 1))[(None,) * k] for k, x in enumerate(lists)
    )


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    dtype = np.result_type(dst.dtype, src) if type(src) in WEAK else None
    src = asarray(src, dtype, device=writable(dst).device).astype(dst.dtype, casting=casting)
    dst[...] = src if where is True else np.where(where, src, dst)


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    a, ind = arrays(writable(a), ind)
    a.flat[ind if mode == "raise" else _within(ind, a.size, mode)] = v


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    a, mask, values = arrays(writable(a), mask, values)
    values = values.reshape(()) if values.size == 1 else np.resize(values, a.shape)
    a[...] = np.where(mask.reshape(a.shape), values.astype(a.dtype), a)


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    arr, mask = arrays(writable(arr), mask)
    put(arr, flatnonzero(mask.reshape(arr.shape)), vals)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    if axis is None:
        return put(arr, indices, values)
    arr, indices = arrays(writable(arr), indices)
    arr[key_along_axis(arr, indices, axis)] = values
    return None


def _within(indices: Any, n: int, mode: str) -> Any:
    """Indices from 0 to n - 1."""
    indices = indices.astype(np.int64, casting="same_kind")
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}.")
    if mode == "raise" and np.any((indices < 0) | (indices >= n)):
        raise ValueError(f"An index is out of bounds for a size of {n}.")
    return indices % n if mode == "wrap" else np.clip(indices, 0, n - 1)
