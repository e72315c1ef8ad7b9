"""Evenly spaced elements of an array, read or replaced. They only copy, so every bit is kept."""

from typing import Any

from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.arrays.elementwise import evaluate


def view(backend: Backend, *, x: Array, shape: list[int], **region: list[int]) -> Array:
    if 0 in shape:
        return backend.xp.empty(shape, x.dtype)
    part = backend.xp.broadcast_to(_strided(x, shape, **region), tuple(shape))
    # A copy, because a view would keep all of x in memory.
    return evaluate(backend, "x", x=part)


def assign(
    backend: Backend,
    *,
    x: Array,
    value: Array,
    shape: list[int],
    in_place: bool = False,
    **region: list[int],
) -> Array:
    result = x if in_place else evaluate(backend, "x", x=x)
    if 0 not in shape:
        _strided(result, shape, **region)[...] = value
    return result


def _strided(
    x: Array, shape: list[int], axes: list[int], start: list[int], step: list[int]
) -> Array:
    """The view in the memory of x, with length 1 along which it is constant."""
    picks, followed = list[Any](), []
    for axis, first, by in zip(axes, start, step, strict=True):
        if by:
            stop = first + by * shape[axis]
            picks.append(slice(first, stop if stop >= 0 else None, by))
            followed.append(axis)
        else:
            picks.append(first)
    order = sorted(range(len(followed)), key=followed.__getitem__)
    new = (slice(None) if axis in followed else None for axis in range(len(shape)))
    return x[(*picks, ...)].transpose(order)[(*new, ...)]
