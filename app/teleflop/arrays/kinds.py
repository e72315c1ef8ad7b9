"""Descriptions of values, and the kinds of value: how large each is, and how it becomes bytes.

A new kind is a class here. formats/writing.py says which files hold it, and the worker's
runtime/kinds.py how it gets to a device and back.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays.bigints import BigInts, Radix
from teleflop.arrays.dtypes import DType
from teleflop.arrays.parts import INLINE_BYTES
from teleflop.errors import InvalidRequest, TooLarge

Shape = tuple[int, ...]
HostArray = NDArray[Any] | BigInts

MAX_AXES = 32
_MAX_ELEMENTS = 2**56  # Keeps every count of bytes inside 64 bits.


class Order(StrEnum):
    """Memory order: C is row-major, F is column-major."""

    C = "C"
    F = "F"


@dataclass(frozen=True)
class Spec:
    """What the planner knows of a value. No big integer in it is longer than `bits`."""

    dtype: DType
    shape: Shape
    bits: int | None = None
    is_decimal: bool = False
    """Whether it is stored in radix 10. That is known only of a job's inputs."""

    @property
    def kind(self) -> "Kind":
        return kind_of(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size that limits and quotas count."""
        return self.kind.nbytes(self)

    @property
    def footprint(self) -> int:
        """The most memory that it takes on a device."""
        return self.nbytes + self.size * self.kind.overhead


@dataclass(frozen=True)
class Layout:
    """How to read a value from its bytes, which are its kind's buffers one after another."""

    dtype: DType
    shape: Shape
    nbytes: int
    order: Order = Order.C
    radix: Radix | None = None
    bits: int | None = None

    @property
    def kind(self) -> "Kind":
        return kind_of(self.dtype)

    @property
    def spec(self) -> Spec:
        return Spec(self.dtype, self.shape, self.bits, self.radix == 10)

    @property
    def buffers(self) -> dict[str, slice]:
        return self.kind.buffers(self)

    @property
    def is_small(self) -> bool:
        """Whether the raw download takes at most INLINE_BYTES."""
        return self.kind.raw_bytes(self) <= INLINE_BYTES

    @classmethod
    def of(cls, array: Any) -> "Layout":
        """The layout of a contiguous NumPy or CuPy array."""
        order = Order.C if array.flags.c_contiguous else Order.F
        return cls(DType.of(array.dtype), array.shape, array.nbytes, order)


class Kind(ABC):
    name: str
    host_type: type
    overhead = 0
    """The bytes that a device may spend on each element, beyond its value."""

    @abstractmethod
    def nbytes(self, spec: Spec) -> int:
        """The most bytes that the elements of such a value come to."""

    @abstractmethod
    def buffers(self, layout: Layout) -> dict[str, slice]:
        """Where each of its buffers lies in its bytes."""

    @abstractmethod
    def pack(self, array: Any) -> tuple[Layout, list[memoryview]]:
        """The layout of a value in host memory, and its buffers, copied only if need be."""

    @abstractmethod
    def unpack(self, layout: Layout, data: memoryview) -> HostArray: ...

    def raw_bytes(self, layout: Layout) -> int:
        """The length of its download in the format `raw`."""
        return layout.nbytes

    def check_shape(self, shape: Sequence[int]) -> None:  # noqa: B027
        """Refuse a shape that this kind cannot have."""


class _Dense(Kind):
    """Numbers of one width, little-endian, in the memory order in which they came."""

    name, host_type = "dense arrays", np.ndarray

    def nbytes(self, spec: Spec) -> int:
        return spec.size * spec.dtype.numpy.itemsize

    def buffers(self, layout: Layout) -> dict[str, slice]:
        return {"values": slice(0, layout.nbytes)}

    def pack(self, array: NDArray[Any]) -> tuple[Layout, list[memoryview]]:
        dtype = DType.of(array.dtype).numpy
        array = np.asarray(array, dtype, order="F" if array.flags.f_contiguous else "C")
        return Layout.of(array), [array.ravel("K").view(np.uint8).data]

    def unpack(self, layout: Layout, data: memoryview) -> HostArray:
        return np.ndarray(layout.shape, layout.dtype.numpy, data, 0, None, layout.order.value)


class _BigIntegers(Kind):
    """The buffers of `BigInts`. The sizes are last, so that an upload is written as it arrives."""

    name, host_type = "big integers", BigInts
    overhead = 80  # On a CPU each is a Python object, with an allocation of GMP's behind it.

    def nbytes(self, spec: Spec) -> int:
        return spec.size * 8 * (-(-(spec.bits or 0) // 64) + 1)

    def buffers(self, layout: Layout) -> dict[str, slice]:
        split = layout.nbytes - 8 * math.prod(layout.shape)
        return {"magnitudes": slice(0, split), "sizes": slice(split, layout.nbytes)}

    def pack(self, array: BigInts) -> tuple[Layout, list[memoryview]]:
        buffers = [array.magnitudes.data, array.sizes.view(np.uint8).data]
        nbytes = sum(map(len, buffers))
        layout = Layout(DType.BIGINT, array.shape, nbytes, radix=array.radix, bits=array.bits())
        return layout, buffers

    def unpack(self, layout: Layout, data: memoryview) -> HostArray:
        assert layout.radix
        magnitudes, sizes = (np.frombuffer(data[at], np.uint8) for at in layout.buffers.values())
        return BigInts(layout.shape, layout.radix, sizes.copy().view(np.int64), magnitudes)

    def raw_bytes(self, layout: Layout) -> int:
        return math.prod(layout.shape) * max(1, -(-(layout.bits or 0) // 8))

    def check_shape(self, shape: Sequence[int]) -> None:
        if len(shape) > 1:
            raise InvalidRequest(
                f"Big integers have shape [] (one number) or [n] (a batch), not {list(shape)}."
            )


DENSE, BIG_INTEGERS = KINDS = _Dense(), _BigIntegers()


def kind_of(dtype: DType) -> Kind:
    return BIG_INTEGERS if dtype is DType.BIGINT else DENSE


def host_kind(array: HostArray) -> Kind:
    return next((kind for kind in KINDS if isinstance(array, kind.host_type)), DENSE)


def to_bytes(array: HostArray) -> tuple[Layout, list[memoryview]]:
    """A value's layout, and its bytes in pieces."""
    return host_kind(array).pack(array)


def from_bytes(layout: Layout, data: bytes | memoryview | NDArray[np.uint8]) -> HostArray:
    """The value that `data` holds, as a view of it."""
    view = data.data if isinstance(data, np.ndarray) else memoryview(data)
    return kind_of(layout.dtype).unpack(layout, view)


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
    if dtype:
        kind_of(dtype).check_shape(shape)
    return tuple(map(int, shape))
