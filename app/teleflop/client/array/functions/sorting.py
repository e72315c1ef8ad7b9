"""Sorting, which is always stable."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from teleflop.client.array.core import Array
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.indexing import take_along_axis
from teleflop.client.array.functions.shapes import along, flip
from teleflop.client.array.ops import apply


@implements(np.sort)
def sort(
    a: Array,
    axis: int | None = -1,
    kind: Any = None,
    order: None = None,
    *,
    stable: Any = None,
    descending: bool = False,
) -> Array:
    a, axis = along(a, axis)
    if a.dtype.kind == "c":
        return take_along_axis(a, argsort(a, axis, descending=descending), axis)
    ascending = apply("sort", x=a, axis=axis)
    return flip(ascending, axis) if descending else ascending


@implements(np.argsort)
def argsort(
    a: Array,
    axis: int | None = -1,
    kind: Any = None,
    order: None = None,
    *,
    stable: Any = None,
    descending: bool = False,
) -> Array:
    a, axis = along(a, axis)
    if a.dtype.kind != "c":
        return apply("argsort", x=a, axis=axis, descending=bool(descending))
    nans: Any = 2 * np.isnan(a.real) + np.isnan(a.imag)  # They go last, in this order.
    return order_by([a.imag, a.real, nans], axis, descending)


def order_by(keys: Sequence[Array], axis: int = -1, descending: bool = False) -> Array:
    """The indices that sort by the last key, and among its ties by those before it."""
    order = argsort(keys[0], axis, descending=descending)
    for key in keys[1:]:
        further = argsort(take_along_axis(key, order, axis), axis, descending=descending)
        order = take_along_axis(order, further, axis)
    return order
