"""When each value of a graph can be freed, and how much memory that leaves at the peak."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from teleflop.arrays import BIG_INTEGERS, Spec
from teleflop.graph.nodes import Graph, Loop, Node, walk, with_body
from teleflop.ops.arrays.reductions import partial_bytes
from teleflop.ops.bigint import conversion_bytes, regrouping_bytes, transfer_bytes

# A worker's fixed buffers hold the partial results of shorter lines, and a smaller state's copy.
_LONG_LINE, _LARGE_STATE_BYTES = 2**16, 2**20
_LINES_AT_ONCE = 256
# Of the recordings that a worker makes of a loop.
_MOST_RECORDED, _LEAST_REPLAYS, _MOST_COPIED_BYTES = 32, 8, 2**22


def free_after_last_use(graph: Graph) -> Graph:
    """Fill in each node's `frees`, and drop the inputs that nothing reads."""
    nodes = with_frees(graph.nodes, graph.outputs.values(), graph.inputs)
    freed = {value for node in nodes for value in node.frees}
    return replace(graph, nodes=nodes, inputs={n: s for n, s in graph.inputs.items() if n in freed})


def peak_bytes(graph: Graph) -> int:
    """Of a graph whose `frees` are filled in."""
    sizes = _Sizes(graph)
    running = sizes.total(graph.inputs) + sizes.rise(graph.nodes)
    return max(sizes.moving(graph.inputs), running, sizes.moving(set(graph.outputs.values())))


def least_bytes(graph: Graph) -> int:
    """What it takes if all goes well. A job is refused only where even this is too much."""
    sizes = _LeastSizes(graph)
    return sizes.total(graph.inputs) + sizes.rise(graph.nodes)


def with_frees(nodes: list[Node], kept: Iterable[str], inputs: Iterable[str] = ()) -> list[Node]:
    """A loop's nodes free only what they make themselves, because the next pass needs the rest."""
    unfreed = {value for node in nodes for value in node.values()}.union(inputs).difference(kept)
    done = []
    for node in reversed(nodes):
        touched = dict.fromkeys([*(each.value for each in node.uses()), *node.values()])
        frees = [value for value in touched if value in unfreed]
        unfreed.difference_update(frees)
        done.append(replace(with_body(node, _body_with_frees), frees=frees))
    return done[::-1]


def _body_with_frees(loop: Loop) -> list[Node]:
    return with_frees(loop.nodes, (each.value for each in loop.results()))


class _Sizes:
    def __init__(self, graph: Graph) -> None:
        self._specs = graph.specs()
        self._has_decimals = any(spec.is_decimal for spec in graph.inputs.values()) or any(
            node.op == "bigint_radix" for node in walk(graph.nodes)
        )
        """Then any big integer may be converted, and a GPU keeps it in both radixes."""

    def total(self, values: Iterable[str]) -> int:
        return sum(self._held(self._specs[value]) for value in values)

    def moving(self, values: Collection[str]) -> int:
        """While they are loaded or stored. A dense array goes straight to its place, or from it."""
        packed = sum(map(transfer_bytes, self._integers(values)))
        return self.total(values) + packed + self._converting(values)

    def rise(self, nodes: list[Node]) -> int:
        """The most memory that the nodes hold beyond what was held before them."""
        live = peak = 0
        for node in nodes:
            live += self.total(node.values())
            peak = max(peak, live + self._scratch(node))
            live -= self.total(node.frees)
        return peak

    def _scratch(self, node: Node) -> int:
        if node.loop:
            return self._passes(node, node.loop)
        if fusion := node.fusion:
            length = math.prod(fusion.shape[axis] for axis in fusion.axes)
            lines = min(math.prod(fusion.shape) // (length or 1), _LINES_AT_ONCE)
            return len(fusion.reduced) * partial_bytes(lines, length) * (length > _LONG_LINE)
        used = [each.value for each in node.uses()]
        regrouping = sum(map(regrouping_bytes, self._integers([*used, *node.values()])))
        return node.scratch + self._converting(used) + regrouping

    def _passes(self, node: Node, loop: Loop) -> int:
        made = {value for inner in loop.nodes for value in inner.values()}
        # What a pass collects stays until the next has made it anew.
        stale = {each.value for each in loop.results()} & made
        stale -= {each.value for each in loop.next.values()}
        # A value from outside is cast once, and kept for every pass.
        changing = made | {f"{node.id}/{name}" for name in node.arguments}
        given = (each for inner in loop.nodes for each in inner.arguments.values())
        outside = {(each.value, each.dtype) for each in given if each.value not in changing}
        casts = (
            replace(spec, dtype=dtype, bits=64)
            for value, dtype in outside
            if (spec := self._specs[value]).dtype is not dtype
        )
        # At the end, rows are copied if there are fewer than planned, and big integers are packed.
        rows = [f"{node.id}.{name}" for name in loop.collect]
        ending = self.moving(rows) if loop.until or self._integers(rows) else 0
        kept = self.total(stale) + sum(map(self._held, casts))
        return kept + max(self.rise(loop.nodes) + self._replaying(node, loop), ending)

    def _replaying(self, node: Node, loop: Loop) -> int:
        """A recording has a copy of the state, and holds the rows of all its passes."""
        passes = min(_MOST_RECORDED, loop.times // _LEAST_REPLAYS)
        state = self.total(f"{node.id}.{name}" for name in loop.next)
        if not passes or state > passes * _MOST_COPIED_BYTES:
            return 0
        rows = passes * self.total(each.value for each in loop.collect.values())
        return rows + state * (state > _LARGE_STATE_BYTES)

    def _held(self, spec: Spec) -> int:
        is_doubled = self._has_decimals and spec.kind is BIG_INTEGERS
        return spec.footprint + is_doubled * spec.kind.padded_bytes(spec) * 5 // 4

    def _converting(self, values: Iterable[str]) -> int:
        if not self._has_decimals:
            return 0
        return max(map(conversion_bytes, self._integers(values)), default=0)

    def _integers(self, values: Iterable[str]) -> list[Spec]:
        return [spec for value in values if (spec := self._specs[value]).kind is BIG_INTEGERS]


class _LeastSizes(_Sizes):
    def _scratch(self, node: Node) -> int:
        if node.loop:
            return self.rise(node.loop.nodes)
        values = [*node.values(), *(each.value for each in node.uses())] if node.scratch else []
        return min(node.scratch, 2 * max((self._specs[each].nbytes for each in values), default=0))

    def _held(self, spec: Spec) -> int:
        return spec.nbytes
