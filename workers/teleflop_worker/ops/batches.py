"""The array operations that pick and join big integers. All of them take the job's Context."""

from collections.abc import Callable, Mapping
from typing import Any

from teleflop_worker.backends.interface import Array
from teleflop_worker.ops.arrays import indexing
from teleflop_worker.ops.context import Context


def _slice(
    context: Context,
    *,
    x: Any,
    axis: int,
    start: int,
    stop: int = -1,
    step: int,
    keepdims: bool = True,
) -> Any:
    rows = range(start, stop, step)
    return context.bigint.take(x, rows, (len(rows),) if keepdims else ())


def _take(context: Context, *, x: Any, indices: Array, axis: int) -> Any:
    # A dense take checks the indices, and counts the negative ones from the end.
    every = context.backend.xp.arange(x.shape[0], dtype="int64")
    rows = indexing.take(context, x=every, indices=indices, axis=axis)
    return context.bigint.take(x, rows.reshape(-1), indices.shape)


def _concatenate(context: Context, *, arrays: Mapping[str, Any], axis: int) -> Any:
    return context.bigint.concatenate(list(arrays.values()))


def _where(context: Context, *, expr: str, names: list[str], args: Mapping[str, Any]) -> Any:
    return context.bigint.where(*[args[name] for name in names])


ON_BATCHES: dict[str, Callable[..., Any]] = {
    "slice": _slice,
    "take": _take,
    "concatenate": _concatenate,
    "elementwise": _where,
}
"""By the op that each stands in for, where its result is big integers."""
