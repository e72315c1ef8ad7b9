"""Keys between brackets that are more than Python's integers and slices: arrays and masks."""

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from teleflop.client.array import indexing
from teleflop.client.array.core import (
    Array,
    arrays,
    asarray,
    compute,
    device_of,
    fitted,
    holds_array,
    new,
)
from teleflop.client.array.dispatch import implements
from teleflop.client.array.ops import apply
from teleflop.client.array.session import Session
from teleflop.client.array.ufuncs import applied
from teleflop.client.array.values import on_host


@implements(operator.getitem)
def getitem(x: Array, key: Any) -> Array:
    if indexing.basic(x.shape, key := _key(key)):
        return x[key]
    if _is_view(x, key):
        compute(*(each for each in key if type(each) is Array))
        return x[tuple(int(each) if type(each) is Array else each for each in key)]
    view, picks = _picks(x, key)
    return new(x.device, picks.gathered(view._value))


@implements(operator.setitem)
def setitem(x: Array, key: Any, value: Any) -> None:
    if indexing.basic(x.shape, key := _key(key)):
        x[key] = value
        return
    part = x._operand(value)
    if len(key) == 1 and _is_mask(key[0]) and math.prod(part.shape) == 1:
        mask = _mask(x, key[0], 0)
        mask = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
        x._write(x._chain, partial(applied, "where", mask._value, fitted(part, ())))
    else:
        scatter(x, key, new(x.device, part), "set")


def scatter(x: Array, key: Any, value: Any, mode: str) -> None:
    """`mode` is that of the op. The key must have an array."""
    view, picks = _picks(x, _key(key))
    part = x._operand(value)
    part = fitted(part, picks.shape) if len(part.shape) > len(picks.shape) else part
    x._write(view._chain, partial(picks.scattered, values=part, mode=mode))


def nonzero(x: Array) -> tuple[Array, ...]:
    """It computes how many there are."""
    if x._storage.value.is_carried:
        return arrays(*np.nonzero(x._on_host()), device=x.device)
    mask = x if x.dtype == bool else x != 0
    rest = apply("nonzero", x=mask, count=int(apply("sum", x=mask)))
    indices = []
    for n in x.shape[:0:-1]:
        rest, index = rest // max(n, 1), rest % max(n, 1)
        indices.append(index)
    return rest, *indices[::-1]


def _picks(x: Array, key: tuple[Any, ...]) -> tuple[Array, indexing.Picks]:
    source, items = x, list[Any]()
    spans = [np.ndim(k) if _is_mask(k) else k is not None and k is not ... for k in key]
    axis = 0
    for each, span in zip(key, spans, strict=True):
        if _is_mask(each) and not span:  # It picks from a new axis of length 1.
            source, span = source[(slice(None),) * axis + (None,)], 1
            items.append(on_host(np.zeros(int(bool(each)), np.int64)))
        elif _is_mask(each):
            items += [index._value for index in _nonzero(source, each, axis)]
        elif type(each) in (int, np.ndarray, Array):
            items.append(asarray(each, device=x.device)._value)
        else:
            items.append(each)
        axis += x.ndim - sum(spans) if each is ... else span
    picks = indexing.advanced(source.shape, items)
    return source._viewed(picks.view), picks


def _mask(x: Array, mask: Any, axis: int) -> Array:
    if mask.shape != (own := x.shape[axis : axis + mask.ndim]):
        raise IndexError(f"A boolean index of shape {mask.shape} does not match axes of {own}.")
    return asarray(mask, device=x.device)


def _nonzero(x: Array, mask: Any, axis: int) -> Sequence[Array]:
    if not mask.size and mask.ndim <= x.ndim - axis:  # As in NumPy, any empty mask fits.
        return arrays(*np.nonzero(np.empty(mask.shape, bool)), device=x.device)
    return nonzero(_mask(x, mask, axis))


def _is_view(x: Array, key: tuple[Any, ...]) -> bool:
    """Whether its arrays are scalar integers that leave axes, as in `x[y.argmax()][:3] = 0`.

    A pipeline has no values to evaluate them by, and no writes that would need a view.
    """
    given = [each for each in key if type(each) in (np.ndarray, Array)]
    if any(each.shape or each.dtype == bool for each in given):
        return False
    is_element = len(key) == x.ndim and all(type(each) in (int, Array) for each in key)
    return not is_element and isinstance(x.device._session, Session)


def _is_mask(item: Any) -> bool:
    return type(item) in (np.ndarray, Array) and item.dtype == bool


def _key(key: Any) -> tuple[Any, ...]:
    """With ints, slices, None, the ellipsis, and arrays of integers or bools."""
    return tuple(map(_item, key if isinstance(key, tuple) else (key,)))


def _item(item: Any) -> Any:
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if isinstance(item, list | tuple) and holds_array(item):
        item = asarray(item, device=device_of(item))
    if type(item) is not Array:
        is_empty = isinstance(item, list | tuple | range) and not np.size(item)
        item = np.asarray(item, np.int64 if is_empty else None)
    if item.dtype.kind not in "biu":
        raise IndexError("Only integers, slices, ..., None and arrays of integers or bools index.")
    is_known = type(item) is not Array or item._storage.value.host is not None
    return int(item) if is_known and not item.shape and item.dtype != bool else item
