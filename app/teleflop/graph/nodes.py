"""The graph of a job: nodes in an order in which they can run, joined by the names of values.

A value is `$n` for a stored array, `#n` for a constant, or `node.output`. Inside a loop the names
start with its path: `loop/node.output`, `loop/state` and `loop/index`. Nothing here is changed once
it is made. Queued jobs hold nodes, so a new field needs a default.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import Field

from teleflop.arrays import DType, Kind, Spec, kind_of
from teleflop.graph.fusion import Fusion
from teleflop.ops import CATALOGUE

FUSED = "fused"


@dataclass(frozen=True)
class Argument:
    """A value on its way into an op, as `dtype`. A scalar stays on the host if it starts there."""

    value: str
    dtype: DType
    is_scalar: bool = False
    is_sparse: bool = False

    @property
    def kind(self) -> Kind:
        return kind_of(self.dtype, is_sparse=self.is_sparse)


@dataclass(frozen=True)
class Node:
    """An op of the catalogue, "repeat" with a `loop`, or "fused" with a `fusion`."""

    id: str
    op: str
    arguments: dict[str, Argument]
    """Of a loop: its state at the start."""
    options: dict[str, Any]
    outputs: dict[str, Spec]
    """Those of a fusion keep the names that they had as values."""
    frees: list[str] = field(default_factory=list)
    """The values that no later node and no output needs."""
    loop: "Loop | None" = None
    warnings: dict[str, str] = field(default_factory=dict)
    """By code. Those of a loop hold once it has run two passes."""
    scratch: int = 0
    """Bytes that it needs besides its arguments and outputs."""
    covers: list[str] = field(default_factory=list)
    """The steps whose work it does, where that is not just its own."""
    fusion: Fusion | None = None

    @property
    def steps(self) -> list[str]:
        return self.covers or [self.id]

    @property
    def is_pure(self) -> bool:
        """Whether running it leaves nothing behind but its outputs."""
        if self.loop or self.fusion:
            return not self.loop
        return CATALOGUE[self.op].is_pure_for(self.options, self.outputs)

    def is_inert(self, specs: Mapping[str, Spec]) -> bool:
        """Whether it can neither fail nor warn, so that nobody could tell if it did not run."""
        # A scalar that does not fit the dtype that it is cast to is refused.
        casts = (a.is_scalar and a.dtype is not specs[a.value].dtype for a in self.uses())
        return self.is_pure and not (self.warnings or CATALOGUE[self.op].can_fail or any(casts))

    def reading(self, names: Mapping[str, str]) -> "Node":
        """With other values in place of these. The nodes inside a loop are left as they are."""
        ends = self.loop.results() if self.loop else []
        if not any(each.value in names for each in (*self.arguments.values(), *ends)):
            return self

        def one(each: Argument) -> Argument:
            return replace(each, value=names.get(each.value, each.value))

        def every(named: dict[str, Argument]) -> dict[str, Argument]:
            return {name: one(each) for name, each in named.items()}

        if loop := self.loop:
            until = loop.until and one(loop.until)
            loop = replace(loop, next=every(loop.next), collect=every(loop.collect), until=until)
        return replace(self, arguments=every(self.arguments), loop=loop)

    def values(self) -> dict[str, Spec]:
        """The outputs, under the names that other nodes know them by."""
        if self.fusion:
            return self.outputs
        return {f"{self.id}.{name}": spec for name, spec in self.outputs.items()}

    def uses(self) -> Iterator[Argument]:
        """Every argument, those inside a loop too."""
        yield from self.arguments.values()
        if self.loop:
            yield from self.loop.results()
            for node in self.loop.nodes:
                yield from node.uses()


Nodes = Annotated[list[Node], Field(alias="steps")]
"""Stored plans call them steps."""


@dataclass(frozen=True)
class Loop:
    nodes: Nodes
    times: int
    next: dict[str, Argument]
    collect: dict[str, Argument]
    until: Argument | None = None

    def results(self) -> list[Argument]:
        """What is read at the end of each pass."""
        return [*self.next.values(), *self.collect.values(), *([self.until] if self.until else [])]


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    inputs: dict[str, Spec]
    """The stored arrays and the constants."""
    outputs: dict[str, str]
    """The value that is stored under each name."""
    untyped: frozenset[str]
    """The inputs of int64 that were written without a dtype, and so must never wrap."""
    may_grow: bool
    """Whether a value may outgrow its spec, as a big integer can in a loop."""
    scalars: dict[str, bytes]
    """The constants of shape () whose values are a part of the plan."""

    def specs(self) -> dict[str, Spec]:
        """Of every value."""
        specs = dict(self.inputs)
        for node in walk(self.nodes):
            specs.update(node.values())
            if node.loop:
                specs.update({f"{node.id}/{name}": node.outputs[name] for name in node.arguments})
                specs[f"{node.id}/index"] = node.outputs["iterations"]
        return specs

    def rewritten(self, rule: Callable[[Node], Node]) -> "Graph":
        """With `rule` applied to every node, and to a loop after the nodes inside it."""
        return replace(self, nodes=_rewritten(self.nodes, rule))


def walk(nodes: list[Node]) -> Iterator[Node]:
    """Every node, and after a loop the nodes inside it."""
    for node in nodes:
        yield node
        if node.loop:
            yield from walk(node.loop.nodes)


def with_body(node: Node, change: Callable[[Loop], list[Node]]) -> Node:
    """A loop with other nodes inside it. Any other node stays as it is."""
    return replace(node, loop=replace(node.loop, nodes=change(node.loop))) if node.loop else node


def _rewritten(nodes: list[Node], rule: Callable[[Node], Node]) -> list[Node]:
    return [rule(with_body(node, lambda loop: _rewritten(loop.nodes, rule))) for node in nodes]
