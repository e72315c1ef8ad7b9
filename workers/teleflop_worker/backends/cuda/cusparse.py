"""Calls of cuSPARSE, on matrices that have entries, by algorithms whose bits never vary."""

import contextlib
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cusparse

from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.cuda.blas import DATA_TYPES
from teleflop_worker.backends.interface import Array, routine_name

_PLAIN = cusparse.Operation.NON_TRANSPOSE
_INDEX_TYPES = {4: cusparse.IndexType.INDEX_32I, 8: cusparse.IndexType.INDEX_64I}
_ONE_AND_ZERO = {char: (np.ones((), char), np.zeros((), char)) for char in "fdFD"}


class _Routine:
    """Holds its descriptors, its workspace, and the memory of its matrix."""

    def __init__(self, stream: int, a: DeviceCsr) -> None:
        self._handle, self._type = _handle(stream), DATA_TYPES[a.dtype.char]
        self._one, self._zero = (each.ctypes.data for each in _ONE_AND_ZERO[a.dtype.char])
        self._held = a.indptr, a.indices, a.data  # Not `a`, which may hold this.
        index, addresses = _INDEX_TYPES[a.indices.itemsize], [x.data.ptr for x in self._held]
        made = cusparse.create_csr(*a.shape, a.nnz, *addresses, index, index, 0, self._type)
        self._a = self._own(made, cusparse.destroy_sp_mat)

    def _own(self, descriptor: int, destroy: Callable[[int], None]) -> int:
        weakref.finalize(self, destroy, descriptor).atexit = False
        return descriptor

    def _dense(self, x: Array) -> int:
        if x.ndim == 1:
            made = cusparse.create_dn_vec(len(x), x.data.ptr, self._type)
            return self._own(made, cusparse.destroy_dn_vec)
        by_rows = x.flags.c_contiguous
        order = cusparse.Order.ROW if by_rows else cusparse.Order.COL
        made = cusparse.create_dn_mat(*x.shape, x.shape[by_rows], x.data.ptr, self._type, order)
        return self._own(made, cusparse.destroy_dn_mat)

    def _workspace(self, nbytes: int) -> int:
        self._memory, self.footprint = cupy.cuda.alloc(max(nbytes, 1)), nbytes
        return int(self._memory.ptr)


class _VectorRoutine(_Routine):
    """It is prepared once, and then called with any two vectors that lie apart."""

    _run: Callable[..., None]
    _arguments: tuple[int, ...]

    def __init__(self, stream: int, a: DeviceCsr) -> None:
        super().__init__(stream, a)
        self._stand_ins = [cupy.zeros(length, a.dtype) for length in a.shape]
        self._y, self._x = map(self._dense, self._stand_ins)
        self._prepare()
        del self._stand_ins

    def __call__(self, x: Array, y: Array) -> None:
        cusparse.dn_vec_set_values(self._x, x.data.ptr)
        cusparse.dn_vec_set_values(self._y, y.data.ptr)
        self._run(*self._arguments)

    def _prepare(self) -> None:
        raise NotImplementedError


class SpMV(_VectorRoutine):
    """y = a @ x."""

    def _prepare(self) -> None:
        operands = self._one, self._a, self._x, self._zero, self._y
        arguments = self._handle, _PLAIN, *operands, self._type, cusparse.SpMVAlg.CSR_ALG2
        self._arguments = *arguments, self._workspace(cusparse.sp_mv_buffer_size(*arguments))
        cusparse.sp_mv_preprocess(*self._arguments)
        self._run = cusparse.sp_mv


class SpSV(_VectorRoutine):
    """Solves t y = x, where t is the upper triangle of a, or its lower one with a unit diagonal."""

    def __init__(self, stream: int, a: DeviceCsr, *, upper: bool) -> None:
        self._upper = upper
        super().__init__(stream, a)

    def _prepare(self) -> None:
        attributes, fill, diagonal = cusparse.SpMatAttribute, cusparse.FillMode, cusparse.DiagType
        values = (fill.UPPER, diagonal.NON_UNIT) if self._upper else (fill.LOWER, diagonal.UNIT)
        for name, value in zip((attributes.FILL_MODE, attributes.DIAG_TYPE), values, strict=True):
            held = np.array(int(value), np.int32)
            cusparse.sp_mat_set_attribute(self._a, name, held.ctypes.data, held.nbytes)
        analysis = self._own(cusparse.sp_sv_create_descr(), cusparse.sp_sv_destroy_descr)
        operands = self._one, self._a, self._x, self._y, self._type
        self._arguments = self._handle, _PLAIN, *operands, cusparse.SpSVAlg.DEFAULT, analysis
        workspace = self._workspace(cusparse.sp_sv_buffer_size(*self._arguments))
        cusparse.sp_sv_analysis(*self._arguments, workspace)
        self._run = cusparse.sp_sv_solve


class SpMM(_Routine):
    """y = a @ x, for contiguous matrices in one order. A workspace would serve only one shape."""

    def run(self, x: Array, y: Array) -> None:
        operands = self._one, self._a, self._dense(x), self._zero, self._dense(y)
        arguments = self._handle, _PLAIN, _PLAIN, *operands, self._type, cusparse.SpMMAlg.CSR_ALG3
        cusparse.sp_mm(*arguments, self._workspace(cusparse.sp_mm_buffer_size(*arguments)))


def spgemm(a: DeviceCsr, b: DeviceCsr) -> DeviceCsr:
    """Through CuPy, which only allocates besides. nvmath cannot pass the first workspace's size."""
    import cupyx.cusparse  # Here, because that loads the library.
    import cupyx.scipy.sparse

    def wrapped(x: DeviceCsr) -> Any:
        matrix = cupyx.scipy.sparse.csr_matrix((x.data, x.indices, x.indptr), x.shape)
        matrix.has_canonical_format = True
        return matrix

    c = cupyx.cusparse.spgemm(wrapped(a), wrapped(b))
    return DeviceCsr(c.shape, c.data, c.indices, c.indptr)


def csrilu02(stream: int, a: DeviceCsr) -> None:
    """ILU(0) in place, of a matrix with 32-bit indices and an entry all along its diagonal."""
    name, handle = routine_name("csrilu02", a.dtype), _handle(stream)
    with contextlib.ExitStack() as stack:
        stack.callback(cusparse.destroy_mat_descr, general := cusparse.create_mat_descr())
        stack.callback(cusparse.destroy_csrilu02_info, info := cusparse.create_csrilu02_info())
        addresses = (each.data.ptr for each in (a.data, a.indptr, a.indices))
        arguments = handle, a.shape[0], a.nnz, general, *addresses, info
        workspace = cupy.cuda.alloc(getattr(cusparse, f"{name}_buffer_size")(*arguments))
        for step in (f"{name}_analysis", name):
            getattr(cusparse, step)(*arguments, cusparse.SolvePolicy.USE_LEVEL, workspace.ptr)


@cache
def _handle(stream: int) -> int:
    """Made late, because loading cuSPARSE is slow and many workers never need it."""
    handle: int = cusparse.create()
    cusparse.set_stream(handle, stream)
    return handle
