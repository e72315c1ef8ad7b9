"""The general matrix product, in whichever memory order spares a copy."""

import math

import numpy as np

from teleflop.arrays import Shape
from teleflop_worker.backend import Array, Backend, Flag, Scalar


def gemm(
    backend: Backend,
    *,
    a: Array,
    b: Array,
    c: Array | None = None,
    alpha: Scalar,
    beta: Scalar,
    trans_a: str,
    trans_b: str,
    precision: str,
) -> Array:
    xp = backend.xp
    conj_a, conj_b = (a.dtype.kind == "c" and t == "conjugate" for t in (trans_a, trans_b))
    wants_fortran = a.ndim == b.ndim == 2 and _is_fortran(a) and _is_fortran(b)
    a = a if trans_a == "none" else a.swapaxes(-1, -2)
    b = b if trans_b == "none" else b.swapaxes(-1, -2)
    (m, k), n = a.shape[-2:], b.shape[-1]
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in (a, b, c) if x is not None))
    if conj_a or conj_b:
        # BLAS conjugates only what it also transposes, and that settles the result's order.
        wants_fortran = (a if conj_a else b).flags.c_contiguous
    order = "F" if wants_fortran and not batch else "C"

    if c is None:
        result = (xp.empty if k else xp.zeros)((*batch, m, n), a.dtype, order=order)
        beta = np.zeros((), alpha.dtype)
    else:
        result = xp.broadcast_to(c, (*batch, m, n)).copy(order=order)
    if result.size == 0 or (k == 0 and c is None):
        return result
    if order == "C":
        # BLAS is column-major, so compute (b' a')' and copy nothing.
        a, b, conj_a, conj_b, m, n = b.swapaxes(-1, -2), a.swapaxes(-1, -2), conj_b, conj_a, n, m
    flag_a, stored_a = _as_blas_sees(backend, a, conj_a, batch)
    flag_b, stored_b = _as_blas_sees(backend, b, conj_b, batch)
    backend.blas.gemm(
        (flag_a, flag_b),
        (m, n, k),
        alpha,
        stored_a,
        stored_b,
        beta,
        result,
        math.prod(batch),
        tf32=precision == "tf32",
    )
    return result


def _is_fortran(x: Array) -> bool:
    return bool(x.flags.f_contiguous and not x.flags.c_contiguous)


def _as_blas_sees(
    backend: Backend, x: Array, conjugate: bool, batch: Shape
) -> tuple[Flag, tuple[Array, int, int]]:
    """The flag and the storage that make BLAS read the matrices `x`, or their conjugates."""
    rows, columns = x.shape[-2:]
    is_shared = math.prod(x.shape[:-2]) == 1
    if not is_shared:
        x = backend.xp.broadcast_to(x, (*batch, rows, columns))
    stride = 0 if is_shared else rows * columns
    if not conjugate and x.swapaxes(-1, -2).flags.c_contiguous:
        return Flag.NO_TRANS, (x, max(1, rows), stride)
    x = backend.xp.ascontiguousarray(x)
    return Flag.CONJ_TRANS if conjugate else Flag.TRANS, (x, max(1, columns), stride)
