"""The distinct elements of an array, and membership. Both come from sorting."""

import math
from typing import Any, NamedTuple

import numpy as np

from teleflop.client.array.core import Array, arrays, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.manipulation import concatenate
from teleflop.client.array.functions.searching import searchsorted
from teleflop.client.array.functions.shapes import along, moveaxis
from teleflop.client.array.functions.sorting import order_by, sort
from teleflop.client.array.functions.subscripts import nonzero


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


@implements(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """It computes how many there are."""
    items, place = along(ar, axis)
    items = moveaxis(items, place, 0)
    count, device = len(items), ar.device
    rows = items.reshape(count, math.prod(items.shape[1:]))
    order = order_by(list(rows.T[::-1]) or [full(count, 0, None, device)])
    needs_order = return_index or return_inverse or items.ndim > 1
    ordered = rows[order] if needs_order else sort(items)[:, None]  # What is not read is not run.
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and items.ndim == 1 and ar.dtype.kind in "fc":
        differs &= ~np.isnan(ordered[:-1])
    is_first = concatenate([full(min(count, 1), True, bool, device), differs.any(axis=1)])
    (starts,) = nonzero(is_first)
    results = [moveaxis(ordered[starts].reshape(len(starts), *items.shape[1:]), 0, place)]
    if return_index:
        results.append(order[starts])
    if return_inverse:
        inverse = full(count, 0, np.int64, device)
        inverse[order] = np.cumsum(is_first) - 1
        results.append(inverse.reshape(ar.shape) if axis is None else inverse)
    if return_counts:
        results.append(concatenate([starts, [count]])[1:] - starts)
    return tuple(results) if len(results) > 1 else results[0]


@implements(np.unique_all)
def unique_all(x: Array, /) -> UniqueAllResult:
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@implements(np.unique_counts)
def unique_counts(x: Array, /) -> UniqueCountsResult:
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Array, /) -> UniqueInverseResult:
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_values)
def unique_values(x: Array, /) -> Array:
    return unique(x, equal_nan=False)  # type: ignore[no-any-return]


@implements(np.isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Array:
    x, members = arrays(element, test_elements)
    if not members.size:
        return full(x.shape, invert, bool, x.device)
    if "c" in (x.dtype.kind, members.dtype.kind):  # which have no order to search by
        codes = unique_inverse(concatenate([x, members], None)).inverse_indices
        x, members = codes[: x.size].reshape(x.shape), codes[x.size :]
    elif {x.dtype.kind, members.dtype.kind} == {"i", "u"}:  # which float64 would round
        members = members[members.astype(x.dtype) == members]
        return isin(x, members.astype(x.dtype), invert=invert)
    members = sort(members, None)
    nearest = members[searchsorted(members[:-1], x)]
    return nearest != x if invert else nearest == x  # type: ignore[no-any-return]
