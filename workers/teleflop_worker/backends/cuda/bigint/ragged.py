"""Batches as groups of numbers of like length, each of which is a rectangle.

A batch stays one rectangle unless that is mostly padding. Then each size class, from one power of
two to the next, becomes a group. The host keeps the places of each group's numbers, and an op runs
once for each combination of groups that its operands have.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BIG_INTEGERS
from teleflop.arrays.bigints import Radix
from teleflop_worker.backends.cuda.bigint import arithmetic, picking
from teleflop_worker.backends.cuda.bigint.batches import ALL, Batch, DeviceBigInts, Places, Ragged
from teleflop_worker.backends.cuda.bigint.conversion import digits_in
from teleflop_worker.backends.cuda.bigint.gpu import Gpu
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS, Numbers
from teleflop_worker.backends.interface import Array

T = TypeVar("T")

_LEAST_ROW = 4  # words
_SMALLEST_CLASS = 2  # words


class Part(NamedTuple):
    """Some numbers of a batch that is being put together."""

    places: Places | range
    group: DeviceBigInts


def groups_of(batch: Batch) -> list[DeviceBigInts]:
    """Its numbers as one or more rectangles, in no particular order."""
    return batch.groups if isinstance(batch, Ragged) else [batch]


def parts_of(batch: Batch, offset: int = 0) -> list[Part]:
    """Its groups, at their places in a batch where it starts at `offset`."""
    if isinstance(batch, Ragged):
        return [Part(at + offset, x) for at, x in zip(batch.places, batch.groups, strict=True)]
    return [Part(range(offset, offset + batch.numbers.count), batch)]


def is_uneven(count: int, longest: int, total: int) -> bool:
    """Whether a rectangle would be mostly padding. The lengths are in words."""
    return count * longest > 2 * (total + _LEAST_ROW * count) + BIG_INTEGERS.free_padding // 4


def size_classes(lengths: NDArray[np.int64], radix: Radix) -> list[Places]:
    """The places of each group that numbers of these digits make. It is empty if one will do."""
    digits = WORD_DIGITS[radix]
    longest, total = int(lengths.max(initial=0)), int(lengths.sum())
    if not is_uneven(len(lengths), longest // digits, total // digits):
        return []
    return _partition(_size_class(-(-lengths // digits)))


def elementwise(method: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a method of the engine that may be called once for each group of a batch.

    It returns big integers, a dense vector or a tuple of those, with an entry for each number.
    """

    @wraps(method)
    def by_groups(engine: Any, *args: Any, **fields: Any) -> Any:
        given = (*args, *fields.values())
        if Ragged not in map(type, given):
            out = method(engine, *args, **fields)
            return tuple(map(tidied, out)) if type(out) is tuple else tidied(out)
        batches = [x for x in given if isinstance(x, Batch)]
        places, results = _common_places(batches), []
        for at in places:
            own = {id(x): _at(x, at) for x in dict.fromkeys(batches)}  # A square stays a square.
            named = {name: own.get(id(x), x) for name, x in fields.items()}
            results.append(method(engine, *[own.get(id(x), x) for x in args], **named))
        largest = max(batches, key=lambda x: x.area)
        if type(results[0]) is tuple:
            return tuple(_joined(places, each, largest) for each in zip(*results, strict=True))
        return _joined(places, results, largest)

    return by_groups


def tidied(x: T) -> T | Batch:
    """A result, in groups if it has turned out to be mostly padding."""
    return _regrouped(parts_of(x), x.home) if isinstance(x, DeviceBigInts) and x.is_uneven else x


def picked(x: DeviceBigInts, rows: picking.Rows) -> DeviceBigInts:
    return DeviceBigInts((len(rows),), picking.picked(x.numbers, rows), x.home, x.measured)


def taken(x: Ragged, positions: Places | range) -> Batch:
    """x[positions]."""
    if not len(positions):
        return picked(x.groups[0], range(0))
    labels, rows = x.locate(_index(positions))
    gpu = x.groups[0].numbers.gpu
    parts = [
        Part(at, picked(x.groups[labels[at[0]]], _on_device(gpu, rows[at])))
        for at in _partition(labels)
    ]
    return assembled(parts, x.home)


def assembled(parts: Sequence[Part], home: Radix) -> Batch:
    """The batch that these make up. Only a batch that is regrouped waits for the device."""
    parts = [part for part in parts if len(part.places)] or parts[:1]
    groups = [part.group for part in parts]
    count, widest = sum(x.numbers.count for x in groups), max(x.numbers.size for x in groups)
    area, radixes = sum(x.area for x in groups), {x.numbers.radix for x in groups}
    if any(x.is_uneven for x in groups):
        return _regrouped(parts, home)
    # Bounds may hide padding already, so this adds little to it.
    if len(radixes) == 1 and count * widest - area <= area // 8 + BIG_INTEGERS.free_padding // 4:
        return rectangle(parts, home)
    if len(parts) > 2 * len({x.numbers.size.bit_length() for x in groups}):
        return _regrouped(parts, home)
    return Ragged(groups, [_listed(part.places) for part in parts], home)


def rectangle(parts: Sequence[Part], home: Radix) -> DeviceBigInts:
    """Parts of one radix as one rectangle, whatever padding that takes."""
    each, measured = [part.group.numbers for part in parts], max(x.measured for _, x in parts)
    out = each[0]
    if len(parts) > 1:
        count, digits = sum(x.count for x in each), max(x.digits for x in each)
        out = Numbers.empty(out.gpu, count, out.radix, digits, any(x.signed for x in each))
        for places, x in parts:
            picking.copy(out, _on_device(out.gpu, places), x.numbers, range(len(places)))
    return DeviceBigInts((out.count,), out, home, measured)


def measured_group(numbers: Numbers, lengths: NDArray[np.int64], home: Radix) -> DeviceBigInts:
    """A batch whose lengths the host knows."""
    bits = digits_in(2, numbers.digits, of=numbers.radix)
    shortest = int(lengths.min(initial=numbers.digits))
    return DeviceBigInts((numbers.count,), numbers, home, bits, shortest)


def _regrouped(parts: Sequence[Part], home: Radix) -> Batch:
    """Measure every number, and sort them into their size classes."""
    gpu, count = parts[0].group.numbers.gpu, sum(len(part.places) for part in parts)
    signed = any(x.numbers.signed for _, x in parts)
    lengths, is_decimal = np.empty(count, np.int64), np.empty(count, np.bool)
    for places, x in parts:
        own = gpu.to_host(arithmetic.lengths(arithmetic.absolute(x.numbers)))
        lengths[_index(places)], is_decimal[_index(places)] = own, x.numbers.radix == 10
    words = -(-lengths // np.where(is_decimal, WORD_DIGITS[10], WORD_DIGITS[2]))
    classes = _size_class(words) if is_uneven(count, int(words.max()), int(words.sum())) else 0
    batch = Ragged([], _partition(2 * classes + is_decimal), home)
    for at in batch.places:
        out = Numbers.empty(
            gpu, len(at), 10 if is_decimal[at[0]] else 2, int(lengths[at].max()), signed
        )
        batch.groups.append(measured_group(out, lengths[at], home))
    for places, x in parts:
        labels, rows = batch.locate(_index(places))
        for at in _partition(labels):
            out = batch.groups[labels[at[0]]].numbers
            picking.copy(out, _on_device(gpu, rows[at]), x.numbers, _on_device(gpu, at))
    return batch if len(batch.groups) > 1 else batch.groups[0]


def _common_places(batches: Iterable[Batch]) -> list[Places]:
    """Sets of places, each of which lies within one group of every batch."""
    first, *others = (x for x in batches if isinstance(x, Ragged))
    if all(_has_places_of(first, x) for x in others):
        return first.places
    keys = first.locate(ALL)[0].astype(np.int64)
    for x in others:
        keys = keys * len(x.groups) + x.locate(ALL)[0]
    return _partition(keys)


def _has_places_of(a: Ragged, b: Ragged) -> bool:
    """An op's result shares them with its operand, and then nothing need be sorted."""
    return list(map(id, a.places)) == list(map(id, b.places))


def _at(x: Batch, places: Places) -> DeviceBigInts:
    """Its numbers at ascending places that lie within one group. A single number stands for all."""
    if isinstance(x, DeviceBigInts):
        return x if x.numbers.count == 1 else picked(x, _on_device(x.numbers.gpu, places))
    for own, group in zip(x.places, x.groups, strict=True):
        if own is places:
            return group
    labels, rows = x.locate(places)
    group = x.groups[int(labels[0])]
    is_whole = group.numbers.count == len(places)
    return group if is_whole else picked(group, _on_device(group.numbers.gpu, rows))


def _joined(places: Sequence[Places], results: Sequence[Any], largest: Batch) -> Batch | Array:
    """One output of an op, from what each of its calls gave."""
    if isinstance(results[0], DeviceBigInts):
        return assembled(list(map(Part, places, results)), largest.home)
    gpu = groups_of(largest)[0].numbers.gpu
    gpu.refuse_while_recording()
    out = gpu.xp.empty(sum(map(len, places)), results[0].dtype)
    for at, values in zip(places, results, strict=True):
        out[gpu.xp.asarray(at)] = values
    return out


def _size_class(words: NDArray[np.int64]) -> NDArray[np.int32]:
    """The exponent of the least power of two that is no less."""
    return np.asarray(np.frexp(np.maximum(words, _SMALLEST_CLASS) - 1)[1])


def _partition(keys: NDArray[Any]) -> list[Places]:
    """The places of each distinct key, in ascending order."""
    keys = keys.astype(np.min_scalar_type(keys.max()), copy=False)  # These get a radix sort.
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)


def _listed(places: Places | range) -> Places:
    return (
        np.arange(places.start, places.stop, places.step) if isinstance(places, range) else places
    )


def _index(places: Places | range) -> Places | slice:
    if isinstance(places, range):
        return slice(places.start, places.stop if places.stop >= 0 else None, places.step)
    return places


def _on_device(gpu: Gpu, rows: Places | range) -> picking.Rows:
    """Evenly spaced rows need no transfer."""
    if isinstance(rows, range):
        return rows
    steps, first = np.diff(rows), int(rows[0])
    if (step := int(steps[0]) if len(steps) else 1) and (steps == step).all():
        return range(first, first + step * len(rows), step)
    gpu.refuse_while_recording()
    return gpu.xp.asarray(rows)
