"""NumPy's matrix product. Integers go through gemm too, in digits whose sums float64 holds."""

import numpy as np

from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.blas.gemm import gemm

_DIGIT_BITS = 16
_EXACT_TERMS = 2 ** (53 - 2 * _DIGIT_BITS)


def matmul(backend: Backend, *, a: Array, b: Array) -> Array:
    product = _floating if a.dtype.kind in "fc" else _wrapping
    result = product(backend, a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    return result[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]


def _floating(backend: Backend, a: Array, b: Array) -> Array:
    one = np.ones((), np.result_type(a.dtype, np.float32))
    options = {"trans_a": "none", "trans_b": "none", "precision": "full"}
    return gemm(backend, a=a, b=b, c=None, alpha=one, beta=one, **options)


def _wrapping(backend: Backend, a: Array, b: Array) -> Array:
    """Modulo 2^bits, signed numbers multiply as the unsigned ones with the same bits do."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    total = backend.xp.zeros((*batch, a.shape[-2], b.shape[-1]), np.uint64)
    places = range(0, 8 * a.itemsize, _DIGIT_BITS)
    for start in range(0, a.shape[-1] if total.size else 0, _EXACT_TERMS):
        terms = slice(start, start + _EXACT_TERMS)
        rights = [_digit(b[..., terms, :], place) for place in places]
        for place in places:
            left = _digit(a[..., terms], place)
            # The products of higher digits lie wholly above the dtype's bits.
            for shift, right in zip(range(place, places.stop, _DIGIT_BITS), rights, strict=False):
                total += _floating(backend, left, right).astype(np.uint64) << np.uint64(shift)
    return total.astype(a.dtype, copy=False)


def _digit(x: Array, place: int) -> Array:
    return (x >> x.dtype.type(place) if place else x).astype(np.uint16).astype(np.float64)
