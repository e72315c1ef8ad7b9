"""The operators of sparse matrices, as ops. Arrays and a pipeline's lazy arrays share them."""

from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy as np

from teleflop.client._scipy import is_sparse
from teleflop.errors import UnsupportedDtype

Apply = Callable[..., Any]
"""Gives the result of an op, from its name and its fields."""


def operate(ufunc: str, operands: Sequence[Any], apply: Apply) -> Any:
    """One operand at least is sparse. Each is a number of Python's, or has a shape."""
    match ufunc, *map(_role, operands):
        case "matmul", "sparse", "sparse" | "dense":
            return apply("sparse_matmul", a=operands[0], b=operands[1])
        case "matmul", "dense", "sparse":
            return apply("sparse_matmul", a=operands[1], b=operands[0].T, trans="transpose").T
        case "add" | "subtract", "sparse", "sparse":
            beta = 1 if ufunc == "add" else -1
            return apply("sparse_add", a=operands[0], b=operands[1], beta=beta)
        case "multiply", "sparse", "scalar":
            return _scaled(operands[0], operands[1], apply)
        case "multiply", "scalar", "sparse":
            return _scaled(operands[1], operands[0], apply)
        case "divide", "sparse", "scalar":
            return _scaled(operands[0], 1 / operands[1], apply)
        case "negative", "sparse":
            return _scaled(operands[0], -1, apply)
    raise needs_dense(f"{ufunc}({', '.join(map(_role, operands))})")


def needs_dense(what: str) -> UnsupportedDtype:
    return UnsupportedDtype(
        f"{what} does not take a sparse matrix, which has only @, T, diagonal(), multiples, and "
        "sums with another. Convert it with toarray(), which is the op sparse_to_dense."
    )


def _role(operand: Any) -> str:
    if is_sparse(operand):
        return "sparse"
    return "scalar" if isinstance(operand, Number) or not operand.shape else "dense"


def _scaled(a: Any, factor: Any, apply: Apply) -> Any:
    """The other term has no entries, since zero times an infinite one is NaN."""
    nowhere, nothing = np.empty(0, np.int64), np.empty(0, a.dtype)
    zero = apply("sparse_from_coo", rows=nowhere, columns=nowhere, values=nothing, shape=a.shape)
    return apply("sparse_add", a=a, b=zero, alpha=factor)
