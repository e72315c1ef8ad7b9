"""The elementwise functions that are not just a function of the table."""

from typing import Any

import numpy as np

from teleflop.client.array.core import Array, arrays, elementwise, from_table
from teleflop.client.array.dispatch import implements


@implements(np.power)
def power(x: Any, y: Any) -> Array:
    """As in NumPy, a square is a product."""
    is_square = type(y) in (int, float) and y == 2
    if is_square and type(x) is Array and x.dtype.kind in "fc":
        return square(x)
    result = from_table("power", x, y)
    if result.dtype.kind == "i" and result.size and _has_negatives(y):
        raise ValueError("Integers to negative integer powers are not allowed. Use a float base.")
    return result


@implements(np.square)
def square(x: Array) -> Array:
    x = _counted(x)
    return from_table("multiply", x, x)


@implements(np.reciprocal)
def reciprocal(x: Array) -> Array:
    if x.dtype.kind in "fc":
        return from_table("divide", 1, x)
    return from_table("where", abs(x) == 1, _counted(x), 0)


@implements(np.divmod)
def divmod(x: Any, y: Any) -> tuple[Array, Array]:
    return from_table("floor_divide", x, y), from_table("remainder", x, y)


@implements(np.logical_not)
def logical_not(x: Array) -> Array:
    return from_table("invert", truth(x))


@implements(np.logical_and)
def logical_and(x: Any, y: Any) -> Array:
    return from_table("bitwise_and", *map(truth, arrays(x, y)))


@implements(np.logical_or)
def logical_or(x: Any, y: Any) -> Array:
    return from_table("bitwise_or", *map(truth, arrays(x, y)))


@implements(np.logical_xor)
def logical_xor(x: Any, y: Any) -> Array:
    return from_table("not_equal", *map(truth, arrays(x, y)))


@implements(np.round, np.around)
def round(a: Array, decimals: int = 0) -> Array:
    if a.dtype.kind in "iu" and decimals >= 0:
        return a.copy()
    if not decimals:
        return from_table("rint", a)
    if a.dtype.kind == "c":
        return from_table("complex", round(a.real, decimals), round(a.imag, decimals))
    scale = 10.0 ** abs(decimals)
    rounded: Any = np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale
    return rounded.astype(a.dtype, copy=False)  # type: ignore[no-any-return]


@implements(np.clip)
def clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = arrays(a, *(bound for bound in (low, high) if type(bound) is Array))[0]
    if x.dtype.kind in "iu":  # A Python integer beyond the dtype's range bounds nothing.
        limits = np.iinfo(x.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None:
        return x.copy() if high is None else from_table("minimum", x, high)
    return from_table("maximum", x, low) if high is None else from_table("clip", x, low, high)


def truth(x: Array) -> Array:
    return x if x.dtype == bool else elementwise("not_equal", x, 0)


def _has_negatives(y: Any) -> bool:
    if type(y) is Array and y.dtype.kind != "i":
        return False
    if type(y) is Array and (known := y._value.host) is not None:
        y = known
    return bool(np.any(np.less(y, 0)))


def _counted(x: Array) -> Array:
    return x.astype(np.int8) if x.dtype == bool else x
