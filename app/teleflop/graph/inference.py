"""Shape inference: from a pipeline to a graph whose every value has a dtype and a shape."""

from collections import ChainMap
from collections.abc import Mapping
from typing import TYPE_CHECKING

from teleflop.arrays import DENSE, Spec
from teleflop.errors import (
    TeleflopError,
    TooLarge,
)
from teleflop.graph.builder import Builder, Constant, Scope
from teleflop.graph.nodes import Graph
from teleflop.graph.pipeline import MAX_ARRAYS, Pipeline
from teleflop.graph.translation import TranslatingBuilder
from teleflop.ops.quoted_indices import counting_from_one

if TYPE_CHECKING:  # The client plans too, and has no settings.
    from teleflop.settings import Limits


def infer(
    pipeline: Pipeline, stored: Mapping[str, Spec], limits: "Limits | None"
) -> tuple[Graph, list[Constant]]:
    """The graph, in which `$n` is the nth of `stored` and `#n` the nth of the constants."""
    names = {ref: f"${index}" for index, ref in enumerate(stored)}
    specs = {names[ref]: spec for ref, spec in stored.items()}
    builder = Builder(specs, limits)
    if pipeline.index_base or pipeline.matrices:
        builder = TranslatingBuilder(
            specs, limits, index_base=pipeline.index_base, matrices=pipeline.matrices
        )
    scope: Scope = ChainMap({}, dict(names))
    try:
        nodes = builder.nodes(pipeline.steps, scope, "")
    except TeleflopError as error:
        if pipeline.index_base:
            error.detail = counting_from_one(error.detail)
        raise
    outputs = builder.last_outputs
    if pipeline.outputs is not None:
        outputs = {ref: builder.step_output(ref, scope, "outputs") for ref in pipeline.outputs}
    if len(outputs) > MAX_ARRAYS:
        raise TooLarge(f"A job has at most {MAX_ARRAYS} outputs. Name them.", field="outputs")
    given = [*names.values(), *(f"#{index}" for index in range(len(builder.constants)))]
    inputs = {name: builder.specs[name] for name in given}
    scalars = {
        f"#{index}": b"".join(pieces)
        for index, (layout, pieces, source) in enumerate(builder.constants)
        if layout.kind is DENSE and not layout.shape and not source.values.shape
    }
    graph = Graph(nodes, inputs, outputs, frozenset(builder.untyped), builder.may_grow, scalars)
    return graph, builder.constants
