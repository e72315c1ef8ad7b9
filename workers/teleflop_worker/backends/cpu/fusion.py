"""Runs a Fusion with NumPy, a block at a time, so that no term is ever whole in memory."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import Shape
from teleflop.graph.fusion import REDUCTIONS, Fusion, Term
from teleflop.ops.arrays.program import CONSTANT_BYTES
from teleflop_worker.backends.cpu.boxes import Box, lengths, recipe, rows, slices, stretched
from teleflop_worker.backends.cpu.reductions import join_parts, reduce_lines, reduce_part
from teleflop_worker.backends.cpu.tiles import TILE

_MOST_HELD = 6  # blocks at once. A fusion that holds more terms takes smaller ones.
_FEW_BLOCKS = 4  # The steps of so few are kept for the next call.
_LEAST_PART = 256  # elements of a line, so that the partial results are few

_Key = tuple[int, Box]
_Step = tuple[_Key, Callable[..., Any] | None, list[_Key], list[_Key]]
"""What it makes, how unless that is given, what it reads, and what it reads for the last time."""


class FusedBlocks:
    def __init__(self, fusion: Fusion) -> None:
        self._fusion, terms = fusion, fusion.terms
        self._roots = [*fusion.mapped, *(terms[n].operands[0] for n in fusion.reduced)]
        self._roots += [] if fusion.fault is None else [fusion.fault]
        sums = (t for n, t in enumerate(terms) if t.op in REDUCTIONS and n not in fusion.reduced)
        line = max((terms[t.operands[0]].size // t.size for t in sums), default=1)
        self._size = TILE * _MOST_HELD // max(_MOST_HELD, _most_held(terms, self._roots)) // line
        self._known: dict[Box, tuple[list[_Key], list[_Step]]] = {}

    def __call__(
        self,
        inputs: Sequence[NDArray[Any]],
        constants: str,
        flag: NDArray[Any] | None = None,
        into: Mapping[int, NDArray[Any]] = {},
    ) -> list[NDArray[Any]]:
        outputs = self._outputs(inputs, constants, flag)
        for n, target in into.items():  # Only now, since a block may be a view of an input.
            target[...], outputs[n] = outputs[n], target
        return outputs

    def _outputs(
        self, inputs: Sequence[NDArray[Any]], constants: str, flag: NDArray[Any] | None
    ) -> list[NDArray[Any]]:
        fusion, numbers = self._fusion, bytes.fromhex(constants)
        order: Any = "F" if _is_fortran(fusion.shape, inputs) else "C"
        outputs = [np.empty(term.shape, term.dtype.numpy, order) for term in fusion.outputs]
        mapped, reductions = len(fusion.mapped), fusion.outputs[len(fusion.mapped) :]
        if math.prod(fusion.shape) <= self._size and flag is None:
            box = tuple(map(range, fusion.shape))
            values = self._compute(box, inputs, numbers)
            for n, term in enumerate(reductions, mapped):
                totals = reduce_lines(term.op, rows(values[n], box, fusion.axes))
                values[n] = totals.reshape(term.shape)
            for output, value in zip(outputs, values, strict=False):
                output[...] = value
            return outputs
        for kept, blocks in self._blocks(order):
            parts, counts = list[list[Any]]([] for _ in reductions), []
            for box in blocks:
                values = self._compute(box, inputs, numbers)
                for output, value in zip(outputs[:mapped], values, strict=False):
                    output[slices(box)] = value
                for own, term, value in zip(parts, reductions, values[mapped:], strict=False):
                    own.append(reduce_part(term.op, rows(value, box, fusion.axes)))
                counts.append(math.prod(len(box[axis]) for axis in fusion.axes))
                if flag is not None and fusion.fault is not None:
                    flag |= values[-1].any()
            for output, term, own in zip(outputs[mapped:], reductions, parts, strict=True):
                dropped = () if output.ndim == len(kept) else fusion.axes
                place = tuple(each for axis, each in enumerate(kept) if axis not in dropped)
                output[slices(place)] = join_parts(term.op, own, counts).reshape(lengths(place))
        return outputs

    def _blocks(self, order: str) -> Iterator[tuple[Box, Iterator[Box]]]:
        """For each group of lines, its box and the blocks along it."""
        shape, axes = self._fusion.shape, self._fusion.axes
        size = max(1, self._size)
        across = max(1, size // min(_LEAST_PART, math.prod(shape[axis] for axis in axes)))
        cuts: dict[int, list[range]] = {}
        for axis in sorted(range(len(shape)), reverse=order == "C"):
            n = shape[axis]
            most = min(n, size if axis in axes else min(size, across))
            size, across = size // most, across if axis in axes else across // most
            cuts[axis] = [range(start, min(n, start + most)) for start in range(0, n, most)]
        for kept in product(*([range(1)] if a in axes else cuts[a] for a in sorted(cuts))):
            yield kept, product(*(cuts[a] if a in axes else [kept[a]] for a in sorted(cuts)))

    def _compute(self, box: Box, inputs: Sequence[NDArray[Any]], numbers: bytes) -> list[Any]:
        terms, values = self._fusion.terms, dict[_Key, Any]()
        roots, steps = self._known.get(box) or self._steps(box)
        if math.prod(self._fusion.shape) <= _FEW_BLOCKS * self._size:
            self._known[box] = roots, steps
        for key, function, reads, frees in steps:
            if function:
                values[key] = function(*[values[each] for each in reads])
            elif (term := terms[key[0]]).op == "input":
                values[key] = np.asarray(inputs[term.numbers[0]])[slices(key[1])]
            else:
                offset = CONSTANT_BYTES * term.numbers[0]
                values[key] = np.ndarray((), term.dtype.numpy, numbers, offset)
            for each in frees:
                del values[each]
        return [values[key] for key in roots]

    def _steps(self, box: Box) -> tuple[list[_Key], list[_Step]]:
        terms, steps = self._fusion.terms, list[_Step]()
        roots = [(n, stretched(box, terms[n].shape)) for n in self._roots]
        wanted: defaultdict[int, dict[Box, None]] = defaultdict(dict)
        for n, own in roots:
            wanted[n][own] = None
        for n in range(len(terms) - 1, -1, -1):
            is_given = terms[n].op in ("input", "constant")
            for own in wanted[n]:
                function, reads = (None, []) if is_given else recipe(terms, terms[n], own)
                frees = [key for key in dict.fromkeys(reads) if key[1] not in wanted[key[0]]]
                for operand, part in frees:
                    wanted[operand][part] = None
                steps.append(((n, own), function, reads, frees))
        return roots, steps[::-1]


def _most_held(terms: Sequence[Term], roots: Sequence[int]) -> int:
    """How many terms are in memory at once. Scalars, inputs and views of inputs take none."""
    free: set[int] = set()
    for n, term in enumerate(terms):
        if not term.shape or term.op == "input" or (term.op == "view" and term.operands[0] in free):
            free.add(n)
    held, most = set(roots) - free, 0
    for n in reversed(range(len(terms))):
        held.update(each for each in terms[n].operands if each not in free)
        most = max(most, len(held))
        held.discard(n)
    return most


def _is_fortran(shape: Shape, inputs: Sequence[NDArray[Any]]) -> bool:
    """Whether the first input of this shape is, so that it is read straight through."""
    first = next((x for x in inputs if x.shape == shape), None)
    return first is not None and first.flags.fnc
