"""SciPy's BLAS, called through its table of C functions with the arguments that cuBLAS gets."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_blas

from teleflop.errors import TooLarge
from teleflop_worker.backend import Array, Flag, Scalar

_LETTERS = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class ScipyBlas:
    def gemm(
        self,
        trans: tuple[Flag, Flag],
        sizes: tuple[int, int, int],
        alpha: Scalar,
        a: tuple[Array, int, int],
        b: tuple[Array, int, int],
        beta: Scalar,
        c: Array,
        batch: int,
        *,
        tf32: bool,  # It only permits less precision.
    ) -> None:
        # BLAS has no float16. A GPU also accumulates in float32, and rounds once.
        left, right, out = (x.astype(alpha.dtype, "K", copy=False) for x in (a[0], b[0], c))
        m, n, _ = sizes
        routine = _routine(_LETTERS[out.dtype.name] + "gemm", 13)
        head = [_pointer(arg) for arg in (*trans, *sizes, alpha)]
        lda, ldb, ldc, scale = map(_pointer, (a[1], b[1], m, beta))
        at_a, at_b, at_c = left.ctypes.data, right.ctypes.data, out.ctypes.data
        for step in range(0, batch * out.itemsize, out.itemsize):
            item_a, item_b, item_c = at_a + step * a[2], at_b + step * b[2], at_c + step * m * n
            routine(*head, item_a, lda, item_b, ldb, scale, item_c, ldc)
        if out is not c:
            c[...] = out


@cache
def _routine(name: str, arity: int) -> Callable[..., Any]:
    capsule = cython_blas.__pyx_capi__[name]
    address = _capsule_pointer(capsule, _capsule_name(capsule))
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arity)(address)


def _pointer(arg: Flag | int | Array) -> Any:
    """Fortran takes everything by reference."""
    if isinstance(arg, Flag):
        return arg.fortran
    if isinstance(arg, np.ndarray):
        return arg.ctypes.data
    if arg >= 2**31:
        raise TooLarge(f"The CPU's BLAS takes lengths below 2^31, and this is {arg}. Use a GPU.")
    return ctypes.byref(ctypes.c_int(arg))
