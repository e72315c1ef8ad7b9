"""The forms in which the solvers hand matrices to a library, and take them back."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from teleflop.arrays import Shape
from teleflop.ops.solvers import holds_vectors
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.solvers.conditioning import are_finite, require_finite


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def adjoint(a: Array) -> Array:
    return transposed(a.conj())


def flattened(a: Array) -> Array:
    """One matrix as a matrix, and any other number of them with one batch axis."""
    count = math.prod(a.shape[:-2])
    return a.reshape(a.shape[-2:] if count == 1 else (count, *a.shape[-2:]))


def unflattened(backend: Backend, factors: Sequence[Array], batch: Shape) -> list[Array]:
    """The factors of what was flattened, in row-major order and with its batch axes."""
    first = int(math.prod(batch) != 1)
    return [backend.xp.ascontiguousarray(x).reshape(*batch, *x.shape[first:]) for x in factors]


def column_major(matrices: Array, *, copy: bool) -> Array:
    """As LAPACK's stack: a C-ordered array of shape [batch, columns, rows]."""
    turned = transposed(matrices)
    turned = turned.copy(order="C") if copy or not turned.flags.c_contiguous else turned
    return turned.reshape(math.prod(turned.shape[:-2]), *turned.shape[-2:])


def identities_like(backend: Backend, a: Array, rows: int, columns: int) -> Array:
    eye = backend.xp.eye(rows, columns, dtype=a.dtype) if 0 not in a.shape[:-2] else a.dtype.type(0)
    return backend.xp.broadcast_to(backend.xp.asarray(eye), (*a.shape[:-2], rows, columns)).copy()


def triangle(backend: Backend, a: Array, uplo: str) -> Array:
    return backend.xp.triu(a) if uplo == "upper" else backend.xp.tril(a)


def hermitian(backend: Backend, a: Array, uplo: str) -> Array:
    """The whole column-major matrices that one triangle of each of `a` stands for."""
    stack = column_major(a, copy=True)
    backend.mirror(stack, upper=uplo != "upper", conjugate=True)
    full = transposed(stack.reshape(a.shape))
    if not are_finite(backend, stack):
        require_finite(backend, a=triangle(backend, full, uplo))
    return full


def right_hand_sides(
    backend: Backend, a: Array, b: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """All the columns that each matrix of `a` is solved for, and what gives solutions b's form.

    The axes along which `a` is broadcast become columns, so that no matrix is factorised twice.
    """
    are_vectors, n = holds_vectors(a.shape, b.shape), a.shape[-1]
    b = b[..., None] if are_vectors else b
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rank, own = len(batch), (1,) * (b.ndim - a.ndim) + a.shape[:-2]
    shared = [axis for axis in range(rank) if own[axis] != batch[axis]]
    order = [*(axis for axis in range(rank + 1) if axis not in shared), *shared, rank + 1]
    moved = backend.xp.broadcast_to(b, (*batch, n, b.shape[-1])).transpose(order)

    def restored(x: Array) -> Array:
        x = x.reshape(moved.shape).transpose(np.argsort(order).tolist())
        return backend.xp.ascontiguousarray(x[..., 0] if are_vectors else x)

    return moved.reshape(*a.shape[:-1], math.prod(moved.shape[-1 - len(shared) :])), restored
