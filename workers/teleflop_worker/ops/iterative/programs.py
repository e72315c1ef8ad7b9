"""Runs a traced function: fused by the planner's own pass, once for each size and dtype."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from teleflop.arrays import DType, Spec
from teleflop.graph import Node
from teleflop.graph.fusion import REDUCTIONS
from teleflop.graph.passes.fuse import fused
from teleflop.graph.passes.memory import with_frees
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.iterative.tracing import Function, Operator, traced

Values = Mapping[str, Any]
"""By name: Operators, arrays, and NumPy's scalars."""

_Call = Callable[[dict[str, Any], bool], None]


class Program:
    def __init__(self, backend: Backend, function: Function, specs: Mapping[str, Spec]) -> None:
        trace = traced(function, specs)
        self._backend, self._results = backend, trace.outputs
        kept = trace.outputs.values()
        self.nodes = with_frees(fused(trace.nodes, kept, trace.specs, in_loop=True), kept)
        self.outputs = {name: trace.specs[value] for name, value in trace.outputs.items()}
        last_uses = {a.value: n for n, node in enumerate(self.nodes) for a in node.uses()}
        self.inputs = {name: spec for name, spec in specs.items() if name in last_uses}
        vectors = {value: name for name, value in trace.outputs.items() if trace.specs[value].shape}
        self._calls = [
            self._bind(
                node, {v: name for v, name in vectors.items() if last_uses.get(name, n + 1) <= n}
            )
            for n, node in enumerate(self.nodes)
        ]

    def __call__(self, inputs: Values, *, in_place: bool = False) -> dict[str, Array]:
        """What the function assigns. `in_place` lets a vector overwrite the input of its name."""
        values = dict(inputs)
        for call, node in zip(self._calls, self.nodes, strict=True):
            call(values, in_place)
            for name in node.frees:
                del values[name]
        return {name: values[value] for name, value in self._results.items()}

    def _bind(self, node: Node, spent: Mapping[str, str]) -> _Call:
        """`spent` names, for some values, an input that no later node reads."""
        inputs, outputs = [each.value for each in node.uses()], list(node.values())
        if not (fusion := node.fusion):

            def multiply(values: dict[str, Any], in_place: bool) -> None:
                values[outputs[0]] = values[inputs[0]].apply(values[inputs[1]])

            return multiply

        kernel, constants = self._backend.arrays.compile(fusion), node.options["constants"]
        # A very short vector is summed by every thread, which then reads all of its elements.
        is_local = sum(term.op in REDUCTIONS for term in fusion.terms) == len(set(fusion.reduced))
        targets = {n: spent[name] for n, name in enumerate(outputs) if is_local and name in spent}

        def launch(values: dict[str, Any], in_place: bool) -> None:
            into = {n: values[name] for n, name in targets.items() if in_place}
            made = kernel([values[name] for name in inputs], constants, into=into)
            values.update(zip(outputs, made, strict=True))

        return launch


def program(backend: Backend, function: Function, inputs: Values) -> Program:
    kinds = [(n, None if isinstance(x, Operator) else x.dtype, x.shape) for n, x in inputs.items()]
    return _program(backend, function, *kinds)


def compute(backend: Backend, function: Function, inputs: Values) -> dict[str, Array]:
    """What the function assigns. No input is empty."""
    return program(backend, function, inputs)(inputs)


@lru_cache(maxsize=256)
def _program(backend: Backend, function: Function, *kinds: Any) -> Program:
    specs = {n: Spec(DType.BOOL if t is None else DType.of(t), shape) for n, t, shape in kinds}
    return Program(backend, function, specs)
