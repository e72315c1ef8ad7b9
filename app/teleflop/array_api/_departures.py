"""Where the standard's function has other keywords or another dtype than NumPy's."""

from typing import Any

from teleflop.client.array.core import Array
from teleflop.client.array.functions import elementwise, sorting

__all__ = ["argsort", "clip", "sort"]


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return sorting.sort(x, axis, descending=descending)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return sorting.argsort(x, axis, descending=descending)


def clip(x: Array, /, min: Any = None, max: Any = None) -> Array:
    """The result has the dtype of x, whatever those of the bounds."""
    return elementwise.clip(x, min, max).astype(x.dtype, copy=False)
