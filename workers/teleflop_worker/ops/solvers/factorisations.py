"""Cholesky, QR, singular values and Hermitian eigenvalues, each of one matrix."""

from typing import Any

import numpy as np

from teleflop.errors import LibraryFailed, NotPositiveDefinite
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.blas.level3 import triangular
from teleflop_worker.ops.blas.storage import check_diagonal, uplo_flag
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.solvers import conditioning
from teleflop_worker.ops.solvers.verification import orthogonality, residual, verified


def cholesky(context: Context, *, a: Array, uplo: str) -> Array:
    backend = context.backend
    full = _hermitian(backend, a, uplo)
    if a.size == 0:
        return full

    def factorise(matrix: Array, robust: bool) -> list[Array]:
        factor = matrix.copy(order="F")
        if order := backend.lapack.potrf(factor, uplo_flag(uplo)):
            raise NotPositiveDefinite(
                f"a is not positive definite: its leading {order} by {order} block is not. "
                "solve takes any nonsingular matrix.",
                field="a",
            )
        return [_triangle(backend, factor, uplo)]

    def measure(matrix: Array, factor: Array) -> float:
        pair = factor.conj().T, factor
        return residual(backend, matrix, *(pair if uplo == "upper" else reversed(pair)))

    factors = verified(backend, full, factorise, measure)
    factor = factors.restored(factors.arrays[0], 0.5)

    def solve(vectors: Array, adjoint: bool) -> None:
        vectors[0] = _two_solves(backend, factor, vectors[0].T, uplo).T

    stack = full.T[None]
    norms = conditioning.one_norms(backend, stack)
    of_inverse = conditioning.inverse_norms(backend, solve, stack)
    conditioning.checked_rcond(context, norms, of_inverse, a.dtype, ())
    return factor


def cholesky_solve(backend: Backend, *, factor: Array, b: Array, uplo: str) -> Array:
    conditioning.require_finite(backend, factor=_triangle(backend, factor, uplo), b=b)
    check_diagonal("factor", backend.download(factor.diagonal().copy()))
    x = _two_solves(backend, factor, b[:, None] if b.ndim == 1 else b, uplo)
    return x.copy(order="C").reshape(b.shape)


def qr(backend: Backend, *, a: Array) -> dict[str, Array]:
    conditioning.require_finite(backend, a=a)
    (m, n), empty = a.shape, backend.xp.empty
    q, r = verified_qr(backend, a) if a.size else (empty((m, 0), a.dtype), empty((0, n), a.dtype))
    return _row_major(backend, q=q, r=r)


def svd(backend: Backend, *, a: Array) -> dict[str, Array]:
    conditioning.require_finite(backend, a=a)
    if a.size == 0:
        u, vh = qr(backend, a=a).values()
        return {"u": u, "s": backend.xp.empty(0, np.finfo(a.dtype).dtype), "vh": vh}
    u, s, vh = verified_svd(backend, a)
    return _row_major(backend, u=u, s=s, vh=vh)


def eigh(backend: Backend, *, a: Array, uplo: str) -> dict[str, Array]:
    full = _hermitian(backend, a, uplo)
    if a.size == 0:
        return {"values": backend.xp.empty(0, np.finfo(a.dtype).dtype), "vectors": full}

    def measure(matrix: Array, values: Array, vectors: Array) -> list[float]:
        found = residual(backend, matrix, vectors, values, vectors.conj().T)
        return [found, orthogonality(backend, vectors)]

    factors = verified(backend, full, backend.lapack.eigh, measure, algorithms=2)
    values, vectors = map(factors.restored, factors.arrays, (1, 0))
    return _row_major(backend, values=values, vectors=vectors)


def verified_qr(backend: Backend, a: Array) -> tuple[Array, ...]:
    def factorise(matrix: Array, robust: bool) -> Any:
        # The first columns settle Q, and cuSOLVER refuses millions of others.
        q, r = backend.lapack.qr(matrix[:, : len(matrix)])
        if (rest := matrix[:, len(matrix) :]).size:
            r = backend.xp.hstack([r, q.conj().T @ rest])
        return q, r

    def measure(matrix: Array, q: Array, r: Array) -> list[float]:
        return [residual(backend, matrix, q, r), orthogonality(backend, q)]

    factors = verified(backend, a, factorise, measure)
    return tuple(map(factors.restored, factors.arrays, (0, 1)))


def verified_svd(backend: Backend, a: Array) -> tuple[Array, ...]:
    if a.shape[0] < a.shape[1]:
        u, s, vh = verified_svd(backend, a.T)
        return vh.T, s, u.T

    def factorise(matrix: Array, robust: bool) -> Any:
        if len(matrix) < 2 * matrix.shape[1]:
            return backend.lapack.svd(matrix, robust=robust)
        # That of R is less work, and cuSOLVER refuses millions of rows.
        q, r = backend.lapack.qr(matrix)
        if not backend.xp.isfinite(r).all():  # An SVD may never return from that.
            raise LibraryFailed("The QR factorisation overflowed.")
        u, s, vh = backend.lapack.svd(r, robust=robust)
        return q @ u, s, vh

    def measure(matrix: Array, u: Array, s: Array, vh: Array) -> list[float]:
        found = residual(backend, matrix, u, s, vh)
        return [found, orthogonality(backend, u), orthogonality(backend, vh)]

    factors = verified(backend, a, factorise, measure, algorithms=2)
    return tuple(map(factors.restored, factors.arrays, (0, 1, 0)))


def _hermitian(backend: Backend, a: Array, uplo: str) -> Array:
    """The whole column-major matrix that one triangle of `a` stands for."""
    full = a.copy(order="F")
    backend.mirror(full, upper=uplo == "upper", conjugate=True)
    if not backend.xp.isfinite(full).all():
        conditioning.require_finite(backend, a=_triangle(backend, full, uplo))
    return full


def _triangle(backend: Backend, a: Array, uplo: str) -> Array:
    return backend.xp.triu(a) if uplo == "upper" else backend.xp.tril(a)


def _two_solves(backend: Backend, factor: Array, b: Array, uplo: str) -> Array:
    for trans in ("conjugate", "none") if uplo == "upper" else ("none", "conjugate"):
        b = solve_triangular(backend, factor, b, uplo, trans)
    return b


def solve_triangular(backend: Backend, a: Array, b: Array, uplo: str, trans: str) -> Array:
    options: dict[str, Any] = {"side": "left", "uplo": uplo, "trans": trans, "unit_diagonal": False}
    a, one = backend.contiguous(a), np.ones((), a.dtype)
    return triangular("trsm", backend, a=a, b=b, alpha=one, **options)


def _row_major(backend: Backend, **arrays: Array) -> dict[str, Array]:
    return {name: backend.xp.ascontiguousarray(array) for name, array in arrays.items()}
