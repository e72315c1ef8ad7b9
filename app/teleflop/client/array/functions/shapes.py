"""The functions that ask about an array, or give a view of it."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from teleflop.client.array import indexing, views
from teleflop.client.array.core import Array, arrays, new
from teleflop.client.array.dispatch import implements


@implements(np.shape)
def shape(a: Array) -> tuple[int, ...]:
    return a.shape


@implements(np.ndim)
def ndim(a: Array) -> int:
    return len(a.shape)


@implements(np.size)
def size(a: Array, axis: Any = None) -> int:
    return math.prod(a.shape[k] for k in axes_of(a, axis))


@implements(np.real)
def real(val: Array) -> Array:
    return val.real


@implements(np.imag)
def imag(val: Array) -> Array:
    return val.imag


@implements(np.transpose)
def transpose(a: Array, axes: Any = None) -> Array:
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return a._viewed(indexing.permutation(a.shape, order))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Array) -> Array:
    if x.ndim < 2:
        raise ValueError(f"A matrix transpose needs at least 2 axes, and this has {x.ndim}.")
    return transpose(x, (*range(x.ndim - 2), -1, -2))


@implements(np.broadcast_to)
def broadcast_to(array: Array, shape: Any, subok: bool = False) -> Array:
    return array._viewed(views.broadcasting(array.shape, lengths_of(shape)))


@implements(np.reshape)
def reshape(a: Array, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    """A view wherever NumPy would give one of a row-major array."""
    lengths = np.broadcast_to(np.False_, a.shape).reshape(lengths_of(shape)).shape
    if _order(a, order, "CFA") == "F":
        return transpose(reshape(transpose(a), lengths[::-1], copy=copy))
    if copy:
        a = a.copy()
    if [n for n in lengths if n != 1] == [n for n in a.shape if n != 1]:
        long = (axis for axis, n in enumerate(lengths) if n != 1)
        triples = tuple((0, 0, 0) if n == 1 else (next(long), 0, 1) for n in a.shape)
        return a._viewed(views.strided(a.shape, lengths, triples))
    if not a._chain or views.reshaped(_layout(a), lengths) is not None:
        return a._viewed(views.Reshaped(lengths))
    if copy is False:
        raise ValueError("This array cannot have that shape without a copy.")
    return new(a.device, views.Reshaped(lengths).get(a._value))


@implements(np.diagonal)
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Every (n + 1)th element of the flattened matrices, in the order in which they lie."""
    first, second = normalize_axis_tuple((axis1, axis2), a.ndim)
    if first > second:
        return diagonal(a, -offset, second, first)
    a = transpose(a, [*(k for k in range(a.ndim) if k not in (first, second)), first, second])
    *batch, m, n = a.shape
    start, count = max(offset, -offset * n), max(0, min(m, n, m + offset, n - offset))
    return a._viewed(views.Reshaped((*batch, m * n)))[..., start : start + count * (n + 1) : n + 1]


@implements(np.ravel)
def ravel(a: Array, order: str = "C") -> Array:
    """A view only of elements that lie side by side."""
    if (order := _order(a, order, "CFAK")) == "K" and (model := _layout(a)) is not None:
        a = transpose(a, sorted(range(a.ndim), key=lambda k: -abs(model.strides[k])))
    a = transpose(a) if order == "F" else a
    return reshape(a, -1, copy=None if is_contiguous(a) else True)


@implements(np.may_share_memory)
def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    return type(a) is type(b) and a._storage is b._storage


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    given = arrays(*args)
    common = np.broadcast_shapes(*(x.shape for x in given))
    return tuple(x if x.shape == common else broadcast_to(x, common) for x in given)


@implements(np.expand_dims)
def expand_dims(a: Array, axis: Any) -> Array:
    count = a.ndim + len(lengths_of(axis))
    added, rest = normalize_axis_tuple(axis, count), iter(a.shape)
    return reshape(a, [1 if k in added else next(rest) for k in range(count)])


@implements(np.squeeze)
def squeeze(a: Array, axis: Any = None) -> Array:
    return reshape(a, np.broadcast_to(np.False_, a.shape).squeeze(axis).shape)


@implements(np.moveaxis)
def moveaxis(a: Array, source: Any, destination: Any) -> Array:
    moved, places = normalize_axis_tuple(source, a.ndim), normalize_axis_tuple(destination, a.ndim)
    if len(moved) != len(places):
        raise ValueError("source and destination must have the same number of axes.")
    rest = (k for k in range(a.ndim) if k not in moved)
    order = [moved[places.index(k)] if k in places else next(rest) for k in range(a.ndim)]
    return transpose(a, order)


@implements(np.swapaxes)
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    order = list(range(a.ndim))
    i, j = normalize_axis_tuple((axis1, axis2), a.ndim, allow_duplicate=True)
    order[i], order[j] = j, i
    return transpose(a, order)


@implements(np.flip)
def flip(m: Array, axis: Any = None) -> Array:
    flipped = axes_of(m, axis)
    return m[tuple(slice(None, None, -1 if k in flipped else 1) for k in range(m.ndim))]


@implements(np.unstack)
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, axis, 0))


def is_contiguous(x: Array) -> bool:
    return not x._chain or ((model := _layout(x)) is not None and model.flags.c_contiguous)


def _layout(x: Array) -> Any:
    return views.layout(x._storage.value.shape, x._chain)


def _order(x: Array, order: str | None, allowed: str) -> str:
    """With A as the C or F that it means here."""
    if len(order := (order or "C").upper()) != 1 or order not in allowed:
        raise ValueError(f"order is {order!r}, and must be one of {', '.join(allowed)}.")
    if order == "A":
        return "F" if is_contiguous(transpose(x)) and not is_contiguous(x) else "C"
    return order


def sliced(x: Array, axis: int, item: Any) -> Array:
    """Indexed on one axis, which is not negative."""
    return x[(slice(None),) * axis + (item,)]


def along(x: Array, axis: int | None) -> tuple[Array, int]:
    """For a function of one axis: None means the flattened array, and a scalar is a vector."""
    x = reshape(x, -1) if axis is None or not x.shape else x
    return x, normalize_axis_index(0 if axis is None else axis, x.ndim)


def axes_of(x: Array, axis: Any) -> tuple[int, ...]:
    """None means all of them."""
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def lengths_of(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
