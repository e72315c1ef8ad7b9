"""Cholesky, QR, singular values and Hermitian eigenvalues, each of one matrix."""

from typing import Any

import numpy as np

from teleflop.errors import NotPositiveDefinite
from teleflop_worker.backend import Array, Backend
from teleflop_worker.ops.blas.level3 import trsm
from teleflop_worker.ops.blas.storage import judge_diagonal, uplo_flag
from teleflop_worker.ops.solvers import trust


def cholesky(backend: Backend, *, a: Array, uplo: str) -> Array:
    full = _hermitian(backend, a, uplo)
    if a.size == 0:
        return full
    stack = full.T[None]
    norms = trust.one_norms(backend, stack)
    if order := backend.lapack.potrf(full, uplo_flag(uplo)):
        raise NotPositiveDefinite(
            f"a is not positive definite: its leading {order} by {order} block is not. "
            "solve takes any nonsingular matrix.",
            field="a",
        )

    def solve(vectors: Array, adjoint: bool) -> None:
        vectors[0] = _two_solves(backend, full, vectors[0].T, uplo).T

    trust.judged_rcond(backend, norms, trust.inverse_norms(backend, solve, stack), a.dtype, ())
    return _triangle(backend, full, uplo)


def cholesky_solve(backend: Backend, *, factor: Array, b: Array, uplo: str) -> Array:
    trust.require_finite(backend, factor=_triangle(backend, factor, uplo), b=b)
    judge_diagonal("factor", backend.download(factor.diagonal().copy()))
    x = _two_solves(backend, factor, b[:, None] if b.ndim == 1 else b, uplo)
    return x.copy(order="C").reshape(b.shape)


def qr(backend: Backend, *, a: Array) -> dict[str, Array]:
    trust.require_finite(backend, a=a)
    (m, n), empty = a.shape, backend.xp.empty
    q, r = backend.lapack.qr(a) if a.size else (empty((m, 0), a.dtype), empty((0, n), a.dtype))
    return _row_major(backend, q=q, r=r)


def svd(backend: Backend, *, a: Array) -> dict[str, Array]:
    trust.require_finite(backend, a=a)
    if a.size == 0:
        u, vh = qr(backend, a=a).values()
        return {"u": u, "s": backend.xp.empty(0, np.finfo(a.dtype).dtype), "vh": vh}
    u, s, vh = backend.lapack.svd(a)
    return _row_major(backend, u=u, s=s, vh=vh)


def eigh(backend: Backend, *, a: Array, uplo: str) -> dict[str, Array]:
    full = _hermitian(backend, a, uplo)
    if a.size == 0:
        return {"values": backend.xp.empty(0, np.finfo(a.dtype).dtype), "vectors": full}
    values, vectors = backend.lapack.eigh(full)
    return _row_major(backend, values=values, vectors=vectors)


def _hermitian(backend: Backend, a: Array, uplo: str) -> Array:
    """The whole column-major matrix that one triangle of `a` stands for."""
    full = a.copy(order="F")
    backend.mirror(full, upper=uplo == "upper", conjugate=True)
    if not backend.xp.isfinite(full).all():
        trust.require_finite(backend, a=_triangle(backend, full, uplo))
    return full


def _triangle(backend: Backend, a: Array, uplo: str) -> Array:
    return backend.xp.triu(a) if uplo == "upper" else backend.xp.tril(a)


def _two_solves(backend: Backend, factor: Array, b: Array, uplo: str) -> Array:
    for trans in ("conjugate", "none") if uplo == "upper" else ("none", "conjugate"):
        b = solve_triangular(backend, factor, b, uplo, trans)
    return b


def solve_triangular(backend: Backend, a: Array, b: Array, uplo: str, trans: str) -> Array:
    options: dict[str, Any] = {"side": "left", "uplo": uplo, "trans": trans, "unit_diagonal": False}
    return trsm(backend, a=backend.contiguous(a), b=b, alpha=np.ones((), a.dtype), **options)


def _row_major(backend: Backend, **arrays: Array) -> dict[str, Array]:
    return {name: backend.xp.ascontiguousarray(array) for name, array in arrays.items()}
