"""Descriptions of arrays, and the one way in which their values become bytes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays.bigints import BigInts, Radix
from teleflop.arrays.dtypes import DType
from teleflop.errors import InvalidRequest, TooLarge

Shape = tuple[int, ...]
HostArray = NDArray[Any] | BigInts

INLINE_BYTES = 64 * 1024
"""An array of up to this many bytes lives in Redis, and a reply carries its values."""

PART_BYTES = 8 * 2**20
"""The largest part of a larger array. Each part is a file, and they move side by side."""

MAX_AXES = 32
_MAX_ELEMENTS = 2**56  # Keeps every count of bytes inside 64 bits.


class Order(StrEnum):
    """Memory order: C is row-major, F is column-major."""

    C = "C"
    F = "F"


@dataclass(frozen=True)
class Spec:
    """What the planner knows of an array. No big integer in it is longer than `bits`."""

    dtype: DType
    shape: Shape
    bits: int | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The memory that the values take; for big integers, an upper bound."""
        if self.bits is None:
            return self.size * self.dtype.numpy.itemsize
        return self.size * 8 * (-(-self.bits // 64) + 1)


@dataclass(frozen=True)
class Layout:
    """How to read an array from its bytes.

    Numbers are little-endian, in `order`. Big integers are their `magnitudes`, then their `sizes`
    as int64: the sizes come last so that an upload can be written as it arrives.
    """

    dtype: DType
    shape: Shape
    nbytes: int
    order: Order = Order.C
    radix: Radix | None = None
    bits: int | None = None

    @property
    def spec(self) -> Spec:
        return Spec(self.dtype, self.shape, self.bits)

    @property
    def is_small(self) -> bool:
        """Whether the raw download takes at most INLINE_BYTES."""
        if self.bits is None:
            return self.nbytes <= INLINE_BYTES
        return math.prod(self.shape) * max(1, -(-self.bits // 8)) <= INLINE_BYTES

    @classmethod
    def of(cls, array: Any) -> "Layout":
        """The layout of a contiguous NumPy or CuPy array."""
        order = Order.C if array.flags.c_contiguous else Order.F
        return cls(DType.of(array.dtype), array.shape, array.nbytes, order)


def to_bytes(array: HostArray) -> tuple[Layout, list[memoryview]]:
    """An array's layout, and its bytes in pieces. A contiguous array is not copied."""
    if isinstance(array, BigInts):
        pieces = [array.magnitudes.data, array.sizes.view(np.uint8).data]
        nbytes = sum(len(piece) for piece in pieces)
        layout = Layout(DType.BIGINT, array.shape, nbytes, radix=array.radix, bits=array.bits())
        return layout, pieces
    dtype = DType.of(array.dtype).numpy
    array = np.asarray(array, dtype, order="F" if array.flags.f_contiguous else "C")
    return Layout.of(array), [array.ravel("K").view(np.uint8).data]


def from_bytes(layout: Layout, data: bytes | memoryview | NDArray[np.uint8]) -> HostArray:
    """The array that `data` holds, as a view of it."""
    if layout.radix is None:
        return np.ndarray(layout.shape, layout.dtype.numpy, data, 0, None, layout.order.value)
    raw = data if isinstance(data, np.ndarray) else np.frombuffer(data, np.uint8)
    split = len(raw) - 8 * math.prod(layout.shape)
    return BigInts(layout.shape, layout.radix, raw[split:].copy().view(np.int64), raw[:split])


def check_shape(shape: Sequence[int], dtype: DType | None = None) -> Shape:
    """A shape from a user, once it is known to be one that an array can have."""
    if len(shape) > MAX_AXES:
        raise TooLarge(
            f"The shape has {len(shape)} axes, and the limit is {MAX_AXES} (TELEFLOP_MAX_AXES)."
        )
    if len(shape) and min(shape) < 0:
        raise InvalidRequest("The shape has a negative length.")
    if math.prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise TooLarge(
            "The shape is too large: its lengths multiply to more than 2^56, "
            "past any TELEFLOP_MAX_ELEMENTS."
        )
    if dtype is DType.BIGINT and len(shape) > 1:
        raise InvalidRequest(
            f"Big integers have shape [] (one number) or [n] (a batch), not {list(shape)}."
        )
    return tuple(map(int, shape))


def part_size(nbytes: int) -> int:
    """A power of two that cuts even a middling array into enough parts to keep threads busy."""
    return min(PART_BYTES, max(2**20, 1 << max(0, (nbytes // 8).bit_length() - 1)))


def cut(nbytes: int, size: int | None = None) -> list[tuple[int, int]]:
    """Where each part starts and stops."""
    size = size or part_size(nbytes)
    return [(start, min(start + size, nbytes)) for start in range(0, nbytes, size)]
