"""Chooses how a kernel walks over the shape of a Fusion: in which order, and along which axes."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

from teleflop.arrays import Shape
from teleflop.graph.fusion import SHORT_AXIS, Fusion, Index, Place, broadcast
from teleflop_worker.backends.cuda.arrays.statements import Offset, Statements, Strides

_MAX_WRITTEN_OUT = 1024  # statements


class Store(NamedTuple):
    output: int
    value: str
    offset: Offset


class Walk:
    """`kept` and `reduced` give the length of each variable, the slowest first."""

    def __init__(self, fusion: Fusion, strides: Sequence[Strides]) -> None:
        self._fusion, self._strides = fusion, strides
        self.order: Literal["C", "F"] = "C"
        self._write([])
        self.order = self._order()
        short = self._short_axes()
        if short or self.order == "F":
            self._write(short)
        axes = [a for a, n in enumerate(fusion.shape) if n > 1 and a not in short]
        axes = axes[::-1] if self.order == "F" else axes
        self.kept = self._merged([a for a in axes if a not in fusion.axes])
        self.reduced = self._merged([a for a in axes if a in fusion.axes])

    def lines_are_neighbours(self) -> bool:
        """Whether, in the largest array, neighbouring elements belong to different lines."""
        lengths = self.kept | self.reduced

        def size_and_answer(offset: Offset) -> tuple[int, bool]:
            steps = [
                (abs(step), variable)
                for name, step in offset.steps.items()
                for variable in self.body.changes_with([name])
            ]
            size = math.prod(lengths[variable] for _, variable in steps)
            return size, bool(steps) and min(steps)[1] in self.kept

        return max(map(size_and_answer, self._offsets()), default=(0, False))[1]

    def _offsets(self) -> list[Offset]:
        loads = [each.offset for each in self.body.loads] + self.body.lookups
        return loads + [each.offset for each in self.stores]

    def _write(self, short: list[int]) -> None:
        """With every element of these axes taken by one thread."""
        fusion, shape = self._fusion, self._fusion.shape
        self.body = body = Statements(fusion, self._strides)
        self.stores: list[Store] = []
        self.totals: list[Store] = []
        self.faults: list[str] = []
        for positions in product(*(range(shape[axis]) for axis in short)):
            places = [Place(f"v{a}", 0, 1) if n > 1 else Place() for a, n in enumerate(shape)]
            for axis, position in zip(short, positions, strict=True):
                places[axis] = body.written_out(position)
            index = tuple(places)
            for output, n in enumerate(fusion.mapped):
                self.stores.append(Store(output, body.value(n, index), self._offset(index, shape)))
            for output, n in enumerate(fusion.reduced, len(fusion.mapped)):
                lines = tuple(1 if a in fusion.axes else each for a, each in enumerate(shape))
                value = body.value(fusion.terms[n].operands[0], index)
                self.totals.append(Store(output, value, self._offset(index, lines)))
            if fusion.fault is not None:
                own = broadcast(index, fusion.terms[fusion.fault].shape)
                self.faults.append(body.value(fusion.fault, own))

    def _offset(self, index: Index, shape: Shape) -> Offset:
        faster = (shape[:a] if self.order == "F" else shape[a + 1 :] for a in range(len(shape)))
        return Offset.of(broadcast(index, shape), tuple(map(math.prod, faster)))

    def _order(self) -> Literal["C", "F"]:
        """That of the first input that has one, so that it is read straight through."""
        for load in self.body.loads:
            moving = sorted(
                (int(variable[1:]), abs(step))
                for name, step in load.offset.steps.items()
                for variable in self.body.changes_with([name])
            )
            if len(moving) > 1:
                return "F" if moving[0][1] < moving[-1][1] else "C"
        return "C"

    def _short_axes(self) -> list[int]:
        """Those along which some of the work stays the same."""
        fusion, body, short = self._fusion, self.body, list[int]()
        sets = {body.depends[f"t{n}"] for n in range(len(body.values))}
        statements = len(body.values) + len(body.loads)
        for axis, n in reversed(list(enumerate(fusion.shape))):
            is_shared = any(each and f"v{axis}" not in each for each in sets)
            is_short = 1 < n <= SHORT_AXIS and axis not in fusion.axes
            if is_short and is_shared and len(short) < 2 and statements * n <= _MAX_WRITTEN_OUT:
                short.append(axis)
                statements *= n
        return short

    def _merged(self, axes: list[int]) -> dict[str, int]:
        """Two variables become one where every array is read as if they were."""
        offsets = [each.steps for each in (*self._offsets(), *(t.offset for t in self.totals))]
        lengths: dict[str, int] = {}
        for axis in reversed(axes):
            name, n, faster = f"v{axis}", self._fusion.shape[axis], next(reversed(lengths), "")
            if (
                faster
                and self.body.needed.isdisjoint([name, faster])
                and all(s.get(name, 0) == s.get(faster, 0) * lengths[faster] for s in offsets)
            ):
                lengths[faster] *= n
                self.body.ranges[faster] = 0, lengths[faster] - 1
                for steps in offsets:
                    steps.pop(name, None)
            else:
                lengths[name] = n
        return dict(reversed(lengths.items()))
