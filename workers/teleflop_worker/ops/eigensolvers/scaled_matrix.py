"""A dense or sparse matrix in double precision, scaled so that nothing over- or underflows."""

import math

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import NotFinite
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.interface import Array, Backend, Flag
from teleflop_worker.backends.lines import lines_of
from teleflop_worker.ops.blas.products import gemv
from teleflop_worker.ops.solvers.conditioning import are_finite, require_finite
from teleflop_worker.ops.solvers.verification import scaled
from teleflop_worker.ops.sparse import Matrix

_POWER_STEPS = 3


class ScaledMatrix:
    """It stands for `a` over a power of two, or for the adjoint of that if `a` is wide."""

    def __init__(self, backend: Backend, a: Matrix) -> None:
        self._backend, self.given_dtype = backend, DType.of(a.dtype)
        self.is_turned, self.shape = a.shape[0] < a.shape[1], (max(a.shape), min(a.shape))
        self._a, self.exponent = _scaled(backend, a)
        self.dtype, self.nbytes = DType.of(self._a.dtype), self._a.nbytes
        self.norm = self._estimated_norm()
        """Never above its 2-norm, nor far below. That of zeros counts as 1."""

    def times(self, x: Array, *, adjoint: bool = False) -> Array:
        backend, a, adjoint = self._backend, self._a, adjoint != self.is_turned
        if isinstance(a, DeviceCsr):
            return backend.sparse.product(a, x, Flag.CONJ_TRANS if adjoint else Flag.NO_TRANS)
        one, trans = np.ones((), a.dtype), "conjugate" if adjoint else "none"
        return gemv(backend, a=a, x=x, trans=trans, alpha=one, beta=one)

    def probe(self) -> Array:
        """A fixed random vector."""
        normals = np.random.default_rng(0).standard_normal(self.shape[1])
        return self._backend.upload(normals.astype(self.dtype.numpy))

    def _estimated_norm(self) -> float:
        length = float(norms(self._backend, x := self.probe()))
        for _ in range(_POWER_STEPS):
            x = self.times(self.times(x / length), adjoint=True)
            if not (length := float(norms(self._backend, x))):
                return 1
        return math.sqrt(length)


def norms(backend: Backend, x: Array) -> Array:
    """Along the last axis. CuPy's own take seconds to compile, and again for other lengths."""
    return backend.arrays.reduce("norm", *lines_of(x, [x.ndim - 1]))


def _scaled(backend: Backend, a: Matrix) -> tuple[Matrix, int]:
    if not isinstance(a, DeviceCsr):
        require_finite(backend, a=a)
        a, root = scaled(backend, a)
        return a, _exponent(backend, root)
    if not are_finite(backend, a.data):
        raise NotFinite("An entry of a is NaN or infinite. A solver needs finite input.", field="a")
    data, root = scaled(backend, a.data[None] if a.nnz else backend.xp.ones((1, 1), a.dtype))
    return DeviceCsr(a.shape, data[0, : a.nnz], a.indices, a.indptr), _exponent(backend, root)


def _exponent(backend: Backend, root: Array) -> int:
    return 2 * int(np.log2(backend.download(root).item()))
