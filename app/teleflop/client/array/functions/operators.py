"""The ufuncs that are not just a function of the table."""

from typing import Any

import numpy as np

from teleflop.client.array.core import Array, from_table
from teleflop.client.array.dispatch import implements


@implements(np.power)
def power(x: Any, y: Any) -> Array:
    """As in NumPy, a square is a product."""
    is_square = type(y) in (int, float) and y == 2
    if is_square and type(x) is Array and x.dtype.kind in "fc":
        return from_table("multiply", x, x)
    return from_table("power", x, y)
