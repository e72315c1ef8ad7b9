"""Functions of sampled curves: interpolation, derivatives, integrals and convolutions."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from teleflop.client.array.core import arrays
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import inexact
from teleflop.client.array.ops import apply

_WINDOW_ELEMENTS = 2**26
"""The most that a direct convolution lays out at once."""

_DIRECT_TAPS, _DIRECT_PRODUCTS = 64, 2**28
"""Past both of these, finite floats are convolved by FFT."""


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = (a.astype(np.result_type(a.dtype, np.float64)) for a in arrays(x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError("xp and fp must be vectors of the same length, and not empty.")
    if period is not None:
        if not (period := abs(period)):
            raise ValueError("period must be a non-zero value")
        order = np.argsort(xp := xp % period)
        x, xp, fp, left, right = x % period, xp[order], fp[order], None, None
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = np.concatenate([fp[-1:], fp, fp[:1]])
    below = np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
    slopes = np.append(np.diff(fp) / np.diff(xp), 0)
    run, start = x - xp[below], fp[below]
    y = np.where(run == 0, start, slopes[below] * run + start)
    y = np.where(x < xp[0], fp[0] if left is None else left, y)
    return np.where(x > xp[-1], fp[-1] if right is None else right, y)


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = inexact(arrays(f, *spacings)[0])
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    if not spacings or (len(spacings) == 1 and not np.ndim(spacings[0])):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError("gradient takes one spacing, or one for each axis.")
    if edge_order not in (1, 2) or any(f.shape[k] <= edge_order for k in axes):
        raise ValueError("edge_order must be 1 or 2, and each axis must be longer than that.")
    results = [
        np.moveaxis(_derivative(np.moveaxis(f, k, 0), spacing, edge_order), 0, k)
        for k, spacing in zip(axes, spacings, strict=True)
    ]
    return results[0] if len(axes) == 1 else tuple(results)


def _derivative(f: Any, spacing: Any, edge_order: int) -> Any:
    """That of the parabola through each three points, along the first axis."""
    result = f.copy()
    if np.ndim(spacing):
        if np.shape(spacing) != f.shape[:1]:
            raise ValueError("The coordinates must be a vector as long as their axis.")
        h: Any = np.diff(inexact(arrays(f, spacing)[1])).reshape(-1, *[1] * (f.ndim - 1))
        slopes = np.diff(f, axis=0) / h
        result[1:-1] = (slopes[:-1] * h[1:] + slopes[1:] * h[:-1]) / (h[:-1] + h[1:])
    else:
        h = [spacing] * 2
        result[1:-1] = (f[2:] - f[:-2]) / (2 * spacing)
    for end, inwards in [(0, 1), (-1, -1)]:
        slope = inwards * (f[end + inwards] - f[end]) / h[end]
        if edge_order == 2:
            inner = inwards * (f[end + 2 * inwards] - f[end + inwards]) / h[end + inwards]
            slope = slope + (slope - inner) * h[end] / (h[end] + h[end + inwards])
        result[end] = slope
    return result


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    if x is not None:
        y, x = arrays(y, x)
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    y = np.moveaxis(y, axis, -1)
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, axis=-1)


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    steps = ary.ravel()[1:] - ary.ravel()[:-1]
    parts = arrays(*(each for each in (to_begin, steps, to_end) if each is not None))
    return np.concatenate([p.astype(steps.dtype, casting="same_kind").reshape(-1) for p in parts])


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    result = p.astype(np.result_type(p.dtype, period))
    lines = np.moveaxis(result, axis, -1)
    steps, half = np.diff(lines), period // 2 if result.dtype.kind in "iu" else period / 2
    wrapped = (steps + half) % period - half
    if 2 * half == period:
        wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    lines[..., 1:] += np.cumsum(np.where(is_small, 0, wrapped - steps), axis=-1)
    return result


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = sorted((np.atleast_1d(each) for each in arrays(a, v)), key=len, reverse=True)
    if a.ndim != 1 or v.ndim != 1 or not v.size:
        raise ValueError("A convolution takes two vectors, and neither may be empty.")
    margins = {"full": (len(v) - 1,) * 2, "same": (len(v) // 2, (len(v) - 1) // 2), "valid": (0, 0)}
    if mode not in margins:
        raise ValueError(f"mode must be one of 'valid', 'same' or 'full', not {mode!r}.")
    dtype = np.result_type(a.dtype, v.dtype)
    is_long = len(v) > _DIRECT_TAPS and len(a) * len(v) > _DIRECT_PRODUCTS and dtype.kind in "fc"
    if is_long and np.isfinite(a).all() & np.isfinite(v).all():
        a, v = (each.astype(np.result_type(dtype, np.float64)) for each in (a, v))
        return apply("convolve", x=a, kernel=v, mode=mode).astype(dtype)
    a, taps = np.pad(a.astype(dtype), margins[mode]), v[::-1].astype(dtype)
    n, total = len(a) - len(v) + 1, None
    for start in range(0, len(v), width := max(1, _WINDOW_ELEMENTS // n)):
        some = taps[start : start + width]
        part = (
            apply("frame", x=a[start : start + n + len(some) - 1], length=len(some), hop=1) @ some
        )
        total = part if total is None else total + part
    return total


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = arrays(a, v)
    v = v.conj() if v.dtype.kind == "c" else v
    return convolve(a[::-1], v, mode)[::-1] if len(v) > len(a) else convolve(a, v[::-1], mode)
