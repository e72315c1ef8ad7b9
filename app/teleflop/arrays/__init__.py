"""What a value is: its dtype, its kind, its description and its form in host memory. No I/O."""

from teleflop.arrays.bigints import BigInts, checked_ends
from teleflop.arrays.dtypes import DType
from teleflop.arrays.kinds import (
    BIG_INTEGERS,
    DENSE,
    KINDS,
    MAX_AXES,
    SPARSE,
    HostArray,
    Kind,
    Layout,
    Order,
    Shape,
    Spec,
    check_shape,
    from_bytes,
    host_kind,
    kind_of,
    to_bytes,
)
from teleflop.arrays.parts import (
    BUFFER_BLOCK_BYTES,
    INLINE_BYTES,
    PART_BYTES,
    cut,
    part_size,
    stretch_of,
)
from teleflop.arrays.sparse import SPARSE_DTYPES, Csr, index_dtype
