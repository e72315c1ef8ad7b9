"""QR of a whole stack of small matrices at once, for which cuSOLVER has no routine.

The reflections are LAPACK's, so the signs are too. They are made in double precision, in which
CuPy's arithmetic keeps subnormals.
"""

from types import ModuleType

import numpy as np

from teleflop.arrays import DType
from teleflop_worker.backends.interface import Array, Backend

_MOST_REFLECTIONS, _MOST_ENTRIES = 32, 2**14


def suits(a: Array) -> bool:
    """Whether a pass over the stack for each column is quicker than a call for each matrix."""
    m, n = a.shape[-2:]
    is_small = min(m, n) <= min(len(a), _MOST_REFLECTIONS) and m * n <= _MOST_ENTRIES
    return bool(a.ndim == 3 and is_small)


def stacked_qr(backend: Backend, stack: Array, *, complete: bool) -> tuple[Array, Array]:
    xp, (count, m, n) = backend.xp, stack.shape
    r = backend.cast(stack, DType.of(np.result_type(stack.dtype, np.float64)))
    reflections = []
    for j in range(min(m, n)):
        v, tau, r[:, j, j] = _reflection(xp, r[:, j:, j])
        r[:, j + 1 :, j] = 0
        _reflect(r[:, j:, j + 1 :], v, tau.conj())
        reflections.append((j, v, tau))
    width = m if complete else min(m, n)
    q = xp.broadcast_to(xp.eye(m, width, dtype=r.dtype), (count, m, width)).copy(order="C")
    for j, v, tau in reversed(reflections):
        _reflect(q[:, j:, j:], v, tau)
    dtype = DType.of(stack.dtype)
    return backend.cast(q, dtype), backend.cast(r[:, :width], dtype)


def _reflection(xp: ModuleType, x: Array) -> tuple[Array, Array, Array]:
    """For each row of x the v, tau and beta with which (I - tau v v.H).H @ x = [beta, 0, ...]."""
    largest = xp.abs(x).max(axis=1)
    scale = xp.ldexp(xp.ones_like(largest), -xp.frexp(largest)[1].clip(-1000, 1000))
    v = x * scale[:, None]
    head, tail = v[:, 0].copy(), (xp.abs(v[:, 1:]) ** 2).sum(axis=1)
    is_done = (tail == 0) & (head.imag == 0)
    beta = xp.where(is_done, head.real, -xp.copysign(xp.sqrt(xp.abs(head) ** 2 + tail), head.real))
    v /= xp.where(is_done, 1, head - beta)[:, None]
    v[:, 0] = 1
    return v, (beta - head) / xp.where(is_done, 1, beta), beta / scale


def _reflect(blocks: Array, v: Array, tau: Array) -> None:
    if blocks.size:
        blocks -= (tau[:, None] * v)[:, :, None] * (v.conj()[:, None, :] @ blocks)
