"""Random pipelines give the same bits whether or not they are optimised, and what NumPy gives."""

import json

import numpy as np
import pytest

from support.graphs import RandomGraph
from support.interpreter import assert_same_bits, interpret
from support.local import run_steps
from teleflop.graph import Pipeline

CASES = 120
_STRIDE = 41  # A prime, since the remainders of a seed choose the kind of graph.


def run(backend, graph, **options):
    steps = Pipeline.parse({"steps": graph.steps}, 1000).steps
    return run_steps(backend, steps, graph.stored, graph.outputs, **options)


def assert_within_bound(actual, step, values, label):
    """A function errs by a few units in the last place. A sum is a tree in double precision."""
    (_, name), (op, fields) = step.items()
    expected = values[name]
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    info, lost = np.finfo(expected.dtype), 0
    if op != "elementwise":
        x = values[fields["x"]]
        sizes = np.nan_to_num(abs(x.astype(np.clongdouble)), posinf=0)
        additions = x.size // max(1, expected.size)
        lost = 2.0**-52 * additions * interpret([step], {fields["x"]: sizes})[name]
    for part in (np.real, np.imag):
        ours, theirs = (part(each).astype(np.longdouble) for each in (actual, expected))
        with np.errstate(invalid="ignore"):
            bound = 4 * (info.eps * abs(theirs) + info.smallest_subnormal) + lost
            is_near = np.isfinite(theirs) & (abs(ours - theirs) <= bound)
        assert (is_near | (ours == theirs) | np.isnan(ours) & np.isnan(theirs)).all(), label


def assert_as_numpy(graph, stored, outputs, label):
    values = stored | interpret(graph.steps, stored)
    for ref, actual in outputs.items():
        if ref in graph.rounded:
            assert_within_bound(actual, graph.rounded[ref], values, f"{ref} of {label}")
        else:
            assert_same_bits(actual, values[ref], f"{ref} of {label}, beside NumPy")


def check(backend, seed):
    graph = RandomGraph(seed)
    plain, optimised = (run(backend, graph, optimize=each) for each in (False, True))
    again = run(backend, graph, optimize=True, poison=0x5A)
    for ref in graph.outputs:
        assert_same_bits(again[ref], optimised[ref], f"{ref} of graph {seed}, run again")
        if ref not in graph.rounded or "elementwise" in graph.rounded[ref]:
            assert_same_bits(optimised[ref], plain[ref], f"{ref} of graph {seed}, optimised")
    if graph.is_defined:
        assert_as_numpy(graph, graph.stored, plain, f"graph {seed} as written")
        assert_as_numpy(graph, graph.stored, optimised, f"graph {seed} optimised")


@pytest.mark.parametrize("case", range(CASES))
def test_optimising_changes_no_elementwise_bit(backend, device, long, case):
    """A GPU compiles each graph's kernels, so it takes fewer."""
    graphs = (1 if device == "cuda" else 3) * (10 if long else 1)
    for seed in range(case * _STRIDE, case * _STRIDE + graphs):
        check(backend, seed)


@pytest.mark.parametrize("seed", [0, 1, 2, 6, 9, 12, 18, 21])
def test_a_plan_that_comes_again_reads_its_new_inputs(api, client, seed):
    """A GPU replays it. The outputs are fetched last, so that none may have been overwritten."""
    graph, jobs = RandomGraph(seed), []
    for _ in range(4):
        stored = graph.new_inputs()
        body = json.dumps({"steps": graph.steps, "outputs": graph.outputs})
        for ref, array in stored.items():
            body = body.replace(f'"{ref}"', f'"{client.upload(array).ref}"')
        jobs.append((stored, api.request("POST", "/v1/jobs?wait=60", body).json()))
    for turn, (stored, job) in enumerate(jobs):
        assert job.get("status") == "succeeded", job
        outputs = {ref: api.load(array) for ref, array in job["outputs"].items()}
        assert_as_numpy(graph, stored, outputs, f"run {turn}")
