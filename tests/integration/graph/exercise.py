"""Runs fused kernels and replayed loops on the GPU, for compute-sanitizer to watch.

Version 2025.3 breaks down inside a conditional node: it crashes or faults with no report, on
graphs that are clean without that node and that run without the tool. So here a loop with `until`
runs step by step.
"""

import cupy
import numpy as np

from cases.iterative import SQUARE_SOLVERS, poisson
from support.graphs import RandomGraph
from support.local import run_locally, run_steps
from teleflop.graph import Pipeline
from teleflop_worker.backends.cuda.backend import CudaBackend
from teleflop_worker.backends.recorder import Unrecordable
from workloads import WORKLOADS

backend = CudaBackend()
cupy.cuda.set_allocator(None)  # A pool would hide an access past the end of an array.
record_passes = backend.recorder.record_passes


def unless_conditional(*arguments, has_until):
    if has_until:
        raise Unrecordable
    return record_passes(*arguments, has_until=has_until)


backend.recorder.record_passes = unless_conditional


def run(steps, stored, outputs):
    run_steps(backend, Pipeline.parse({"steps": steps}, 1000).steps, stored, outputs, poison=None)


for graph in map(RandomGraph, range(0, 40 * 41, 41)):
    run(graph.steps, graph.stored, graph.outputs)

for name in ("heat512", "power", "logistic", "bodies", "cg", "spectral", "kmeans", "montecarlo"):
    body, stored = WORKLOADS[name].make(small=True).as_json()
    run(body["steps"], stored, body["outputs"])

for shape in ((70_001, 3), (3, 70_001), (300, 333)):  # in several parts, along either axis
    steps = [{"id": "x", "elementwise": {"expr": "a * a", "args": {"a": "arr_a"}}}]
    steps += [{"id": f"sum{axis}", "sum": {"x": "x", "axes": [axis]}} for axis in (0, 1)]
    run(steps, {"arr_a": np.ones(shape, np.float32)}, ["sum0", "sum1"])

for name in (*SQUARE_SOLVERS, "lsmr"):
    run_locally(backend, name, {"a": poisson(7), "b": np.ones(49), "maxiter": 3}, poison=None)
