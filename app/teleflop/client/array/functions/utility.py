"""Whether all or any elements are true, and the differences of neighbours."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from teleflop.client.array.core import Array, arrays, asarray, device_of, from_table
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.elementwise import truth
from teleflop.client.array.functions.manipulation import concatenate
from teleflop.client.array.functions.shapes import broadcast_to, sliced
from teleflop.client.array.functions.statistical import masked, reduced


@implements(np.all)
def all(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    x = masked(truth(asarray(a, device=device_of((a, where)))), where, True)
    return reduced("min", x, axis, keepdims) if x.size else reduced("sum", x, axis, keepdims) == 0


@implements(np.any)
def any(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    x = masked(truth(asarray(a, device=device_of((a, where)))), where, False)
    return reduced("max", x, axis, keepdims) if x.size else reduced("sum", x, axis, keepdims) != 0


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    if n < 0:
        raise ValueError(f"The order n is {n}, and must not be negative.")
    x = asarray(a, device=device_of((a, prepend, append)))
    axis = normalize_axis_index(axis, x.ndim)
    if n and (prepend is not None or append is not None):
        parts = arrays(*(part for part in (prepend, x, append) if part is not None))
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = concatenate([part if part.shape else broadcast_to(part, edge) for part in parts], axis)
    name = "not_equal" if x.dtype == bool else "subtract"
    for _ in range(min(n, x.shape[axis])):
        x = from_table(name, sliced(x, axis, slice(1, None)), sliced(x, axis, slice(-1)))
    return x
