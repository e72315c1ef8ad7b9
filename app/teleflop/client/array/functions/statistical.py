"""Sums, products, moments and extremes along axes."""

import math
from typing import Any

import numpy as np

from teleflop.client.array.core import Array, arrays, asarray, dtype_of, from_table, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.manipulation import concatenate
from teleflop.client.array.functions.shapes import along, axes_of, broadcast_to
from teleflop.client.array.ops import apply


@implements(np.sum)
def sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    x = masked(_as(a, dtype, where), where, False)
    total = _added("sum", x, axes=axes_of(x, axis), keepdims=bool(keepdims))
    return _joined("add", _as(total, dtype), initial)


@implements(np.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    product = reduced("prod", masked(_as(a, dtype, where), where, True), axis, keepdims)
    return _joined("multiply", _as(product, dtype), initial)


@implements(np.min, np.amin)
def min(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    return _extreme("min", _as(a, None, where), axis, keepdims, initial, where)


@implements(np.max, np.amax)
def max(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    return _extreme("max", _as(a, None, where), axis, keepdims, initial, where)


@implements(np.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Array:
    x = _as(a, dtype, where)
    if where is True:
        return _as(reduced("mean", x, axis, keepdims), dtype)
    total = sum(x, axis, np.result_type(x.dtype, np.float64), keepdims=keepdims, where=where)
    quotient = total / _count(x, axis, keepdims, where)
    return _as(quotient, np.result_type(x.dtype, 1.0) if dtype is None else dtype)


@implements(np.var)
def var(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Array:
    return _spread("var", a, axis, dtype, **options)


@implements(np.std)
def std(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Array:
    return _spread("std", a, axis, dtype, **options)


@implements(np.cumsum)
def cumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    x, axis = along(_as(a, dtype), axis)
    return _as(_added("cumsum", x, axis=axis), dtype)


@implements(np.cumprod)
def cumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    x, axis = along(_as(a, dtype), axis)
    return _as(apply("scan", x=x, axis=axis, function="multiply"), dtype)


@implements(np.cumulative_sum)
def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return cumsum(*_started(x, axis, 0 if include_initial else None), dtype)


@implements(np.cumulative_prod)
def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return cumprod(*_started(x, axis, 1 if include_initial else None), dtype)


def reduced(op: str, x: Array, axis: Any, keepdims: bool, **fields: Any) -> Array:
    return apply(op, x=x, axes=axes_of(x, axis), keepdims=bool(keepdims), **fields)


def masked(x: Array, where: Any, other: Any) -> Array:
    """With `other` for the elements that a reduction's `where` leaves out."""
    return x if where is True else from_table("where", _mask(x, where), x, other)


def _mask(x: Array, where: Any) -> Array:
    return broadcast_to(asarray(where, device=x.device).astype(bool, casting="safe"), x.shape)


def _as(a: Any, dtype: Any, where: Any = None) -> Array:
    """NumPy also calls us for an array of its own with an Array as `where`."""
    x = a if type(a) is Array else arrays(a, where)[0]
    return x if dtype is None else x.astype(dtype, copy=False)


def _added(op: str, x: Array, **fields: Any) -> Array:
    """The ops refuse a total past 64 bits, where NumPy's wraps around. Those of the halves fit."""
    if x.dtype.kind not in "iu" or x.itemsize < 8:
        return apply(op, x=x, **fields)
    high, low = (apply(op, x=half.astype(np.uint32), **fields) for half in (x >> 32, x))
    return ((high << 32) + low).astype(x.dtype, copy=False)  # type: ignore[no-any-return]


def _joined(name: str, result: Array, initial: Any) -> Array:
    if initial is None:
        return result
    return from_table(name, result, asarray(initial, result.dtype, device=result.device))


def _extreme(op: str, x: Array, axis: Any, keepdims: bool, initial: Any, where: Any) -> Array:
    if initial is None:
        if where is not True:
            raise ValueError(f"{op} has no identity, so `where` needs an `initial`.")
        return reduced(op, x, axis, keepdims)
    start = asarray(initial, x.dtype, device=x.device)
    if not x.size:
        return full(reduced("sum", x, axis, keepdims).shape, start, None, x.device)
    return _joined(f"{op}imum", reduced(op, masked(x, where, start), axis, keepdims), start)


def _count(x: Array, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is True:
        return math.prod(x.shape[k] for k in axes_of(x, axis))
    return reduced("sum", _mask(x, where), axis, keepdims)


def _spread(
    op: str,
    a: Any,
    axis: Any,
    dtype: Any,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
    **given: Any,
) -> Array:
    """`given` may have the `mean`."""
    if given.keys() - {"mean"} or (ddof and correction is not None):
        raise TypeError(f"{op} takes keepdims, where, mean, and one of ddof and correction.")
    x, ddof = _as(a, None, where), ddof if correction is None else correction
    if dtype is not None:
        x = _as(x, np.result_type(x.dtype, dtype_of(dtype)))
    count = _count(x, axis, keepdims, where)
    if where is True and not given and 0 <= ddof < count and ddof == int(ddof):
        return _as(reduced(op, x, axis, keepdims, ddof=int(ddof)), dtype)
    wide = _as(x, np.result_type(x.dtype, np.float64))
    gaps = wide - (given["mean"] if given else mean(wide, axis, keepdims=True, where=where))
    squares = gaps.real**2 + gaps.imag**2 if x.dtype.kind == "c" else gaps**2
    variance = sum(squares, axis, keepdims=keepdims, where=where) / np.maximum(count - ddof, 0)
    own = np.finfo(np.result_type(x.dtype, 1.0)).dtype
    return _as(np.sqrt(variance) if op == "std" else variance, own if dtype is None else dtype)


def _started(x: Array, axis: int | None, first: int | None) -> tuple[Array, int]:
    """With `first` before its elements, if there is one."""
    if axis is None and x.ndim > 1:
        raise ValueError("An array of more than one dimension needs an `axis`.")
    x, axis = along(x, axis)
    if first is None:
        return x, axis
    start = full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), first, x.dtype, x.device)
    return concatenate([start, x], axis), axis
