"""Passes that spare the copies which views, assignments and reshapes would make."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from teleflop.arrays import Shape, Spec
from teleflop.graph.fusion import placement
from teleflop.graph.nodes import Argument, Graph, Node, walk, with_body
from teleflop.graph.passes.steps import can_fuse, long_axes, readers_of, region

_LOOK_BACK = 16  # assignments before a view, or steps before a reshape

_Box = list[range]
"""The ascending indices on each axis."""


class _Write(NamedTuple):
    node: Node
    box: _Box
    first: Argument
    """The array before this assignment and all those that lead to it..."""
    hull: _Box
    """...and a box around all that they have written."""


def forward_assignments(graph: Graph) -> Graph:
    """A view of what was just assigned reads that value, and one of the rest the older array.

    Then only the next assignment reads each state of the array, and they all fuse.
    """
    if not any(node.op == "assign" for node in walk(graph.nodes)):
        return graph
    specs, writes = graph.specs(), dict[str, _Write]()

    def forwarded(node: Node) -> Node:
        if node.op not in ("view", "assign") or 0 in node.options["shape"]:
            return node
        x, box = node.arguments["x"], _box(node)
        if node.op == "assign":
            _, _, first, hull = writes.get(x.value) or _Write(node, box, x, box)
            pairs = zip(box, hull, strict=True)
            hull = [range(min(a[0], b[0]), max(a[-1], b[-1]) + 1) for a, b in pairs]
            writes[f"{node.id}.result"] = _Write(node, box, first, hull)
            return node
        for _ in range(_LOOK_BACK):
            if not (write := writes.get(x.value)):
                break
            if _are_apart(box, write.hull):
                return replace(node, arguments={"x": write.first})
            if all(map(_is_part, box, write.box)):
                return _of_value(node, write.node, specs)
            if not _are_apart(box, write.box):
                break
            x = write.node.arguments["x"]
        return node

    return graph.rewritten(forwarded)


def _box(node: Node) -> _Box:
    places = placement(node.options["shape"], region(node))
    return [range(start, start + step * count, step) for start, step, count in places]


def _are_apart(first: _Box, second: _Box) -> bool:
    return any(a[-1] < b[0] or b[-1] < a[0] for a, b in zip(first, second, strict=True))


def _is_part(a: range, b: range) -> bool:
    return all(i in b for i in (*a[:2], a[-1]))


def _of_value(view: Node, assign: Node, specs: Mapping[str, Spec]) -> Node:
    value = assign.arguments["value"]
    own, rank = specs[value.value].shape, len(assign.options["shape"])
    options = {name: [0] * len(own) for name in ("axes", "start", "step")}
    for (axis, start, step), (at, first, by) in zip(region(view), region(assign), strict=True):
        if by and (k := at - rank + len(own)) >= 0 and own[k] > 1:
            options["axes"][k], options["step"][k] = axis, step // by
            options["start"][k] = (start - first) // by
    return replace(view, arguments={"x": value}, options=view.options | options)


def recognise_views(graph: Graph) -> Graph:
    """A view becomes a reshape or a transposition, which are free, or a slice, for rolls."""
    specs = graph.specs()

    def recognised(node: Node) -> Node:
        if node.op != "view" or not (result := node.outputs["result"]).size:
            return node
        x, axes, shape = specs[node.arguments["x"].value], region(node), result.shape
        cut = [
            k for k, (axis, _, step) in enumerate(axes) if _count(shape, axis, step) != x.shape[k]
        ]
        order = [axis for axis, _, step in axes if step]
        if not cut and result.size == x.size and all(step >= 0 for _, _, step in axes):
            if order == sorted(order):
                return replace(node, op="reshape", options={"shape": list(shape)})
            if len(shape) == len(x.shape):
                sources = {axis: k for k, (axis, _, step) in enumerate(axes) if step}
                ones = (k for k, n in enumerate(x.shape) if n == 1)
                order = [sources[a] if a in sources else next(ones) for a in range(len(shape))]
                return replace(node, op="transpose", options={"axes": order})
        if len(cut) == 1 and len(shape) == len(axes):
            moving = [(k, 1) if n > 1 else (0, 0) for k, n in enumerate(shape)]
            if moving == [(axis, step) for axis, _, step in axes]:
                axis, start = cut[0], axes[cut[0]][1]
                options = {"axis": axis, "start": start, "stop": start + shape[axis], "step": 1}
                return replace(node, op="slice", options=options)
        return node

    return graph.rewritten(recognised)


def _count(shape: Shape, axis: int, step: int) -> int:
    return shape[axis] if step else 1


def hoist_reshapes(graph: Graph) -> Graph:
    """A reshape that splits or merges axes moves from the end of a chain to its stored operands.

    There it is free, and the chain can fuse with what follows.
    """
    if not any(node.op == "reshape" for node in walk(graph.nodes)):
        return graph
    specs, readers = graph.specs(), readers_of(graph)

    def hoisted(nodes: list[Node]) -> list[Node]:
        makers = {f"{node.id}.result": node for node in nodes if can_fuse(node, specs)}
        moved: dict[str, Node] = {}

        def chain(value: str, depth: int) -> Iterator[str | None]:
            """The values that would take the new shape, with None for one that cannot."""
            if (node := makers.get(value)) is None:
                return
            operands = {a.value for a in node.arguments.values() if specs[a.value].shape}
            is_alike = all(specs[each].shape == specs[value].shape for each in operands)
            is_plain = node.op in ("elementwise", "cast", "full") and len(readers[value]) == 1
            if not (is_alike and is_plain and depth):
                yield None
                return
            yield value
            for each in operands:
                yield from chain(each, depth - 1)

        for node in (node for node in nodes if node.op == "reshape"):
            x, after = node.arguments["x"].value, readers[f"{node.id}.result"]
            is_in_the_way = long_axes(specs[x]) != long_axes(node.outputs["result"])
            if is_in_the_way and all(each and can_fuse(each, specs) for each in after):
                values = list(chain(x, _LOOK_BACK))
                moved |= {} if None in values else dict.fromkeys(map(str, values), node)

        def reshaped(node: Node) -> Iterator[Node]:
            if not (reshape := moved.get(f"{node.id}.result")):
                yield with_body(node, lambda loop: hoisted(loop.nodes))
                return
            shape, names = reshape.outputs["result"].shape, dict[str, str]()
            for each in node.arguments.values():
                if specs[each.value].shape and each.value not in moved and each.value not in names:
                    spec, name = specs[each.value], f"{node.id}:{len(names)}"
                    names[each.value] = f"{name}.result"
                    x, result = Argument(each.value, spec.dtype), replace(spec, shape=shape)
                    yield Node(
                        name,
                        "reshape",
                        {"x": x},
                        reshape.options,
                        {"result": result},
                        covers=reshape.steps,
                    )
            options = node.options | (reshape.options if node.op == "full" else {})
            result = replace(node.outputs["result"], shape=shape)
            yield replace(node.reading(names), options=options, outputs={"result": result})

        return [each for node in nodes for each in reshaped(node)]

    return replace(graph, nodes=hoisted(graph.nodes))
