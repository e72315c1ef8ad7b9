"""BLAS level 2: a matrix times a vector, and triangular solves."""

from functools import partial
from typing import Any

import numpy as np

from teleflop_worker.backends.interface import Array, Backend, Flag, Scalar
from teleflop_worker.ops.blas.storage import (
    addend,
    conjugated,
    is_complex,
    is_row_major,
    leading,
    real_counterpart,
    require_no_zero,
    trans_flag,
    triangle_flags,
    uplo_flag,
)
from teleflop_worker.ops.context import Context


def _product(
    backend: Backend,
    routine: str,
    head: tuple[Any, ...],
    stored: tuple[Any, ...],
    rows: int,
    *,
    conjugate: bool = False,
    x: Array,
    y: Array | None = None,
    alpha: Scalar,
    beta: Scalar,
) -> Array:
    """With `conjugate`, the matrix is the conjugate of the one that BLAS is shown."""
    y, beta = addend(backend, y, beta, x, rows)
    if rows == 0:
        return y
    if x.size == 0:  # Level 2 would return at once, with y not scaled.
        plain, nothing = (Flag.NO_TRANS, Flag.NO_TRANS), (x, rows, 0)
        backend.blas.gemm(plain, (rows, 1, 0), alpha, nothing, nothing, beta, y, 1, tf32=False)
        return y
    if conjugate:  # conj(a) @ x is conj(a @ conj(x)).
        alpha, x, beta, y = (conjugated(backend, each) for each in (alpha, x, beta, y))
    backend.blas.call(routine, x.dtype, *head, alpha, *stored, x, 1, beta, y, 1)
    return conjugated(backend, y) if conjugate else y


def gemv(backend: Backend, *, a: Array, trans: str, **rest: Any) -> Array:
    turned = is_row_major(a)
    head = (trans_flag(trans, turned=turned), *(a.shape[::-1] if turned else a.shape))
    rows, conjugate = a.shape[trans != "none"], turned and trans == "conjugate"
    return _product(backend, "gemv", head, (a, leading(a)), rows, conjugate=conjugate, **rest)


def gbmv(
    backend: Backend, *, a: Array, trans: str, kl: int, ku: int, m: int | None = None, **rest: Any
) -> Array:
    n = a.shape[1]
    m = n if m is None else m
    stored = (backend.xp.asfortranarray(a), len(a))  # No flag turns a band over.
    rows = m if trans == "none" else n
    return _product(backend, "gbmv", (trans_flag(trans), m, n, kl, ku), stored, rows, **rest)


def _square(backend: Backend, routine: str, a: Array) -> tuple[bool, tuple[int, ...], Any]:
    """Whether the matrix is turned over, the sizes after n, and the storage, by the routine."""
    if routine[1] == "p":
        return False, (), (a,)
    if routine[1] == "b":
        return False, (len(a) - 1,), (backend.xp.asfortranarray(a), len(a))
    return is_row_major(a), (), (a, leading(a))


def _symmetric(routine: str, backend: Backend, *, a: Array, uplo: str, **rest: Any) -> Array:
    n, routine = rest["x"].size, real_counterpart(routine, a)
    turned, sizes, stored = _square(backend, routine, a)
    head = (uplo_flag(uplo, turned=turned), n, *sizes)
    return _product(
        backend, routine, head, stored, n, conjugate=turned and routine == "hemv", **rest
    )


def _triangular(routine: str, backend: Backend, *, a: Array, x: Array, **triangle: Any) -> Array:
    if x.size == 0:
        return x.copy()
    turned, sizes, stored = _square(backend, routine, a)
    conjugate = turned and triangle["trans"] == "conjugate" and is_complex(a)
    x = conjugated(backend, x) if conjugate else x.copy()
    flags = triangle_flags(turned, turned, **triangle)
    backend.blas.call(routine, a.dtype, *flags, x.size, *sizes, *stored, x, 1)
    return conjugated(backend, x) if conjugate else x


def _solve(routine: str, context: Context, *, a: Array, x: Array, **rest: Any) -> Array:
    if x.size and not rest["unit_diagonal"]:
        require_no_zero(context, _diagonal(context.backend, routine, a, x.size, rest["uplo"]), "a")
    return _triangular(routine, context.backend, a=a, x=x, **rest)


def _diagonal(backend: Backend, routine: str, a: Array, n: int, uplo: str) -> Array:
    if routine[1] == "b":
        return a[-1 if uplo == "upper" else 0]
    if routine[1] == "p":
        j = np.arange(n)
        return a[backend.upload(j * (j + 3) // 2 if uplo == "upper" else j * (2 * n - j + 1) // 2)]
    return a.diagonal()


symv, sbmv, spmv, hemv, hbmv, hpmv = (
    partial(_symmetric, routine) for routine in ("symv", "sbmv", "spmv", "hemv", "hbmv", "hpmv")
)
trmv, tbmv, tpmv = (partial(_triangular, routine) for routine in ("trmv", "tbmv", "tpmv"))
trsv, tbsv, tpsv = (partial(_solve, routine) for routine in ("trsv", "tbsv", "tpsv"))
