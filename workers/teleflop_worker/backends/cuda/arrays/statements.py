"""Writes out, as CUDA statements, what one thread does for one element of a Fusion.

Views, assignments, paddings and concatenations become index arithmetic: only inputs are loaded.
An index is made of variables: `v2` for axis 2 of the walk, `p5` for a padded position, or a digit
where a short axis is written out. Lengths, strides and offsets are parameters of the kernel, so
that the text depends on the structure alone. Nothing of a user's goes into it.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from teleflop.arrays import DType
from teleflop.graph.fusion import (
    LOOKUP,
    OVERFLOWS,
    PADDINGS,
    REDUCTIONS,
    Fusion,
    Index,
    Place,
    Term,
    broadcast,
    spread,
    triples,
    viewed,
)
from teleflop.ops.arrays.options import replaced
from teleflop.ops.arrays.program import CHECKED
from teleflop_worker.backends.cuda.arrays.reducers import reducer_of

_MAX_WRITTEN_TWICE = 100  # statements
_ON_BITS = ("signbit", "copysign", "nextafter")  # A float16 is not widened for these.

Strides = tuple[int, ...]
"""In elements."""
Mask = tuple[str, ...]
"""The conditions under which an element is wanted. Elsewhere its index may be out of bounds."""


class Offset(NamedTuple):
    start: int
    steps: dict[str, int]
    """By variable."""

    @staticmethod
    def of(index: Index, strides: Strides) -> "Offset":
        steps: dict[str, int] = {}
        for place, stride in zip(index, strides, strict=True):
            if place.step and stride:
                steps[place.variable] = steps.get(place.variable, 0) + place.step * stride
        start = sum(place.start * stride for place, stride in zip(index, strides, strict=True))
        return Offset(start, steps)


class Load(NamedTuple):
    name: str
    dtype: DType
    array: str
    offset: Offset
    mask: Mask


class Statements:
    """`places` work out positions and conditions, and `values` compute from the `loads`."""

    def __init__(self, fusion: Fusion, strides: Sequence[Strides]) -> None:
        self._terms, self._strides = fusion.terms, strides
        self.places: list[str] = []
        self.loads: list[Load] = []
        self.lookups: list[Offset] = []
        """How the loads that wait for a value would move, if their indices counted upwards."""
        self.values: list[str] = []
        self.quick: set[str] = set()
        """The values that quick.cuh has a function for."""
        self.numbers: list[int] = []
        self.ranges = {f"v{axis}": (0, n - 1) for axis, n in enumerate(fusion.shape)}
        self.depends = {name: frozenset([name]) for name in self.ranges}
        """For each name, the variables of the walk that it changes with."""
        self.needed: set[str] = set()
        """The variables that are used for more than an offset."""
        self.reach = 0
        """The largest magnitude that an index or an offset comes to."""
        self._names: dict[object, str] = {}

    def parameter(self, value: int) -> str:
        self.numbers.append(value)
        return f"n.words[{len(self.numbers) - 1}]"

    def number(self, value: int, role: str | None = None) -> str:
        """Equal numbers of one role share a parameter, so that the compiler sees they are equal."""
        self.reach = max(self.reach, abs(value))
        key = (role, value) if role else object()
        if key not in self._names:
            self._names[key] = f"Index({self.parameter(value)})"
        return self._names[key]

    def text(self, offset: Offset) -> str:
        reach, parts = abs(offset.start), []
        for variable, step in offset.steps.items():
            reach += abs(step) * max(map(abs, self.ranges[variable]))
            parts.append(variable if step == 1 else f"{variable} * {self.number(step, 'step')}")
        self.reach = max(self.reach, reach)
        return " + ".join(parts + [self.number(offset.start, "start")] * bool(offset.start) or "0")

    def written_out(self, position: int) -> Place:
        self.ranges[str(position)] = position, position
        return Place(str(position), 0, 1)

    def changes_with(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*(self.depends.get(name, ()) for name in names))

    def value(self, n: int, index: Index, mask: Mask = ()) -> str:
        """The name of a term's element."""
        term = self._terms[n]
        if 1 in term.shape:
            index = broadcast(index, term.shape)
        key = (n, index, mask if any(place.step for place in index) else ())
        if key not in self._names:
            self._names[key] = self._written(term, index, key[2])
        return self._names[key]

    def _written(self, term: Term, index: Index, mask: Mask) -> str:
        op, operands = term.op, term.operands
        if op == "constant":
            return f"c.as<{term.dtype}>({term.numbers[0]})"
        if op == "input":
            return self._load(term, index, mask) if term.shape else f"scalar{term.numbers[0]}"
        if op == "view":
            return self.value(operands[0], viewed(term, index), mask)
        if op == "iota":
            return self._value(f"int64({self._position(index[0])})", [index[0].variable])
        if op == "assign":
            return self._assignment(term, index, mask)
        if op == LOOKUP:
            return self._lookup(term, index, mask)
        if op == "concatenate":
            return self._concatenation(term, index, mask)
        if op in PADDINGS:
            return self.value(operands[0], self._unpadded(term, index), mask)
        if op in REDUCTIONS:
            return self._reduction(term, index, mask)
        names = []
        for n in operands:  # A comprehension would take one more frame for each link of a chain.
            names.append(self.value(n, broadcast(index, self._terms[n].shape), mask))
        function = f"numpy::{op.removeprefix(CHECKED)}"
        function = op.replace(OVERFLOWS, "overflows::") if op.startswith(OVERFLOWS) else function
        wide = names if op in _ON_BITS else [f"widen({name})" for name in names]
        call = f"{function}({', '.join(wide)})"
        name = self._value(f"convert<{term.dtype}>({names[0] if op == 'cast' else call})", names)
        if op in ("divide", "power") and term.dtype is DType.FLOAT32:
            self.quick.add(name)
        return name

    def results(self, names: Sequence[str]) -> list[str]:
        """Statements that leave these values in o0, o1 and so on."""
        ends = [f"o{n} = {name};" for n, name in enumerate(names)]
        declared = [f"auto {end}" for end in ends]
        if not self.quick or len(self.values) > _MAX_WRITTEN_TWICE:
            return [*self.values, *declared]
        quickly = (
            re.sub(r"numpy::(\w+)\(", r"quick::\1(is_usual, ", text)
            if f"t{n}" in self.quick
            else text
            for n, text in enumerate(self.values)
        )
        again = ["if (__builtin_expect(!is_usual, 0)) {", *self.values, *ends, "}"]
        return ["bool is_usual = true;", *quickly, *declared, *again]

    def _load(self, term: Term, index: Index, mask: Mask) -> str:
        offset = Offset.of(index, self._strides[term.numbers[0]])
        key = (term.numbers[0], offset.start, *offset.steps.items(), mask)
        if key not in self._names:
            self._names[key] = name = f"a{len(self.loads)}[k]"
            self.loads.append(Load(name, term.dtype, f"x{term.numbers[0]}", offset, mask))
            self.depends[name] = self.changes_with([*offset.steps, *mask])
        return self._names[key]

    def _lookup(self, term: Term, index: Index, mask: Mask) -> str:
        (x, indices), (axis,) = (self._terms[n] for n in term.operands), term.numbers
        strides, stop = self._strides[x.numbers[0]], axis + len(indices.shape)
        self.lookups.append(
            Offset.of(index, replaced(strides, axis, *[strides[axis]] * len(indices.shape)))
        )
        pick = self.value(term.operands[1], index[axis:stop], mask)
        positions = [self._position(place) for place in (*index[:axis], *index[stop:])]
        positions.insert(axis, f"clamped<Index>({pick}, {self.number(x.shape[axis], 'length')})")
        offset = " + ".join(
            f"({position}) * {self.number(stride, 'step')}"
            for position, stride in zip(positions, strides, strict=True)
        )
        self.reach = max(self.reach, sum(n * abs(s) for n, s in zip(x.shape, strides, strict=True)))
        wanted = " && ".join(["is_item", *mask])
        load = f"{wanted} ? x{x.numbers[0]}[{offset}] : convert<{term.dtype}>(1)"
        return self._value(load, [pick, *mask, *(place.variable for place in index)])

    def _assignment(self, term: Term, index: Index, mask: Mask) -> str:
        (x, value), own, tests, bounds = term.operands, [], list[str](), list[str]()
        for place, (start, step, count) in zip(index, triples(term), strict=True):
            (low, high), last = self._range(place), start + step * (count - 1)
            if high < start or last < low or (low == high and (low - start) % step):
                return self.value(x, index, mask)
            if low == high:
                own.append(Place(None, (low - start) // step))
            elif step == 1 and start <= low and high <= last:
                own.append(place.moved(-start))
            else:
                test, inner = self._among(place.moved(-start), step, count)
                own.append(inner)
                tests.append(test)
                bounds += [test] * (1 < count < term.shape[len(own) - 1])
        if not tests:
            return self.value(value, tuple(own), mask)
        inside = self._declare(self.places, "q", " && ".join(tests), tests)
        self.depends[f"!{inside}"] = self.depends[inside]
        # A mask spares a load. On what is computed, it would keep others from sharing the work.
        new = self.value(
            value, tuple(own), (*mask, *([inside] if self._is_load(value) else bounds))
        )
        old = self.value(x, index, (*mask, f"!{inside}") if self._is_load(x) else mask)
        return self._value(f"{inside} ? {new} : {old}", [inside, new, old])

    def _among(self, place: Place, step: int, count: int) -> tuple[str, Place]:
        """Whether a place is one of the first `count` multiples of `step`, and which."""
        # Equal numbers share no parameter here, so that one kernel serves any such places.
        position = f"{self._position(place._replace(start=0))} + {self.number(place.start)}"
        test, variable = (
            f"is_within<Index>({position}, {self.number(step * count)})",
            place.variable,
        )
        self.reach = max(self.reach, *map(abs, self._range(place)))
        if step > 1:
            divisor, inverse = self.number(step), self.parameter(2**63 // step + 1)
            source = f"quotient(max(Index({position}), Index(0)), {divisor}, {inverse})"
            name = self._declare(self.places, "p", source, [variable])
            self.ranges[name], place = (0, count - 1), Place(name, 0, 1)
            test += f" && {name} * {divisor} == {position}"
        return self._declare(self.places, "q", test, [variable]), place

    def _is_load(self, n: int) -> bool:
        term = self._terms[n]
        return self._is_load(term.operands[0]) if term.op == "view" else term.op == "input"

    def _concatenation(self, term: Term, index: Index, mask: Mask) -> str:
        (axis,), start, parts = term.numbers, 0, []
        place = index[axis]
        low, high = self._range(place)
        after: Mask = ()
        for n in term.operands:
            stop = start + self._terms[n].shape[axis]
            if start <= high and low < stop:
                before = self._is_below(place, stop) if stop <= high else ""
                is_last = not before or stop == term.shape[axis]
                own = (*mask, *after, *(() if is_last else (before,)))
                name = self.value(n, replaced(index, axis, place.moved(-start)), own)
                parts.append(name if is_last else f"{before} ? {name} : ")
                after = (f"!{before}",)
                self.depends[after[0]] = self.changes_with([before])
                self.depends[parts[-1]] = self.changes_with([before, name])
            start = stop
        if not parts:  # The mask is false wherever this is reached.
            return f"convert<{term.dtype}>(1)"
        return self._value("".join(parts), parts) if len(parts) > 1 else parts[0]

    def _is_below(self, place: Place, stop: int) -> str:
        position = self._position(place._replace(start=0))
        condition = f"{position} < {self.number(stop - place.start, 'bound')}"
        return self._declare(self.places, "q", condition, [place.variable])

    def _unpadded(self, term: Term, index: Index) -> Index:
        axis, before = term.numbers
        n, place = self._terms[term.operands[0]].shape[axis], index[axis].moved(-before)
        low, high = self._range(place)
        if n == 1 or low == high:
            return replaced(index, axis, Place(None, int(PADDINGS[term.op](low, n))))
        if low < 0 or high >= n:
            position, length = self._position(place), self.number(n, "length")
            if term.op != "edge" and (low <= -n or high >= 2 * n - 1):
                period = {"wrap": n, "reflect": 2 * n - 2, "symmetric": 2 * n}[term.op]
                position = f"numpy::remainder<Index>({position}, {self.number(period, 'length')})"
            source = f"padding::{term.op}<Index>({position}, {length})"
            name = self._declare(self.places, "p", source, [place.variable])
            self.ranges[name], place = (0, n - 1), Place(name, 0, 1)
        return replaced(index, axis, place)

    def _reduction(self, term: Term, index: Index, mask: Mask) -> str:
        (n,), names = term.operands, []
        operand = self._terms[n]
        for positions in product(*(range(operand.shape[axis]) for axis in term.numbers)):
            own = spread(term, len(operand.shape), index, map(self.written_out, positions))
            names.append(self.value(n, own, mask))
        reducer = reducer_of(term.op, operand.dtype).text
        divisor = len(names) if term.op == "mean" else 1
        return self._value(f"reduced({reducer}{{{{{divisor}}}}}, {', '.join(names)})", names)

    def _range(self, place: Place) -> list[int]:
        ends = self.ranges[place.variable] if place.step else (0, 0)
        return sorted(place.start + place.step * end for end in ends)

    def _position(self, place: Place) -> str:
        self.needed.add(place.variable)
        return self.text(Offset.of((place,), (1,)))

    def _value(self, expression: str, operands: Iterable[str]) -> str:
        return self._declare(self.values, "t", expression, operands)

    def _declare(self, into: list[str], letter: str, text: str, operands: Iterable[str]) -> str:
        if text not in self._names:
            self._names[text] = name = f"{letter}{len(into)}"
            into.append(f"const auto {name} = {text};")
            self.depends[name] = self.changes_with(operands)
        return self._names[text]
