"""Elements picked by arrays of indices."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from teleflop.client.array.core import Array, arrays
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.creation import arange
from teleflop.client.array.functions.shapes import along, sliced


@implements(np.take)
def take(a: Array, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Array:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode is {mode!r}, and must be 'raise', 'wrap' or 'clip'.")
    is_list = isinstance(indices, list | tuple)
    a, indices = arrays(a, indices)
    a, axis = along(a, axis)
    if indices.dtype == bool or (is_list and not indices.size) or mode != "raise":
        indices = indices.astype(np.int64)
    if mode != "raise":
        n = max(a.shape[axis], 1)
        indices = indices % n if mode == "wrap" else indices.clip(0, n - 1)
    return (
        sliced(a, axis, indices)
        if indices.shape
        else sliced(sliced(a, axis, indices[None]), axis, 0)
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    arr, indices = arrays(arr, indices)
    arr, axis = along(arr, axis)
    return arr[key_along_axis(arr, indices, axis)]  # type: ignore[no-any-return]


def key_along_axis(x: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    """The key that has these indices on one axis, and each element's own on the others."""
    if indices.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, and they are {indices.dtype}.")
    if indices.ndim != x.ndim:
        raise ValueError(f"indices must have the array's {x.ndim} axes, and has {indices.ndim}.")
    axis = normalize_axis_index(axis, x.ndim)
    return tuple(
        indices if k == axis else arange(n, device=x.device).reshape(n, *[1] * (x.ndim - k - 1))
        for k, n in enumerate(x.shape)
    )
