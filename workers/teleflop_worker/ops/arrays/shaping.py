"""Ops that pick or move elements. They only copy, so every bit is kept."""

import builtins
from collections.abc import Mapping
from functools import lru_cache

from teleflop.arrays import DType
from teleflop.graph.fusion import Fusion, Terms
from teleflop.ops.arrays.options import replaced
from teleflop_worker.backends.interface import Array, Backend, Fused, Scalar
from teleflop_worker.ops.arrays.creation import full
from teleflop_worker.ops.arrays.elementwise import evaluate


def reshape(backend: Backend, *, x: Array, shape: list[int]) -> Array:
    return x.reshape(shape)


def transpose(backend: Backend, *, x: Array, axes: list[int]) -> Array:
    return x.transpose(axes)


def slice(
    backend: Backend,
    *,
    x: Array,
    axis: int,
    start: int,
    stop: int | None = None,
    step: int,
    keepdims: bool = True,
) -> Array:
    # A copy, because a view would keep all of x in memory.
    part = evaluate(backend, "x", x=x[_along(axis, start, stop, step)])
    return part if keepdims else part.squeeze(axis)


def concatenate(backend: Backend, *, arrays: Mapping[str, Array], axis: int) -> Array:
    parts = list(arrays.values())
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    result, start = backend.xp.empty(shape, parts[0].dtype), 0
    for part in parts:
        stop = start + part.shape[axis]
        result[_along(axis, start, stop)] = part
        start = stop
    return result


def pad(
    backend: Backend,
    *,
    x: Array,
    before: list[int],
    after: list[int],
    mode: str,
    value: Scalar = None,
) -> Array:
    widths = list(zip(before, x.shape, after, strict=True))
    if mode == "constant":
        result = full(backend, shape=list(map(sum, widths)), value=value, dtype=DType.of(x.dtype))
        result[(*(builtins.slice(start, start + n) for start, n, _ in widths), ...)] = x
        return result
    if 0 in (shape := tuple(map(sum, widths))):
        return backend.xp.empty(shape, x.dtype)
    return _padding(backend, DType.of(x.dtype), mode, *widths)([x], "")[0]


@lru_cache(maxsize=256)
def _padding(backend: Backend, dtype: DType, mode: str, *widths: tuple[int, int, int]) -> Fused:
    terms = Terms()
    result = terms.input("x", dtype, tuple(n for _, n, _ in widths))
    for axis, (before, _, after) in enumerate(widths):
        result = terms.padded(result, mode, axis, before, after)
    return backend.arrays.compile(Fusion(tuple(terms.terms), terms.terms[result].shape, (result,)))


def frame(backend: Backend, *, x: Array, length: int, hop: int, axis: int, windows: int) -> Array:
    shape = replaced(x.shape, axis, windows, length)
    if 0 in shape:
        return backend.xp.empty(shape, x.dtype)
    strides = replaced(x.strides, axis, hop * x.strides[axis], x.strides[axis])
    return evaluate(backend, "x", x=backend.xp.lib.stride_tricks.as_strided(x, shape, strides))


def _along(axis: int, *bounds: int | None) -> tuple[builtins.slice, ...]:
    return (*[builtins.slice(None)] * axis, builtins.slice(*bounds))
