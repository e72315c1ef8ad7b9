"""The Python array API standard, 2025.12, on `teleflop.Array`. A device is a `teleflop.Client`.

Where NumPy's function is as the standard says, it is that very function, which hands an Array to
teleflop/client/array/functions.
"""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from teleflop.array_api import _creation, _data_types, _departures, fft, linalg, special
from teleflop.array_api._info import __array_namespace_info__ as __array_namespace_info__

__array_api_version__ = "2025.12"

_NUMPYS = """
    e inf nan newaxis pi
    empty_like full_like meshgrid ones_like tril triu zeros_like
    astype can_cast isdtype result_type
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift
    bitwise_or bitwise_right_shift bitwise_xor ceil conj copysign cos cosh divide equal exp expm1
    floor floor_divide greater greater_equal hypot imag isfinite isinf isnan less less_equal log
    log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum
    multiply negative nextafter not_equal positive pow real reciprocal remainder round sign signbit
    sin sinh sqrt square subtract tan tanh trunc
    take take_along_axis
    matmul matrix_transpose tensordot vecdot
    broadcast_arrays broadcast_shapes broadcast_to concat expand_dims flip moveaxis permute_dims
    repeat reshape roll squeeze stack tile unstack
    argmax argmin count_nonzero nonzero searchsorted where
    isin unique_all unique_counts unique_inverse unique_values
    cumulative_prod cumulative_sum max mean min prod std sum var
    all any diff
"""

_members = {name: getattr(_numpy, name) for name in _NUMPYS.split()} | _data_types.DTYPES
for _module in (_creation, _data_types, _departures):
    _members |= {name: getattr(_module, name) for name in _module.__all__}
globals().update(_members)

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "fft",
    "linalg",
    "special",
    *_members,
]

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
