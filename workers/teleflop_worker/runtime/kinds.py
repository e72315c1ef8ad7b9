"""How each kind of value gets to a device and back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np

from teleflop.arrays import (
    BIG_INTEGERS,
    DENSE,
    INLINE_BYTES,
    SPARSE,
    BigInts,
    Csr,
    DType,
    HostArray,
    Kind,
    Layout,
    Spec,
    host_kind,
    to_bytes,
)
from teleflop.graph import Node
from teleflop.storage.records import StoredArray
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.interface import Array
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.transfer import Transfer

Draft = Callable[[str], None]
"""Is told a ref before any of its parts is written."""


class Stack(Protocol):
    """What a loop collects: a node's result in each pass."""

    rows: Any

    def put(self, index: int, value: Any) -> None: ...
    def first(self, passes: int) -> Any: ...

    # For checkpoints.

    def nbytes(self, passes: int) -> int: ...
    def filled(self, passes: int) -> Any: ...
    def refill(self, filled: Any) -> None: ...


class OnDevice(ABC):
    """Loading and storing go through host memory, unless a kind knows a quicker way."""

    stack: Callable[[Context, Spec], Stack]

    @abstractmethod
    def upload(self, context: Context, array: Any) -> Any: ...

    @abstractmethod
    def download(self, context: Context, value: Any) -> HostArray: ...

    def from_dense(self, context: Context, array: Array, dtype: DType) -> Any:
        """Only of a kind that the planner casts dense arrays to."""
        raise NotImplementedError

    def measure(self, context: Context, value: Any) -> None:  # noqa: B027
        """Called on what a long loop reads in every pass, so that its state can settle."""

    # A loop's state lies in one array while the loop is replayed. Only a GPU's values need
    # these three, and only of a kind that can be state.

    def memory(self, context: Context, value: Any) -> Array:
        raise NotImplementedError

    def form(self, value: Any) -> Hashable:
        """All else that the host knows of a value, beyond its spec."""
        raise NotImplementedError

    def holding(self, memory: Array, like: Any) -> Any:
        """A value of the same form in that memory."""
        raise NotImplementedError

    def load(self, context: Context, transfer: Transfer, stored: StoredArray) -> Any:
        return self.upload(context, transfer.blobs.get(stored))

    def as_bytes(self, context: Context, value: Any) -> tuple[Layout, list[Array]]:
        """A value's layout, and its buffers as vectors of bytes, on the device or on the host."""
        layout, buffers = to_bytes(self.download(context, value))
        return layout, [np.frombuffer(each, np.uint8) for each in buffers]

    def store(
        self, context: Context, transfer: Transfer, value: Any, ref: str, draft: Draft
    ) -> StoredArray:
        """Write a value's parts, if it needs any. Its record is made as the job finishes."""
        return transfer.put(ref, self.download(context, value), draft)


class _Rows:
    def __init__(self, context: Context, spec: Spec) -> None:
        self._upload = context.backend.upload
        self.rows = context.backend.xp.empty(spec.shape, spec.dtype.numpy)

    def put(self, index: int, value: Any) -> None:
        self.rows[index, ...] = self._upload(value) if isinstance(value, np.ndarray) else value

    def first(self, passes: int) -> Array:
        return self.rows if passes == len(self.rows) else self.rows[:passes].copy()

    def nbytes(self, passes: int) -> int:
        return int(self.filled(passes).nbytes)

    def filled(self, passes: int) -> Array:
        return self.rows[:passes]

    def refill(self, filled: Array) -> None:
        self.rows[: len(filled)] = filled


class _Dense(OnDevice):
    stack = _Rows

    def upload(self, context: Context, array: Any) -> Array:
        return context.backend.upload(array)

    def download(self, context: Context, value: Array) -> HostArray:
        return context.backend.download(value)

    def from_dense(self, context: Context, array: Array, dtype: DType) -> Array:
        return array if array.dtype == dtype.numpy else context.backend.cast(array, dtype)

    def memory(self, context: Context, value: Array) -> Array:
        return context.backend.upload(value) if isinstance(value, np.ndarray) else value

    def form(self, value: Array) -> Hashable:
        return None

    def holding(self, memory: Array, like: Array) -> Array:
        return memory

    def load(self, context: Context, transfer: Transfer, stored: StoredArray) -> Array:
        layout, raw = stored.layout, transfer.read(stored)
        return raw.view(layout.dtype.numpy).reshape(layout.shape, order=layout.order.value)

    def as_bytes(self, context: Context, value: Array) -> tuple[Layout, list[Array]]:
        if value.nbytes <= INLINE_BYTES:
            return super().as_bytes(context, value)
        layout = Layout.of(value)
        return layout, [value.ravel(layout.order.value).view(np.uint8)]

    def store(
        self, context: Context, transfer: Transfer, value: Array, ref: str, draft: Draft
    ) -> StoredArray:
        if value.nbytes <= INLINE_BYTES:
            values = context.backend.download(value)
            return StoredArray(ref, Layout.of(values), data=values.tobytes("A"))
        draft(ref)
        return transfer.store(ref, value)


class _Numbers:
    """They differ in length, so they wait on the host."""

    def __init__(self, context: Context, spec: Spec) -> None:
        self._bigint = context.bigint
        self.rows: list[Any] = []

    def put(self, index: int, value: Any) -> None:
        self.rows += self._bigint.download(value).numbers()

    def first(self, passes: int) -> Any:
        return self._bigint.upload(self.filled(passes))

    def nbytes(self, passes: int) -> int:
        return sum(number.bit_length() // 8 + 8 for number in self.rows)

    def filled(self, passes: int) -> BigInts:
        return BigInts.of(self.rows, (passes,))

    def refill(self, filled: BigInts) -> None:
        self.rows = list(filled.numbers())


class _BigIntegers(OnDevice):
    stack = _Numbers

    def upload(self, context: Context, array: BigInts) -> Any:
        return context.bigint.upload(array)

    def download(self, context: Context, value: Any) -> HostArray:
        return context.bigint.download(value)

    def from_dense(self, context: Context, array: Array, dtype: DType) -> Any:
        return context.bigint.from_integers(array)

    def measure(self, context: Context, value: Any) -> None:
        if not isinstance(value, np.ndarray | context.backend.xp.ndarray):  # It is cast later.
            context.bigint.measure(value)

    def memory(self, context: Context, value: Any) -> Array:
        return value.words

    def form(self, value: Any) -> Hashable:
        return tuple(value.form)

    def holding(self, memory: Array, like: Any) -> Any:
        return like.holding(memory)


class _Sparse(OnDevice):
    def upload(self, context: Context, array: Csr) -> DeviceCsr:
        vectors = array.data, array.indices, array.indptr
        return DeviceCsr(array.shape, *map(context.backend.upload, vectors))

    def download(self, context: Context, value: DeviceCsr) -> HostArray:
        vectors = value.data, value.indices, value.indptr
        return Csr(value.shape, *map(context.backend.download, vectors))


ON_DEVICE: dict[Kind, OnDevice] = {DENSE: _Dense(), BIG_INTEGERS: _BigIntegers(), SPARSE: _Sparse()}


def kind_on_device(context: Context, value: Any) -> Kind | None:
    """None for a value in host memory."""
    if isinstance(value, context.backend.xp.ndarray):
        return DENSE
    if isinstance(value, DeviceCsr):
        return SPARSE
    return None if isinstance(value, np.ndarray | np.generic | BigInts | Csr) else BIG_INTEGERS


def new_stacks(context: Context, node: Node) -> dict[str, Stack]:
    """One for each step that a loop collects."""
    assert node.loop
    specs = ((name, node.outputs[name]) for name in node.loop.collect)
    return {name: ON_DEVICE[spec.kind].stack(context, spec) for name, spec in specs}


def upload(context: Context, array: HostArray) -> Any:
    return ON_DEVICE[host_kind(array)].upload(context, array)
