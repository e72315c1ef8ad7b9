"""What functions that work along axes have in common. It registers none."""

import math
from typing import Any

import numpy as np

from teleflop.arrays import Shape
from teleflop.client.array.core import Array
from teleflop.client.array.functions.creation import arange
from teleflop.client.array.functions.shapes import axes_of


def as_lines(x: Any, axis: Any, keepdims: bool = False) -> tuple[Any, Shape]:
    """A matrix with a row for each element of a reduction, and the shape of that reduction."""
    axes = axes_of(x, axis)
    kept = [k for k in range(x.ndim) if k not in axes]
    shape = tuple(x.shape[k] for k in kept)
    lines = x.transpose([*kept, *axes]).reshape(
        math.prod(shape), math.prod(x.shape[k] for k in axes)
    )
    return lines, tuple(1 if k in axes else n for k, n in enumerate(x.shape)) if keepdims else shape


def positions(n: int, beside: Array) -> Any:
    """0 to n - 1, on the device of an Array."""
    return arange(n, device=beside.device)


def inexact(x: Any, least: Any = np.float64) -> Any:
    """Integers and bools as `least`, or as the smallest float above it that holds them."""
    return x if x.dtype.kind in "fc" else x.astype(np.result_type(x.dtype, least))


def writable(a: Any) -> Any:
    """The array that a function is to change in place."""
    if type(a) is not Array:
        raise TypeError("Values on the service cannot be written into a NumPy array.")
    return a
