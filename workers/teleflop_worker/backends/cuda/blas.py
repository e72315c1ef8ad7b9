"""cuBLAS, through nvmath's bindings and with 64-bit sizes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cublas

from teleflop_worker.backends.cuda import gemv
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.interface import Array, Flag, Scalar, routine_name

DATA_TYPES = {"e": 2, "f": 0, "d": 1, "F": 4, "D": 5}
"""cudaDataType, by NumPy's letter for the dtype."""

_FULL_PRECISION_REDUCTIONS = 16  # Else partial sums of float16 products may be float16.
_SCALAR_BYTES = 16
_WORKSPACE_BYTES = 2**25


class Cublas:
    def __init__(self, stream: int, loader: Loader, upload: Callable[[Scalar], Array]) -> None:
        self._handle, self._loader, self._upload = cublas.create(), loader, upload
        cublas.set_stream(self._handle, stream)
        # Without its own, cuBLAS would allocate inside a CUDA graph, which a loop there forbids.
        self._workspace = cupy.cuda.Memory(_WORKSPACE_BYTES)
        cublas.set_workspace(self._handle, self._workspace.ptr, _WORKSPACE_BYTES)
        cublas.set_math_mode(self._handle, _FULL_PRECISION_REDUCTIONS)
        self._scalars_on_device = False
        scalars = np.zeros(4 * _SCALAR_BYTES, np.uint8)
        self._scalars, self._scalars_address = scalars.data, int(scalars.ctypes.data)

    def call(self, routine: str, dtype: Any, *args: Any) -> None:
        if routine == "gemv" and gemv.by_rows(self._loader, *args):
            return
        if routine == "trmm":  # cuBLAS's writes to a third matrix, which may be the second.
            args += args[-2:]
        self.invoke(_function(routine, dtype), *args)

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
        tf32: bool,
    ) -> None:
        m, n, _ = sizes
        element = DATA_TYPES[c.dtype.char]
        compute = cublas.ComputeType.COMPUTE_32F_FAST_TF32 if tf32 else _compute_type(c)
        if batch == 1:
            operands = (a[0], element, a[1], b[0], element, b[1], beta, c, element, m)
            self.invoke(cublas.gemm_ex_64, *trans, *sizes, alpha, *operands, compute, -1)
        else:
            strided = (a[0], element, *a[1:], b[0], element, *b[1:], beta, c, element, m, m * n)
            routine = cublas.gemm_strided_batched_ex_64
            self.invoke(routine, *trans, *sizes, alpha, *strided, batch, compute, -1)

    def scale(self, x: Array, factor: float) -> None:
        """Multiply a contiguous array by a real number, in place."""
        alpha = np.array(factor, x.dtype.char.lower())
        self.call("scal", alpha.dtype, x.nbytes // alpha.itemsize, alpha, x, 1)

    def invoke(self, routine: Any, *args: Any) -> None:
        # cuBLAS wants all the scalars of a call on the host, or all on the device.
        words, on_host, on_device = [self._handle], [], False
        for arg in args:
            kind = type(arg)
            if kind is cupy.ndarray:
                on_device = on_device or not arg.ndim
                arg = arg.data.ptr
            elif kind is Flag:
                arg = arg.cublas
            elif kind is np.ndarray:
                on_host.append(len(words))
            words.append(arg)
        copies = [self._upload(words[place]) for place in on_host] if on_device else ()
        for slot, place in enumerate(on_host):
            words[place] = copies[slot].data.ptr if on_device else self._hold(slot, words[place])
        if on_device != self._scalars_on_device:
            cublas.set_pointer_mode(self._handle, int(on_device))
            self._scalars_on_device = on_device
        routine(*words)

    def _hold(self, slot: int, scalar: Scalar) -> int:
        """The address of a copy, which is quicker to make than NumPy's own is to ask for."""
        start = slot * _SCALAR_BYTES
        self._scalars[start : start + scalar.itemsize] = scalar.tobytes()
        return self._scalars_address + start


@cache
def _function(routine: str, dtype: Any) -> Any:
    name = routine_name(routine, dtype)
    return getattr(cublas, name if routine in ("rotg", "rotmg") else f"{name}_64")


def as_c_argument(arg: Any) -> Any:
    if isinstance(arg, cupy.ndarray):
        return arg.data.ptr
    if isinstance(arg, np.ndarray):
        return arg.ctypes.data
    return arg.cublas if isinstance(arg, Flag) else arg


def _compute_type(c: Array) -> Any:
    types = cublas.ComputeType
    return types.COMPUTE_64F if c.dtype.char in "dD" else types.COMPUTE_32F
