"""Cholesky factors, and solutions from them. Leading axes are a batch."""

from typing import Any

import numpy as np

from teleflop.errors import NotPositiveDefinite
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.blas.storage import check_diagonal, uplo_flag
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.solvers import conditioning
from teleflop_worker.ops.solvers.matrices import (
    adjoint,
    column_major,
    flattened,
    hermitian,
    right_hand_sides,
    transposed,
    triangle,
)
from teleflop_worker.ops.solvers.verification import residual, verified


def cholesky(context: Context, *, a: Array, uplo: str) -> Array:
    backend, batch, flag = context.backend, a.shape[:-2], uplo_flag(uplo)
    if a.size == 0:
        return a
    full = flattened(hermitian(backend, a, uplo))

    def factorise(matrices: Array, robust: bool) -> list[Array]:
        stack = column_major(matrices, copy=True)
        orders = backend.download(backend.lapack.potrf(stack, flag))
        if len(failed := np.flatnonzero(orders)):
            order = orders[failed[0]]
            raise NotPositiveDefinite(
                f"{conditioning.item('a', failed, batch)} is not positive definite: its leading "
                f"{order} by {order} block is not. solve takes any nonsingular matrix.",
                field="a",
            )
        return [triangle(backend, transposed(stack.reshape(matrices.shape)), uplo)]

    def measure(matrices: Array, factor: Array) -> Any:
        pair = adjoint(factor), factor
        return residual(backend, matrices, *(pair if uplo == "upper" else reversed(pair)))

    factors = verified(backend, full, factorise, measure)
    factor = factors.restored(factors.arrays[0], 0.5)
    stack = column_major(factor, copy=False)

    def solve(vectors: Array, adjoint: bool) -> None:
        backend.lapack.potrs(stack, vectors, flag)

    norms = conditioning.one_norms(backend, column_major(full, copy=False))
    of_inverses = conditioning.inverse_norms(backend, solve, stack)
    conditioning.checked_rcond(context, norms, of_inverses, a.dtype, batch)
    return factor.reshape(a.shape)


def cholesky_solve(backend: Backend, *, factor: Array, b: Array, uplo: str) -> Array:
    conditioning.require_finite(backend, factor=triangle(backend, factor, uplo), b=b)
    check_diagonal("factor", backend.download(factor.diagonal(0, -2, -1).copy()))
    columns, restored = right_hand_sides(backend, factor, b)
    x = column_major(columns, copy=True)
    if x.size:
        backend.lapack.potrs(column_major(factor, copy=False), x, uplo_flag(uplo))
    return restored(transposed(x))
