"""Runs fused kernels and replayed loops on the GPU, for compute-sanitizer to watch."""

import cupy
import numpy as np

from support.graphs import RandomGraph
from support.local import run_steps
from teleflop.graph import Pipeline
from teleflop_worker.backends.cuda.backend import CudaBackend
from workloads import WORKLOADS

backend = CudaBackend()
cupy.cuda.set_allocator(None)  # A pool would hide an access past the end of an array.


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
