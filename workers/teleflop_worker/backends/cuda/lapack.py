"""cuSOLVER, and cuBLAS for batches of small systems."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import cupy
import cupyx
import numpy as np
from nvmath.bindings import cublas
from nvmath.bindings import cusolverDn as cusolver

from teleflop.ops.solvers import JACOBI_AT_ONCE, LARGEST_JACOBI
from teleflop_worker.backends.cuda.blas import DATA_TYPES, Cublas, as_c_argument
from teleflop_worker.backends.interface import Array, Flag, routine_name
from teleflop_worker.backends.stacks import Routine, in_parts, one_by_one

_LARGEST_BATCHED = 256  # Above this order one cuSOLVER call for each matrix is the faster.
_BATCH_AT_ONCE = 2**15  # The batched solves put the batch in a dimension of the grid.
_WITH_VECTORS = _REDUCED = 1


class Cusolver:
    def __init__(self, stream: int, blas: Cublas) -> None:
        self._stream = stream
        self._blas = blas

    def getrf(self, stack: Array, pivots: Array) -> Array:
        count, n, _ = stack.shape
        info, element = cupy.empty(count, np.int32), DATA_TYPES[stack.dtype.char]
        if _is_batched(stack):
            getrf = getattr(cublas, routine_name("getrf_batched", stack.dtype))
            self._blas.invoke(getrf, n, _addresses(stack), n, pivots, info, count)
            return info
        swaps = cupy.empty(pivots.shape, np.int64)
        for i in range(count):
            stored = (n, n, element, stack[i], n)
            work = self._workspace(cusolver.xgetrf_buffer_size, *stored, element)
            self._call(cusolver.xgetrf, *stored, swaps[i], element, *work, info[i])
        pivots[...] = swaps
        return info

    def getrs(self, stack: Array, pivots: Array, sides: Array, trans: Flag) -> None:
        (count, width, n), element = sides.shape, DATA_TYPES[stack.dtype.char]
        if _is_batched(stack):
            getrs = getattr(cublas, routine_name("getrs_batched", stack.dtype))
            matrices, columns, info = _addresses(stack), _addresses(sides), np.zeros((), np.int32)
            for start in range(0, count, _BATCH_AT_ONCE):
                stored = (matrices[start:], n, pivots[start:], columns[start:], n)
                size = min(_BATCH_AT_ONCE, count - start)
                self._blas.invoke(getrs, trans, n, width, *stored, info, size)
            return
        swaps, status = pivots.astype(np.int64), cupy.empty((), np.int32)
        for i in range(count):
            stored_one = (element, stack[i], n, swaps[i], element, sides[i], n)
            self._call(cusolver.xgetrs, trans, n, width, *stored_one, status)

    def potrf(self, stack: Array, uplo: Flag) -> Array:
        count, n, _ = stack.shape
        info, element = cupy.zeros(count, np.int32), DATA_TYPES[stack.dtype.char]
        if _is_batched(stack):
            potrf = getattr(cusolver, routine_name("potrf_batched", stack.dtype))
            matrices, (handle, _) = _addresses(stack), self._handles
            for start in range(0, count, _BATCH_AT_ONCE):
                stored = map(as_c_argument, (uplo, n, matrices[start:], n, info[start:]))
                potrf(handle, *stored, min(_BATCH_AT_ONCE, count - start))
            return info
        for i in range(count):
            stored_one = (uplo, n, element, stack[i], n, element)
            work = self._workspace(cusolver.xpotrf_buffer_size, *stored_one)
            self._call(cusolver.xpotrf, *stored_one, *work, info[i])
        return info

    def potrs(self, stack: Array, sides: Array, uplo: Flag) -> None:
        (count, width, n), one = sides.shape, np.ones((), stack.dtype)
        halves = [Flag.CONJ_TRANS, Flag.NO_TRANS]
        for trans in halves if uplo is Flag.UPPER else reversed(halves):
            head = (Flag.LEFT, uplo, trans, Flag.NON_UNIT, n, width, one)
            if not _is_batched(stack):
                for factor, columns in zip(stack, sides, strict=True):
                    self._blas.call("trsm", stack.dtype, *head, factor, n, columns, n)
                continue
            trsm = getattr(cublas, routine_name("trsm_batched", stack.dtype))
            factors, columns = _addresses(stack), _addresses(sides)
            for start in range(0, count, _BATCH_AT_ONCE):
                size = min(_BATCH_AT_ONCE, count - start)
                self._blas.invoke(trsm, *head, factors[start:], n, columns[start:], n, size)

    def polar_svd(self, a: Array) -> tuple[Array, Array, Array, float]:
        (m, n), a, info = a.shape, a.copy(order="F"), cupy.zeros((), np.int32)
        u, v = (cupy.empty((rows, n), a.dtype, order="F") for rows in (m, n))
        s = cupy.empty(n, a.dtype.char.lower())
        element, real = DATA_TYPES[a.dtype.char], DATA_TYPES[s.dtype.char]
        factors = (real, s, element, u, m, element, v, n)
        stored = (_WITH_VECTORS, _REDUCED, m, n, element, a, m, *factors, element)
        work = self._workspace(cusolver.xgesvdp_buffer_size, *stored)
        perturbation = self._call(cusolver.xgesvdp, *stored, *work, info)
        if info:
            raise np.linalg.LinAlgError("gesvdp did not converge")
        return u, s, v.conj().T, perturbation

    # CuPy calls cuSOLVER for these, and only copies besides. It must be told to look at cuSOLVER's
    # status.

    def qr(self, a: Array, *, complete: bool) -> Sequence[Array]:
        with cupyx.errstate(linalg="raise"):
            return tuple(cupy.linalg.qr(a, "complete" if complete else "reduced"))

    def svd(self, a: Array, *, robust: bool, vectors: bool = True) -> Sequence[Array]:
        def usual(matrices: Array) -> Sequence[Array]:
            found = cupy.linalg.svd(matrices, full_matrices=False, compute_uv=vectors)
            return tuple(found) if vectors else [found]

        def jacobi(matrix: Array) -> Sequence[Array]:
            u, s, v = _jacobi().gesvdj(matrix, full_matrices=False)
            return [u, s, v.conj().T] if vectors else [s]

        return _spectral(a, usual, jacobi, robust=robust)

    def eigh(self, a: Array, *, robust: bool, vectors: bool = True) -> Sequence[Array]:
        def usual(matrices: Array) -> Sequence[Array]:
            return cupy.linalg.eigh(matrices) if vectors else [cupy.linalg.eigvalsh(matrices)]

        def jacobi(matrix: Array) -> Sequence[Array]:
            return tuple(_jacobi().syevj(matrix))[: 1 + vectors]

        return _spectral(a, usual, jacobi, robust=robust)

    def eig(self, a: Array, *, vectors: bool) -> Sequence[Array]:
        with cupyx.errstate(linalg="raise"):
            return cupy.linalg.eig(a) if vectors else [cupy.linalg.eigvals(a)]

    def _workspace(self, sizes: Callable[..., Any], *args: Any) -> tuple[Any, int, Any, int]:
        on_device, on_host = self._call(sizes, *args)
        return cupy.empty(on_device, np.uint8), on_device, np.empty(on_host, np.uint8), on_host

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(*self._handles, *map(as_c_argument, args))

    @cached_property
    def _handles(self) -> tuple[int, int]:
        """Made late, because loading cuSOLVER is slow and many workers never need it."""
        handle = cusolver.create()
        cusolver.set_stream(handle, self._stream)
        return handle, cusolver.create_params()


def _spectral(a: Array, usual: Routine, jacobi: Routine, *, robust: bool) -> Sequence[Array]:
    """CuPy's usual routines give a stack to Jacobi's method, so one by one they are the other."""
    is_small_stack = a.ndim == 3 and max(a.shape[1:]) <= LARGEST_JACOBI
    with cupyx.errstate(linalg="raise"):
        if is_small_stack and not robust:
            return in_parts(cupy, usual, a, JACOBI_AT_ONCE)
        return one_by_one(cupy, jacobi if robust and not is_small_stack else usual, a)


def _jacobi() -> Any:
    import cupyx.cusolver  # Here, because that loads the library.

    return cupyx.cusolver


def _is_batched(stack: Array) -> bool:
    return len(stack) > 1 and stack.shape[1] <= _LARGEST_BATCHED


def _addresses(stack: Array) -> Array:
    start = stack.data.ptr
    return cupy.arange(start, start + stack.nbytes, stack.nbytes // len(stack), np.int64)
