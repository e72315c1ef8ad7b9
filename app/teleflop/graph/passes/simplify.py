"""Passes that leave less to do: known scalars, rolls, repeated steps and dead ones."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from teleflop.arrays import DENSE
from teleflop.graph.nodes import Argument, Graph, Node, walk, with_body


def propagate_constants(graph: Graph) -> Graph:
    """Equal scalars become one, and to take a known index becomes a slice, which cannot fail."""
    specs, firsts = graph.specs(), dict[Hashable, str]()
    same = {n: firsts.setdefault((specs[n].dtype, raw), n) for n, raw in graph.scalars.items()}

    def known(node: Node) -> Node:
        if node.op == "gather" and "indices.1" not in node.arguments:
            given = {"x": node.arguments["x"], "indices": node.arguments["indices.0"]}
            node = replace(node, op="take", arguments=given)
        if node.op == "take" and (indices := node.arguments["indices"]).value in graph.scalars:
            x, axis = node.arguments["x"], node.options["axis"]
            index = np.frombuffer(graph.scalars[indices.value], indices.dtype.numpy).item()
            start = index % specs[x.value].shape[axis]
            options = {"axis": axis, "start": start, "stop": start + 1, "step": 1}
            node = replace(
                node, op="slice", arguments={"x": x}, options=options | {"keepdims": False}
            )
        return node.reading(same)

    return graph.rewritten(known)


def recognise_rolls(graph: Graph) -> Graph:
    """An array's tail before its head is one reading of it, padded in front and cut behind."""
    specs = graph.specs()
    slices = {f"{n.id}.result": n for n in walk(graph.nodes) if n.op == "slice"}

    def rolled(node: Node) -> Node:
        parts = [slices[each.value] for each in node.arguments.values() if each.value in slices]
        if node.op != "concatenate" or not len(parts) == len(node.arguments) == 2:
            return node
        (tail, head), axis, result = parts, node.options["axis"], node.outputs["result"]
        x, length, cut = tail.arguments["x"], result.shape[axis], tail.options["start"]
        along = {"axis": axis, "step": 1}
        if (
            result.kind is not DENSE
            or head.arguments["x"] != x
            or specs[x.value] != result
            or tail.options != along | {"start": cut, "stop": length}
            or head.options != along | {"start": 0, "stop": cut}
        ):
            return node
        before = [(length - cut) * (each == axis) for each in range(len(result.shape))]
        options = {"before": before, "after": [-n for n in before], "mode": "wrap"}
        covers = [tail.id, head.id, node.id]
        return replace(node, op="pad", arguments={"x": x}, options=options, covers=covers)

    return graph.rewritten(rolled) if slices else graph


def merge_repeated_steps(graph: Graph) -> Graph:
    """Common subexpression elimination."""
    specs, same = graph.specs(), dict[str, str]()

    def merged(nodes: list[Node]) -> list[Node]:
        kept, firsts = list[Node](), dict[Hashable, Node]()
        twins = defaultdict[str, list[str]](list)
        for node in nodes:
            node = with_body(node, lambda loop: merged(loop.nodes)).reading(same)
            key = (node.op, *node.arguments.items(), repr(node.options))
            if node.is_inert(specs) and (first := firsts.setdefault(key, node)) is not node:
                same.update(zip(node.values(), first.values(), strict=True))
                twins[first.id] += node.steps
            else:
                kept.append(node)
        return [replace(n, covers=n.steps + twins[n.id]) if n.id in twins else n for n in kept]

    nodes = merged(graph.nodes)
    outputs = {name: same.get(value, value) for name, value in graph.outputs.items()}
    return replace(graph, nodes=nodes, outputs=outputs)


def drop_dead_steps(graph: Graph) -> Graph:
    """Drop the steps, state and collections that nothing needs. What can fail or warn stays."""
    specs, needs = graph.specs(), defaultdict[str, list[str]](list)
    for name, needed in _needs(graph.nodes, None):
        needs[name] += needed
    pending = [
        *graph.outputs.values(),
        *(
            f"({node.id})"
            for node in walk(graph.nodes)
            if (node.loop.until or node.warnings if node.loop else not node.is_inert(specs))
        ),
    ]
    live = set(pending)
    while pending:
        found = set(needs.pop(pending.pop(), ())) - live
        live |= found
        pending += found

    def pruned(nodes: list[Node]) -> list[Node]:
        return [pruned_loop(n) if n.loop else n for n in nodes if f"({n.id})" in live]

    def pruned_loop(node: Node) -> Node:
        assert node.loop
        state = {name for name in node.arguments if f"{node.id}/{name}" in live}
        kept = state | {"iterations"} | {n for n in node.loop.collect if f"{node.id}.{n}" in live}

        def only(named: dict[str, Argument]) -> dict[str, Argument]:
            return {name: each for name, each in named.items() if name in kept}

        loop = node.loop
        loop = replace(
            loop, nodes=pruned(loop.nodes), next=only(loop.next), collect=only(loop.collect)
        )
        outputs = {name: spec for name, spec in node.outputs.items() if name in kept}
        return replace(node, arguments=only(node.arguments), outputs=outputs, loop=loop)

    return replace(graph, nodes=pruned(graph.nodes))


def _needs(nodes: list[Node], around: str | None) -> Iterator[tuple[str, list[str]]]:
    """What each value and each node needs. A node is written as its id in parentheses."""
    for node in nodes:
        own = f"({node.id})"
        yield from ((value, [own]) for value in node.values())
        yield own, [around] if around else []
        if not (loop := node.loop):
            yield own, [argument.value for argument in node.arguments.values()]
            continue
        yield own, [loop.until.value] if loop.until else []
        for name, start in node.arguments.items():
            yield f"{node.id}.{name}", [f"{node.id}/{name}"]
            yield f"{node.id}/{name}", [start.value, loop.next.get(name, start).value]
        yield from ((f"{node.id}.{name}", [each.value]) for name, each in loop.collect.items())
        yield from _needs(loop.nodes, own)
