"""Computes a box of a term from boxes of its operands. A box is an ascending range on each axis.

Values have the rank of their term, but may have length 1 on an axis along which they are constant.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import Shape
from teleflop.graph.fusion import LOOKUP, PADDINGS, REDUCTIONS, Term, spread, triples
from teleflop.ops.arrays.options import replaced
from teleflop_worker.backends.cpu.functions import APPROXIMATE, COMPUTE
from teleflop_worker.backends.cpu.reductions import reduce_lines

Box = tuple[range, ...]
Recipe = tuple[Callable[..., Any], list[tuple[int, Box]]]
"""A function, and the term and the box of each of its arguments."""

_ONE = range(1)


def recipe(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    """Of any term but an input or a constant."""
    if term.op == "iota":
        return lambda: np.arange(box[0].start, box[0].stop, box[0].step), []
    if term.op in PADDINGS:
        return _padding(terms, term, box)
    if term.op in REDUCTIONS:
        return _reduction(terms, term, box)
    moves = {"view": _view, "assign": _assignment, "concatenate": _concatenation, LOOKUP: _lookup}
    return moves.get(term.op, _function)(terms, term, box)


def lengths(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def slices(box: Box) -> Any:
    return (*(slice(each.start, each.stop, each.step) for each in box), ...)


def stretched(box: Box, shape: Shape) -> Box:
    """The part of an array of this shape that broadcasting stretches over the box."""
    own = box[len(box) - len(shape) :]
    return tuple([each if n > 1 else _ONE for each, n in zip(own, shape, strict=True)])


def whole(value: NDArray[Any], box: Box) -> NDArray[Any]:
    return value if value.shape == (shape := lengths(box)) else np.broadcast_to(value, shape)


def rows(value: NDArray[Any], box: Box, axes: Sequence[int]) -> NDArray[Any]:
    """A C-ordered matrix with a row for each line along these axes."""
    order = [*(axis for axis in range(len(box)) if axis not in axes), *axes]
    length = math.prod(len(box[axis]) for axis in axes)
    return np.ascontiguousarray(whole(value, box).transpose(order)).reshape(-1, length)


def _function(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    operands, dtype = [terms[n] for n in term.operands], term.dtype.numpy
    boxes = [stretched(box, each.shape) for each in operands]
    function: Any = np.asarray if term.op == "cast" else COMPUTE[term.op]
    minds_strides = term.op in APPROXIMATE or operands[0].dtype.is_complex

    def compute(*values: NDArray[Any]) -> Any:
        if minds_strides:
            values = tuple(np.ascontiguousarray(whole(x, box)) if x.ndim else x for x in values)
        return np.asarray(function(*values), dtype)

    return compute, list(zip(term.operands, boxes, strict=True))


def _view(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    own, picks, axes = [], list[Any](), []
    for axis, start, step in triples(term):
        if not step:
            own.append(range(start, start + 1))
            picks.append(0)
            continue
        first, last = sorted((start + step * box[axis][0], start + step * box[axis][-1]))
        own.append(range(first, last + 1, abs(step) * box[axis].step))
        picks.append(slice(None, None, 1 if step > 0 else -1))
        axes.append(axis)
    order = sorted(range(len(axes)), key=axes.__getitem__)
    new = (*(slice(None) if axis in axes else None for axis in range(len(box))), ...)
    return lambda x: x[(*picks, ...)].transpose(order)[new], [(term.operands[0], tuple(own))]


def _assignment(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    (x, value), own, places = term.operands, [], []
    for along, (start, step, count) in zip(box, triples(term), strict=True):
        region = range(start, start + step * count, step)
        if not (common := _intersection(along, region)):
            return lambda old: old, [(x, box)]
        own.append(_positions(common, region))
        places.append(_positions(common, along))
    if lengths(tuple(own)) == lengths(box):
        return lambda new: new, [(value, tuple(own))]
    part = slices(tuple(places))

    def compute(old: NDArray[Any], new: NDArray[Any]) -> Any:
        result = whole(old, box).copy("K")
        result[part] = new
        return result

    return compute, [(x, box), (value, tuple(own))]


def _intersection(a: range, b: range) -> range:
    """By the Chinese remainder theorem."""
    divisor, step = math.gcd(a.step, b.step), math.lcm(a.step, b.step)
    if (b.start - a.start) % divisor:
        return range(0)
    turns = (b.start - a.start) // divisor * pow(a.step // divisor, -1, b.step // divisor)
    low = max(a.start, b.start)
    return range(low + (a.start + turns * a.step - low) % step, min(a.stop, b.stop), step)


def _positions(part: range, of: range) -> range:
    return range(of.index(part[0]), of.index(part[-1]) + 1, part.step // of.step)


def _lookup(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    (x, indices), (axis,) = term.operands, term.numbers
    stop, length = axis + len(terms[indices].shape), terms[x].shape[axis]

    def compute(table: NDArray[Any], picks: NDArray[Any]) -> Any:
        key: Any = (*[slice(None)] * axis, picks.astype(np.intp) % length)
        return table[key]

    return compute, [(x, (*box[:axis], range(length), *box[stop:])), (indices, box[axis:stop])]


def _concatenation(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    (axis,), start, parts = term.numbers, 0, []
    for n in term.operands:
        along, length = box[axis], terms[n].shape[axis]
        first = along.start - start
        first = first if first >= 0 else first % along.step
        if own := range(first, min(along.stop - start, length), along.step):
            parts.append((n, replaced(box, axis, own)))
        start += length
    return lambda *values: _joined(values, parts, axis), parts


def _padding(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    (n,), (axis, before) = term.operands, term.numbers
    along, length = box[axis], terms[n].shape[axis]
    along = range(along.start - before, along.stop - before, along.step)
    if along[0] >= 0 and along[-1] < length:
        return lambda x: x, [(n, replaced(box, axis, along))]
    sources = PADDINGS[term.op](np.arange(along.start, along.stop, along.step), length)
    needed, places = np.unique(sources, return_inverse=True)
    # In runs, since the two ends of a long axis may be needed without its middle.
    cuts = [0, *np.flatnonzero(np.diff(needed) != along.step) + 1, len(needed)]
    runs = (range(needed[a], needed[b - 1] + 1, along.step) for a, b in pairwise(cuts))
    parts = [(n, replaced(box, axis, run)) for run in runs]
    return lambda *values: _joined(values, parts, axis).take(places, axis), parts


def _joined(values: Sequence[NDArray[Any]], parts: list[tuple[int, Box]], axis: int) -> Any:
    pieces = [whole(value, box) for value, (_, box) in zip(values, parts, strict=True)]
    return np.concatenate(pieces, axis) if len(pieces) > 1 else pieces[0]


def _reduction(terms: Sequence[Term], term: Term, box: Box) -> Recipe:
    (n,), axes = term.operands, term.numbers
    own = spread(term, len(terms[n].shape), box, (range(terms[n].shape[axis]) for axis in axes))
    return lambda x: reduce_lines(term.op, rows(x, own, axes)).reshape(lengths(box)), [(n, own)]
