"""Has the arithmetic of untyped integers checked, so that it is exact or fails.

An int64 is untyped if it comes from nothing but numbers written without a dtype, a loop's counters
and bools. Once an integer with a dtype has gone into it, it may wrap around, as in NumPy.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from teleflop.arrays import DType
from teleflop.graph.nodes import Graph, Node, walk
from teleflop.ops.arrays.functions import FUNCTIONS
from teleflop.ops.arrays.program import CHECKED, CONSTANT_BYTES, instructions

_LIMIT = 2**63
_TYPED = ""  # As a source: no value has this name, so it is never untyped.


class _Term(NamedTuple):
    sources: frozenset[str]
    """It is untyped if all of these values are."""
    bound: int = _LIMIT


def check_untyped_integers(graph: Graph) -> Graph:
    """Rewrite the code of each expression in which an untyped integer could overflow."""
    nodes = list(walk(graph.nodes))
    if not any(map(_has_int64_code, nodes)):
        return graph
    sources = dict(pair for node in nodes for pair in _sources(node))
    untyped = _untyped(sources | dict.fromkeys(graph.untyped, frozenset()))
    bounds = {f"{node.id}/index": node.loop.times for node in nodes if node.loop}

    def checked(node: Node) -> Node:
        if not _has_int64_code(node):
            return node
        words = node.options["expr"].split()
        for position, (name, term) in enumerate(_terms(node, bounds)):
            can_wrap = name in FUNCTIONS and FUNCTIONS[name].can_wrap
            if can_wrap and term.bound >= _LIMIT and term.sources <= untyped:
                words[position] = CHECKED + words[position]
            bounds[f"{node.id}.result"] = term.bound
        return replace(node, options=node.options | {"expr": " ".join(words)})

    return graph.rewritten(checked)


def _has_int64_code(node: Node) -> bool:
    return node.op == "elementwise" and f":{DType.INT64}" in node.options["expr"]


def _sources(node: Node) -> Iterator[tuple[str, frozenset[str]]]:
    """Each value of a node that may be untyped, and the values that decide it."""
    if loop := node.loop:
        yield from ((name, frozenset()) for name in (f"{node.id}/index", f"{node.id}.iterations"))
        for name, start in node.arguments.items():
            ends = frozenset([start.value, loop.next.get(name, start).value])
            yield from ((f"{node.id}{mark}{name}", ends) for mark in "/.")
        for name, collected in loop.collect.items():
            yield f"{node.id}.{name}", frozenset([collected.value])
    elif (result := node.outputs.get("result")) and result.dtype is DType.INT64:
        if node.op == "elementwise":
            *_, (_, last) = _terms(node, {})
            yield f"{node.id}.result", last.sources
        elif "dtype" not in node.options:  # It rearranges or reduces these, and keeps their kind.
            names = ("x", "value") if node.op in ("assign", "scatter") else ("x", "arrays.")
            data = [a.value for n, a in node.arguments.items() if n.startswith(names)]
            yield f"{node.id}.result", frozenset(data or [_TYPED])


def _untyped(sources: dict[str, frozenset[str]]) -> set[str]:
    """The values that nothing typed reaches, even by way of a loop's next pass."""
    users = defaultdict(list)
    for value, own in sources.items():
        for source in own:
            users[source].append(value)
    untyped, typed = set(sources), [value for value in users if value not in sources]
    while typed:
        reached = users.pop(typed.pop(), [])
        untyped.difference_update(reached)
        typed += reached
    return untyped


def _terms(node: Node, bounds: dict[str, int]) -> Iterator[tuple[str, _Term]]:
    """Each operation of an expression, and what is known of its value."""
    packed = np.frombuffer(bytes.fromhex(node.options["constants"]), np.int64)
    constants = iter(packed[:: CONSTANT_BYTES // packed.itemsize].tolist())
    stack: list[_Term] = []
    for name, dtype in instructions(node.options["expr"]):
        if name == "constant":
            term = _Term(frozenset(), abs(next(constants)))
        elif name == "cast":
            term = stack.pop()
        elif function := FUNCTIONS.get(name):
            sources, sizes = zip(*stack[-function.arity :], strict=True)
            del stack[-function.arity :]
            bound = function.bound(sizes) if function.bound else _LIMIT
            term = _Term(frozenset().union(*sources), min(bound, _LIMIT))
        else:
            operand = node.options["names"][int(name.removeprefix("input"))]
            value = node.arguments[f"args.{operand}"].value
            term = _Term(frozenset([value]), bounds.get(value, _LIMIT))
        if dtype is not DType.INT64:
            term = _Term(frozenset(), 1) if dtype is DType.BOOL else _Term(frozenset([_TYPED]))
        stack.append(term)
        yield name, term
