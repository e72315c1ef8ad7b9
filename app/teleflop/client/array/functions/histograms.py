"""Counts in bins. Where the bins depend on the data, its extremes are evaluated at once."""

import math
import operator
from typing import Any

import numpy as np

from teleflop.client.array.core import Array, arrays, compute, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.subscripts import scatter


def _freedman_diaconis(x: Any, spread: float) -> float:
    return float(2 * np.subtract(*np.percentile(x, [75, 25])) * x.size ** (-1 / 3))


_WIDTHS: dict[str, Any] = {
    "sqrt": lambda x, spread: spread / math.sqrt(x.size),
    "sturges": lambda x, spread: spread / (math.log2(x.size) + 1),
    "rice": lambda x, spread: spread / (2 * x.size ** (1 / 3)),
    "scott": lambda x, spread: (24 * math.pi**0.5 / x.size) ** (1 / 3) * float(np.std(x)),
    "fd": _freedman_diaconis,
    "auto": lambda *data: min(
        max(_freedman_diaconis(*data), _WIDTHS["sqrt"](*data) / 2), _WIDTHS["sturges"](*data)
    ),
}


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    x, counted = arrays(x, 1 if weights is None else weights)
    if x.dtype.kind not in "biu":
        raise TypeError(f"bincount counts integers, not {x.dtype}.")
    if x.ndim != 1 or (weights is not None and counted.shape != x.shape):
        raise ValueError("bincount takes a vector, and weights of the same length.")
    least, most = _extremes(x) if x.size else (0, -1)
    if min(least, minlength) < 0:
        raise ValueError("bincount takes no negative elements, and no negative minlength.")
    counted = counted if weights is None else counted.astype(np.float64)
    return _totals(x.astype(np.int64, copy=False), counted, max(most + 1, minlength))


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    rises = _rises(bins)
    if not rises and not _rises(bins[::-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    x, bins = arrays(x, bins)
    places = np.searchsorted(bins if rises else bins[::-1], x, "left" if right else "right")
    return places if rises else len(bins) - places


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if np.ndim(bins):
        if np.ndim(bins) != 1 or not _rises(bins):
            raise ValueError("`bins` must be a vector that increases monotonically.")
        return arrays(a, bins)[1]
    dtype = np.uint8 if a.dtype == bool else a.dtype
    if range is not None:
        range = tuple(each.item() if type(each) is Array else each for each in range)
    ends = np.array(_extremes(a) if a.size and range is None else [], dtype)
    if isinstance(bins, str):
        if bins not in _WIDTHS or weights is not None:
            raise ValueError(f"The rules for bins are {', '.join(_WIDTHS)}, and take no weights.")
        first, last = np.histogram_bin_edges(ends, 1, range)
        a = a if range is None else a[(a >= first) & (a <= last)]
        width = a.size and _WIDTHS[bins](a, float(np.ptp(a.astype(np.float64))))
        width = max(width, 1) if width and a.dtype.kind != "f" else width
        bins = math.ceil((last - first) / width) if width else 1
    return arrays(a, np.histogram_bin_edges(ends, operator.index(bins), range))[1]


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    a = arrays(a, *(each for each in (bins, weights) if type(each) is Array))[0]
    edges = histogram_bin_edges(a, bins, range, weights)
    return _binned([a], [edges], weights, density), edges


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    columns = arrays(*(np.atleast_2d(sample.T) if type(sample) is Array else sample))
    bins = bins if np.iterable(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(bins) == len(ranges) == len(columns):
        raise ValueError("bins and range must have an entry for each dimension of the sample.")
    edges = [
        histogram_bin_edges(x if span is None else x.astype(np.float64), count, span)
        for x, count, span in zip(columns, bins, ranges, strict=True)
    ]
    return _binned(columns, edges, weights, density).astype(np.float64), edges


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, ...]:
    bins = [bins, bins] if np.iterable(bins) and len(bins) != 2 else bins  # type: ignore[arg-type]
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges


def _binned(columns: Any, edges: Any, weights: Any, density: Any) -> Any:
    """Each axis has a bin more at each end, for what lies outside."""
    counted = arrays(columns[0], 1 if weights is None else weights)[1]
    if any(x.shape != columns[0].shape for x in [*columns, *[counted] * (weights is not None)]):
        raise ValueError("The coordinates and the weights of a histogram must have one shape.")
    cells, shape = 0, [len(each) + 1 for each in edges]
    for x, bounds, n in zip(columns, edges, shape, strict=True):
        cells = cells * n + np.searchsorted(bounds, x, "right") - (x == bounds[-1])
    totals = _totals(cells, counted, math.prod(shape)).reshape(shape)
    totals = totals[(slice(1, -1),) * len(shape)].copy()
    if density:
        totals = totals / totals.sum()
        for axis, bounds in enumerate(edges):
            totals = totals / np.diff(bounds).reshape(-1, *[1] * (len(shape) - axis - 1))
    return totals


def _totals(places: Any, counted: Array, length: int) -> Any:
    totals = full(length, 0, counted.dtype, counted.device)
    scatter(totals, places, counted, "add")
    return totals


def _extremes(x: Any) -> tuple[Any, Any]:
    compute(least := x.min(), most := x.max())
    return least.item(), most.item()


def _rises(bins: Any) -> bool:
    bins = bins if type(bins) is Array else np.asarray(bins)
    return bool(np.all(bins[:-1] <= bins[1:]))
