"""Gathers steps into kernels.

Going backwards, each step is either taken into all the kernels that read it, or stored by a kernel
of its own. Going forwards, kernels over the same shape are then joined where that spares a reading
or a launch.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from teleflop.arrays import Shape, Spec
from teleflop.graph.fusion import LOOKUP, Fusion, Index, Terms
from teleflop.graph.nodes import FUSED, Argument, Graph, Node, with_body
from teleflop.graph.passes.costs import Step, unrolled, whole
from teleflop.graph.passes.steps import can_fuse, is_free, write

_MAX_STATEMENTS = 320  # so that it compiles in a fraction of a second
_LOOK_BACK = 8
_SMALL = 2**16  # elements, which take less time than a launch
_PATCH = 8  # times smaller than its array


@dataclass(eq=False)
class _Kernel:
    shape: Shape
    axes: tuple[int, ...] | None
    """Those that it reduces."""
    steps: dict[int, Step]
    """By their positions."""
    roots: dict[str, bool]
    """The values that it may store, and whether each is reduced."""
    statements: int
    inputs: dict[str, bool] = field(default_factory=dict)
    """What it reads, and whether only at the place where it stands."""


def fuse(graph: Graph) -> Graph:
    nodes = fused(graph.nodes, graph.outputs.values(), graph.specs(), in_loop=False)
    return replace(graph, nodes=nodes)


def fused(
    nodes: list[Node], results: Iterable[str], specs: Mapping[str, Spec], *, in_loop: bool
) -> list[Node]:
    """`results` are the values that are wanted afterwards."""
    if len(nodes) == 1 and not (in_loop or nodes[0].loop):
        return nodes
    results = set(results)
    units = _joined(_partition(nodes, set(results), specs), specs)
    for unit in units:
        if isinstance(unit, Node):
            results.update(argument.value for argument in unit.uses())
        else:
            results.update(unit.inputs)

    def node_of(unit: Node | _Kernel) -> Node:
        if isinstance(unit, Node):
            return with_body(
                unit,
                lambda loop: fused(
                    loop.nodes, (each.value for each in loop.results()), specs, in_loop=True
                ),
            )
        # Alone, an op has kernels that are compiled already. A loop gains from fewer launches.
        first, *more = unit.steps.values()
        is_written = more or in_loop or first.node.op == LOOKUP
        return _written(unit, results, specs) if is_written else first.node

    return list(map(node_of, units))


def _partition(
    nodes: list[Node], stored: set[str], specs: Mapping[str, Spec]
) -> list[Node | _Kernel]:
    patches = _patches(nodes)
    fusable = [can_fuse(node, specs) and node.id not in patches for node in nodes]
    stored.update(node.arguments["x"].value for node in nodes if node.op == LOOKUP)
    stored.update(a.value for n, f in zip(nodes, fusable, strict=True) if not f for a in n.uses())
    steps: dict[int, Step] = {}
    unstored: dict[str, Step] = {}
    for position, node in enumerate(nodes):
        if fusable[position]:
            steps[position] = step = Step(node, specs, unstored)
            if not step.is_long and (value := f"{node.id}.result") not in stored:
                unstored[value] = step

    readers: defaultdict[str, dict[_Kernel, set[Index]]] = defaultdict(dict)
    units: list[Node | _Kernel] = []
    for position in reversed(range(len(nodes))):
        node, value = nodes[position], f"{nodes[position].id}.result"
        if position not in steps:
            units.append(node)
            continue
        step, walks = steps[position], False
        if value not in stored and _can_take(step, readers[value]):
            takers = readers.pop(value)
        elif is_free(node):
            stored.add(node.arguments["x"].value)
            units.append(node)
            continue
        else:
            walks = step.is_long
            shape = step.walked if walks else specs[value].shape
            kernel = _Kernel(shape, step.axes if walks else None, {}, {value: walks}, 0)
            takers = {kernel: {whole(shape)}}
            units.append(kernel)
        for kernel, indices in takers.items():
            kernel.steps[position] = step
            kernel.statements += _statements(step, indices)
            for name, found in step.reads(indices, walks=walks).items():
                readers[name].setdefault(kernel, set()).update(found)

    for name, takers in readers.items():
        for kernel, indices in takers.items():
            is_aligned = specs[name].shape == kernel.shape and indices == {whole(kernel.shape)}
            kernel.inputs[name] = is_aligned
    return units[::-1]


def _patches(nodes: list[Node]) -> set[str]:
    """Small assignments to a large array that is read between them. They do best in place."""
    if not (made := {f"{node.id}.result" for node in nodes if node.op == "assign"}):
        return set()
    uses = Counter(argument.value for node in nodes for argument in node.uses())
    return {
        node.id
        for node in nodes
        if node.op == "assign" and (x := node.arguments["x"].value) in made and uses[x] > 1
        if node.outputs["result"].size > max(_SMALL, _PATCH * math.prod(node.options["shape"]))
    }


def _can_take(step: Step, takers: Mapping[_Kernel, set[Index]]) -> bool:
    return all(
        kernel.statements + _statements(step, indices) <= _MAX_STATEMENTS
        for kernel, indices in takers.items()
    ) and step.is_worth_repeating([(k.shape, index) for k in takers for index in takers[k]])


def _statements(step: Step, indices: set[Index]) -> int:
    return step.statements * (1 if step.is_long else step.line) * sum(map(unrolled, indices))


def _joined(units: list[Node | _Kernel], specs: Mapping[str, Spec]) -> list[Node | _Kernel]:
    done: list[Node | _Kernel] = []
    for unit in units:
        host = None if isinstance(unit, Node) else _host(unit, done[-_LOOK_BACK:], specs)
        if isinstance(unit, Node) or host is None:
            done.append(unit)
            continue
        host.inputs |= {name: each for name, each in unit.inputs.items() if name not in host.roots}
        host.steps |= unit.steps
        host.roots |= unit.roots
        host.statements += unit.statements
        host.axes = unit.axes if host.axes is None else host.axes
    return done


def _host(
    kernel: _Kernel, earlier: list[Node | _Kernel], specs: Mapping[str, Spec]
) -> _Kernel | None:
    """An earlier kernel that can do this one's work as well, and gains by it."""
    for other in reversed(earlier):
        made = other.values() if isinstance(other, Node) else other.roots
        needed = kernel.inputs.keys() & made.keys()
        if (
            isinstance(other, _Kernel)
            and other.shape == kernel.shape
            and (None in (other.axes, kernel.axes) or other.axes == kernel.axes)
            and other.statements + kernel.statements <= _MAX_STATEMENTS
            and all(kernel.inputs[name] and not other.roots[name] for name in needed)
        ):
            shared = (name for name in kernel.inputs.keys() & other.inputs if specs[name].shape)
            if needed or math.prod(kernel.shape) <= _SMALL or any(shared):
                return other
        if needed:
            break
    return None


def _written(kernel: _Kernel, wanted: set[str], specs: Mapping[str, Spec]) -> Node:
    terms, made = Terms(), dict[str, int]()
    nodes = [kernel.steps[position].node for position in sorted(kernel.steps)]
    for node in nodes:
        made[f"{node.id}.result"] = write(terms, node, specs, made)
    mapped, reduced = (
        [name for name, each in kernel.roots.items() if each is kind and name in wanted]
        for kind in (False, True)
    )
    outputs, totals = (tuple(made[name] for name in names) for names in (mapped, reduced))
    inputs = ((name, specs[name]) for name in map(str, terms.inputs))
    return Node(
        nodes[-1].id,
        FUSED,
        {str(n): Argument(name, s.dtype, not s.shape) for n, (name, s) in enumerate(inputs)},
        {"constants": "".join(terms.constants)},
        {name: specs[name] for name in mapped + reduced},
        covers=list(dict.fromkeys(step for node in nodes for step in node.steps)),
        fusion=Fusion(tuple(terms.terms), kernel.shape, outputs, totals),
    )
