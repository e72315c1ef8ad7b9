"""What one kernel computes: terms, each an array that is defined by earlier terms and never stored.

A term's `op` says what its `numbers` are:

    input, constant    which one
    iota               none; it is 0, 1, 2 and so on
    cast, a function   none; the operands broadcast as in NumPy
    overflows_add etc. none; whether the first operand is not that function of the others
    view               (axis, start, step) for each axis of the operand, whose index there is
                       start + step * the view's own index on `axis`
    assign             (start, step, count) for each axis: where the second operand, whose shape is
                       the counts, stands in place of the first. The steps are positive
    lookup             the axis of an input that the second operand indexes, as in `take`. An index
                       out of range reads some element
    concatenate        the axis
    a mode of padding  the axis, and how many elements come before the operand's first
    a reduction        the axes; its own shape may keep them, with length 1

No term is empty. The constants' values are kept apart, so that one kernel serves all of them.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from teleflop.arrays import DType, Shape
from teleflop.ops.arrays.functions import FUNCTIONS
from teleflop.ops.arrays.options import replaced
from teleflop.ops.arrays.program import CHECKED, CONSTANT_BYTES, instructions

REDUCTIONS = ("sum", "prod", "mean", "norm", "min", "max", "argmin", "argmax")
PADDINGS: dict[str, Callable[[Any, int], Any]] = {
    "edge": lambda i, n: np.clip(i, 0, n - 1),
    "reflect": lambda i, n: n - 1 - abs(i % max(1, 2 * n - 2) - (n - 1)),
    "symmetric": lambda i, n: np.minimum(i % (2 * n), ~i % (2 * n)),
    "wrap": lambda i, n: i % n,
}
"""For each mode, the element that stands at position i of an axis of length n."""
OVERFLOWS = "overflows_"
LOOKUP = "lookup"
"""Also the op of the node that becomes this term: a `take` whose indices another node checks."""

SHORT_AXIS = 4
"""One thread takes all of so short an axis, and computes only once what does not depend on it."""


class Term(NamedTuple):
    op: str
    dtype: DType
    shape: Shape
    operands: tuple[int, ...] = ()
    numbers: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Fusion(NamedTuple):
    """One walk over `shape`. The outputs are the terms in `mapped`, and then those in `reduced`."""

    terms: tuple[Term, ...]
    shape: Shape
    mapped: tuple[int, ...]
    """They have that shape."""
    reduced: tuple[int, ...] = ()
    """Reductions of terms of that shape, all over the same axes."""
    fault: int | None = None
    """A bool. Where it is true, the kernel sets a flag."""

    @property
    def axes(self) -> tuple[int, ...]:
        return self.terms[self.reduced[0]].numbers if self.reduced else ()

    @property
    def outputs(self) -> list[Term]:
        return [self.terms[n] for n in self.mapped + self.reduced]


class Place(NamedTuple):
    """An index on one axis: start + step * variable."""

    variable: Any = None
    start: int = 0
    step: int = 0

    def moved(self, start: int, step: int = 1) -> "Place":
        variable = self.variable if step else None
        return Place(variable, start + step * self.start, step * self.step)


Index = tuple[Place, ...]


def broadcast(index: Index, shape: Shape) -> Index:
    """The element of an operand of this shape that is read at `index`."""
    own = index[len(index) - len(shape) :]
    return tuple([place if n > 1 else Place() for place, n in zip(own, shape, strict=True)])


def viewed(view: Term, index: Index) -> Index:
    """The element of its operand that a view has at `index`."""
    return tuple(
        index[axis].moved(start, step) if step else Place(None, start)
        for axis, start, step in triples(view)
    )


def triples(view: Term) -> Iterable[tuple[int, int, int]]:
    return zip(view.numbers[::3], view.numbers[1::3], view.numbers[2::3], strict=True)


def placement(shape: Shape, axes: Iterable[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Where a view lies on each axis of its operand: the least index, a step upwards, the count."""
    counted = ((start, step, shape[axis] if step else 1) for axis, start, step in axes)
    return [(min(i, i + step * (n - 1)), abs(step) or 1, n) for i, step, n in counted]


def spread(reduction: Term, rank: int, index: Sequence[Any], along: Iterable[Any]) -> Any:
    """An index into the operand, of `rank` axes: `along` on the reduced ones, and else `index`."""
    axes, along = reduction.numbers, iter(along)
    kept = (each for axis, each in enumerate(index) if len(index) < rank or axis not in axes)
    return tuple([next(along if axis in axes else kept) for axis in range(rank)])


@dataclass
class Terms:
    """Collects terms, each of them once."""

    terms: list[Term] = field(default_factory=list)
    constants: list[str] = field(default_factory=list)
    """In hexadecimal."""
    inputs: list[Hashable] = field(default_factory=list)
    _known: dict[Hashable, int] = field(default_factory=dict)

    def add(self, term: Term) -> int:
        """Equal constants make two terms equal, but are never merged by themselves."""
        operands = [self.terms[n] for n in term.operands]
        values = (
            (self.constants[each.numbers[0]], each.dtype) if each.op == "constant" else n
            for n, each in zip(term.operands, operands, strict=True)
        )
        key = (term.op, term.dtype, term.shape, term.numbers, *values)
        if (n := self._known.setdefault(key, len(self.terms))) == len(self.terms):
            self.terms.append(term)
        return n

    def input(self, name: Hashable, dtype: DType, shape: Shape) -> int:
        if name not in self.inputs:
            self.inputs.append(name)
        return self.add(Term("input", dtype, shape, (), (self.inputs.index(name),)))

    def constant(self, value: str, dtype: DType) -> int:
        self.constants.append(value)
        return self.add(Term("constant", dtype, (), (), (len(self.constants) - 1,)))

    def apply(self, op: str, dtype: DType, *operands: int) -> int:
        shapes = [self.terms[n].shape for n in operands]
        rank = max(map(len, shapes))
        shape = tuple(map(max, zip(*((1,) * (rank - len(s)) + s for s in shapes), strict=True)))
        return self.add(Term(op, dtype, shape, operands))

    def cast(self, n: int, dtype: DType) -> int:
        return n if self.terms[n].dtype is dtype else self.apply("cast", dtype, n)

    def view(self, n: int, shape: Shape, axes: Iterable[tuple[int, int, int]]) -> int:
        numbers = [
            number
            for axis, start, step in axes
            for number in ((axis, start, step) if step and shape[axis] > 1 else (0, start, 0))
        ]
        return self.add(Term("view", self.terms[n].dtype, shape, (n,), tuple(numbers)))

    def assigned(
        self, x: int, value: int, shape: Shape, axes: Sequence[tuple[int, int, int]]
    ) -> int:
        """`x`, with `value` in place of the view that has this shape and these axes."""
        own, places = self.terms[value].shape, placement(shape, axes)
        sources = [(0, 0, 0)] * len(shape)
        for k, (axis, _, step) in enumerate(axes):
            if step and axis >= len(shape) - len(own) and own[axis - len(shape)] > 1:
                sources[axis] = (k, 0, 1) if step > 0 else (k, shape[axis] - 1, -1)
        numbers = tuple(number for place in places for number in place)
        value = self.view(value, numbers[2::3], sources[len(shape) - len(own) :])
        term = self.terms[x]
        return self.add(Term("assign", term.dtype, term.shape, (x, value), numbers))

    def filled(self, n: int, shape: Shape) -> int:
        """A scalar, everywhere."""
        return self.view(n, shape, []) if shape else n

    def padded(self, n: int, mode: str, axis: int, before: int, after: int) -> int:
        x = self.terms[n]
        shape = replaced(x.shape, axis, before + x.shape[axis] + after)
        return self.add(Term(mode, x.dtype, shape, (n,), (axis, before))) if before or after else n

    def expression(self, code: str, constants: str, inputs: Sequence[int]) -> int:
        """The result of a Program, on these terms."""
        width, stack = 2 * CONSTANT_BYTES, []
        values = (constants[start : start + width] for start in range(0, len(constants), width))
        for operation, dtype in instructions(code):
            if operation == "constant":
                stack.append(self.constant(next(values), dtype))
            elif operation.startswith("input"):
                stack.append(inputs[int(operation.removeprefix("input"))])
            else:
                arity = operation == "cast" or FUNCTIONS[operation.removeprefix(CHECKED)].arity
                if operation == "power" and self._is_two(stack[-1]):
                    operation, stack[-1] = "multiply", stack[-2]
                stack[-arity:] = [self.apply(operation, dtype, *stack[-arity:])]
        return stack.pop()

    def _is_two(self, n: int) -> bool:
        """A square has the same bits as a product, which spares a kernel the test of its power."""
        term = self.terms[n]
        if term.op != "constant" or term.dtype.numpy.kind != "f":
            return False
        return self.constants[term.numbers[0]].startswith(term.dtype.numpy.type(2).tobytes().hex())

    def overflow(self, result: int) -> int | None:
        """Where an expression rests on a checked value that has overflowed, if it has any."""
        lost: dict[int, int] = {}
        for n, term in enumerate(self.terms[: result + 1]):
            causes = [lost.get(operand) for operand in term.operands]
            if term.op == "where" and causes[1:] != [None, None]:
                taken = term.operands[0], self.apply("invert", DType.BOOL, term.operands[0])
                causes[1:] = [
                    None if cause is None else self.apply("bitwise_and", DType.BOOL, cause, where)
                    for cause, where in zip(causes[1:], taken, strict=True)
                ]
            if term.op.startswith(CHECKED):
                test = term.op.replace(CHECKED, OVERFLOWS)
                causes.append(self.apply(test, DType.BOOL, n, *term.operands))
            if found := [cause for cause in causes if cause is not None]:
                lost[n] = reduce(partial(self.apply, "bitwise_or", DType.BOOL), found)
        return lost.get(result)
