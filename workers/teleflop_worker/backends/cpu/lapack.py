"""LAPACK, as SciPy has it, and NumPy's loops over it for stacks."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from teleflop_worker.backends.cpu.fortran import function, items, pointer
from teleflop_worker.backends.interface import Array, Flag, routine_name
from teleflop_worker.backends.stacks import one_by_one


class ScipyLapack:
    polar_svd = None

    def getrf(self, stack: Array, pivots: Array) -> Array:
        getrf = function(routine_name("getrf", stack.dtype), 6)
        info, n = np.empty(len(stack), np.int32), pointer(stack.shape[1])
        for matrix, swaps, status in zip(items(stack), items(pivots), items(info), strict=True):
            getrf(n, n, matrix, n, swaps, status)
        return info

    def getrs(self, stack: Array, pivots: Array, sides: Array, trans: Flag) -> None:
        getrs = function(routine_name("getrs", stack.dtype), 9)
        flag, count, n, status = map(pointer, (trans, *sides.shape[1:], 0))
        for matrix, swaps, b in zip(items(stack), items(pivots), items(sides), strict=True):
            getrs(flag, n, count, matrix, n, swaps, b, n, status)

    def potrf(self, stack: Array, uplo: Flag) -> Array:
        potrf = function(routine_name("potrf", stack.dtype), 5)
        info, flag, n = np.empty(len(stack), np.int32), pointer(uplo), pointer(stack.shape[1])
        for matrix, status in zip(items(stack), items(info), strict=True):
            potrf(flag, n, matrix, n, status)
        return info

    def potrs(self, stack: Array, sides: Array, uplo: Flag) -> None:
        potrs = function(routine_name("potrs", stack.dtype), 8)
        flag, count, n, status = map(pointer, (uplo, *sides.shape[1:], 0))
        for matrix, b in zip(items(stack), items(sides), strict=True):
            potrs(flag, n, count, matrix, n, b, n, status)

    def qr(self, a: Array, *, complete: bool) -> Sequence[Array]:
        return tuple(
            scipy.linalg.qr(a, mode="full" if complete else "economic", check_finite=False)
        )

    def svd(self, a: Array, *, robust: bool, vectors: bool = True) -> Sequence[Array]:
        def of_one(matrix: Array) -> Sequence[Array]:
            options = {"lapack_driver": "gesvd" if robust else "gesdd", "check_finite": False}
            found = scipy.linalg.svd(matrix, full_matrices=False, compute_uv=vectors, **options)
            return tuple(found) if vectors else [found]

        if a.ndim == 2 or robust:
            return one_by_one(np, of_one, a)
        return np.linalg.svd(a, full_matrices=False) if vectors else [np.linalg.svdvals(a)]

    def eigh(self, a: Array, *, robust: bool, vectors: bool = True) -> Sequence[Array]:
        def of_one(matrix: Array) -> Sequence[Array]:
            options = {"driver": "ev" if robust else "evd", "check_finite": False}
            found = scipy.linalg.eigh(matrix, eigvals_only=not vectors, **options)
            return tuple(found) if vectors else [found]

        if a.ndim == 2 or robust:
            return one_by_one(np, of_one, a)
        return np.linalg.eigh(a) if vectors else [np.linalg.eigvalsh(a)]

    def eig(self, a: Array, *, vectors: bool) -> Sequence[Array]:
        found = scipy.linalg.eig(a, right=vectors, check_finite=False)
        dtype = np.result_type(a.dtype, np.complex64)
        return [each.astype(dtype, copy=False) for each in (found if vectors else [found])]
