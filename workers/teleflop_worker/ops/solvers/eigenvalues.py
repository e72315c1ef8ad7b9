"""Eigenvalues, with or without eigenvectors. Leading axes are a batch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.stacks import one_by_one
from teleflop_worker.ops.solvers import conditioning
from teleflop_worker.ops.solvers.matrices import adjoint, flattened, hermitian, unflattened
from teleflop_worker.ops.solvers.verification import (
    Factorise,
    Measure,
    eigenvector_error,
    orthogonality,
    residual,
    trace_error,
    verified,
)

# cuSOLVER's geev takes one matrix a call, and leaves much of a small one to the host anyway.
_LARGEST_ON_HOST = 64


def eigh(backend: Backend, *, a: Array, uplo: str) -> dict[str, Array]:
    if a.size == 0:
        return {"values": eigvalsh(backend, a=a, uplo=uplo), "vectors": a}

    def measure(matrices: Array, values: Array, vectors: Array) -> list[float]:
        found = residual(backend, matrices, vectors, values, adjoint(vectors))
        return [found, orthogonality(backend, vectors)]

    values, vectors = _verified(backend, hermitian(backend, a, uplo), backend.lapack.eigh, measure)
    return {"values": values, "vectors": vectors}


def eigvalsh(backend: Backend, *, a: Array, uplo: str) -> Array:
    if a.size == 0:
        return backend.xp.empty(a.shape[:-1], np.finfo(a.dtype).dtype)
    full, factorise = hermitian(backend, a, uplo), partial(backend.lapack.eigh, vectors=False)
    return _verified(backend, full, factorise, partial(trace_error, backend))[0]


def eig(backend: Backend, *, a: Array) -> dict[str, Array]:
    if a.size == 0:
        values = eigvals(backend, a=a)
        return {"values": values, "vectors": backend.xp.empty(a.shape, values.dtype)}
    conditioning.require_finite(backend, a=a)

    def measure(matrices: Array, values: Array, vectors: Array) -> list[float]:
        found = eigenvector_error(backend, matrices, values, vectors)
        return [found, trace_error(backend, matrices, values)]

    values, vectors = _verified(backend, a, partial(_general, backend, vectors=True), measure)
    return {"values": values, "vectors": vectors}


def eigvals(backend: Backend, *, a: Array) -> Array:
    if a.size == 0:
        return backend.xp.empty(a.shape[:-1], DType.of(a.dtype).complex.numpy)
    conditioning.require_finite(backend, a=a)
    factorise = partial(_general, backend, vectors=False)
    return _verified(backend, a, factorise, partial(trace_error, backend))[0]


def _verified(backend: Backend, a: Array, factorise: Factorise, measure: Measure) -> list[Array]:
    found = verified(backend, flattened(a), factorise, measure, algorithms=2)
    return unflattened(backend, list(map(found.restored, found.arrays, (1, 0))), a.shape[:-2])


def _general(backend: Backend, a: Array, *, robust: bool, vectors: bool) -> Sequence[Array]:
    if not robust and a.shape[-1] > _LARGEST_ON_HOST:
        return one_by_one(backend.xp, partial(backend.lapack.eig, vectors=vectors), a)
    matrices, dtype = backend.download(a), DType.of(a.dtype).complex.numpy
    if robust:
        found = one_by_one(np, _unbalanced, matrices)[: 1 + vectors]
    else:
        found = np.linalg.eig(matrices) if vectors else [np.linalg.eigvals(matrices)]
    return [backend.upload(np.ascontiguousarray(each, dtype)) for each in found]


def _unbalanced(a: NDArray[Any]) -> Any:
    """By the QZ algorithm, which leaves out the balancing that can spoil geev's eigenvectors."""
    return scipy.linalg.eig(a, np.eye(len(a)), check_finite=False)
