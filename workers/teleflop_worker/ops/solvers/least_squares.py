"""Least squares, by QR of the matrix with its columns scaled alike, and the SVD of that R.

It all runs in double precision, in which CuPy's arithmetic also keeps subnormals.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.errors import InvalidRequest
from teleflop_worker.backends.interface import Array, Backend, Scalar
from teleflop_worker.ops.blas.level3 import triangular
from teleflop_worker.ops.blas.storage import require_no_zero
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.solvers import conditioning
from teleflop_worker.ops.solvers.factorisations import verified_qr, verified_svd


def lstsq(context: Context, *, a: Array, b: Array, rcond: Scalar | None = None) -> dict[str, Array]:
    backend = context.backend
    conditioning.require_finite(backend, a=a, b=b)
    xp, dtype, n = backend.xp, DType.of(a.dtype), a.shape[1]
    cutoff = _default_cutoff(a) if rcond is None else backend.download(rcond)
    if rcond is not None and not 0 <= cutoff < 1:
        raise InvalidRequest(
            f"rcond is {cutoff}, but must be at least 0 and below 1.", field="rcond"
        )
    wide = DType.COMPLEX128 if dtype.is_complex else DType.FLOAT64
    a, sides = backend.cast(a, wide), backend.cast(b[:, None] if b.ndim == 1 else b, wide)
    x, rank = xp.zeros((n, sides.shape[1]), wide.numpy), 0
    if a.size:
        x, rank = _solution(context, a, sides, float(cutoff))
    rest = sides - a @ x
    scales = backend.upload(_scales(backend, rest))
    norms = xp.sqrt((xp.abs(rest / scales) ** 2).sum(axis=0)) * scales
    return {
        "result": backend.cast(xp.ascontiguousarray(x).reshape(n, *b.shape[1:]), dtype),
        "residual_norm": backend.cast(norms.reshape(b.shape[1:]), dtype.real),
        "rank": backend.upload(np.array(rank, np.int64)),
    }


def _default_cutoff(a: Array) -> float:
    """The larger of what the rounding of `a` to its dtype, and what our own work, can have made."""
    return max(math.sqrt(min(a.shape)) * float(np.finfo(a.dtype).eps), max(a.shape) * 2.0**-52)


def _solution(context: Context, a: Array, b: Array, cutoff: float) -> tuple[Array, int]:
    backend = context.backend
    host_scales = _scales(backend, a)
    scales = backend.upload(host_scales)
    q, r = verified_qr(backend, a / scales)
    projected = q.conj().T @ b
    u, s, vh = verified_svd(backend, r)
    values = backend.download(s)
    rank = int(np.count_nonzero(values > cutoff * values[0]))
    if rank == a.shape[1]:
        require_no_zero(context, r.diagonal(), "a")
        return _solve_upper(backend, r, projected, "none") / scales[:, None], rank
    x = backend.xp.zeros((a.shape[1], b.shape[1]), a.dtype)
    if rank:
        # Every solution has vh @ (scales * x) = known. The shortest lies in the span of those
        # rows. Householder's QR keeps the small rows of a graded matrix if the large come first.
        known = u[:, :rank].conj().T @ projected / s[:rank, None]
        order = backend.upload(np.argsort(-host_scales, kind="stable"))
        basis, r = verified_qr(backend, (vh[:rank].conj().T * scales[:, None])[order])
        require_no_zero(context, r.diagonal(), "a")
        x[order] = basis @ _solve_upper(backend, r, known, "conjugate")
    return x, rank


def _solve_upper(backend: Backend, r: Array, b: Array, trans: str) -> Array:
    options: dict[str, Any] = {"side": "left", "uplo": "upper", "unit_diagonal": False}
    r, one = backend.contiguous(r), np.ones((), r.dtype)
    return triangular("trsm", backend, a=r, b=b, alpha=one, trans=trans, **options)


def _scales(backend: Backend, a: Array) -> NDArray[Any]:
    """For each column a power of two near its largest entry, so that dividing rounds nothing."""
    largest = backend.download(backend.xp.abs(a).max(axis=0)) if a.size else np.ones(a.shape[1])
    scales: NDArray[Any] = np.ldexp(1.0, np.clip(np.frexp(largest)[1], -1000, 1000))
    return scales
