"""Sparse matrices on cuSPARSE, and on a kernel of our own where a vector meets short rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cupy
import numpy as np

from teleflop.arrays import Shape
from teleflop.errors import TooLarge
from teleflop_worker.backends.csr import DeviceCsr, check_pivots
from teleflop_worker.backends.cuda.cusparse import SpMM, SpMV, SpSV, csrilu02, spgemm
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.cuda.staging import refuse_while_recording
from teleflop_worker.backends.entries import assembled, picked, rows_of, without_zeros
from teleflop_worker.backends.interface import Array, Backend, Flag

_SHORT_ROW = 64
_BATCH = 5


class Cusparse:
    multiply = staticmethod(spgemm)

    def __init__(self, backend: Backend, loader: Loader, stream: int) -> None:
        self._backend, self._loader, self._stream = backend, loader, stream

    def product(self, a: DeviceCsr, x: Array, trans: Flag = Flag.NO_TRANS) -> Array:
        if trans is not Flag.NO_TRANS:  # cuSPARSE would add with atomics, in any order.
            trans = trans if a.dtype.kind == "c" else Flag.TRANS
            a = _derived(a, trans, lambda matrix: self.transpose(matrix, trans))
        shape: Shape = (a.shape[0], *x.shape[1:])
        if not (a.nnz and x.size):
            return cupy.zeros(shape, a.dtype)
        self._loader.in_use.append(a)
        x = self._backend.contiguous(x)
        y = cupy.ndarray(shape, a.dtype, None, None, "C" if x.flags.c_contiguous else "F")
        if x.size == len(x):
            _derived(a, "vector product", self._vector_product)(x, y)
        else:
            if len(y) == 1:  # It is in both orders, and would count as C.
                x = cupy.ascontiguousarray(x)
            SpMM(self._stream, a).run(x, y)
        return y

    def transpose(self, a: DeviceCsr, trans: Flag = Flag.TRANS) -> DeviceCsr:
        backend, order = self._backend, cupy.argsort(a.indices, kind="stable")
        vectors = a.indices, rows_of(backend, a), a.data
        rows, columns, data = (picked(backend, each, order) for each in vectors)
        if trans is Flag.CONJ_TRANS and a.dtype.kind == "c" and a.nnz:
            parts = data.view(data.real.dtype)
            backend.blas.call("scal", parts.dtype, a.nnz, np.array(-1, parts.dtype), parts[1:], 2)
        return assembled(backend, a.shape[::-1], rows, columns, data)

    def diagonal(self, a: DeviceCsr) -> Array:
        result = cupy.ndarray(min(a.shape), a.dtype)
        kernel = self._loader.kernel("sparse/diagonal.cu", "diagonal", **_variant(a))
        kernel(blocks_for(len(result)), THREADS, *_addresses(a), result.data.ptr, len(result))
        return result

    def ilu0(self, a: DeviceCsr, *, definite: bool = False) -> Callable[[Array], Array]:
        backend = self._backend
        if a.indices.dtype != np.int32:
            raise TooLarge("On a GPU, ilu0 and ic0 take fewer than 2^31 - 1 rows and entries.")
        a = without_zeros(backend, a) if definite else a
        pattern = replace(a, data=cupy.ones(a.nnz, np.int8), derived={})
        check_pivots(backend.download(self.diagonal(pattern)), definite=False)
        if not a.nnz:
            return cupy.copy  # type: ignore[no-any-return]
        csrilu02(self._stream, factors := replace(a, data=a.data.copy(), derived={}))
        check_pivots(backend.download(self.diagonal(factors)), definite=definite)
        solves = [SpSV(self._stream, factors, upper=upper) for upper in (False, True)]

        def apply(x: Array) -> Array:
            self._loader.in_use.append(solves)
            for solve in solves:
                solve(x, y := cupy.empty_like(x))
                x = y
            return x

        return apply

    def _vector_product(self, a: DeviceCsr) -> Callable[[Array, Array], None]:
        longest = int(self._backend.download((a.indptr[1:] - a.indptr[:-1]).max()))
        return _ShortRows(self._loader, a) if longest <= _SHORT_ROW else SpMV(self._stream, a)


class _ShortRows:
    """y = a @ x in one launch, and close to the speed of memory."""

    footprint = 0

    def __init__(self, loader: Loader, a: DeviceCsr) -> None:
        self._kernel = loader.kernel(
            "sparse/short_rows.cu", "short_rows", BATCH=_BATCH, **_variant(a)
        )
        self._rows, self._arguments = a.shape[0], (blocks_for(a.shape[0]), THREADS, *_addresses(a))

    def __call__(self, x: Array, y: Array) -> None:
        self._kernel(*self._arguments, x.data.ptr, y.data.ptr, self._rows)


def _derived(a: DeviceCsr, key: object, derive: Callable[[DeviceCsr], Any]) -> Any:
    if key not in a.derived:
        refuse_while_recording()
        a.derived[key] = derive(a)
    return a.derived[key]


def _variant(a: DeviceCsr) -> dict[str, str]:
    return {"DTYPE": a.dtype.name, "INDEX": a.indices.dtype.name}


def _addresses(a: DeviceCsr) -> tuple[int, int, int]:
    return a.data.data.ptr, a.indices.data.ptr, a.indptr.data.ptr
