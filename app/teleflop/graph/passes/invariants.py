"""Moves out of a loop the steps that would give the same in every pass."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from teleflop.arrays import Spec
from teleflop.graph.nodes import Graph, Loop, Node, walk, with_body
from teleflop.graph.passes.steps import can_fuse
from teleflop.ops import CATALOGUE

_MOVES = ("reshape", "transpose", "slice", "pad", "concatenate", "full", "arange")


def hoist_invariants(graph: Graph) -> Graph:
    return replace(graph, nodes=list(_hoisted(graph.nodes, graph.specs())))


def _hoisted(nodes: list[Node], specs: Mapping[str, Spec]) -> Iterator[Node]:
    for node in nodes:
        if node.loop and node.loop.times:
            node = _without_fixed_state(node, node.loop)
            node = with_body(node, lambda loop: list(_hoisted(loop.nodes, specs)))
            assert node.loop
            moved = _invariants(node, node.loop, specs)
            yield from (inner for inner in node.loop.nodes if inner.id in moved)
            staying = [inner for inner in node.loop.nodes if inner.id not in moved]
            node = replace(node, loop=replace(node.loop, nodes=staying))
        yield node


def _without_fixed_state(node: Node, loop: Loop) -> Node:
    """A pass reads the start of a state that has no `next`."""
    fixed = {f"{node.id}/{k}": a.value for k, a in node.arguments.items() if k not in loop.next}
    if not fixed:
        return node

    def rewritten(each: Node) -> Node:
        return with_body(each, lambda inner: list(map(rewritten, inner.nodes))).reading(fixed)

    return rewritten(node)


def _invariants(node: Node, loop: Loop, specs: Mapping[str, Spec]) -> set[str]:
    """The ids of the nodes that are better run before the loop."""
    changing = {f"{node.id}/{name}" for name in (*node.arguments, "index")}
    moved = set()
    for inner in loop.nodes:
        draws = any(not each.loop and CATALOGUE[each.op].draws for each in walk([inner]))
        if draws or any(argument.value in changing for argument in inner.uses()):
            changing.update(inner.values())
        else:
            moved.add(inner.id)
    # What a kernel can work out as it goes stays with it, rather than take memory and be read.
    stored = {argument.value for argument in loop.results()}
    for inner in reversed(loop.nodes):
        is_fusable = can_fuse(inner, specs)
        if is_fusable and stored.isdisjoint(inner.values()) and _is_light(inner, specs):
            moved.discard(inner.id)
        if inner.id in moved or not is_fusable:
            stored.update(argument.value for argument in inner.uses())
    return moved


def _is_light(node: Node, specs: Mapping[str, Spec]) -> bool:
    """Whether it only moves elements, or makes far more of them than it reads."""
    read = sum(specs[argument.value].size for argument in node.arguments.values())
    return node.op in _MOVES or node.outputs["result"].size >= max(2**24, 8 * read)
