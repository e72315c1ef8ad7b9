"""What an Array is made of: a storage that it shares with its views, and a chain of links."""

import math
import threading
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from teleflop.arrays import INLINE_BYTES, MAX_AXES, Shape
from teleflop.client.array import views
from teleflop.client.array.session import Storage
from teleflop.client.array.values import Dtype, Value

_WRITING = threading.Lock()
"""A write replaces the whole of its base, of which other threads may be writing other parts."""


class Base:
    __slots__ = ("__weakref__", "_chain", "_dtype", "_read", "_shape", "_storage", "device")

    def __init__(
        self, device: Any, storage: Storage, chain: views.Chain, dtype: Dtype, shape: Shape
    ) -> None:
        self.device, self._storage, self._chain = device, storage, chain
        self._dtype, self._shape = dtype, shape
        self._read: tuple[weakref.ref[Value], Value] | None = None

    @property
    def dtype(self) -> Dtype:
        return self._dtype

    @property
    def shape(self) -> Shape:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        view: Any = np.reshape(self, shape)  # type: ignore[call-overload]
        if view._storage is not self._storage:
            raise AttributeError("This view cannot take that shape in place. Use reshape.")
        self._chain, self._shape, self._read = view._chain, view._shape, None

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.dtype.itemsize)

    @property
    def _value(self) -> Value:
        base = self._storage.value
        if not self._chain:
            return base
        if self._read and self._read[0]() is base:
            return self._read[1]
        value = views.read(base, self._chain)
        self._read = weakref.ref(base), value
        return value

    def _viewed(self, link: views.Strided | views.Reshaped | views.Windows) -> Self:
        if len(link.shape) > MAX_AXES:
            raise ValueError(f"An array has at most {MAX_AXES} axes.")
        chain = views.extended(self._chain, link)
        storage = self._storage
        if storage.is_scalar and link.shape:  # No write to the array reaches the scalar.
            storage = self._own_storage(storage.value, is_scalar=False)
        return type(self)(self.device, storage, chain, self._dtype, link.shape)

    def _as_scalar(self) -> Self:
        """It keeps its value, whatever is written later, and holds on to no large base."""
        value, chain = self._storage.value, self._chain
        if value.nbytes > INLINE_BYTES:
            value, chain = self._value, ()
        storage = self._own_storage(value, is_scalar=True)
        return type(self)(self.device, storage, chain, self._dtype, ())

    def _own_storage(self, value: Value, *, is_scalar: bool) -> Storage:
        storage = Storage(value)
        storage.is_scalar = is_scalar
        if value.step:
            self.device._session.changed(storage)
        return storage

    def _write(self, chain: views.Chain, part: Value | Callable[[Value], Value]) -> None:
        """`part` may be a function of what the view at the end of the chain has now."""
        storage = self._storage
        views.check_writable(self._chain)
        with _WRITING:
            if callable(part):
                part = part(views.read(storage.value, chain))
            storage.value = views.written(storage.value, chain, part)
        self.device._session.changed(storage)
