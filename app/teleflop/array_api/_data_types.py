"""NumPy's dtypes, and their limits as Python's numbers."""

from typing import Any, NamedTuple

import numpy as np

from teleflop.arrays import DType
from teleflop.client.array.functions.data_types import dtype_if_array

__all__ = ["finfo", "iinfo"]

DTYPES = {dtype.numpy.name: dtype.numpy for dtype in DType if dtype is not DType.BIGINT}


class FloatLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: np.dtype[Any]


def finfo(type: Any, /) -> FloatLimits:
    """The limits of a floating dtype, or of an array's."""
    found = np.finfo(dtype_if_array(type))
    numbers = found.eps, found.max, found.min, found.smallest_normal
    eps, most, least, smallest = map(float, numbers)
    return FloatLimits(found.bits, eps, most, least, smallest, found.dtype)


def iinfo(type: Any, /) -> Any:
    """The limits of an integer dtype, or of an array's."""
    return np.iinfo(dtype_if_array(type))
