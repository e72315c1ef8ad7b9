"""QR and singular values. Leading axes are a batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from teleflop.errors import LibraryFailed
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.stacks import Routine, one_by_one
from teleflop_worker.ops.solvers import conditioning, householder, polar
from teleflop_worker.ops.solvers.matrices import (
    adjoint,
    flattened,
    identities_like,
    transposed,
    unflattened,
)
from teleflop_worker.ops.solvers.verification import norm_error, orthogonality, residual, verified


def qr(backend: Backend, *, a: Array, mode: str = "reduced") -> dict[str, Array]:
    conditioning.require_finite(backend, a=a)
    (*batch, m, n), complete = a.shape, mode == "complete"
    if a.size == 0:
        width = m if complete else min(m, n)
        r = backend.xp.empty((*batch, width, n), a.dtype)
        return {"q": identities_like(backend, a, m, width), "r": r}
    q, r = unflattened(backend, verified_qr(backend, flattened(a), complete=complete), a.shape[:-2])
    return {"q": q, "r": r}


def svd(backend: Backend, *, a: Array, full_matrices: bool = False) -> dict[str, Array]:
    if a.size == 0:
        m, n = a.shape[-2:]
        width, height = (m, n) if full_matrices else (min(m, n),) * 2
        u, vh = identities_like(backend, a, m, width), identities_like(backend, a, height, n)
        return {"u": u, "s": svdvals(backend, a=a), "vh": vh}
    conditioning.require_finite(backend, a=a)
    factors = verified_svd(backend, flattened(a), full=full_matrices)
    u, s, vh = unflattened(backend, factors, a.shape[:-2])
    return {"u": u, "s": s, "vh": vh}


def svdvals(backend: Backend, *, a: Array) -> Array:
    *batch, m, n = a.shape
    if a.size == 0:
        return backend.xp.empty((*batch, min(m, n)), np.finfo(a.dtype).dtype)
    conditioning.require_finite(backend, a=a)

    def factorise(matrices: Array, robust: bool) -> Sequence[Array]:
        if _is_tall(matrices):
            matrices = _finite_qr(backend, matrices, complete=False)[1]
        return backend.lapack.svd(matrices, robust=robust, vectors=False)

    tall = flattened(transposed(a) if m < n else a)
    factors = verified(backend, tall, factorise, partial(norm_error, backend), algorithms=2)
    return factors.restored(factors.arrays[0], 1).reshape(*batch, min(m, n))


def verified_qr(backend: Backend, a: Array, *, complete: bool = False) -> tuple[Array, ...]:
    def factorise(matrices: Array, robust: bool) -> Any:
        # The first columns settle Q, and cuSOLVER refuses millions of others.
        rows = matrices.shape[-2]
        q, r = _qr(backend, matrices[..., :rows], complete=complete)
        if (rest := matrices[..., rows:]).size:
            r = backend.xp.concatenate([r, adjoint(q) @ rest], axis=-1)
        return q, r

    def measure(matrices: Array, q: Array, r: Array) -> list[float]:
        return [residual(backend, matrices, q, r), orthogonality(backend, q)]

    factors = verified(backend, a, factorise, measure)
    return tuple(map(factors.restored, factors.arrays, (0, 1)))


def verified_svd(backend: Backend, a: Array, *, full: bool = False) -> tuple[Array, ...]:
    m, n = a.shape[-2:]
    if m < n:
        u, s, vh = verified_svd(backend, transposed(a), full=full)
        return transposed(vh), s, transposed(u)
    complete = full and m > n

    def by(driver: Routine, matrices: Array) -> Any:
        if not (complete or _is_tall(matrices)):
            return driver(matrices)
        q, r = _finite_qr(backend, matrices, complete=complete)
        u, s, vh = driver(r[..., :n, :])
        u = q[..., :n] @ u
        return backend.xp.concatenate([u, q[..., n:]], axis=-1) if complete else u, s, vh

    def factorise(matrices: Array, robust: bool) -> Any:
        return by(partial(backend.lapack.svd, robust=robust), matrices)

    def measure(matrices: Array, u: Array, s: Array, vh: Array) -> list[float]:
        found = residual(backend, matrices, u[..., :n], s, vh)
        return [found, orthogonality(backend, u), orthogonality(backend, vh)]

    shortcut = partial(by, partial(polar.polar_svd, backend)) if polar.suits(backend, a) else None
    factors = verified(backend, a, factorise, measure, algorithms=2, shortcut=shortcut)
    return tuple(map(factors.restored, factors.arrays, (0, 1, 0)))


def _is_tall(a: Array) -> bool:
    """Whether to take the SVD of R, which is less work. cuSOLVER refuses millions of rows, and
    takes a stack at once only if both its sides are short."""
    m, n = a.shape[-2:]
    return bool(m >= 2 * n or (m > n and householder.suits(a)))


def _qr(backend: Backend, a: Array, *, complete: bool) -> Sequence[Array]:
    if householder.suits(a):
        return householder.stacked_qr(backend, a, complete=complete)
    return one_by_one(backend.xp, partial(backend.lapack.qr, complete=complete), a)


def _finite_qr(backend: Backend, a: Array, *, complete: bool) -> Sequence[Array]:
    q, r = _qr(backend, a, complete=complete)
    if not backend.xp.isfinite(r).all():  # An SVD may never return from that.
        raise LibraryFailed("The QR factorisation overflowed.")
    return q, r
