"""What holds for every pass. The tests of pipelines check what each one is for."""

import copy

import pytest

from teleflop.graph import Pipeline
from teleflop.graph.inference import infer
from teleflop.graph.passes import passes

STEPS = [
    {"id": "u", "random": {"shape": [8, 1], "generator": "sobol32"}},
    {"id": "walk", "elementwise": {"expr": "x + u", "args": {"x": "x", "u": "u"}}},
    {"id": "cube", "elementwise": {"expr": "i ** 3", "args": {"i": "index"}}},
]
LOOP = {"times": 4, "state": {"x": [[0.0]] * 8}, "next": {"x": "walk"}, "steps": STEPS}


@pytest.mark.parametrize("rewrite", passes(optimize=False))
def test_a_pass_gives_a_new_graph_and_leaves_the_old_one_as_it_was(rewrite):
    graph, _ = infer(Pipeline.parse({"steps": [{"id": "l", "repeat": LOOP}]}, 10), {}, None)
    before = copy.deepcopy(graph)
    assert rewrite(graph) != before
    assert graph == before
