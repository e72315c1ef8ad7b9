"""cuSPARSE's incomplete factorisation and triangular solve, on matrices that have entries."""

import contextlib
import weakref
from collections.abc import Callable
from functools import cache

import cupy
import numpy as np
from nvmath.bindings import cusparse

from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.cuda.blas import DATA_TYPES
from teleflop_worker.backends.interface import Array, routine_name

_PLAIN, _INDEX = cusparse.Operation.NON_TRANSPOSE, cusparse.IndexType.INDEX_32I
_ONES = {char: np.ones((), char) for char in "fdFD"}


class SpSV:
    """Solves with the upper triangle of a, or with its lower one under a unit diagonal.

    It holds its descriptors, its workspace, and the matrix, whose indices have 32 bits.
    """

    def __init__(self, stream: int, a: DeviceCsr, *, upper: bool) -> None:
        self._a, kind = a, DATA_TYPES[a.dtype.char]
        addresses = (each.data.ptr for each in (a.indptr, a.indices, a.data))
        matrix = cusparse.create_csr(*a.shape, a.nnz, *addresses, _INDEX, _INDEX, 0, kind)
        self._own(matrix, cusparse.destroy_sp_mat)
        attributes, fill, diagonal = cusparse.SpMatAttribute, cusparse.FillMode, cusparse.DiagType
        values = (fill.UPPER, diagonal.NON_UNIT) if upper else (fill.LOWER, diagonal.UNIT)
        for name, value in zip((attributes.FILL_MODE, attributes.DIAG_TYPE), values, strict=True):
            held = np.array(int(value), np.int32)
            cusparse.sp_mat_set_attribute(matrix, name, held.ctypes.data, held.nbytes)

        stand_ins = [cupy.zeros(length, a.dtype) for length in a.shape]
        self._x, self._y = (
            self._own(cusparse.create_dn_vec(len(x), x.data.ptr, kind), cusparse.destroy_dn_vec)
            for x in stand_ins
        )
        analysis = self._own(cusparse.sp_sv_create_descr(), cusparse.sp_sv_destroy_descr)
        operands = _ONES[a.dtype.char].ctypes.data, matrix, self._x, self._y, kind
        self._arguments = _handle(stream), _PLAIN, *operands, cusparse.SpSVAlg.DEFAULT, analysis
        self._workspace = cupy.cuda.alloc(max(cusparse.sp_sv_buffer_size(*self._arguments), 1))
        cusparse.sp_sv_analysis(*self._arguments, self._workspace.ptr)

    def __call__(self, x: Array) -> Array:
        y = cupy.empty_like(x)
        cusparse.dn_vec_set_values(self._x, x.data.ptr)
        cusparse.dn_vec_set_values(self._y, y.data.ptr)
        cusparse.sp_sv_solve(*self._arguments)
        return y

    def _own(self, descriptor: int, destroy: Callable[[int], None]) -> int:
        weakref.finalize(self, destroy, descriptor).atexit = False
        return descriptor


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
