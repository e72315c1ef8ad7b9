"""Products of vectors, matrices and tensors. All that sum over an axis come down to `matmul`."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from teleflop.client.array import views
from teleflop.client.array.core import Array, arrays
from teleflop.client.array.dispatch import implements
from teleflop.client.array.ops import apply


@implements(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /, *, dtype: Any = None) -> Any:
    a, b = arrays(x1, x2)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul takes no array of shape (). Use * to multiply by a scalar.")
    if a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"The shapes {a.shape} and {b.shape} are not aligned for a product.")
    dtype = np.result_type(a.dtype, b.dtype) if dtype is None else np.dtype(dtype)
    if a.ndim > 2 >= b.ndim and not _is_transposed(a):  # One product is quicker than a batch.
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return matmul(rows, b, dtype=dtype).reshape(a.shape[:-1] + b.shape[1:])
    has_vector = 1 in (a.ndim, b.ndim)
    if dtype.kind not in "fc" or (has_vector and (a.ndim + b.ndim > 3 or dtype == np.float16)):
        return apply("matmul", a=a.astype(dtype, copy=False), b=b.astype(dtype, copy=False))
    if a.ndim == 1 < b.ndim:
        a, b = b.T, a
    (a, trans_a), (b, trans_b) = _as_stored(a, dtype), _as_stored(b, dtype)
    if not has_vector:
        return apply("gemm", a=a, b=b, trans_a=trans_a, trans_b=trans_b)
    return apply("dot", x=a, y=b) if a.ndim == 1 else apply("gemv", a=a, x=b, trans=trans_a)


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = arrays(a, b)
    if not (a.ndim and b.ndim):
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    a, b = arrays(a, b)
    return matmul(conjugated(a).reshape(-1), b.reshape(-1))


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = arrays(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@implements(np.outer)
def outer(a: Any, b: Any) -> Any:
    a, b = arrays(a, b)
    return a.reshape(a.size, 1) * b.reshape(1, b.size)


@implements(np.linalg.outer)
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    a, b = arrays(x1, x2)
    if (a.ndim, b.ndim) != (1, 1):
        raise ValueError(f"outer takes two vectors, but the shapes are {a.shape} and {b.shape}.")
    return outer(a, b)


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = arrays(a, b)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = normalize_axis_tuple(of_a, a.ndim), normalize_axis_tuple(of_b, b.ndim)
    if [a.shape[k] for k in of_a] != [b.shape[k] for k in of_b]:
        raise ValueError(
            f"The axes {of_a} of the shape {a.shape} do not match the axes {of_b} of {b.shape}."
        )
    return contract(a, b, ((), ()), (of_a, of_b))


def contract(
    a: Array, b: Array, batch: tuple[Sequence[int], ...], summed: tuple[Sequence[int], ...]
) -> Any:
    """Each of the pairs has axes of a, and those of b that go with them.

    The result has the batch axes, then the others of a, and then those of b.
    """
    rows, columns = (
        [k for k in range(x.ndim) if k not in (*batch[side], *summed[side])]
        for side, x in enumerate((a, b))
    )
    # The larger operand has its way, so that it is not the one to be rearranged.
    pairs = sorted(zip(*summed, strict=True), key=lambda pair: pair[b.size > a.size])
    left = _as_matrices(a, batch[0], rows, [pair[0] for pair in pairs])
    right = _as_matrices(b, batch[1], [pair[1] for pair in pairs], columns)
    shape = (*(a.shape[k] for k in (*batch[0], *rows)), *(b.shape[k] for k in columns))
    if left.shape[-1] == 1:
        return (left * right).reshape(shape)
    if left.shape[-2] == right.shape[-1] == 1:
        return _sum_of_products(left[..., 0, :], right[..., 0]).reshape(shape)
    if left.ndim == 2 and 1 in (len(left), right.shape[1]):
        left, right = (left[0], right) if len(left) == 1 else (left, right[:, 0])
    return matmul(left, right).reshape(shape)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = (_with_last(x, axis) for x in arrays(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"The vectors have the lengths {a.shape[-1]} and {b.shape[-1]}.")
    return _sum_of_products(conjugated(a), b)


@implements("matvec")
def matvec(x1: Any, x2: Any, /) -> Any:
    a, x = arrays(x1, x2)
    if a.ndim < 2 or x.ndim < 1:
        raise ValueError(f"The shapes {a.shape} and {x.shape} are not of matrices and vectors.")
    return matmul(a, x) if x.ndim == 1 else matmul(a, x[..., None])[..., 0]


@implements("vecmat")
def vecmat(x1: Any, x2: Any, /) -> Any:
    x, a = arrays(x1, x2)
    return matvec(a.mT, conjugated(x))


@implements(np.linalg.multi_dot)
def multi_dot(arrays_: Sequence[Any], /) -> Any:
    """In the order that takes the fewest multiplications."""
    chain = arrays(*arrays_)
    if len(chain) < 2:
        raise ValueError("multi_dot needs at least two arrays.")
    if len(chain) == 2:
        return dot(*chain)
    if any(x.ndim != 2 for x in chain[1:-1]) or not {chain[0].ndim, chain[-1].ndim} <= {1, 2}:
        raise np.linalg.LinAlgError("multi_dot takes matrices, and at either end a vector.")
    sides = [math.prod(chain[0].shape[:-1]), *map(len, chain[1:]), math.prod(chain[-1].shape[1:])]

    @cache
    def best(start: int, stop: int) -> tuple[int, int]:
        """The cost of this stretch, and where to split it."""
        ends, splits = sides[start] * sides[stop], range(start + 1, stop)
        costs = ((best(start, k)[0] + best(k, stop)[0] + ends * sides[k], k) for k in splits)
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Any:
        split = best(start, stop)[1]
        return chain[start] if split == start else product(start, split) @ product(split, stop)

    return product(0, len(chain))


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = arrays(a, b)
    left, right = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    blocks = a.reshape([n for m in left for n in (m, 1)]) * b.reshape(
        [n for m in right for n in (1, m)]
    )
    return blocks.reshape([m * n for m, n in zip(left, right, strict=True)])


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = map(_with_last, arrays(a, b), (axisa, axisb))
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError(f"A cross product is of 2 or 3 numbers, not {a.shape[-1], b.shape[-1]}.")
    u, v = ([x[..., k] if k < x.shape[-1] else 0 for k in range(3)] for x in (a, b))
    if a.shape[-1] == b.shape[-1] == 2:
        return u[0] * v[1] - u[1] * v[0]
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.stack(parts, axis=axisc)


@implements(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = arrays(x1, x2)
    if (lengths := (a.shape[axis], b.shape[axis])) != (3, 3):
        raise ValueError(f"linalg.cross takes vectors of 3 numbers, but these have {lengths}.")
    return cross(a, b, axis=axis)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype)


@implements(np.linalg.trace)
def trace_of_stack(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


def conjugated(x: Array) -> Any:
    """NumPy's own would copy a real array, and make integers of bools."""
    return np.conjugate(x) if x.dtype.kind == "c" else x


def _sum_of_products(a: Any, b: Any) -> Any:
    """Along the last axis. For many short vectors one fused kernel beats a batch of products."""
    dtype = np.result_type(a.dtype, b.dtype)
    if a.ndim == b.ndim == 1:
        return matmul(a, b)
    if dtype == np.float16:
        return _sum_of_products(a.astype(np.float32), b).astype(dtype)
    return np.sum(a * b, axis=-1, dtype=dtype)


def _with_last(x: Array, axis: int) -> Array:
    axis = normalize_axis_index(axis, x.ndim)
    return x.transpose([*range(axis), *range(axis + 1, x.ndim), axis])


def _as_matrices(x: Array, batch: Sequence[int], rows: list[int], columns: list[int]) -> Any:
    """Where the columns' axes come first, as a transpose, which gemm reads without a copy."""
    if rows and columns and max(columns) < min(rows):
        return _as_matrices(x, batch, columns, rows).mT
    sides = (math.prod(x.shape[k] for k in axes) for axes in (rows, columns))
    return x.transpose([*batch, *rows, *columns]).reshape([*(x.shape[k] for k in batch), *sides])


def _is_transposed(x: Array) -> bool:
    """Whether it is a view whose last two axes are the other way round in its base."""
    if not (x._chain and isinstance(link := x._chain[-1], views.Strided)):
        return False
    followed = [axis for axis, _, step in link.triples if step and axis >= x.ndim - 2]
    return followed == [x.ndim - 1, x.ndim - 2]


def _as_stored(x: Array, dtype: Any) -> tuple[Array, str]:
    """What BLAS is to read, and its `trans`."""
    stored, trans = (x.mT, "transpose") if _is_transposed(x) else (x, "none")
    return stored.astype(dtype, copy=False), trans
