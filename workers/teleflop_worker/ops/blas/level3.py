"""BLAS level 3, for symmetric, Hermitian and triangular matrices.

For a row-major result each routine computes the transpose of its formula.
"""

from functools import partial
from typing import Any

from teleflop_worker.backends.interface import Array, Backend, Flag, Scalar
from teleflop_worker.ops.blas.storage import (
    addend,
    conjugated,
    is_complex,
    is_row_major,
    leading,
    real_counterpart,
    require_no_zero,
    triangle_flags,
    uplo_flag,
)
from teleflop_worker.ops.context import Context


def _side_flag(side: str, turned: bool) -> Flag:
    return Flag.LEFT if (side == "left") != turned else Flag.RIGHT


def _symmetric(
    routine: str,
    backend: Backend,
    *,
    a: Array,
    b: Array,
    c: Array | None = None,
    alpha: Scalar,
    beta: Scalar,
    side: str,
    uplo: str,
) -> Array:
    routine = real_counterpart(routine, a)
    # A vector lies in both orders. Beside a Hermitian matrix, which has only one, it follows.
    turned = is_row_major(b) or (b.flags.c_contiguous and is_row_major(a))
    order = "C" if turned else "F"
    result, beta = addend(backend, c, beta, b, b.shape, order)
    if result.size == 0:
        return result
    if routine == "hemm":
        a = backend.xp.asarray(a, order=order)
    flags = _side_flag(side, turned), uplo_flag(uplo, turned=is_row_major(a))
    m, n = b.shape[::-1] if turned else b.shape
    backend.blas.call(routine, a.dtype, *flags, m, n, alpha, a, len(a), b, m, beta, result, m)
    return result


def triangular(
    routine: str, backend: Backend, *, a: Array, b: Array, alpha: Scalar, side: str, **triangle: Any
) -> Array:
    # b is copied anyway. BLAS cannot conjugate without transposing, so then it takes a's order.
    turned = is_row_major(a if triangle["trans"] == "conjugate" and is_complex(a) else b)
    result = b.copy(order="C" if turned else "F")
    if result.size:
        own = triangle_flags(is_row_major(a), turned != is_row_major(a), **triangle)
        flags, (m, n) = (_side_flag(side, turned), *own), b.shape[::-1] if turned else b.shape
        backend.blas.call(routine, a.dtype, *flags, m, n, alpha, a, len(a), result, m)
    return result


def trsm(context: Context, *, a: Array, **rest: Any) -> Array:
    if not rest["unit_diagonal"]:
        require_no_zero(context, a.diagonal(), "a")
    return triangular("trsm", context.backend, a=a, **rest)


def _rank_k(
    routine: str,
    backend: Backend,
    *,
    a: Array,
    b: Array | None = None,
    c: Array | None = None,
    alpha: Scalar,
    beta: Scalar,
    uplo: str,
    trans: str,
) -> Array:
    routine = real_counterpart(routine, a)
    is_hermitian, turned = routine[0] == "h", is_row_major(a)
    order = "C" if turned else "F"
    n, k = a.shape if trans == "none" else a.shape[::-1]
    if n == 0 or (k == 0 and c is None):
        return backend.xp.zeros((n, n), a.dtype)
    result, beta = addend(backend, c, beta, a, (n, n), order)
    across = Flag.CONJ_TRANS if is_hermitian else Flag.TRANS
    flags = uplo_flag(uplo, turned=turned), Flag.NO_TRANS if (trans == "none") != turned else across
    stored = [a, leading(a)]
    if b is not None:
        stored += [backend.xp.asarray(b, order=order), leading(a)]
        alpha = conjugated(backend, alpha) if turned and is_hermitian else alpha
    backend.blas.call(routine, a.dtype, *flags, n, k, alpha, *stored, beta, result, n)
    if c is None:
        backend.mirror(result, upper=uplo == "upper", conjugate=is_hermitian)
    return result


symm, hemm = partial(_symmetric, "symm"), partial(_symmetric, "hemm")
trmm = partial(triangular, "trmm")
syrk, herk, syr2k, her2k = (partial(_rank_k, name) for name in ("syrk", "herk", "syr2k", "her2k"))
