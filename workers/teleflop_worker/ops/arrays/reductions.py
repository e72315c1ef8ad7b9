"""Sums, statistics, extremes and sorting."""

import builtins
from functools import partial

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import Overflow
from teleflop.ops.arrays.reductions import sum_fits
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.lines import Lines, lines_of
from teleflop_worker.ops.arrays.elementwise import evaluate
from teleflop_worker.ops.context import Context


def _reduce(kind: str, backend: Backend, *, x: Array, axes: list[int], keepdims: bool) -> Array:
    return backend.arrays.reduce(kind, *lines_of(x, axes, keepdims))


def _position(kind: str, backend: Backend, *, x: Array, axis: int) -> Array:
    return backend.arrays.reduce(kind, *lines_of(x, [axis]))


def _spread(
    kind: str, backend: Backend, *, x: Array, axes: list[int], keepdims: bool, ddof: int
) -> Array:
    x, lines = lines_of(x, axes, keepdims)
    return backend.arrays.spread(kind, x, lines, builtins.max(0, lines.length - ddof))


prod = partial(_reduce, "prod")
mean = partial(_reduce, "mean")
norm = partial(_reduce, "norm")
min = partial(_reduce, "min")
max = partial(_reduce, "max")
argmin = partial(_position, "argmin")
argmax = partial(_position, "argmax")
var = partial(_spread, "var")
std = partial(_spread, "std")


def sum(
    context: Context, *, x: Array, axes: list[int], keepdims: bool, method: str, fits: bool = False
) -> Array:
    backend = context.backend
    if method == "fast" or x.dtype.kind not in "fc":
        x, lines = lines_of(x, axes, keepdims)
        flag = None if fits else _overflow_flag(context, x, lines)
        return backend.arrays.reduce("sum", x, lines, flag)
    if x.dtype.kind == "c":
        add = partial(sum, context, axes=axes, keepdims=keepdims, method=method)
        real, imaginary = add(x=x.real), add(x=x.imag)
        result = backend.xp.empty(real.shape, x.dtype)
        result.real[...], result.imag[...] = real, imaginary
        return result
    if method == "sequential" and len(axes) > 1 and not x.flags.c_contiguous:
        x = x.copy(order="C")  # The order is row-major, however x lies in memory.
    x, lines = lines_of(x, axes, keepdims)
    if method == "exact":
        return backend.arrays.exact_sum(x, lines)
    if method == "sorted" and x.size:
        x = _by_magnitude(backend, x.ravel(lines.order).reshape(lines[:3]))
    return backend.arrays.sequential_sum(x, lines)


def cumsum(context: Context, *, x: Array, axis: int) -> Array:
    x, lines = lines_of(x, [axis])
    lines = lines._replace(shape=x.shape)
    return context.backend.arrays.scan("sum", x, lines, _overflow_flag(context, x, lines))


def scan(backend: Backend, *, x: Array, axis: int, function: str) -> Array:
    kind = {"multiply": "prod", "minimum": "min", "maximum": "max"}[function]
    x, lines = lines_of(x, [axis])
    return backend.arrays.scan(kind, x, lines._replace(shape=x.shape))


def sort(backend: Backend, *, x: Array, axis: int) -> Array:
    """Floats are sorted as integers, which no backend flushes or orders in a way of its own."""
    if x.size == 0:
        return x
    if x.dtype.kind != "f":
        return backend.xp.sort(x, axis)
    # The keys rise with the values, from -inf at 0. That wraps the negative NaNs to the very top.
    bits, sign = _bits(x)
    nans = 2 ** int(np.finfo(x.dtype).nmant) - 1
    keys = evaluate(backend, "where(b < s, b + s, ~b) - n", b=bits, s=sign, n=nans)
    keys = backend.xp.sort(keys, axis)
    bits = evaluate(backend, "where(k + n < s, ~(k + n), k + n - s)", k=keys, s=sign, n=nans)
    return bits.view(x.dtype)


def argsort(backend: Backend, *, x: Array, axis: int, descending: bool) -> Array:
    if x.size == 0:
        return backend.xp.empty(x.shape, np.int64)
    if x.dtype.kind == "f":  # As in `sort`, but the zeros are one key, and so are the NaNs.
        bits, sign = _bits(x)
        rising = "where(x != x, ~(b - b), where(x < 0, ~b, b | s))"
        x = evaluate(backend, f"~{rising}" if descending else rising, x=x, b=bits, s=sign)
    elif descending:
        x = evaluate(backend, "~x", x=x)
    return backend.xp.argsort(x, axis, kind="stable")


def _by_magnitude(backend: Backend, x: Array) -> Array:
    """Sorted along the middle axis. The sign, moved to the lowest bit, settles ties."""
    bits, sign = _bits(x)
    keys = backend.xp.sort(evaluate(backend, "b * 2 + (b >= s)", b=bits, s=sign), 1)
    bits = evaluate(backend, "k // 2 + (k & 1) * s", k=keys, s=sign)
    return backend.xp.ascontiguousarray(bits).view(x.dtype)


def _bits(x: Array) -> tuple[Array, int]:
    """Floats as unsigned integers, and the value of their sign bit."""
    return x.view(f"u{x.itemsize}"), 2 ** (8 * x.itemsize - 1)


def _overflow_flag(context: Context, x: Array, lines: Lines) -> Array | None:
    """None where no sum can overflow."""
    if sum_fits(DType.of(x.dtype), lines.length):
        return None
    dtype = DType.UINT64 if x.dtype.kind == "u" else DType.INT64
    error = Overflow(f"A sum does not fit {dtype}. Cast x to float64 first.", field="x")
    return context.flag(error)
