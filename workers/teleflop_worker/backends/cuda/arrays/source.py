"""Writes the CUDA kernel of a Fusion, and shares its elements among threads.

A thread takes a few items. It loads for all of them first, so that the loads wait side by side.
Its `row` gives the variables that its items share, and each `item` gives the others.
"""

import math
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

from teleflop.graph.fusion import Fusion
from teleflop.ops.arrays.program import CONSTANT_BYTES
from teleflop_worker.backends.cuda.arrays.reducers import STATE_BYTES, reducer_of
from teleflop_worker.backends.cuda.arrays.statements import Strides
from teleflop_worker.backends.cuda.arrays.walk import Walk
from teleflop_worker.backends.cuda.launcher import THREADS, WARP, blocks_for, power_of_two

NAME = "fused"
MAX_PARTED_BLOCKS = 2**14

_BUSY_BLOCKS = 2048  # Enough for any GPU. It is the same for all, so that their sums are.
_MAX_IN_A_ROW = 512  # elements that one thread adds up, where more blocks can take the rest
_NARROW = 2**30  # Indices up to this are int32, with room for items past the end.

_KERNEL = """\
#include "arrays/fusion.cuh"
using Index = {index};
constexpr int ITEMS = {items};

extern "C" __global__ void __launch_bounds__(THREADS) {name}({parameters}) {{
await_predecessor();
{body}
}}
"""


class Source(NamedTuple):
    """The parameters are the outputs, the inputs, any constants, the flag if there is a fault,
    scratch memory and tickets if there are reductions, and the numbers."""

    text: str
    numbers: bytes
    blocks: int
    scratch_bytes: int
    order: Literal["C", "F"]
    """Of the outputs."""


def kernel_source(fusion: Fusion, strides: Sequence[Strides]) -> Source:
    writer = _Writer(fusion, Walk(fusion, strides))
    lines, blocks, scratch_bytes = writer.reduction() if fusion.reduced else writer.map()
    inputs = sorted((t.numbers[0], t.dtype, t.shape) for t in fusion.terms if t.op == "input")
    constants = CONSTANT_BYTES * sum(term.op == "constant" for term in fusion.terms)
    numbers = [number % 2**64 for number in writer.body.numbers]
    parameters = [
        *(f"{term.dtype}* y{n}" for n, term in enumerate(fusion.outputs)),
        *(
            f"const {dtype}* x{n}" if shape else f"Scalar<{dtype}> x{n}"
            for n, dtype, shape in inputs
        ),
        *[f"Packed<{constants}> c"] * bool(constants),
        *["bool* flag"] * (fusion.fault is not None),
        *["char* scratch", "unsigned* tickets"] * bool(fusion.reduced),
        f"Packed<{8 * len(numbers)}> n",
    ]
    scalars = [f"const auto scalar{n} = x{n}.read();" for n, _, shape in inputs if not shape]
    text = _KERNEL.format(
        index="int32" if writer.body.reach < _NARROW else "int64",
        items=writer.items,
        name=NAME,
        parameters=", ".join(parameters),
        body="\n".join([*scalars, *lines]),
    )
    packed = struct.pack(f"{len(numbers)}Q", *numbers)
    return Source(text, packed, blocks, scratch_bytes, writer.walk.order)


class _Writer:
    """`map` and `reduction` give the kernel's lines, its blocks, and the bytes of its scratch."""

    def __init__(self, fusion: Fusion, walk: Walk) -> None:
        self.fusion, self.walk, self.body = fusion, walk, walk.body
        size = max(len(walk.body.values) / 3, len(walk.body.loads))
        self.items = 4 if size <= 16 else 2 if size <= 32 else 1

    def map(self) -> tuple[list[str], int, int]:
        """A warp takes neighbouring elements: of one row, unless rows are too short for that."""
        variables, stretch, number = (
            list(self.walk.kept.items()),
            WARP * self.items,
            self.body.number,
        )
        last = variables[-1][1] if variables else 1
        cut = -1 if 4 * last >= 3 * stretch * blocks_for(last, stretch) else 0
        outer, inner = dict(variables[:cut]), dict(variables[cut:])
        length = math.prod(inner.values())
        stretches = blocks_for(length, stretch)
        warps = math.prod(outer.values()) * stretches
        lines = [
            "const Index warp = Index(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP;",
            f"if (warp >= {number(warps)}) return;",
            *self._located("warp", outer | {"stretch": stretches}),
            "const Index first = stretch * (ITEMS * WARP) + Index(threadIdx.x % WARP);",
            *self._items(inner, "WARP", number(length), []),
        ]
        return lines, blocks_for(warps * WARP), 0

    def reduction(self) -> tuple[list[str], int, int]:
        walk, terms = self.walk, self.fusion.terms
        count, length = math.prod(walk.kept.values()), math.prod(walk.reduced.values())
        width, lanes, parts, span = self._tiling(count, length)
        numbers = ", ".join(map(self.body.number, (count, length, width, lanes, parts, span)))
        lines = [
            f"const Team<Index> team({numbers}, scratch);",
            *self._located("team.row", walk.kept),
        ]
        for output, n in enumerate(self.fusion.reduced, len(self.fusion.mapped)):
            reducer = reducer_of(terms[n].op, terms[terms[n].operands[0]].dtype)
            divisor = "double(team.length)" if terms[n].op == "mean" else "1"
            lines.append(f"const {reducer.text} r{output}{{{{{divisor}}}}};")
        totals = [
            {"n": n, "r": f"r{each.output}", "y": f"y{each.output}"}
            | {"offset": self.body.text(each.offset)}
            for n, each in enumerate(walk.totals)
        ]

        def each(line: str) -> list[str]:
            return [line.format(**total) for total in totals]

        adding = each("s{n} = {r}.join(s{n}, {r}.of(o{n}, 0, item));")
        lines += [
            *each("auto s{n} = decltype({r})::State();"),
            "for (Index first = team.start; first < team.stop; first += ITEMS * team.lanes) {",
            *self._items(walk.reduced, "team.lanes", "team.stop", adding),
            "}",
            *each("s{n} = team.joined({r}, s{n});"),
            "if (team.parts > 1) {",
            *each("team.leave({n}, s{n});"),
            "if (!team.is_last(tickets)) return;",
            *each("s{n} = team.gathered({r}, {n});"),
            "}",
            *each("if (team.writes) {y}[{offset}] = {r}.finish(s{n});"),
        ]
        scratch_bytes = (parts > 1) * parts * count * len(totals) * STATE_BYTES
        return lines, blocks_for(count * lanes) * parts, scratch_bytes

    def _tiling(self, count: int, length: int) -> tuple[int, int, int, int]:
        """The width, the lanes, the parts and the span of a Team."""
        width = 1
        if self.walk.lines_are_neighbours():
            width = min(WARP, power_of_two(next(reversed(self.walk.kept.values()))))
        enough = max(WARP // width, power_of_two(_BUSY_BLOCKS * THREADS // count))
        lanes = min(THREADS // width, enough, power_of_two(blocks_for(length, self.items)))
        blocks, each = blocks_for(count * lanes), blocks_for(length, lanes)
        wanted = max(blocks_for(_BUSY_BLOCKS, blocks), blocks_for(each, _MAX_IN_A_ROW))
        parts = min(wanted, each // (2 * self.items), MAX_PARTED_BLOCKS // blocks)
        batch = lanes * self.items
        span = blocks_for(length, batch * (parts if parts > 2 else 1)) * batch
        return width, lanes, blocks_for(length, span), span

    def _items(self, variables: dict[str, int], gap: str, stop: str, more: list[str]) -> list[str]:
        # Past the end the last item is read again, unless masks let all share one address.
        body, is_masked = self.body, gap == "WARP" and len(variables) == 1
        item = f"first + k * {gap}"
        start = [
            "#pragma unroll",
            "for (int k = 0; k < ITEMS; ++k) {",
            f"const bool is_item = {item} < {stop};",
            f"const Index item = {item if is_masked else f'min({item}, {stop} - 1)'};",
            *self._located("item", variables),
            *body.places,
        ]
        lines = [f"{load.dtype} {load.name.replace('[k]', '[ITEMS]')};" for load in body.loads]
        lines += start
        for name, dtype, array, offset, mask in body.loads:
            wanted = ["is_item"] * (is_masked and not body.depends[name].isdisjoint(variables))
            # Ones stand in for the rest, because zeros would send a division down its slow path.
            condition = " && ".join([*wanted, *mask]) or "true"
            lines.append(
                f"{name} = {condition} ? {array}[{body.text(offset)}] : convert<{dtype}>(1);"
            )
        totals, stores, faults = self.walk.totals, self.walk.stores, self.walk.faults
        return [
            *lines,
            "}",
            *start,
            *body.results([each.value for each in (*totals, *stores)] + faults),
            "if (is_item) {",
            *(
                f"y{store.output}[{body.text(store.offset)}] = o{n};"
                for n, store in enumerate(stores, len(totals))
            ),
            *(f"if (o{len(totals) + len(stores) + n}) *flag = true;" for n in range(len(faults))),
            *more,
            "}",
            "}",
        ]

    def _located(self, position: str, variables: dict[str, int]) -> list[str]:
        """Declares the variables, the slowest first, of a position that counts through them."""
        lines, (slowest, *others) = [], [*variables] or [""]
        for name in reversed(others):
            length = variables[name]
            divisor = self.body.number(length)
            inverse = self.body.parameter(2**63 // length + 1)
            lines += [
                f"const Index above_{name} = quotient({position}, {divisor}, {inverse});",
                f"const Index {name} = {position} - above_{name} * {divisor};",
            ]
            position = f"above_{name}"
        return [*lines, f"const Index {slowest} = {position};"] if slowest else lines
