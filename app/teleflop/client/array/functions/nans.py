"""The reductions that skip NaN, and the functions that find or replace what is not finite."""

from functools import partial
from typing import Any

import numpy as np

from teleflop.client.array.core import elementwise, into
from teleflop.client.array.dispatch import implements


def _replaced(a: Any, value: Any) -> Any:
    return np.where(np.isnan(a), value, a) if a.dtype.kind in "fc" else a


def _with_neutral(function: Any, neutral: int, a: Any, *args: Any, **options: Any) -> Any:
    return function(_replaced(a, neutral), *args, **options)


def _extreme(
    function: Any, worst: float, a: Any, axis: Any = None, *, keepdims: bool = False, **options: Any
) -> Any:
    result = function(_replaced(a, worst), axis=axis, keepdims=keepdims, **options)
    if a.dtype.kind != "f" or "initial" in options:
        return result
    return np.where(np.all(np.isnan(a), axis=axis, keepdims=keepdims), np.nan, result)


def _place(function: Any, worst: float, a: Any, axis: Any = None, **options: Any) -> Any:
    if np.any(np.all(np.isnan(a), axis=axis)):
        raise ValueError("All-NaN slice encountered")
    return function(_replaced(a, worst), axis=axis, **options)


_STAND_INS: list[tuple[str, Any, float]] = [
    ("sum", _with_neutral, 0),
    ("prod", _with_neutral, 1),
    ("cumsum", _with_neutral, 0),
    ("cumprod", _with_neutral, 1),
    ("min", _extreme, np.inf),
    ("max", _extreme, -np.inf),
    ("argmin", _place, np.inf),
    ("argmax", _place, -np.inf),
]
for _name, _through, _value in _STAND_INS:
    implements(getattr(np, f"nan{_name}"))(partial(_through, getattr(np, _name), _value))


@implements(np.nanmean)
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    if a.dtype.kind not in "fc":
        return np.mean(a, axis=axis, dtype=dtype, keepdims=keepdims, where=where)
    counts = ~np.isnan(a) & where
    total = np.sum(np.where(counts, a, 0), axis=axis, dtype=dtype, keepdims=keepdims)
    return (total / np.sum(counts, axis=axis, keepdims=keepdims)).astype(total.dtype)


@implements(np.nanvar)
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Any:
    counts = ~np.isnan(a) & where
    mean = nanmean(a, axis, dtype, keepdims=True, where=where) if mean is None else mean
    total = np.sum(np.where(counts, abs(a - mean) ** 2, 0), axis, dtype, keepdims=keepdims)
    freedom = np.sum(counts, axis=axis, keepdims=keepdims) - (correction or ddof)
    return np.where(freedom > 0, total / freedom, np.nan).astype(total.dtype)


@implements(np.nanstd)
def nanstd(*args: Any, **options: Any) -> Any:
    return np.sqrt(nanvar(*args, **options))


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if x.dtype.kind == "c":
        parts = (nan_to_num(part, True, nan, posinf, neginf) for part in (x.real, x.imag))
        result = elementwise("complex", *parts)
    elif x.dtype.kind == "f":
        most = np.finfo(x.dtype).max
        result = np.where(isposinf(x), most if posinf is None else posinf, _replaced(x, nan))
        result = np.where(isneginf(x), -most if neginf is None else neginf, result)
    else:
        result = x
    return result.astype(x.dtype) if copy else into(x, result)


@implements(np.isposinf)
def isposinf(x: Any) -> Any:
    return x == np.inf


@implements(np.isneginf)
def isneginf(x: Any) -> Any:
    return x == -np.inf
