"""The methods of ufuncs: reduce, accumulate, reduceat, outer and at."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from teleflop.client.array.core import Array, arrays, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import as_lines, positions, writable
from teleflop.client.array.functions.subscripts import scatter
from teleflop.client.array.ops import apply

_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_ASSOCIATIVE = (
    *_REDUCTIONS,
    *(np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.hypot, np.gcd, np.lcm),
    *(np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor),
)
_SCATTERS = (np.add, np.multiply, np.maximum, np.minimum)


def reduce(
    ufunc: np.ufunc, x: Any, axis: Any = 0, dtype: Any = None, keepdims: bool = False, **rest: Any
) -> Any:
    """One that is no op folds each line in half until one element is left."""
    x = _operand(ufunc, x, dtype)
    axis = None if x.ndim == 0 else axis
    if ufunc in _REDUCTIONS and (x.dtype != bool or "initial" not in rest):
        result = _REDUCTIONS[ufunc](x, axis=axis, keepdims=keepdims, **rest)
        return result.astype(x.dtype, copy=False)
    initial = rest.get("initial", ufunc.identity)
    if initial is None and ("where" in rest or not as_lines(x, axis)[0].shape[-1]):
        raise ValueError(f"{ufunc.__name__} has no identity, so this reduction needs `initial`.")
    initial = None if initial is None else np.array(initial).astype(x.dtype)
    if "where" in rest:
        neutral = initial if ufunc.identity is None else np.array(ufunc.identity).astype(x.dtype)
        x = np.where(rest["where"], x, neutral)
    x, shape = as_lines(x, axis, keepdims)
    if initial is not None:
        x = np.concatenate([full((len(x), 1), initial, x.dtype, x.device), x], axis=1)
    while half := x.shape[1] // 2:
        folded = ufunc(x[:, :half], x[:, -half:])
        x = np.concatenate([folded, x[:, half:-half]], axis=1) if x.shape[1] % 2 else folded
    return x.reshape(shape).copy()


def accumulate(ufunc: np.ufunc, x: Any, axis: int = 0, dtype: Any = None) -> Any:
    """One that is no op doubles its reach in each round."""
    x = _operand(ufunc, x, dtype)
    axis = normalize_axis_index(axis, x.ndim)
    if ufunc is np.add:
        return np.cumsum(x, axis).astype(x.dtype, copy=False)
    if ufunc in _SCATTERS:
        return apply("scan", x=x, axis=axis, function=ufunc.__name__).astype(x.dtype, copy=False)
    lines, reach = np.moveaxis(x := x.copy(), axis, 0), 1
    while reach < len(lines):
        lines[reach:] = ufunc(lines[:-reach], lines[reach:])
        reach *= 2
    return x


def reduceat(ufunc: np.ufunc, x: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
    """Each segment begins as its first element, and the others are scattered into it."""
    x, starts = arrays(x, indices)
    x = np.moveaxis(_operand(ufunc, x, dtype), axis, 0)
    ends = np.append(starts[1:], len(x))[: len(starts)]
    if np.any((starts < 0) | (starts >= len(x))):
        raise IndexError(f"An index of reduceat is out of bounds for an axis with size {len(x)}.")
    counts = np.maximum(ends - starts - 1, 0)
    segments: Any = np.repeat(positions(len(starts), x), counts)
    firsts = starts + 1 - (np.cumsum(counts) - counts)
    result = x[starts]
    at(ufunc, result, segments, x[firsts[segments] + positions(len(segments), x)])
    return np.moveaxis(result, 0, axis)


def outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    a, b = arrays(a, b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b, **options)


def at(ufunc: np.ufunc, a: Any, key: Any, b: Any) -> None:
    a, b = arrays(writable(a), b)
    if b.dtype.kind in "fc" and a.dtype.kind not in "fc" and np.any(b != np.trunc(b.real)):
        raise TypeError(f"{ufunc.__name__}.at cannot put fractions into an array of {a.dtype}.")
    if ufunc is np.subtract:
        ufunc, b = np.add, -b.astype(np.result_type(a.dtype, b.dtype))
    items = key if isinstance(key, tuple) else (key,)
    if any(type(each) is Array or np.ndim(each) for each in items):
        scatter(a, key, b, ufunc.__name__)
    else:
        a[key] = ufunc(a[key], b)


def _operand(ufunc: np.ufunc, x: Any, dtype: Any) -> Any:
    """In the dtype in which NumPy would reduce it."""
    return x.astype(ufunc.reduce(np.ones(1, x.dtype), dtype=dtype).dtype, copy=False)


_BINARY = [f for f in vars(np).values() if type(f) is np.ufunc and f.nin == 2 and not f.signature]
_METHODS: list[tuple[Any, Any]] = [
    (reduce, _ASSOCIATIVE),
    (accumulate, _ASSOCIATIVE),
    (reduceat, _SCATTERS),
    (outer, _BINARY),
    (at, (*_SCATTERS, np.subtract)),
]
for _method, _ufuncs in _METHODS:
    for _ufunc in _ufuncs:
        implements((_ufunc, _method.__name__))(partial(_method, _ufunc))
