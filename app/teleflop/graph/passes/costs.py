"""What a step reads and what it costs, to choose between storing its result and computing it anew.

Costs are a GPU's instructions for one element. To write an element and read it back takes as long
as about a hundred of them.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import count
from typing import NamedTuple

from teleflop.arrays import Shape, Spec
from teleflop.graph.fusion import (
    LOOKUP,
    PADDINGS,
    REDUCTIONS,
    SHORT_AXIS,
    Index,
    Place,
    Terms,
    broadcast,
    spread,
    viewed,
)
from teleflop.graph.nodes import Node
from teleflop.graph.passes.steps import reduced_length, write
from teleflop.ops.arrays.functions import FUNCTIONS, Rule
from teleflop.ops.arrays.options import replaced

_STORE, _LOAD, _BROADCAST_LOAD, _FUNCTION = 96, 8, 2, 16
_LAUNCH = 2**22  # What one more kernel costs, in all.

_SHORT_LINE, _SHORT_CACHED_LINE = 8, 32
"""One thread reduces a line of so many elements. It may be longer if they come from a cache."""
_EXPANSION, _HUGE = 8, 2**24
_ELSEWHERE = count(2**64, 2**64)


class Variable(NamedTuple):
    """What an index depends on. Those of a kernel's own axes are named by their numbers."""

    name: Hashable
    length: int


def whole(shape: Shape) -> Index:
    """The index at which a kernel over `shape` stands."""
    return tuple(Place(Variable(a, n), 0, 1) if n > 1 else Place() for a, n in enumerate(shape))


class Step:
    """A node that can be fused. `steps` are the earlier ones that need not be stored, by value."""

    def __init__(self, node: Node, specs: Mapping[str, Spec], steps: Mapping[str, "Step"]) -> None:
        self.node, self._terms = node, Terms()
        self._result = write(self._terms, node, specs, {})
        terms, last = self._terms.terms, self._terms.terms[self._result]
        self.size, self.statements = last.size, len(terms)
        self.line = reduced_length(self._terms, last)
        self.axes = last.numbers if last.op in REDUCTIONS else None
        self.walked = last.shape if self.axes is None else terms[last.operands[0]].shape

        inputs = {str(name): steps.get(str(name)) for name in self._terms.inputs}
        self._read: int = max(
            (step._read if step else specs[name].size for name, step in inputs.items()), default=1
        )
        """The size of the largest array that it would read from memory."""
        if node.op == "assign":  # Else a stencil on zeros would be worked out from its first step.
            self._read = max(self._read, self.size)
            self.statements += len(last.shape)
        is_cached = self.size * self.line >= _EXPANSION * self._read
        self.is_long = self.line > (_SHORT_CACHED_LINE if is_cached else _SHORT_LINE)
        own = sum(_cost(term.op) for term in terms)
        for name, step in inputs.items():
            is_broadcast = specs[name].size < self.size * self.line and node.op == "elementwise"
            taken = min(step.cost, _STORE) if step else _LOAD  # A dearer one can be stored.
            own += _BROADCAST_LOAD if is_broadcast else taken
        self.cost: int = min(own * self.line, _LAUNCH)
        """With all that it could take in."""
        self._computes = any(term.op not in _MOVES for term in terms)

    def is_worth_repeating(self, uses: list[tuple[Shape, Index]]) -> bool:
        """At these indices of kernels over these shapes, rather than storing it."""
        if self.is_long:
            return False
        if not self._computes or self.size >= max(_HUGE, _EXPANSION * self._read):
            return True
        extra = sum(_evaluations(shape, index) for shape, index in uses) - self.size
        is_compact = (len(uses) - 1) * self.cost <= _STORE
        return is_compact and extra * self.cost <= _STORE * self.size + _LAUNCH

    def reads(self, indices: Iterable[Index], *, walks: bool = False) -> dict[str, set[Index]]:
        """Where it reads each operand. If it `walks`, the indices are before its reduction."""
        terms = self._terms.terms
        found: defaultdict[int, set[Index]] = defaultdict(set)
        found[terms[self._result].operands[0] if walks else self._result].update(indices)
        for n in range(self._result, -1, -1):
            for index in found.get(n, ()):
                for operand, own in zip(terms[n].operands, self._operands(n, index), strict=True):
                    found[operand].add(own)
        names = self._terms.inputs
        return {str(names[t.numbers[0]]): found[n] for n, t in enumerate(terms) if t.op == "input"}

    def _operands(self, n: int, index: Index) -> list[Index]:
        term = self._terms.terms[n]
        shapes = [self._terms.terms[operand].shape for operand in term.operands]
        if term.op == "view":
            return [viewed(term, index)]
        if term.op == LOOKUP:
            axis, stop = term.numbers[0], term.numbers[0] + len(shapes[1])
            return [(*index[:axis], Place(None, next(_ELSEWHERE)), *index[stop:]), index[axis:stop]]
        if term.op == "assign":
            is_masked = any(1 < n < m for n, m in zip(shapes[1], shapes[0], strict=True))
            shift = next(_ELSEWHERE) * is_masked
            return [index, broadcast(tuple(place.moved(shift) for place in index), shapes[1])]
        if term.op in REDUCTIONS:
            along = (Place(Variable((self.node.id, a), shapes[0][a]), 0, 1) for a in term.numbers)
            return [spread(term, len(shapes[0]), index, along)]
        if term.op == "concatenate" or term.op in PADDINGS:
            axis = term.numbers[0]  # Any other place will do, if no other term comes to it.
            places = (index[axis].moved(next(_ELSEWHERE)) for _ in shapes)
            return [replaced(index, axis, place) for place in places]
        return [broadcast(index, shape) for shape in shapes]


def unrolled(index: Index) -> int:
    """How often short reductions write out a statement that stands at this index."""
    variables = {place.variable for place in index if place.step}
    return math.prod(each.length for each in variables if not isinstance(each.name, int))


def _evaluations(shape: Shape, index: Index) -> int:
    used = {place.variable.name for place in index if place.step}
    walked = (n for axis, n in enumerate(shape) if n > SHORT_AXIS or axis in used)
    return math.prod(walked) * unrolled(index)


_MOVES = ("input", "constant", "view", "iota")


def _cost(op: str) -> int:
    function = FUNCTIONS.get(op)
    is_slow = function and function.rule in (Rule.FLOATING, Rule.QUOTIENT)
    return _FUNCTION if is_slow or op in ("floor_divide", "remainder") else op not in _MOVES
