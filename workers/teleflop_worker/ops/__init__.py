"""The implementations: a function for each op of the catalogue, of the same name.

That of a pure op takes the backend, and any other the job's Context. Then come the operands and
options by name. It returns its `result`, or a dict of its outputs, and leaves its operands as they
were. A list of operands arrives as a dict, in order. Arrays never change, so an output may be a
view of an operand. The one exception is an update that the plan marks `in_place`.
"""

from collections.abc import Callable
from typing import Any

from teleflop.arrays import SPARSE
from teleflop.graph import Node
from teleflop.ops import CATALOGUE
from teleflop_worker.ops import bigint, fft, floats, modular, powers, random, sparse, trees
from teleflop_worker.ops.arrays import (
    casts,
    creation,
    elementwise,
    indexing,
    reductions,
    shaping,
    views,
)
from teleflop_worker.ops.blas import gemm, level1, level3, matmul, products, updates
from teleflop_worker.ops.eigensolvers import pairs
from teleflop_worker.ops.iterative import solvers
from teleflop_worker.ops.solvers import (
    eigenvalues,
    elimination,
    exponential,
    factorisations,
    least_squares,
    positive_definite,
)

_MODULES = (
    *(level1, products, updates, gemm, matmul, level3),
    *(elimination, positive_definite, factorisations, eigenvalues, least_squares, exponential),
    *(sparse, solvers, pairs, fft, random, floats, bigint, powers, trees, modular),
    *(elementwise, reductions, casts, shaping, views, indexing, creation),
)

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {
    name: function
    for module in _MODULES
    for name, function in vars(module).items()
    if name in CATALOGUE and callable(function)
}

_WAITING = {"sort", "argsort", "scatter", "rotg", "rotmg", "sparse_to_dense"}


def waits(node: Node) -> bool:
    """Whether a library waits for the device within this step, which then cannot be recorded."""
    if node.op not in CATALOGUE:
        return False
    is_sorted = node.options.get("method") == "sorted"
    is_sparse = any(spec.kind is SPARSE for spec in node.outputs.values())
    return CATALOGUE[node.op].can_fail or node.op in _WAITING or is_sorted or is_sparse
