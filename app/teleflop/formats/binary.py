"""The .npy and raw formats. Their values need no parsing, so they are read as they arrive."""

import io
import math
import re
import warnings
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from teleflop.arrays import DType, Layout, Order, Shape, check_shape
from teleflop.errors import UnreadableFile

NPY_MAGIC = b"\x93NUMPY"
HEAD_BYTES = 16 * 1024
"""Enough of a file to tell its format, and to hold any .npy header that NumPy accepts."""


@dataclass(frozen=True)
class BinaryHeader:
    """What is known of a binary file before its values. A raw one may leave its shape open."""

    dtype: DType
    shape: Shape | None
    order: Order = Order.C
    big_endian: bool = False
    length: int = 0

    @property
    def nbytes(self) -> int | None:
        return None if self.shape is None else math.prod(self.shape) * self.dtype.numpy.itemsize

    def normalise(self, values: bytearray | memoryview) -> None:
        """Make whole elements little-endian, and bools 0 or 1, in place."""
        if self.big_endian:
            np.frombuffer(values, self.dtype.real.numpy).byteswap(inplace=True)
        elif self.dtype is DType.BOOL:
            flags = np.frombuffer(values, np.uint8)
            np.minimum(flags, 1, out=flags)

    def layout(self, received: int) -> Layout:
        """The array's layout, if `received` bytes of values are just what it needs."""
        if self.shape is None or (needed := self.nbytes) is None:
            count, rest = divmod(received, self.dtype.numpy.itemsize)
            if rest:
                raise UnreadableFile(f"{received} bytes are no whole number of {self.dtype}.")
            return Layout(self.dtype, (count,), received)
        if received != needed:
            found = f"only {received} follow" if received < needed else "more follow"
            cause = "truncated" if received < needed else "too long"
            raise UnreadableFile(
                f"The file is {cause}: {self.dtype} of shape {list(self.shape)} "
                f"takes {needed} bytes, but {found}."
            )
        is_vector = needed == 0 or sum(length > 1 for length in self.shape) < 2
        return Layout(self.dtype, self.shape, needed, Order.C if is_vector else self.order)


def read_npy_header(head: bytes) -> BinaryHeader:
    """The header at the start of `head`. Nothing is ever unpickled."""
    file = io.BytesIO(head)
    try:
        with warnings.catch_warnings(action="ignore"):  # about files from Python 2
            version = npy.read_magic(file)
            if version not in ((1, 0), (2, 0), (3, 0)):
                raise ValueError(f"version {version[0]}.{version[1]} is unknown")
            read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
            shape, fortran, dtype = read(file)
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, RecursionError) as error:
        cause = re.split(r"\n|: <ast\.", str(error))[0][:120]  # A syntax node shows its address.
        raise UnreadableFile(f"The .npy header is truncated or damaged: {cause}") from None
    if dtype.hasobject:
        raise UnreadableFile(
            "The .npy file holds pickled Python objects, which are never loaded. "
            "Save it with a numeric dtype."
        )
    if dtype.kind not in "biufc":
        raise UnreadableFile(f"The .npy file holds no numeric array: its dtype is {dtype}.")
    order = Order.F if fortran else Order.C
    swapped = dtype.byteorder == ">"
    return BinaryHeader(DType.of(dtype), check_shape(shape), order, swapped, file.tell())


def npy_header(layout: Layout) -> bytes:
    """What goes before an array's bytes to make them a .npy file."""
    file = io.BytesIO()
    fields: dict[str, Any] = {
        "descr": layout.dtype.numpy.str,
        "fortran_order": layout.order is Order.F,
        "shape": layout.shape,
    }
    npy.write_array_header_1_0(file, fields)
    return file.getvalue()
