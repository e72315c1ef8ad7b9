"""What goes between brackets: a view, and then any arrays of indices into that view."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from types import EllipsisType
from typing import Any, NamedTuple

from teleflop.arrays import Shape
from teleflop.client.array.ufuncs import broadcast
from teleflop.client.array.values import Step, Value, cast
from teleflop.client.array.views import Strided, stretched, strided

_ARRAY = "array"


def basic(shape: Shape, key: Any) -> tuple[Strided, bool] | None:
    """The view, and whether it is one element picked by integers. None if the key has others."""
    items: list[Any] = []
    for each in key if type(key) is tuple else (key,):
        kind = type(each)
        if kind is slice:
            bounds = each.start, each.stop, each.step
            items.append(tuple([n if n is None else operator.index(n) for n in bounds]))
        elif kind is int or each is None or kind is EllipsisType:
            items.append(each)
        else:
            return None
    return _view(shape, *items)[:2]


@lru_cache(maxsize=4096)
def _view(base: Shape, *items: Any) -> tuple[Strided, bool, list[int]]:
    """An array of indices leaves its axis whole. The last result lists those axes of the view."""
    used = sum(each is not None and each is not ... for each in items)
    if used > len(base):
        raise IndexError(f"too many indices for an array of {len(base)} dimensions: {used}")
    if items.count(...) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    shape, triples, picked = list[int](), list[tuple[int, int, int]](), []
    for each in items if ... in items else (*items, ...):
        if each is None:
            shape.append(1)
            continue
        for part in [(None,)] * (len(base) - used) if each is ... else [each]:
            n = base[len(triples)]
            if type(part) is int:
                if not -n <= part < n:
                    axis = len(triples)
                    raise IndexError(f"index {part} is out of bounds for axis {axis} with size {n}")
                triples.append((0, part % n, 0))
                continue
            picked += [len(shape)] * (part == _ARRAY)
            places = range(n) if part == _ARRAY else range(n)[slice(*part)]
            triples.append((len(shape), places.start if places else 0, places.step))
            shape.append(len(places))
    is_element = len(items) == len(base) and all(type(each) is int for each in items)
    return strided(base, tuple(shape), tuple(triples)), is_element, picked


class Picks(NamedTuple):
    """Arrays of indices into consecutive axes of a view, from `axis` on."""

    view: Strided
    axis: int
    indices: list[Value]
    shape: Shape

    def gathered(self, x: Value) -> Value:
        """`x` is the value of the view."""
        fields = {"x": x, "indices": self.indices, "axis": self.axis}
        return Value(x.dtype, self.shape, Step("gather", fields, (x, *self.indices)))

    def scattered(self, x: Value, values: Value, mode: str) -> Value:
        values = cast(values, x.dtype)
        if broadcast(values.shape, self.shape) != self.shape:
            values = stretched(values, self.shape)  # which says why not
        fields = {"x": x, "indices": self.indices, "values": values, "axis": self.axis}
        step = Step("scatter", fields | {"mode": mode}, (x, values, *self.indices))
        return Value(x.dtype, x.shape, step)


def advanced(base: Shape, key: Sequence[Any]) -> Picks:
    """The key has Values of integers, and integers beside them as Values too."""
    indices = [each for each in key if type(each) is Value]
    items = [
        _ARRAY if type(each) is Value else _bounds(each) if type(each) is slice else each
        for each in key
    ]
    view, _, axes = _view(base, *items)
    for index, axis in zip(indices, axes, strict=True):
        _check_bounds(index, view.shape[axis])
    try:
        block = broadcast(*(index.shape for index in indices))
    except ValueError:
        shapes = " ".join(str(index.shape) for index in indices)
        raise IndexError(f"indexing arrays of shapes {shapes} cannot be broadcast") from None
    places = [place for place, each in enumerate(items) if each == _ARRAY]
    first = axes[0]
    if places[-1] - places[0] >= len(places):  # NumPy puts the axes of scattered indices first.
        order = [*axes, *(axis for axis in range(len(view.shape)) if axis not in axes)]
        view, first = view.then(permutation(view.shape, tuple(order))), 0
    shape = (*view.shape[:first], *block, *view.shape[first + len(axes) :])
    return Picks(view, first, indices, shape)


def permutation(base: Shape, order: tuple[int, ...]) -> Strided:
    triples = tuple((order.index(axis), 0, 1) for axis in range(len(base)))
    return strided(base, tuple(base[axis] for axis in order), triples)


def _bounds(part: slice) -> tuple[int | None, ...]:
    return tuple(n if n is None else operator.index(n) for n in (part.start, part.stop, part.step))


def _check_bounds(index: Value, n: int) -> None:
    """At once, where the indices are known here. Else their job fails."""
    if index.host is not None and index.host.size:
        for extreme in (int(index.host.min()), int(index.host.max())):
            if not -n <= extreme < n:
                raise IndexError(f"index {extreme} is out of bounds for an axis with size {n}")
