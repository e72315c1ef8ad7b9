"""Casts and questions about dtypes, which are NumPy's own."""

from typing import Any

import numpy as np

from teleflop.client.array.core import Array, Device, asarray
from teleflop.client.array.dispatch import implements


@implements(np.astype)
def astype(x: Array, dtype: Any, /, *, copy: bool = True, device: Device | None = None) -> Array:
    return asarray(x.astype(dtype, copy=copy), device=device or x.device)


@implements(np.can_cast)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(dtype_if_array(from_), to, casting)


@implements(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> Any:
    return np.result_type(*map(dtype_if_array, arrays_and_dtypes))


def dtype_if_array(x: Any) -> Any:
    return x.dtype if type(x) is Array else x
