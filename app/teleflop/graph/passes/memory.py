"""When each value of a graph can be freed, and how much memory that leaves at the peak."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from teleflop.arrays import Spec
from teleflop.graph.nodes import Graph, Loop, Node, with_body


def free_after_last_use(graph: Graph) -> Graph:
    """Fill in each node's `frees`, and drop the inputs that nothing reads."""
    nodes = _with_frees(graph.nodes, graph.outputs.values(), graph.inputs)
    freed = {value for node in nodes for value in node.frees}
    return replace(graph, nodes=nodes, inputs={n: s for n, s in graph.inputs.items() if n in freed})


def peak_bytes(graph: Graph) -> int:
    """Of a graph whose `frees` are filled in."""
    inputs = sum(spec.nbytes for spec in graph.inputs.values())
    return inputs + _rise(graph.nodes, graph.specs())


def _with_frees(nodes: list[Node], kept: Iterable[str], inputs: Iterable[str] = ()) -> list[Node]:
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
    return _with_frees(loop.nodes, (each.value for each in loop.results()))


def _rise(nodes: list[Node], specs: Mapping[str, Spec]) -> int:
    """The most memory that the nodes hold beyond what was held before them."""
    live = peak = 0
    for node in nodes:
        live += sum(spec.nbytes for spec in node.outputs.values())
        peak = max(peak, live + (_rise(node.loop.nodes, specs) if node.loop else node.scratch))
        live -= sum(specs[value].nbytes for value in node.frees)
    return peak
