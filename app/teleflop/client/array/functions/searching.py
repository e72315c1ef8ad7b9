"""Where in an array something is."""

from typing import Any

import numpy as np

from teleflop.client.array import core
from teleflop.client.array.core import Array, arrays
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions import subscripts
from teleflop.client.array.functions.elementwise import truth
from teleflop.client.array.functions.shapes import along, axes_of
from teleflop.client.array.ops import apply


@implements(np.argmin)
def argmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _position("argmin", a, axis, keepdims)


@implements(np.argmax)
def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _position("argmax", a, axis, keepdims)


@implements(np.nonzero)
def nonzero(a: Array) -> tuple[Array, ...]:
    if not a.shape:
        raise ValueError("nonzero needs at least one axis. Use np.atleast_1d first.")
    return subscripts.nonzero(a)


@implements(np.count_nonzero)
def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return apply("sum", x=truth(a), axes=axes_of(a, axis), keepdims=bool(keepdims))


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Array:
    a, v = arrays(a, v, device=core.device_of((a, v, sorter)))
    dtype = np.result_type(a.dtype, v.dtype)
    a, v = (x.astype(dtype, copy=False) for x in (a if sorter is None else a[sorter], v))
    return apply("searchsorted", x=a, values=v, side=side)


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    mask = truth(core.asarray(condition, device=core.device_of((condition, choices))))
    return core.elementwise("where", mask, *choices) if choices else nonzero(mask)


def _position(op: str, a: Array, axis: int | None, keepdims: bool) -> Array:
    x, reduced = along(a, axis)
    found = apply(op, x=x, axis=reduced)
    kept = [1 if axis is None or k == reduced else n for k, n in enumerate(a.shape)]
    return found.reshape(kept) if keepdims else found
