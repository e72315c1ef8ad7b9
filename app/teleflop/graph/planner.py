"""From a request to a plan: shape inference, and then the passes."""

import contextlib
import gc
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from teleflop.arrays import Spec
from teleflop.graph.builder import Constant
from teleflop.graph.estimates import estimate
from teleflop.graph.inference import infer
from teleflop.graph.nodes import Graph
from teleflop.graph.passes import passes
from teleflop.graph.passes.memory import least_bytes, peak_bytes
from teleflop.graph.pipeline import Pipeline
from teleflop.graph.plan import Plan, Planned

if TYPE_CHECKING:  # The client plans too, and has no settings.
    from teleflop.settings import Limits


def make_plan(
    pipeline: Pipeline,
    stored: Mapping[str, Spec],
    limits: "Limits | None" = None,
    *,
    optimize: bool = True,
) -> Planned:
    with _without_collections():
        graph, constants = infer(pipeline, stored, limits)
        plan = lower(graph, constants, limits, optimize=optimize)
    return Planned.of(plan, list(stored), [constant.pieces for constant in constants])


def lower(
    graph: Graph, constants: Sequence[Constant], limits: "Limits | None", *, optimize: bool
) -> Plan:
    """Run the passes, and keep what a worker needs."""
    optimize = optimize and (len(graph.nodes) > 1 or bool(graph.nodes[0].loop))
    for each in passes(optimize=optimize):
        graph = each(graph)
    inputs = [name for name in graph.inputs if name.startswith("$")]
    layouts = [constant.layout for constant in constants]
    peak, least = (None, None) if graph.may_grow else (peak_bytes(graph), least_bytes(graph))
    limit = int(limits.max_array_bytes) if limits and graph.may_grow else None
    return Plan(
        graph.nodes, inputs, layouts, graph.outputs, peak, limit, optimize, estimate(graph), least
    )


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Python's collector would walk a long graph again and again, and find next to nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
