"""A view is a chain of links from its base. Each link can read its part, and put a new one back."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.typing import NDArray

from teleflop.arrays import Shape
from teleflop.client.array import runs
from teleflop.client.array.values import Step, Value, expression, made_by, on_host

Triple = tuple[int, int, int]
"""(axis, start, step): on one axis of the base, the index is start + step * that on `axis`."""


class Strided:
    """Slices, integer indices, new axes, transposes and broadcasts, all in one."""

    def __init__(self, base: Shape, shape: Shape, triples: Sequence[Triple]) -> None:
        self.base, self.shape = base, shape
        self.triples = tuple(
            (axis, start, step) if step and shape[axis] != 1 else (0, start, 0)
            for axis, start, step in triples
        )
        self._followed = [axis for axis, _, step in self.triples if step]

    def then(self, other: "Strided") -> "Strided":
        triples = []
        for axis, start, step in self.triples:
            next_axis, next_start, next_step = other.triples[axis] if step else (0, 0, 0)
            triples.append((next_axis, start + step * next_start, step * next_step))
        return strided(self.base, other.shape, tuple(triples))

    @cached_property
    def is_broadcast(self) -> bool:
        repeats = (n > 1 for axis, n in enumerate(self.shape) if axis not in self._followed)
        return any(repeats) and 0 not in self.shape

    @cached_property
    def _order(self) -> list[int] | None:
        """The axes of the base as they come here, if it has each element once, and forwards."""
        pairs = zip(self.base, self.triples, strict=True)
        if self.is_broadcast or 0 in self.shape:
            return None
        if not all(n == 1 or (step == 1 and self.shape[a] == n) for n, (a, _, step) in pairs):
            return None
        return sorted(range(len(self.base)), key=lambda k: self.triples[k][0])

    @cached_property
    def _fields(self) -> dict[str, Any]:
        columns = [[triple[k] for triple in self.triples] for k in range(3)]
        return {"shape": self.shape, **dict(zip(("axes", "start", "step"), columns, strict=True))}

    def get(self, x: Value) -> Value:
        if x.host is not None and x.lease is None and not self.is_broadcast:
            return on_host(self.on_host(x.host))
        if (order := self._order) is None:
            return Value(x.dtype, self.shape, Step("view", {"x": x, **self._fields}, (x,)))
        if self._followed != sorted(self._followed):  # These two ops copy nothing.
            x = made_by("transpose", x.dtype, tuple(x.shape[k] for k in order), x, axes=order)
        return Reshaped(self.shape).get(x)

    def on_host(self, x: NDArray[Any]) -> NDArray[Any]:
        if 0 in self.shape:
            return np.empty(self.shape, x.dtype)
        corner: Any = (*(slice(start, None) for _, start, _ in self.triples), ...)
        return as_strided(x[corner], self.shape, self.strides(x.strides))

    def strides(self, of_base: Sequence[int]) -> list[int]:
        strides = [0] * len(self.shape)
        for (axis, _, step), stride in zip(self.triples, of_base, strict=True):
            if step:
                strides[axis] = step * stride
        return strides

    def put(self, x: Value, part: Value) -> Value:
        if x.is_carried and part.host is not None:
            self.on_host(changed := x.host.copy())[...] = part.host
            return on_host(changed)
        if self._order is not None and self._followed == sorted(self._followed):
            return Reshaped(self.shape).put(x, part)  # Nothing of x is left, not even an error.
        return runs.assigned(x, part, self._fields)


strided = lru_cache(maxsize=4096)(Strided)


def broadcasting(base: Shape, shape: Shape) -> Strided:
    """Raises ValueError if that cannot be done."""
    extra = len(shape) - len(base)
    if extra < 0 or any(n not in (1, m) for n, m in zip(base, shape[extra:], strict=True)):
        raise ValueError(f"An array of shape {base} cannot be broadcast to the shape {shape}.")
    return strided(base, shape, tuple((k + extra, 0, int(n != 1)) for k, n in enumerate(base)))


def stretched(x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else broadcasting(x.shape, shape).get(x)


class Reshaped:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def get(self, x: Value) -> Value:
        if x.shape == self.shape:
            return x
        if x.host is not None and x.lease is None:
            return on_host(self.on_host(x.host))
        return made_by("reshape", x.dtype, self.shape, x, shape=self.shape)

    def on_host(self, x: NDArray[Any]) -> NDArray[Any]:
        return x.reshape(self.shape)

    def put(self, x: Value, part: Value) -> Value:
        return Reshaped(x.shape).get(stretched(part, self.shape))


class Component:
    """The real or the imaginary part of a complex array."""

    def __init__(self, name: str) -> None:
        self._name = name

    def get(self, x: Value) -> Value:
        return expression(f"{self._name}(a)", np.finfo(x.dtype).dtype, x.shape, x)

    def on_host(self, x: NDArray[Any]) -> NDArray[Any]:
        return x.real if self._name == "real" else x.imag

    def put(self, x: Value, part: Value) -> Value:
        text = "complex(b, imag(a))" if self._name == "real" else "complex(real(a), b)"
        return expression(text, x.dtype, x.shape, x, part)


class Windows:
    """An axis becomes two: where a window starts, and the place within it."""

    def __init__(self, base: Shape, axis: int, length: int) -> None:
        self._axis, self._length = axis, length
        self.shape = (*base[:axis], base[axis] - length + 1, length, *base[axis + 1 :])

    def get(self, x: Value) -> Value:
        return made_by("frame", x.dtype, self.shape, x, axis=self._axis, length=self._length, hop=1)

    def on_host(self, x: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(sliding_window_view(x, self._length, self._axis), -1, self._axis + 1)

    def put(self, x: Value, part: Value) -> Value:
        raise ValueError("Sliding windows are read-only. Write to a copy of them.")


Link = Strided | Reshaped | Component | Windows
Chain = tuple[Link, ...]


def extended(chain: Chain, link: Link) -> Chain:
    if chain and type(link) is Strided and type(last := chain[-1]) is Strided:
        return (*chain[:-1], _composed(last, link))
    if chain and type(link) is type(chain[-1]) is Reshaped:
        return (*chain[:-1], link)
    return (*chain, link)


_composed = lru_cache(maxsize=4096)(Strided.then)


def read(x: Value, chain: Chain) -> Value:
    for link in chain:
        x = link.get(x)
    return x


def check_writable(chain: Chain) -> None:
    for link in chain:
        if type(link) is Strided and link.is_broadcast:
            raise ValueError("A broadcast array is read-only. Write to a copy of it.")


def written(x: Value, chain: Chain, part: Value) -> Value:
    """`x` with another value in a view of it. That has its dtype, and broadcasts to its shape."""
    if not chain:
        return stretched(part, x.shape)
    first, rest = chain[0], chain[1:]
    return first.put(x, written(first.get(x), rest, part) if rest else part)


def layout(base: Shape, chain: Chain) -> Any:
    """An array with NumPy's strides for the view, were the base in row-major order.

    It has no memory behind it, and must never be read. It is None where no strides say it.
    """
    strides, item = [2 * math.prod(base[k + 1 :]) for k in range(len(base))], np.empty(1, np.uint16)
    model = as_strided(item, base, strides)
    for link in chain:
        if isinstance(link, Strided):
            model = as_strided(item, link.shape, link.strides(model.strides))
        elif isinstance(link, Component):
            model = as_strided(item := np.empty(1, np.uint8), model.shape, model.strides)
        elif isinstance(link, Windows):
            model = link.on_host(model)
        elif (model := reshaped(model, link.shape)) is None:
            break
    return model


def reshaped(model: Any, shape: Shape) -> Any:
    """None if NumPy would copy it."""
    try:
        return None if model is None else model.reshape(shape, copy=False)
    except ValueError:
        return None
