"""Joins arrays into larger ones, and splits them into views."""

import operator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from teleflop.client.array.core import Device, arrays, asarray, device_of
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.shapes import sliced


def _padded(x: Any, ndim: int) -> Any:
    """With at least so many axes. The third goes last, and others go first."""
    if x.ndim >= ndim:
        return x
    return _padded(x, 2)[..., None] if ndim == 3 else x[(None,) * (ndim - x.ndim)]


def _at_least(ndim: int, *given: Any) -> Any:
    results = tuple(_padded(x, ndim) for x in arrays(*given))
    return results[0] if len(results) == 1 else results


for _ndim, _function in enumerate([np.atleast_1d, np.atleast_2d, np.atleast_3d], 1):
    implements(_function)(partial(_at_least, _ndim))


@implements(np.hstack)
def hstack(tup: Any, **options: Any) -> Any:
    parts = [_padded(x, 1) for x in arrays(*tup)]
    return np.concatenate(parts, axis=int(parts[0].ndim > 1), **options)


@implements(np.vstack)
def vstack(tup: Any, **options: Any) -> Any:
    return np.concatenate([_padded(x, 2) for x in arrays(*tup)], **options)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return np.concatenate([_padded(x, 3) for x in arrays(*tup)], axis=2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return np.concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in arrays(*tup)], axis=1)


@implements(np.block)
def block(arrays: Any) -> Any:
    return _joined(arrays, device_of(arrays))[0].copy()


def _joined(nest: Any, device: Device) -> tuple[Any, int]:
    """The array, and how deep the lists go."""
    if type(nest) is not list:
        return asarray(nest, device=device), 0
    joined = [_joined(each, device) for each in nest]
    if len(depths := {depth + 1 for _, depth in joined}) != 1:
        raise ValueError("The lists of a block must be nested equally deep, and not be empty.")
    ndim = max(depth := depths.pop(), *(x.ndim for x, _ in joined))
    return np.concatenate([x[(None,) * (ndim - x.ndim)] for x, _ in joined], axis=-depth), depth


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    parts = arrays(arr, values)
    return np.concatenate([x.reshape(-1) for x in parts] if axis is None else parts, axis=axis or 0)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    ary, cuts = arrays(ary, indices_or_sections)[0], indices_or_sections
    axis = normalize_axis_index(axis, ary.ndim)
    if not np.ndim(cuts):
        if (count := int(cuts)) <= 0:
            raise ValueError("number sections must be larger than 0.")
        length, longer = divmod(ary.shape[axis], count)
        cuts = [k * length + min(k, longer) for k in range(1, count)]
    bounds = [None, *map(operator.index, cuts), None]
    return [sliced(ary, axis, slice(*pair)) for pair in pairwise(bounds)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError("array split does not result in an equal division")
    return parts


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    return split(ary, indices_or_sections, int(np.ndim(ary) > 1))


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections)


implements(np.dsplit)(partial(split, axis=2))
