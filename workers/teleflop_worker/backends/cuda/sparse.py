"""Sparse matrices on a GPU. Only the incomplete factors are cuSPARSE's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cupy
import numpy as np

from teleflop.errors import TooLarge
from teleflop_worker.backends.csr import DeviceCsr, check_pivots
from teleflop_worker.backends.cuda.cusparse import SpSV, csrilu02
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.cuda.sparse_product import Product
from teleflop_worker.backends.cuda.staging import refuse_while_recording
from teleflop_worker.backends.entries import assembled, multiplied, picked, rows_of, without_zeros
from teleflop_worker.backends.interface import Array, Backend, Flag


class CudaSparse:
    def __init__(self, backend: Backend, loader: Loader, stream: int) -> None:
        self._backend, self._loader, self._stream = backend, loader, stream

    def product(self, a: DeviceCsr, x: Array, trans: Flag = Flag.NO_TRANS) -> Array:
        if trans is not Flag.NO_TRANS:  # Without a copy, it would take atomics.
            trans = trans if a.dtype.kind == "c" else Flag.TRANS
            a = _derived(a, trans, lambda matrix: self.transpose(matrix, trans))
        if not (a.nnz and x.size):
            return cupy.zeros((a.shape[0], *x.shape[1:]), a.dtype)
        self._loader.in_use.append(a)
        product = _derived(a, "product", partial(Product, self._backend, self._loader))
        return product(self._backend.contiguous(x))

    def multiply(self, a: DeviceCsr, b: DeviceCsr) -> DeviceCsr:
        return multiplied(self._backend, a, b)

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
        variant = {"DTYPE": a.dtype.name, "INDEX": a.indices.dtype.name}
        kernel = self._loader.kernel("sparse/diagonal.cu", "diagonal", **variant)
        addresses = (each.data.ptr for each in (a.data, a.indices, a.indptr, result))
        kernel(blocks_for(len(result)), THREADS, *addresses, len(result))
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
        lower, upper = (SpSV(self._stream, factors, upper=each) for each in (False, True))

        def apply(x: Array) -> Array:
            self._loader.in_use.append((lower, upper))
            return upper(lower(x))

        return apply


def _derived(a: DeviceCsr, key: object, derive: Callable[[DeviceCsr], Any]) -> Any:
    if key not in a.derived:
        refuse_while_recording()
        a.derived[key] = derive(a)
    return a.derived[key]
