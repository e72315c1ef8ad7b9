"""Reductions along axis 1, in double precision and without overflow on the way to a result."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.ops.arrays.reductions import total_dtype
from teleflop_worker.backends.interface import Array


def reduce_lines(kind: str, x: NDArray[Any], overflow: Array | None = None) -> Any:
    """For a mean, a norm or a sum of floats, `x` is a C-ordered matrix."""
    if kind == "sum":
        return _add_up(x, overflow)
    if kind == "prod":
        return _multiply_up(x)
    if kind == "mean":
        return _means(wide(x)).astype(floating(x))
    if kind == "norm":
        return norms(wide(x)).astype(np.finfo(floating(x)).dtype)
    return getattr(np, kind)(x, axis=1)


def reduce_part(kind: str, rows: NDArray[Any]) -> tuple[Any, Any]:
    """What `join_parts` needs of one stretch of each row."""
    if kind in ("min", "max", "argmin", "argmax"):
        places = getattr(np, f"arg{kind[-3:]}")(rows, axis=1)
        return rows[np.arange(len(rows)), places], places
    if kind in ("sum", "prod") and rows.dtype.kind not in "fc":
        return reduce_lines(kind, rows), None
    if kind == "prod":
        return reduce_lines(kind, wide(rows)), None
    if kind == "norm":
        return norms(wide(rows)), None
    sums = wide(rows).sum(-1)
    return sums, scaled_down(sums) if np.isfinite(sums).all() else scaled_down(rows).sum(-1)


def join_parts(kind: str, parts: Iterable[tuple[Any, Any]], lengths: list[int]) -> Any:
    firsts, seconds = zip(*parts, strict=True)
    values = np.stack(firsts, 1)
    if seconds[0] is None or kind in ("min", "max"):
        return reduce_lines(kind, values)
    others = np.stack(seconds, 1)
    if kind in ("argmin", "argmax"):
        places = others + np.cumulative_sum(lengths[:-1], include_initial=True, dtype=np.int64)
        return places[np.arange(len(values)), reduce_lines(kind, values)]
    divisor = sum(lengths) if kind == "mean" else 1
    plain, scaled = (each.sum(-1).view(np.float64) / divisor for each in (values, others))
    return np.where(np.isfinite(plain), plain, scaled * 2.0**64).view(values.dtype)


def scaled_down(x: NDArray[Any]) -> Any:
    return (wide(x).view(np.float64) * 2.0**-64).view(wide(x[:0]).dtype)


def floating(x: NDArray[Any]) -> np.dtype[Any]:
    return x.dtype if x.dtype.kind in "fc" else np.dtype(np.float64)


def wide(x: NDArray[Any]) -> NDArray[Any]:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


def _add_up(x: NDArray[Any], overflow: Array | None) -> Any:
    if x.dtype.kind in "fc":
        return _without_overflow(lambda each: each.sum(1), wide(x)).astype(x.dtype, copy=False)
    sums = x.sum(1, total_dtype(DType.of(x.dtype)).numpy)
    if overflow is not None:
        # A sum that wrapped is wrong by a multiple of 2^64, which even a rough one shows.
        overflow |= np.any(np.abs(x.sum(1, np.float64) - sums) > 2.0**63)
    return sums


def _multiply_up(x: NDArray[Any]) -> Any:
    products = np.prod(wide(x) if x.dtype.kind in "fc" else x, 1)
    return products.astype(total_dtype(DType.of(x.dtype)).numpy, copy=False)


def _means(rows: NDArray[Any]) -> Any:
    return _without_overflow(lambda each: each.sum(-1) / rows.shape[-1], rows)


def _without_overflow(linear: Callable[[NDArray[Any]], Any], x: NDArray[Any]) -> Any:
    """Where a partial sum has overflowed, the sum of the values scaled down stands in."""
    result = linear(x)
    if not np.isfinite(result).all():
        for part in (np.real, np.imag) if x.dtype.kind == "c" else (np.real,):
            reduced = linear(part(x) * 2.0**-64) * 2.0**64
            np.copyto(part(result), reduced, where=~np.isfinite(part(result)))
    return result


def _normalised(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row over the power of two that brings it below 1, and the exponents."""
    parts = rows.view(np.float64)
    _, exponents = np.frexp(np.abs(parts).max(-1, initial=0))
    return np.ldexp(parts, -exponents[:, None]).view(rows.dtype), exponents


def squares(rows: NDArray[Any]) -> Any:
    return np.square(rows.view(np.float64)).sum(-1)


def norms(rows: NDArray[Any]) -> Any:
    rows, exponents = _normalised(rows)
    return np.ldexp(np.sqrt(squares(rows)), exponents)
