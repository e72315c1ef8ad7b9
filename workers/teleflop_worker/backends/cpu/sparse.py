"""Sparse matrices on SciPy."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from teleflop.arrays import index_dtype
from teleflop_worker.backends.csr import DeviceCsr, check_pivots
from teleflop_worker.backends.interface import Array, Flag


class ScipySparse:
    def product(self, a: DeviceCsr, x: Array, trans: Flag = Flag.NO_TRANS) -> Array:
        return _applied(_to_scipy(a), trans) @ x

    def multiply(self, a: DeviceCsr, b: DeviceCsr) -> DeviceCsr:
        return _from_scipy(_to_scipy(a) @ _to_scipy(b))

    def transpose(self, a: DeviceCsr, trans: Flag = Flag.TRANS) -> DeviceCsr:
        return _from_scipy(_applied(_to_scipy(a), trans).tocsr())

    def diagonal(self, a: DeviceCsr) -> Array:
        return _to_scipy(a).diagonal()

    def ilu0(self, a: DeviceCsr, *, definite: bool = False) -> Callable[[Array], Array]:
        factors = _to_scipy(a).copy()
        if definite:
            factors.eliminate_zeros()
        pattern = sparse.csr_array((np.ones(factors.nnz), factors.indices, factors.indptr), a.shape)
        check_pivots(pattern.diagonal(), definite=False)
        _eliminate(factors)
        check_pivots(factors.diagonal(), definite=definite)
        unit = sparse.eye_array(a.shape[0], dtype=a.dtype)
        lower, upper = _solver(sparse.tril(factors, -1) + unit), _solver(sparse.triu(factors))
        return lambda x: upper(lower(x))


def _eliminate(a: Any) -> None:
    """ILU(0) in place, as far as the first zero pivot. SciPy's spilu keeps to no pattern."""
    columns, values = a.indices.tolist(), a.data.tolist()
    uppers: list[range] = []  # The places in each row from its diagonal on.
    for row, (start, stop) in enumerate(pairwise(a.indptr.tolist())):
        places = dict(zip(columns[start:stop], range(start, stop), strict=True))
        for at in range(start, places[row]):
            upper = uppers[columns[at]]
            values[at] = factor = values[at] / values[upper.start]
            for other in upper[1:]:
                if columns[other] in places:
                    values[places[columns[other]]] -= factor * values[other]
        if not values[places[row]]:
            break
        uppers.append(range(places[row], stop))
    a.data[:] = values


def _solver(triangle: Any) -> Callable[[Array], Array]:
    """Told not to pivot, SuperLU takes a triangle as it is. spsolve_triangular copies each time."""
    options = {"SymmetricMode": True, "Equil": False}
    return splu(triangle.tocsc(), "NATURAL", 0, options=options).solve  # type: ignore[no-any-return]


def _applied(a: Any, trans: Flag) -> Any:
    if trans is Flag.NO_TRANS:
        return a
    return a.T.conj(copy=False) if trans is Flag.CONJ_TRANS else a.T


def _to_scipy(a: DeviceCsr) -> Any:
    return sparse.csr_array((a.data, a.indices, a.indptr), a.shape)


def _from_scipy(a: Any) -> DeviceCsr:
    a.sort_indices()
    index = index_dtype(a.shape, a.nnz)
    return DeviceCsr(a.shape, a.data, np.asarray(a.indices, index), np.asarray(a.indptr, index))
