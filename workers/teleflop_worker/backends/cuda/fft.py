"""cuFFT, with its plans cached within a budget of bytes."""

import math
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cupy
import numpy as np
from nvmath.bindings import cufft

from teleflop.arrays import Shape
from teleflop_worker.backends.cuda.blas import Cublas
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for, c_real
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.cuda.staging import refuse_while_recording
from teleflop_worker.backends.interface import Array

PLAN_BUDGET_BYTES = 512 * 2**20
_LEAST_PLAN_BYTES = 2 * 2**20  # The driver reports memory in steps of this size.
_MAX_BYTES_A_POINT = 128  # Bluestein's two tables of complex128, padded up to four times

# cufftType, by NumPy's letters for the dtypes of the input and the output.
_TYPES = {"fF": 0x2A, "Ff": 0x2C, "FF": 0x29, "dD": 0x6A, "Dd": 0x6C, "DD": 0x69}

_Key = tuple[int, Shape, int]
"""A plan's cufftType, lengths and batch."""


@dataclass(frozen=True)
class _Plan:
    handle: int
    table_bytes: int
    work_bytes: int
    """The work area is borrowed from CuPy's pool for each run: a cached plan does not hold it."""


class Cufft:
    def __init__(self, stream: int, blas: Cublas, loader: Loader) -> None:
        self._stream, self._blas, self._loader = stream, blas, loader
        self._plans: OrderedDict[_Key, _Plan] = OrderedDict()

    @property
    def cached_bytes(self) -> int:
        return sum(plan.table_bytes for plan in self._plans.values())

    def transform(self, kind: str, x: Array, lengths: Sequence[int], scale: float) -> Array:
        shape, dtype, key = _geometry(kind, x.shape, x.dtype, *lengths)
        result = cupy.ndarray(shape, dtype)
        if kind == "irfft":
            x = _hermitian_copy(self._loader, x, lengths)
        elif x.data.ptr % dtype.itemsize:
            x = x.copy()  # cuFFT wants real input aligned as complex.
        plan = self._plans.get(key) or self._add_plan(key)
        if plan.work_bytes:
            work = cupy.cuda.alloc(plan.work_bytes)
            cufft.set_work_area(plan.handle, work.ptr)
        cufft.xt_exec(plan.handle, x.data.ptr, result.data.ptr, 1 if kind[0] == "i" else -1)
        self._plans.move_to_end(key)
        self._loader.in_use.append(plan)
        if plan.table_bytes > PLAN_BUDGET_BYTES:  # It is too large to keep even alone.
            del self._plans[key]
        if scale != 1:
            self._blas.scale(result, scale)
        return result

    def drop_plans(self) -> None:
        self._plans.clear()

    def _add_plan(self, key: _Key) -> _Plan:
        refuse_while_recording()
        self._plans[key] = plan = self._make(*key)
        while self.cached_bytes > PLAN_BUDGET_BYTES and len(self._plans) > 1:
            self._plans.popitem(last=False)
        return plan

    def _make(self, kind: int, lengths: tuple[int, ...], batch: int) -> _Plan:
        free_before = cupy.cuda.runtime.memGetInfo()[0]
        sizes = np.array(lengths, np.int64)
        handle = cufft.create()
        try:
            cufft.set_auto_allocation(handle, 0)
            work_bytes = cufft.make_plan_many64(
                handle, len(lengths), sizes.ctypes.data, 0, 1, 0, 0, 1, 0, kind, batch
            )
            cufft.set_stream(handle, self._stream)
        except cufft.cuFFTError:
            cufft.destroy(handle)
            raise
        # The driver's count includes whatever other processes on the card took meanwhile.
        taken = free_before - cupy.cuda.runtime.memGetInfo()[0]
        table_bytes = min(taken, _MAX_BYTES_A_POINT * sum(lengths))
        plan = _Plan(handle, max(table_bytes, _LEAST_PLAN_BYTES), work_bytes)
        weakref.finalize(plan, _destroy, handle).atexit = False
        return plan


def _destroy(handle: int) -> None:
    cupy.cuda.runtime.deviceSynchronize()  # It may still be running.
    cufft.destroy(handle)


@lru_cache(maxsize=1024)
def _geometry(
    kind: str, shape: Shape, dtype: np.dtype[Any], *lengths: int
) -> tuple[Shape, np.dtype[Any], _Key]:
    """The shape and the dtype of the result, and the plan that makes it."""
    batch, source = shape[: -len(lengths)], dtype.char
    last = lengths[-1] // 2 + 1 if kind == "rfft" else lengths[-1]
    target = source.lower() if kind == "irfft" else source.upper()
    key = _TYPES[source + target], lengths, math.prod(batch)
    return (*batch, *lengths[:-1], last), np.dtype(target), key


def _hermitian_copy(loader: Loader, x: Array, lengths: Sequence[int]) -> Array:
    """A copy is needed anyway, because a complex-to-real transform overwrites its input."""
    copy, sizes = cupy.ndarray(x.shape, x.dtype), (1, 1, *lengths)[-3:]
    kernel = loader.kernel("hermitian.cu", "hermitian_part", REAL=c_real(x.dtype))
    kernel(blocks_for(x.size), THREADS, x.data.ptr, copy.data.ptr, *sizes, x.size)
    return copy
