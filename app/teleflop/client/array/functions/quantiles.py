"""Order statistics, all read from sorted lines."""

from functools import partial
from typing import Any

import numpy as np

from teleflop.client.array.core import Array, arrays, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import as_lines, inexact
from teleflop.client.array.functions.sorting import order_by

_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
"""Alpha and beta, of Hyndman and Fan's continuous definitions."""

_PICKS: dict[str, Any] = {
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
}
"""The methods that give an element, and its place among n."""

_BLENDS: dict[str, Any] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q - 1) + np.floor(n * q)) / 2,
} | {
    name: lambda n, q, a=a, b=b: n * q + (a + q * (1 - a - b)) - 1
    for name, (a, b) in _PLOTTING_POSITIONS.items()
}


class _Sorted:
    """`count` is how many of each line take part: all, or those that are not NaN."""

    def __init__(self, a: Any, axis: Any, keepdims: bool, skips_nan: bool) -> None:
        lines, self.shape = as_lines(a, axis, keepdims)
        if not lines.shape[1]:
            lines = full((len(lines), 1), np.nan, inexact(a).dtype, a.device)
        self.lines: Any = np.sort(lines, axis=1)
        self.count, self._spreads_nan = lines.shape[1], a.dtype.kind == "f" and not skips_nan
        if skips_nan and a.dtype.kind == "f":
            self.count = np.sum(~np.isnan(lines), axis=1, keepdims=True)

    def at(self, places: Any) -> Any:
        places = np.maximum(np.minimum(places, self.count - 1), 0).astype(np.int64)
        if type(self.count) is int:
            values = self.lines[:, places.reshape(-1)]
        else:
            values = np.take_along_axis(self.lines, places, 1)
        last = self.lines[:, -1:]
        return np.where(np.isnan(last), last, values) if self._spreads_nan else values


def median(
    skips_nan: bool, a: Any, axis: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    data = _Sorted(a, axis, keepdims, skips_nan)
    low, high = (inexact(data.at(n // 2)) for n in (data.count - 1, data.count))
    return np.where(low == high, low, low / 2 + high / 2).reshape(data.shape)


def quantile(
    skips_nan: bool,
    whole: int,
    a: Any,
    q: Any,
    axis: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    weights: None = None,
) -> Any:
    if method not in _PICKS | _BLENDS:
        raise ValueError(f"{method!r} is not one of the methods {', '.join(_PICKS | _BLENDS)}.")
    if weights is not None:
        raise TypeError("A quantile with weights does not run on a teleflop.Array.")
    a, is_weak = arrays(a, q)[0], type(q) in (int, float)
    q = (q if type(q) is Array else np.asarray(q)) / whole
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError(f"q must be in the range [0, {whole}].")
    data = _Sorted(a, axis, keepdims, skips_nan)
    places = (_PICKS | _BLENDS)[method](data.count, q.reshape(1, -1))
    result = data.at(below := np.floor(places))
    if method in _BLENDS:
        low, high, t = inexact(result), inexact(data.at(below + 1)), places - below
        t = t.astype(low.dtype) if is_weak else t
        result = np.where(t < 0.5, low + (high - low) * t, high - (high - low) * (1 - t))
    return result.T.reshape(q.shape + data.shape)


for _skips_nan, _prefix in enumerate(["", "nan"]):
    implements(getattr(np, f"{_prefix}median"))(partial(median, bool(_skips_nan)))
    implements(getattr(np, f"{_prefix}quantile"))(partial(quantile, bool(_skips_nan), 1))
    implements(getattr(np, f"{_prefix}percentile"))(partial(quantile, bool(_skips_nan), 100))


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = None, order: None = None) -> Any:
    """A sorted array is partitioned at every place."""
    _check_places(a, kth, axis)
    return np.sort(a, axis=axis)


@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = None, order: None = None) -> Any:
    _check_places(a, kth, axis)
    return np.argsort(a, axis=axis)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Any:
    first, *others = arrays(*keys)
    if any(key.shape != first.shape for key in others):
        raise ValueError("all keys need to be the same shape")
    return order_by([first, *others], axis)


def _check_places(a: Any, kth: Any, axis: Any) -> None:
    n, kth = np.size(a, axis), kth if type(kth) is Array else np.asarray(kth)
    if a.size and np.any((kth < -n) | (kth >= n)):
        raise ValueError(f"kth(={kth}) out of bounds ({n})")


@implements(np.sort_complex)
def sort_complex(a: Any) -> Any:
    is_short = a.dtype == np.complex64 or (a.dtype.kind in "iu" and a.itemsize <= 2)
    return np.sort(a).astype(np.complex64 if is_short else np.complex128)
