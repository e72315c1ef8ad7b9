"""Polynomials, as vectors of coefficients with the highest power first."""

import warnings
from typing import Any

import numpy as np

from teleflop.client.array.core import arrays, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import inexact, positions


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = arrays(p, x)
    y = full(x.shape, 0, x.dtype, x.device)
    for coefficient in p:
        y = y * x + coefficient
    return y


@implements(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    shape = len(x), len(x) if N is None else N
    factors = full(shape, x[:, None], np.promote_types(x.dtype, int), x.device)
    factors[:, :1] = 1
    return np.cumprod(factors, axis=1)[:, :: 1 if increasing else -1]


@implements(np.polyfit)
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    x, y, weights = (each + 0.0 for each in arrays(x, y, 1 if w is None else w))
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(y) != len(x):
        raise TypeError("x must be a vector that is not empty, and y must have as many rows.")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    powers = vander(x, deg + 1)
    if w is not None:
        powers, y = powers * weights[:, None], (y.T * weights).T
    powers = powers / (scale := np.linalg.norm(powers, axis=0))
    fit, residuals, rank, singular = np.linalg.lstsq(powers, y, rcond)
    fit = (fit.T / scale).T
    if full:
        return fit, residuals, rank, singular, rcond
    if rank <= deg:
        warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=3)
    if not cov:
        return fit
    if cov != "unscaled" and len(x) <= deg + 1:
        raise ValueError("To scale the covariance takes more points than coefficients.")
    spread = np.linalg.inv(powers.T @ powers) / np.outer(scale, scale)
    factor = 1 if cov == "unscaled" else residuals / (len(x) - deg - 1)
    return fit, (spread if y.ndim == 1 else spread[..., None]) * factor


@implements(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(m):
        p = p[:-1] * positions(len(p), p)[:0:-1]
    return p


@implements(np.polyint)
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    for constant in np.broadcast_to(0.0 if k is None else k, m):
        p = np.append(p / (len(p) - positions(len(p), p)), constant)
    return p


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*_aligned(a1, a2))


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*_aligned(a1, a2))


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    a, b = (p if len(q := np.trim_zeros(p, "f")) == 0 else q for p in np.atleast_1d(a1, a2))
    return np.convolve(a, b)


def _aligned(a1: Any, a2: Any) -> list[Any]:
    both = np.atleast_1d(a1, a2)
    return [np.pad(p, (max(map(len, both)) - len(p), 0)) for p in both]


@implements(np.poly)
def poly(seq_of_zeros: Any) -> Any:
    """Coefficients that are complex stay so, even where the roots are conjugate pairs."""
    zeros = np.linalg.eigvals(seq_of_zeros) if seq_of_zeros.ndim == 2 else inexact(seq_of_zeros)
    p: Any = full(1, 1, zeros.dtype, seq_of_zeros.device)
    for zero in zeros:
        p = np.pad(p, (0, 1)) - zero * np.pad(p, (1, 0))
    return p


@implements(np.roots)
def roots(p: Any) -> Any:
    """The eigenvalues of the companion matrix."""
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    if len(p := inexact(np.trim_zeros(p, "f"))) < 2:
        return p[:0]
    companion = np.eye(len(p) - 1, k=-1, dtype=p.dtype, like=p)
    companion[0] = -p[1:] / p[0]
    return np.linalg.eigvals(companion)
