"""Weighted means, ranges, covariances and correlations."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from teleflop.client.array.core import arrays, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import inexact


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis=axis, keepdims=keepdims) - np.min(a, axis=axis, keepdims=keepdims)


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    if weights is None:
        mean = np.mean(a, axis=axis, keepdims=keepdims)
        total = a.size / max(mean.size, 1)
    else:
        a, weights = arrays(a, weights)
        if weights.shape != a.shape:
            if axis is None:
                raise TypeError("Axis must be specified when shapes of a and weights differ.")
            axes = normalize_axis_tuple(axis, a.ndim)
            if weights.shape != tuple(a.shape[k] for k in axes):
                raise ValueError("The weights must have the shape of a along the given axes.")
            shape = [n if k in axes else 1 for k, n in enumerate(a.shape)]
            weights = weights.transpose(np.argsort(axes).tolist()).reshape(shape)
        weights = weights.astype(np.result_type(inexact(a).dtype, weights.dtype))
        total = np.sum(weights, axis=axis, keepdims=keepdims)
        if np.any(total == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        mean = np.sum(a * weights, axis=axis, keepdims=keepdims) / total
    return (mean, full(mean.shape, total, mean.dtype, a.device)) if returned else mean


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    given = [each for each in (m, y, fweights, aweights) if each is not None]
    parts: Any = arrays(*given)[: 1 + (y is not None)]
    if any(each.ndim > 2 for each in parts):
        raise ValueError("A covariance takes arrays of at most 2 dimensions.")
    parts = [np.atleast_2d(each) if rowvar or each.ndim < 2 else each.T for each in parts]
    x = parts[0] if y is None else np.concatenate(parts)
    x = x.astype(dtype or np.result_type(x.dtype, np.float64), copy=False)
    ddof = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        weighted = x = x - x.mean(axis=1, keepdims=True)
        freedom: Any = max(x.shape[1] - ddof, 0)
    else:
        _, f, a = arrays(x, *(1.0 if w is None else w for w in (fweights, aweights)))
        if np.any(f < 0) | np.any(a < 0):
            raise ValueError("The weights of a covariance cannot be negative.")
        w = f * a
        x = x - average(x, 1, w, keepdims=True).astype(x.dtype)
        weighted, freedom = x * w, np.maximum(w.sum() - ddof * (w * a).sum() / w.sum(), 0)
    return np.squeeze(x @ (weighted.conj() if x.dtype.kind == "c" else weighted).T / freedom)


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = np.sqrt(np.diagonal(c).real)
    c = c / deviations[:, None] / deviations
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part[...] = np.clip(part, -1, 1)
    return c
