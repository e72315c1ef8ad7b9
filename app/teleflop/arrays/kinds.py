"""Descriptions of values, and the kinds of value: how large each is, and how it becomes bytes.

A new kind is a class here. formats/writing.py says which files hold it, and the worker's
runtime/kinds.py how it gets to a device and back.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import starmap
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays.bigints import UNIT_BYTES, BigInts, Radix
from teleflop.arrays.dtypes import DType
from teleflop.arrays.parts import INLINE_BYTES
from teleflop.arrays.sparse import Csr, index_dtype, sparse_dtype
from teleflop.errors import InvalidRequest, TooLarge, UnsupportedDtype, nearest, quoted

Shape = tuple[int, ...]
HostArray = NDArray[Any] | BigInts | Csr
Copy = Callable[[NDArray[Any]], NDArray[Any]]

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
    nnz: int | None = None
    """Only a sparse matrix has it: the most entries that it stores."""
    total_bits: int | None = None
    """Only a batch of very unequal big integers has it: the most bits that they have together."""

    @classmethod
    def of_integers(
        cls, shape: Shape, bits: int, total_bits: int, *, is_decimal: bool = False
    ) -> "Spec":
        """A total that says little is dropped, so that like batches share their plans."""
        bits = min(bits, total_bits) if 0 not in shape else bits
        is_telling = 2 * total_bits < math.prod(shape) * bits
        return cls(DType.BIGINT, shape, bits, is_decimal, None, total_bits if is_telling else None)

    @property
    def kind(self) -> "Kind":
        return kind_of(self.dtype, is_sparse=self.nnz is not None)

    @property
    def size(self) -> int:
        """The elements that it stores."""
        return math.prod(self.shape) if self.nnz is None else self.nnz

    @property
    def nbytes(self) -> int:
        """The size that limits and quotas count."""
        return self.kind.nbytes(self)

    @property
    def footprint(self) -> int:
        """The most memory that it takes on a device."""
        return self.kind.padded_bytes(self) + self.size * self.kind.overhead


@dataclass(frozen=True)
class Layout:
    """How to read a value from its bytes, which are its kind's buffers one after another."""

    dtype: DType
    shape: Shape
    nbytes: int
    order: Order = Order.C
    radix: Radix | None = None
    bits: int | None = None
    nnz: int | None = None

    @property
    def kind(self) -> "Kind":
        return kind_of(self.dtype, is_sparse=self.nnz is not None)

    @property
    def spec(self) -> Spec:
        return self.kind.spec(self)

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

    @classmethod
    def declared(cls, fields: Mapping[str, Any]) -> "Layout":
        """The layout that a user's JSON describes, once it is known to be a possible one."""
        name, shape = fields.get("dtype"), fields.get("shape")
        if not isinstance(name, str):
            raise InvalidRequest(f'dtype must be a name such as "float32", not {quoted(name)}.')
        try:
            dtype = DType(name)
        except ValueError:
            advice = nearest(name, map(str, DType))
            raise UnsupportedDtype(f"There is no dtype {quoted(name)}. {advice}") from None
        if not isinstance(shape, list | tuple) or not all(type(n) is int for n in shape):
            raise InvalidRequest(f"shape must be a list of integers, not {quoted(shape)}.")
        kind = kind_of(dtype, is_sparse="nnz" in fields)
        if fields.get("layout", kind.layout) != kind.layout:
            raise InvalidRequest('layout must be "csr" beside nnz, and "dense" without it.')
        known = ("dtype", "shape", "nbytes", "layout", *kind.fields)
        for field in fields:
            if field not in known:
                advice = nearest(field, known)
                raise InvalidRequest(f"{quoted(field)} is no field of {kind.name}. {advice}")
        return kind.declared(dtype, check_shape(shape, dtype), fields)

    def described(self) -> dict[str, Any]:
        """The layout as JSON, which `declared` and `from_description` read."""
        own = {field: getattr(self, field) for field in self.kind.fields}
        return {"dtype": self.dtype, "shape": list(self.shape), "nbytes": self.nbytes, **own}

    @classmethod
    def from_description(cls, fields: Mapping[str, Any]) -> "Layout":
        """The inverse of `described`, which checks nothing and ignores any other field."""
        dtype = DType(fields["dtype"])
        kind = kind_of(dtype, is_sparse="nnz" in fields)
        own = {field: read(fields[field]) for field, read in kind.fields.items()}
        return cls(dtype, tuple(fields["shape"]), fields["nbytes"], **own)


class Kind(ABC):
    name: str
    host_type: type
    layout = "dense"
    """What the API's Array says of it."""
    fields: ClassVar[Mapping[str, Callable[[Any], Any]]]
    """The type of each field that its layouts have besides dtype, shape and nbytes."""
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

    @abstractmethod
    def declared(self, dtype: DType, shape: Shape, fields: Mapping[str, Any]) -> Layout:
        """The rest of `Layout.declared`: it checks nbytes and the kind's own fields."""

    @abstractmethod
    def received(self, layout: Layout, data: memoryview, copy: Copy = np.copy) -> HostArray:
        """The value in a user's bytes, whose layout is a declared one.

        They may be unaligned, and may still change. So whatever the safety of memory depends on is
        copied, by `copy`, and then checked.
        """

    def spec(self, layout: Layout) -> Spec:
        return Spec(layout.dtype, layout.shape, nnz=layout.nnz)

    def padded_bytes(self, spec: Spec) -> int:
        """The most bytes that the elements of such a value come to on a device."""
        return self.nbytes(spec)

    def raw_bytes(self, layout: Layout) -> int:
        """The length of its download in the format `raw`."""
        return layout.nbytes

    def check_shape(self, shape: Sequence[int]) -> None:  # noqa: B027
        """Refuse a shape that this kind cannot have."""


class _Dense(Kind):
    """Numbers of one width, little-endian, in the memory order in which they came."""

    name, host_type = "dense arrays", np.ndarray
    fields: ClassVar = {"order": Order}

    def nbytes(self, spec: Spec) -> int:
        return spec.size * spec.dtype.numpy.itemsize

    def buffers(self, layout: Layout) -> dict[str, slice]:
        return {"values": slice(0, layout.nbytes)}

    def pack(self, array: NDArray[Any]) -> tuple[Layout, list[memoryview]]:
        dtype = DType.of(array.dtype).numpy
        array = np.asarray(array, dtype, order="F" if array.flags.f_contiguous else "C")
        return Layout.of(array), [array.ravel("K").view(np.uint8).data]

    def unpack(self, layout: Layout, data: memoryview) -> NDArray[Any]:
        return np.ndarray(layout.shape, layout.dtype.numpy, data, 0, None, layout.order.value)

    def declared(self, dtype: DType, shape: Shape, fields: Mapping[str, Any]) -> Layout:
        nbytes, order = math.prod(shape) * dtype.numpy.itemsize, fields.get("order", "C")
        if order not in ("C", "F"):
            raise InvalidRequest(f'order must be "C" or "F", not {quoted(order)}.')
        if (stated := _count(fields, "nbytes", nbytes)) != nbytes:
            raise InvalidRequest(
                f"nbytes is {stated}, but {dtype} of shape {list(shape)} takes {nbytes} bytes."
            )
        return Layout(dtype, shape, nbytes, Order(order))

    def received(self, layout: Layout, data: memoryview, copy: Copy = np.copy) -> HostArray:
        _check_length(layout, data)
        if layout.dtype is DType.BOOL:
            data = (np.frombuffer(data, np.uint8) != 0).data
        return self.unpack(layout, data)


class _BigIntegers(Kind):
    """The buffers of `BigInts`. The sizes are last, so that an upload is written as it arrives."""

    name, host_type = "big integers", BigInts
    fields: ClassVar = {"radix": int, "bits": int}
    overhead = 80  # On a CPU each is a Python object, with an allocation of GMP's behind it.
    free_padding = 2**20
    """A GPU pads a batch to twice its bytes and this many more, before it cuts it into groups."""

    def nbytes(self, spec: Spec) -> int:
        if spec.total_bits is None:
            return _rectangle_bytes(spec)
        return min(_rectangle_bytes(spec), 8 * (spec.total_bits // 64 + 2 * spec.size))

    def padded_bytes(self, spec: Spec) -> int:
        return min(_rectangle_bytes(spec), 2 * self.nbytes(spec) + self.free_padding)

    def spec(self, layout: Layout) -> Spec:
        count, is_decimal = math.prod(layout.shape), layout.radix == 10
        magnitudes = layout.nbytes - 8 * count
        total = _decimal_bits(magnitudes) + count if is_decimal else 8 * magnitudes
        return Spec.of_integers(layout.shape, layout.bits or 0, total, is_decimal=is_decimal)

    def buffers(self, layout: Layout) -> dict[str, slice]:
        split = layout.nbytes - 8 * math.prod(layout.shape)
        return {"magnitudes": slice(0, split), "sizes": slice(split, layout.nbytes)}

    def pack(self, array: BigInts) -> tuple[Layout, list[memoryview]]:
        buffers = [array.magnitudes.data, array.sizes.view(np.uint8).data]
        nbytes = sum(map(len, buffers))
        layout = Layout(DType.BIGINT, array.shape, nbytes, radix=array.radix, bits=array.bits())
        return layout, buffers

    def unpack(self, layout: Layout, data: memoryview) -> BigInts:
        assert layout.radix
        magnitudes, sizes = (np.frombuffer(data[at], np.uint8) for at in layout.buffers.values())
        return BigInts(layout.shape, layout.radix, sizes.copy().view(np.int64), magnitudes)

    def declared(self, dtype: DType, shape: Shape, fields: Mapping[str, Any]) -> Layout:
        nbytes, radix = _count(fields, "nbytes"), fields.get("radix", 2)
        if type(radix) is not int or radix not in UNIT_BYTES:
            raise InvalidRequest(f"radix must be 2 or 10, not {quoted(radix)}.")
        count = math.prod(shape)
        units, odd = divmod(nbytes - 8 * count, UNIT_BYTES[radix])
        if units < 0:
            raise InvalidRequest(
                f"The sizes of big integers of shape {list(shape)} take {8 * count} bytes, "
                f"and there are only {nbytes}."
            )
        if odd:
            raise InvalidRequest(f"{nbytes} bytes are not a whole number of 64-bit words.")
        most = 64 * units if radix == 2 else _decimal_bits(units)
        bits = min(most, _count(fields, "bits", most))
        return Layout(dtype, shape, nbytes, radix=2 if radix == 2 else 10, bits=bits)

    def received(self, layout: Layout, data: memoryview, copy: Copy = np.copy) -> BigInts:
        assert layout.radix
        assert layout.bits is not None
        _check_length(layout, data)
        shared = np.frombuffer(data, np.uint8)
        magnitudes, sizes = (copy(shared[at]) for at in layout.buffers.values())
        numbers = BigInts.checked(layout.shape, layout.radix, sizes.view(np.int64), magnitudes)
        if (bits := numbers.bits()) > layout.bits:
            raise InvalidRequest(f"A number has {bits} bits, but bits is {layout.bits}.")
        return numbers

    def raw_bytes(self, layout: Layout) -> int:
        return math.prod(layout.shape) * max(1, -(-(layout.bits or 0) // 8))

    def check_shape(self, shape: Sequence[int]) -> None:
        if len(shape) > 1:
            raise InvalidRequest(
                f"Big integers have shape [] (one number) or [n] (a batch), not {list(shape)}."
            )


class _Sparse(Kind):
    """The buffers of `Csr`, the widest first."""

    name, host_type = "sparse matrices", Csr
    layout = "csr"
    fields: ClassVar = {"nnz": int}

    def nbytes(self, spec: Spec) -> int:
        index = index_dtype(spec.shape, spec.size).itemsize
        return spec.size * (spec.dtype.numpy.itemsize + index) + (spec.shape[0] + 1) * index

    def buffers(self, layout: Layout) -> dict[str, slice]:
        nnz = layout.spec.size
        first = nnz * layout.dtype.numpy.itemsize
        second = first + nnz * index_dtype(layout.shape, nnz).itemsize
        ends = (0, first), (first, second), (second, layout.nbytes)
        return dict(zip(("data", "indices", "indptr"), starmap(slice, ends), strict=True))

    def pack(self, array: Csr) -> tuple[Layout, list[memoryview]]:
        dtype = DType.of(array.data.dtype)
        vectors = np.asarray(array.data, dtype.numpy), array.indices, array.indptr
        buffers = [np.ascontiguousarray(each).view(np.uint8).data for each in vectors]
        return Layout(dtype, array.shape, array.nbytes, nnz=array.nnz), buffers

    def unpack(self, layout: Layout, data: memoryview) -> Csr:
        index = index_dtype(layout.shape, layout.spec.size)
        buffers = zip(layout.buffers.values(), (layout.dtype.numpy, index, index), strict=True)
        return Csr(layout.shape, *[np.frombuffer(data[at], dtype) for at, dtype in buffers])

    def declared(self, dtype: DType, shape: Shape, fields: Mapping[str, Any]) -> Layout:
        self.check_shape(shape)
        sparse_dtype(dtype)
        nnz = _count(fields, "nnz")
        nbytes = Spec(dtype, shape, nnz=nnz).nbytes
        if (stated := _count(fields, "nbytes", min(nbytes, 2**63 - 1))) != nbytes:
            raise InvalidRequest(
                f"nbytes is {stated}, but {nnz} entries of {dtype} in {shape[0]} rows take "
                f"{nbytes} bytes, with indices of {index_dtype(shape, nnz)}."
            )
        return Layout(dtype, shape, nbytes, nnz=nnz)

    def received(self, layout: Layout, data: memoryview, copy: Copy = np.copy) -> Csr:
        _check_length(layout, data)
        shared = self.unpack(layout, data)
        vectors = shared.data, shared.indices, shared.indptr
        return Csr.checked(layout.shape, *map(copy, vectors))

    def check_shape(self, shape: Sequence[int]) -> None:
        if len(shape) != 2:
            raise InvalidRequest(f"A sparse matrix has two axes, not the shape {list(shape)}.")


DENSE, BIG_INTEGERS, SPARSE = KINDS = _Dense(), _BigIntegers(), _Sparse()


def kind_of(dtype: DType, *, is_sparse: bool = False) -> Kind:
    if is_sparse:
        return SPARSE
    return BIG_INTEGERS if dtype is DType.BIGINT else DENSE


def host_kind(array: HostArray) -> Kind:
    return next((kind for kind in KINDS if isinstance(array, kind.host_type)), DENSE)


def to_bytes(array: HostArray) -> tuple[Layout, list[memoryview]]:
    """A value's layout, and its bytes in pieces."""
    return host_kind(array).pack(array)


def from_bytes(layout: Layout, data: bytes | memoryview | NDArray[np.uint8]) -> HostArray:
    """The value that `data` holds, as a view of it."""
    view = data.data if isinstance(data, np.ndarray) else memoryview(data)
    return layout.kind.unpack(layout, view)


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


def _rectangle_bytes(spec: Spec) -> int:
    """Of big integers that are all as long as the longest."""
    return spec.size * 8 * (-(-(spec.bits or 0) // 64) + 1)


def _decimal_bits(digits: int) -> int:
    return -(-digits * 3_321_928_095 // 10**9)  # log2(10), or more


def _count(fields: Mapping[str, Any], name: str, default: int | None = None) -> int:
    value = fields.get(name, default)
    if name not in fields and default is None:
        raise InvalidRequest(f"{name} is missing.")
    if type(value) is not int or not 0 <= value < 2**63:
        raise InvalidRequest(f"{name} must be an integer from 0 to 2^63 - 1, not {quoted(value)}.")
    return value


def _check_length(layout: Layout, data: memoryview) -> None:
    if data.nbytes != layout.nbytes:
        raise InvalidRequest(f"The value takes {layout.nbytes} bytes, but {data.nbytes} came.")
