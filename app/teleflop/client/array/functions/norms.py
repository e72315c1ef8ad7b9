"""The norms of `np.linalg`."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from teleflop.client.array.core import Array
from teleflop.client.array.dispatch import implements
from teleflop.client.array.ops import apply


@implements(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = _axes(x, axis)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError(f"This norm is of 1 or 2 axes, and not of {len(axes)}.")
    others = [k for k in range(x.ndim) if k not in axes]
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    stack: Any = _inexact(x).transpose([*others, *axes])
    if ord in (2, -2, "nuc"):
        sizes = apply("svdvals", a=stack)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = np.sum(abs(stack), axis=-2 if abs(ord) == 1 else -1)
    else:
        raise ValueError(f"{ord!r} is not the order of a matrix norm.")
    result = vector_norm(sizes, axis=-1, ord=1 if ord == "nuc" else ord * math.inf)
    return (
        result.reshape([1 if k in axes else n for k, n in enumerate(x.shape)])
        if keepdims
        else result
    )


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(x: Array, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"{ord!r} is not the order of a vector norm.")
    axes = _axes(x, axis)
    if ord in (2, None):
        return apply("norm", x=x, axes=list(axes), keepdims=keepdims)
    sizes: Any = abs(_inexact(x))
    along: dict[str, Any] = {"axis": axes, "keepdims": keepdims}
    if ord == 0:
        return np.sum(sizes != 0, **along).astype(sizes.dtype)
    if ord == 1 or (ord == math.inf and not x.size):
        return np.sum(sizes, **along)
    if math.isinf(ord):
        return (np.max if ord > 0 else np.min)(sizes, **along)
    return np.sum(sizes ** float(ord), **along) ** (1 / float(ord))


def _axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def _inexact(x: Array) -> Array:
    return x if x.dtype.kind in "fc" else x.astype(np.float64)
