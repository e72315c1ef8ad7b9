"""Which steps can be fused, and the terms that each of them stands for."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

from teleflop.arrays import DENSE, DType, Spec
from teleflop.graph.fusion import LOOKUP, REDUCTIONS, Term, Terms
from teleflop.graph.nodes import Graph, Node, walk
from teleflop.ops.arrays.options import replaced

_MAX_PARTS = 8  # A kernel works through every part of a concatenation, at every element.

Operands = Mapping[str, int]


def can_fuse(node: Node, specs: Mapping[str, Spec]) -> bool:
    if node.op == LOOKUP:
        return True
    if node.op not in _WRITERS or not node.is_inert(specs):
        return False
    result, given = node.outputs["result"], [specs[a.value] for a in node.arguments.values()]
    if not result.size or any(spec.kind is not DENSE for spec in (result, *given)):
        return False
    if node.op == "concatenate":
        return len(given) <= _MAX_PARTS
    if node.op == "assign" and 0 in node.options["shape"]:
        return False
    if node.op == "reshape":  # Any other is free in memory, and would cost divisions in a kernel.
        return long_axes(given[0]) == long_axes(result)
    if node.op == "dot" and (result.dtype.is_complex or given[0].shape != given[1].shape):
        return False
    is_in_order = result.dtype.is_inexact and node.options.get("method", "fast") != "fast"
    return all(spec.size for spec in given) and not is_in_order


def is_free(node: Node) -> bool:
    """Whether, by itself, it only gives another name to the memory of its operand."""
    is_same = node.op == "cast" and node.options["dtype"] == node.options["source"]
    return is_same or node.op in ("reshape", "transpose")


def readers_of(graph: Graph) -> Mapping[str, list[Node | None]]:
    """The nodes that read each value. None stands for an output of the job.

    Of the values that are made inside it, a loop reads only those that end a pass.
    """
    readers = defaultdict[str, list[Node | None]](list)
    for value in graph.outputs.values():
        readers[value].append(None)
    for node in walk(graph.nodes):
        read = {each.value for each in node.uses()}
        if loop := node.loop:
            read.difference_update(*(inner.values() for inner in walk(loop.nodes)))
            read.update(each.value for each in loop.results())
        for value in read:
            readers[value].append(node)
    return readers


def write(terms: Terms, node: Node, specs: Mapping[str, Spec], made: Mapping[str, int]) -> int:
    """Add a step's terms, and give its result. What is not among `made` becomes an input."""
    operands = {}
    for name, argument in node.arguments.items():
        if (spec := specs[argument.value]).size:
            n = made.get(argument.value)
            n = terms.input(argument.value, spec.dtype, spec.shape) if n is None else n
            operands[name] = terms.cast(n, argument.dtype)
    return _WRITERS[node.op](terms, node, operands, node.outputs["result"])


def long_axes(spec: Spec) -> list[int]:
    return [n for n in spec.shape if n != 1]


def _elementwise(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    inputs = [operands[f"args.{name}"] for name in node.options["names"]]
    return terms.expression(node.options["expr"], node.options["constants"], inputs)


def _cast(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    return terms.cast(operands["x"], result.dtype)


def _full(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    return terms.filled(operands["value"], result.shape)


def _arange(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    wide = node.arguments["start"].dtype
    i = terms.cast(terms.add(Term("iota", DType.INT64, result.shape)), wide)
    offsets = terms.apply("multiply", wide, i, operands["step"])
    return terms.cast(terms.apply("add", wide, operands["start"], offsets), result.dtype)


def _reshape(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    long = (axis for axis, n in enumerate(result.shape) if n > 1)
    axes = [(next(long), 0, 1) if n > 1 else (0, 0, 0) for n in terms.terms[operands["x"]].shape]
    return terms.view(operands["x"], result.shape, axes)


def _transpose(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    order = node.options["axes"]
    return terms.view(operands["x"], result.shape, [(order.index(a), 0, 1) for a in sorted(order)])


def _slice(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    axis, start, step = (node.options[name] for name in ("axis", "start", "step"))
    axes = [(own, 0, 1) for own in range(len(result.shape))]
    if node.options.get("keepdims", True):
        axes[axis] = (axis, start, step)
    else:
        axes.insert(axis, (0, start, 0))
    return terms.view(operands["x"], result.shape, axes)


def region(node: Node) -> list[tuple[int, int, int]]:
    """Of a view or an assignment: the axis, the start and the step for each axis of x."""
    return list(zip(*(node.options[name] for name in ("axes", "start", "step")), strict=True))


def _view(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    return terms.view(operands["x"], result.shape, region(node))


def _assign(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    return terms.assigned(operands["x"], operands["value"], node.options["shape"], region(node))


def _lookup(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    given = operands["x"], operands["indices"]
    return terms.add(Term(LOOKUP, result.dtype, result.shape, given, (node.options["axis"],)))


def _joined(terms: Terms, parts: list[int], axis: int) -> int:
    first, length = terms.terms[parts[0]], sum(terms.terms[n].shape[axis] for n in parts)
    shape = replaced(first.shape, axis, length)
    return terms.add(Term("concatenate", first.dtype, shape, tuple(parts), (axis,)))


def _concatenate(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    return _joined(terms, list(operands.values()), node.options["axis"])


def _pad(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    x, mode = operands["x"], str(node.options["mode"])
    for axis, widths in enumerate(zip(node.options["before"], node.options["after"], strict=True)):
        shape = terms.terms[x].shape
        if any(widths) and mode == "constant":
            first, last = (
                [terms.filled(operands["value"], replaced(shape, axis, n))] if n else []
                for n in widths
            )
            x = _joined(terms, [*first, x, *last], axis)
        else:
            x = terms.padded(x, mode, axis, *widths)
    return x


def _reduction(op: str, terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    axes = node.options["axes"] if "axes" in node.options else [node.options["axis"]]
    return terms.add(Term(op, result.dtype, result.shape, (operands["x"],), tuple(axes)))


def _dot(terms: Terms, node: Node, operands: Operands, result: Spec) -> int:
    products = terms.apply("multiply", result.dtype, operands["x"], operands["y"])
    axes = tuple(range(len(terms.terms[products].shape)))
    return terms.add(Term("sum", result.dtype, (), (products,), axes))


def reduced_length(terms: Terms, term: Term) -> int:
    """How many elements go into each of a term's own."""
    shape = terms.terms[term.operands[0]].shape if term.op in REDUCTIONS else None
    return math.prod(shape[axis] for axis in term.numbers) if shape else 1


_WRITERS: dict[str, Callable[[Terms, Node, Operands, Spec], int]] = {
    "elementwise": _elementwise,
    "cast": _cast,
    "full": _full,
    "arange": _arange,
    "reshape": _reshape,
    "transpose": _transpose,
    "slice": _slice,
    "view": _view,
    "assign": _assign,
    LOOKUP: _lookup,
    "concatenate": _concatenate,
    "pad": _pad,
    "dot": _dot,
    **{op: partial(_reduction, op) for op in REDUCTIONS},
}
