"""The functions that ask about an array, or give a view of it."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from teleflop.client.array import indexing, views
from teleflop.client.array.core import Array, new
from teleflop.client.array.dispatch import implements


@implements(np.shape)
def shape(a: Array) -> tuple[int, ...]:
    return a.shape


@implements(np.ndim)
def ndim(a: Array) -> int:
    return len(a.shape)


@implements(np.size)
def size(a: Array, axis: int | None = None) -> int:
    return math.prod(a.shape) if axis is None else a.shape[axis]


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
    if order == "F":
        return transpose(reshape(transpose(a), lengths[::-1], copy=copy))
    if copy:
        a = a.copy()
    if [n for n in lengths if n != 1] == [n for n in a.shape if n != 1]:
        long = (axis for axis, n in enumerate(lengths) if n != 1)
        triples = tuple((0, 0, 0) if n == 1 else (next(long), 0, 1) for n in a.shape)
        return a._viewed(views.strided(a.shape, lengths, triples))
    if not a._chain or views.can_reshape(a._storage.value.shape, a._chain, lengths):
        return a._viewed(views.Reshaped(lengths))
    if copy is False:
        raise ValueError("This array cannot have that shape without a copy.")
    return new(a.device, views.Reshaped(lengths).get(a._value))


@implements(np.ravel)
def ravel(a: Array, order: str = "C") -> Array:
    return reshape(a, -1, order)


def lengths_of(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
