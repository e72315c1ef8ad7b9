"""Lets kernels read rows of a stored array by their indices, with no copy of those rows."""

from collections.abc import Iterator
from dataclasses import replace

from teleflop.graph.fusion import LOOKUP
from teleflop.graph.nodes import Graph, Node, walk, with_body
from teleflop.graph.passes.steps import can_fuse, is_free, readers_of

_LEAST_ROW, _LEAST_RESULT = 4, 2**14  # elements, for which the copy costs more than the check


def split_takes(graph: Graph) -> Graph:
    """A `take` becomes a check of its indices, which can fail, and a lookup, which can fuse."""
    if not any(node.op == "take" for node in walk(graph.nodes)):
        return graph
    specs, readers = graph.specs(), readers_of(graph)

    def gains(node: Node) -> bool:
        size, indices = node.outputs["result"].size, specs[node.arguments["indices"].value]
        after = readers[f"{node.id}.result"]
        return (
            size >= max(_LEAST_RESULT, _LEAST_ROW * indices.size)
            and bool(after)
            and all(each and can_fuse(each, specs) and not is_free(each) for each in after)
        )

    def split(nodes: list[Node]) -> Iterator[Node]:
        for node in nodes:
            if node.op == "take" and gains(node):
                yield replace(node, options=node.options | {"is_check": True}, outputs={})
                yield replace(node, op=LOOKUP, warnings={})
            else:
                yield with_body(node, lambda loop: list(split(loop.nodes)))

    return replace(graph, nodes=list(split(graph.nodes)))
