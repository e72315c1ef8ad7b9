"""Lets an update write into its operand, where nobody could tell."""

from dataclasses import replace

from teleflop.graph.nodes import FUSED, Graph, Node, walk, with_body
from teleflop.graph.passes.steps import readers_of

_UPDATES = ("assign", "scatter")
_COPYING = (*_UPDATES, FUSED, "elementwise", "full", "view", "slice", "take", "gather")
"""Their results are new memory, and they keep no hold on their operands."""


def update_in_place(graph: Graph) -> Graph:
    """Of a graph whose `frees` are filled in. No input or state of a loop is written."""
    if not any(node.op in _UPDATES for node in walk(graph.nodes)):
        return graph
    readers = readers_of(graph)

    def marked(nodes: list[Node]) -> list[Node]:
        owned = {value for node in nodes if node.op in _COPYING for value in node.values()}

        def can_overwrite(node: Node) -> bool:
            x, given = node.arguments["x"].value, [each.value for each in node.uses()]
            is_last = x in owned and x in node.frees and given.count(x) == 1
            return is_last and all(each and each.op in _COPYING for each in readers[x])

        return [
            replace(node, options=node.options | {"in_place": True})
            if node.op in _UPDATES and can_overwrite(node)
            else with_body(node, lambda loop: marked(loop.nodes))
            for node in nodes
        ]

    return replace(graph, nodes=marked(graph.nodes))
