"""What an Array is made of: a storage that it shares with its views, and a chain of links."""

import math
import weakref
from typing import Any, Self

from teleflop.arrays import MAX_AXES, Shape
from teleflop.client.array import views
from teleflop.client.array.session import Storage
from teleflop.client.array.values import Dtype, Value


class Base:
    __slots__ = ("__weakref__", "_chain", "_read", "_storage", "device", "dtype", "shape")

    def __init__(
        self, device: Any, storage: Storage, chain: views.Chain, dtype: Dtype, shape: Shape
    ) -> None:
        self.device, self._storage, self._chain = device, storage, chain
        self.dtype, self.shape = dtype, shape
        self._read: tuple[weakref.ref[Value], Value] | None = None

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.dtype.itemsize)

    @property
    def _value(self) -> Value:
        base = value = self._storage.value
        if not self._chain:
            return base
        if self._read and self._read[0]() is base:
            return self._read[1]
        for link in self._chain:
            value = link.get(value)
        self._read = weakref.ref(base), value
        return value

    def _viewed(self, link: views.Strided | views.Reshaped) -> Self:
        if len(link.shape) > MAX_AXES:
            raise ValueError(f"An array has at most {MAX_AXES} axes.")
        chain = views.extended(self._chain, link)
        return type(self)(self.device, self._storage, chain, self.dtype, link.shape)

    def _write(self, chain: views.Chain, part: Value) -> None:
        storage = self._storage
        storage.value = views.written(storage.value, chain, part)
        self.device._session.changed(storage)
