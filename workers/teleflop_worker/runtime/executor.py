"""Runs a plan's nodes. Intermediates stay on the device, and each is freed after its last use.

A plan is bound once into calls, because a pass of a loop may have only microseconds to spare.
"""

from collections.abc import Sequence
from itertools import groupby

from teleflop.arrays import BIG_INTEGERS, DENSE
from teleflop.errors import TeleflopError, TooLarge
from teleflop.graph import Node, Plan
from teleflop.graph.fusion import Fusion
from teleflop.ops import CATALOGUE
from teleflop.ops.op import grouped
from teleflop_worker.backends.interface import Backend
from teleflop_worker.ops import IMPLEMENTATIONS
from teleflop_worker.ops.batches import ON_BATCHES
from teleflop_worker.ops.context import Context, Frame
from teleflop_worker.runtime.arguments import Call, Scope, fetcher, host_values
from teleflop_worker.runtime.loops import BoundLoop, position_of
from teleflop_worker.runtime.stretches import LEAST_NODES, Stretch, fits_a_stretch


class BoundPlan:
    """A plan as calls. It keeps nothing of a run, so it serves any job that has the same plan."""

    def __init__(self, backend: Backend, plan: Plan) -> None:
        self._backend, self.plan = backend, plan
        self._recorder = backend.recorder if plan.is_optimised else None
        self.host_values = host_values(plan)
        specs = plan.output_specs()
        self.outputs = [(name, plan.outputs[name], spec.kind) for name, spec in specs.items()]
        """Each output's name, the name of its value, and its kind."""
        self._calls = [call for _, call in self._bind_all(plan.nodes, None)]
        self.has_loops = any(node.loop for node in plan.nodes)

    def run(self, context: Context, resumed: Sequence[Frame] = ()) -> None:
        """Replace the inputs and constants in `context.values` with the outputs.

        `resumed` are the loops that were under way, if the context is that of a checkpoint.
        """
        context.growth_limit = self.plan.growth_limit
        count, first = len(self._calls), position_of(resumed[0], self._calls) if resumed else 0
        context.step_share = 1 / (count or 1)
        for index, call in enumerate(self._calls[first:], first):
            if index > first:
                context.progress(index / count)
            if isinstance(call, BoundLoop):
                call(context, index / count, 1 / count, resumed if index == first else ())
            else:
                call(context)

    def _bind_all(self, nodes: list[Node], scope: Scope | None) -> list[tuple[bool, Call]]:
        """Each call, and whether it is pure. One call may stand for a stretch of nodes."""
        bound: list[tuple[bool, Call]] = []
        for fits, group in groupby(nodes, lambda node: self._recorder and fits_a_stretch(node)):
            members = list(group)
            calls = [self._bind(node, scope) for node in members]
            if fits and self._recorder and len(members) >= LEAST_NODES:
                bound.append((True, Stretch(self._recorder, members, calls)))
            else:
                bound += zip((node.is_pure for node in members), calls, strict=True)
        return bound

    def _bind(self, node: Node, scope: Scope | None) -> Call:
        if node.loop:
            inside = Scope(node, node.loop)
            calls = self._bind_all(node.loop.nodes, inside)
            return BoundLoop(self._backend, inside, calls, self._recorder)
        call = self._bind_fusion(node, node.fusion) if node.fusion else self._bind_op(node, scope)
        microseconds = self.plan.estimate.nodes.get(node.id)
        if not microseconds or node is self.plan.nodes[-1]:
            return call

        def paced(context: Context) -> None:
            if scope:
                context.progress()
            call(context)
            context.pace(microseconds)

        return paced

    def _bind_fusion(self, node: Node, fusion: Fusion) -> Call:
        kernel, constants = self._backend.arrays.compile(fusion), node.options["constants"]
        inputs = [argument.value for argument in node.arguments.values()]
        outputs, frees = list(node.outputs), node.frees

        def call(context: Context) -> None:
            values = context.values
            made = kernel([values[name] for name in inputs], constants)
            values.update(zip(outputs, made, strict=True))
            for key in frees:
                del values[key]

        return call

    def _bind_op(self, node: Node, scope: Scope | None) -> Call:
        backend, node_id, frees, limit = self._backend, node.id, node.frees, self.plan.growth_limit
        implementation, options = IMPLEMENTATIONS[node.op], node.options
        outputs = [
            (name, f"{node_id}.{name}", spec.kind is DENSE) for name, spec in node.outputs.items()
        ]
        # An array given twice arrives as one object, which lets a product become a square.
        firsts = {argument: name for name, argument in reversed(node.arguments.items())}
        fetchers = {first: fetcher(backend, each, scope) for each, first in firsts.items()}
        fetches = [(name, fetchers.get(name), firsts[a]) for name, a in node.arguments.items()]
        arranged = grouped({name: name for name in node.arguments})
        groups = [(name, list(each.items())) for name, each in arranged.items() if each != name]
        warnings = list(node.warnings.items())
        is_pure, contiguous = CATALOGUE[node.op].pure, backend.contiguous
        if node.op in ON_BATCHES and any(x.kind is BIG_INTEGERS for x in node.outputs.values()):
            implementation, is_pure = ON_BATCHES[node.op], False

        def call(context: Context) -> None:
            values = context.values
            context.diagnostics.step = node_id
            for warning in warnings:
                context.diagnostics.warn(*warning)
            named = options.copy()
            try:
                for name, fetch, first in fetches:
                    named[name] = fetch(context) if fetch else named[first]
                for name, members in groups:
                    named[name] = {key: named.pop(member) for key, member in members}
                made = implementation(backend if is_pure else context, **named)
            except TeleflopError as error:
                error.step = error.step or node_id or None
                raise
            for name, key, is_dense in outputs:
                value = made[name] if type(made) is dict else made
                values[key] = contiguous(value) if is_dense else value
                if limit and value.nbytes > limit:
                    raise TooLarge(
                        f"{name} has grown past the limit of {limit} bytes "
                        "(TELEFLOP_MAX_ARRAY_BYTES).",
                        step=node_id,
                    )
            for key in frees:
                del values[key]

        return call
