"""Lets `var` and `std` take in the chain before them, as two reductions that fuse."""

import math
from collections.abc import Iterator
from dataclasses import replace

from teleflop.arrays import DType, Spec
from teleflop.graph.nodes import Argument, Graph, Node, walk, with_body
from teleflop.graph.passes.steps import can_fuse, is_free, readers_of
from teleflop.ops.arrays.program import translate

_SPREADS = {"var": "x / {}", "std": "sqrt(x / {})"}
_LEAST = 2**16  # elements, for which the copy costs more than a launch
_NARROW, _WIDE = (DType.FLOAT16, DType.FLOAT32), DType.FLOAT64


def split_variances(graph: Graph) -> Graph:
    """Only of narrow floats: in double precision, they need no scaling and no corrected mean."""
    if not any(node.op in _SPREADS for node in walk(graph.nodes)):
        return graph
    specs, readers = graph.specs(), readers_of(graph)

    def split(nodes: list[Node]) -> Iterator[Node]:
        chains = {f"{n.id}.result" for n in nodes if can_fuse(n, specs) and not is_free(n)}
        for node in nodes:
            if node.op in _SPREADS and (x := node.arguments["x"].value) in chains:
                spec = specs[x]
                if spec.dtype in _NARROW and spec.size >= _LEAST and len(readers[x]) == 1:
                    yield from _two_passes(node, spec)
                    continue
            yield with_body(node, lambda loop: list(split(loop.nodes)))

    return replace(graph, nodes=list(split(graph.nodes)))


def _two_passes(node: Node, x: Spec) -> Iterator[Node]:
    axes, result, given = node.options["axes"], node.outputs["result"], node.arguments["x"]
    kept = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    divisor = max(0, math.prod(x.shape[axis] for axis in axes) - node.options["ddof"])

    def wide(name: str) -> Argument:
        return Argument(f"{node.id}:{name}.result", _WIDE)

    def reduction(op: str, of: Argument, spec: Spec, *, keepdims: bool) -> Node:
        options = {"axes": axes, "keepdims": keepdims} | ({"method": "fast"} if op == "sum" else {})
        return Node(f"{node.id}:{op}", op, {"x": of}, options, {"result": spec}, covers=node.steps)

    def expression(name: str, text: str, spec: Spec, **args: Argument) -> Node:
        program = translate(text, {key: each.dtype for key, each in args.items()}, spec.dtype)
        options = {"expr": program.code, "constants": program.constants, "names": program.inputs}
        arguments = {f"args.{key}": each for key, each in args.items()}
        return Node(name, "elementwise", arguments, options, {"result": spec}, covers=node.steps)

    squares, sums = Spec(_WIDE, x.shape), Spec(_WIDE, result.shape)
    yield reduction("mean", replace(given, dtype=_WIDE), Spec(_WIDE, kept), keepdims=True)
    yield expression(f"{node.id}:squares", "(x - m) ** 2", squares, x=given, m=wide("mean"))
    yield reduction("sum", wide("squares"), sums, keepdims=node.options["keepdims"])
    yield expression(node.id, _SPREADS[node.op].format(divisor), result, x=wide("sum"))
