"""What an array is: its dtype, its description and its values in host memory. No I/O."""

from teleflop.arrays.bigints import BigInts
from teleflop.arrays.dtypes import DType
from teleflop.arrays.layout import (
    INLINE_BYTES,
    MAX_AXES,
    PART_BYTES,
    HostArray,
    Layout,
    Order,
    Shape,
    Spec,
    check_shape,
    cut,
    from_bytes,
    part_size,
    to_bytes,
)

__all__ = [
    "INLINE_BYTES",
    "MAX_AXES",
    "PART_BYTES",
    "BigInts",
    "DType",
    "HostArray",
    "Layout",
    "Order",
    "Shape",
    "Spec",
    "check_shape",
    "cut",
    "from_bytes",
    "part_size",
    "to_bytes",
]
