"""How long a graph keeps a GPU busy. It decides only who waits, so it need not be close."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from teleflop.arrays import BIG_INTEGERS, Spec
from teleflop.graph.nodes import Graph, Node
from teleflop.ops import CATALOGUE, FAMILIES
from teleflop.ops.solvers import Eigenproblem, Lstsq, Orthogonal

# In a microsecond.
_BYTES, _BIGINT_BYTES, _TERMS, _PRODUCTS = 2e6, 5e4, 5e6, 2e7
_ELIMINATIONS, _ROTATIONS = 2e6, 5e4

_LAUNCH, _NOTICEABLE, _FOREVER = 3, 10, 2**50  # microseconds

_MULTIPLYING = {op.name for op in FAMILIES["BLAS level 3"]}
_SOLVING = {
    op.name: _ROTATIONS if issubclass(op, Eigenproblem | Lstsq | Orthogonal) else _ELIMINATIONS
    for op in FAMILIES["Solvers"]
}


@dataclass(frozen=True)
class Estimate:
    """In microseconds."""

    total: int = 0
    nodes: dict[str, int] = field(default_factory=dict)
    """By id, each that takes the device longer than the host takes to launch it."""

    @cached_property
    def longest(self) -> int:
        """Of one node, within which a job cannot give way."""
        return max(self.nodes.values(), default=0)


def estimate(graph: Graph) -> Estimate:
    specs, noticeable = graph.specs(), {}

    def total(nodes: list[Node]) -> float:
        time = 0.0
        for node in nodes:
            if node.loop:
                time += node.loop.times * total(node.loop.nodes)
            elif (own := _microseconds(node, specs)) > _NOTICEABLE:
                noticeable[node.id] = int(min(own, _FOREVER))
                op = CATALOGUE.get(node.op)
                time += own * (op.passes(node.options, node.outputs) if op else 1)
            time += _LAUNCH
        return min(time, _FOREVER)

    return Estimate(int(total(graph.nodes)), noticeable)


def _microseconds(node: Node, specs: Mapping[str, Spec]) -> float:
    if node.fusion:
        return math.prod(node.fusion.shape) * len(node.fusion.terms) / _TERMS
    operands = [specs[each.value] for each in node.arguments.values()]
    touched = [*operands, *node.outputs.values()]
    moving = sum(x.nbytes / (_BIGINT_BYTES if x.kind is BIG_INTEGERS else _BYTES) for x in touched)
    if node.op in _SOLVING:
        side = min(operands[0].shape[-2:], default=0)
        return moving + max(x.size for x in touched) * side / _SOLVING[node.op]
    if node.op in _MULTIPLYING:
        a, *others = [math.prod(x.shape[-2:]) for x in operands if x.shape] or [1]
        # Matrices of m by k, k by n and m by n elements give k. A rank update has only two.
        inner = math.sqrt(a * (*others, a)[0] / max(math.prod(touched[-1].shape[-2:]), 1))
        return moving + touched[-1].size * inner / _PRODUCTS
    named = dict(zip([*node.arguments, *node.outputs], touched, strict=True))
    return moving + (CATALOGUE[node.op].microseconds(named) if node.op in CATALOGUE else 0)
