"""BLAS, as SciPy has it."""

import ctypes
from itertools import product
from typing import Any

import numpy as np

from teleflop_worker.backends.cpu.fortran import function, pointer
from teleflop_worker.backends.cpu.tiles import cuts
from teleflop_worker.backends.interface import Array, Flag, Scalar, routine_name


def _pair(part: Any) -> type[ctypes.Structure]:
    """C returns a complex number as it does a structure of its two parts."""
    return type("Complex", (ctypes.Structure,), {"_fields_": [("real", part), ("imag", part)]})


_FUNCTIONS = ("iamax", "asum", "nrm2", "dot", "dotu", "dotc")
_C_TYPES = {"f": ctypes.c_float, "d": ctypes.c_double}
_RETURNS = {"l": ctypes.c_int, **_C_TYPES, **{k.upper(): _pair(v) for k, v in _C_TYPES.items()}}
_SIDE = 512  # of the blocks of float16 that are widened at once


class ScipyBlas:
    def call(self, routine: str, dtype: Any, *args: Any) -> None:
        if routine == "iamin":  # It is no part of the standard.
            _, x, _, index = args
            index[...] = _least(x) + 1
        elif routine == "syr2" and dtype.kind == "c":  # Nor is this, but it is syr2k for k = 1.
            uplo, n, alpha, x, _, y, _, a, lda = args
            one = np.ones((), dtype)
            self.call("syr2k", dtype, uplo, Flag.NO_TRANS, n, 1, alpha, x, n, y, n, one, a, lda)
        elif routine == "rotg" and dtype.kind == "c":  # OpenBLAS's own underflows.
            a, b, c, s = args
            self.call("lartg", dtype, a.copy(), b, c, s, a)
        elif routine in _FUNCTIONS:
            *inputs, result = args
            name, returns = routine_name(routine, dtype), _RETURNS[result.dtype.char]
            value = function(name, len(inputs), returns)(*map(pointer, inputs))
            result[...] = complex(value.real, value.imag) if result.dtype.kind == "c" else value
        else:
            function(routine_name(routine, dtype), len(args))(*map(pointer, args))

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
        if c.dtype == np.float16:
            _half_gemm(trans, sizes, alpha, a, b, beta, c, batch)
            return
        m, n, _ = sizes
        routine = function(routine_name("gemm", c.dtype), 13)
        head = [pointer(arg) for arg in (*trans, *sizes, alpha)]
        lda, ldb, ldc, scale = map(pointer, (a[1], b[1], m, beta))
        at_a, at_b, at_c = a[0].ctypes.data, b[0].ctypes.data, c.ctypes.data
        for step in range(0, batch * c.itemsize, c.itemsize):
            item_a, item_b, item_c = at_a + step * a[2], at_b + step * b[2], at_c + step * m * n
            routine(*head, item_a, lda, item_b, ldb, scale, item_c, ldc)


def _least(x: Array) -> int:
    def sizes(values: Array) -> Array:
        return np.abs(values.real) + np.abs(values.imag)

    places = [each.start + int(sizes(x[each]).argmin()) for each in cuts(x.size)]
    return int(places[sizes(x[places]).argmin()])


def _half_gemm(
    trans: tuple[Flag, Flag],
    sizes: tuple[int, int, int],
    alpha: Scalar,
    a: tuple[Array, int, int],
    b: tuple[Array, int, int],
    beta: Scalar,
    c: Array,
    batch: int,
) -> None:
    """BLAS has no float16. A GPU also accumulates in float32, and rounds once."""

    def stack(flag: Flag, rows: int, columns: int, x: Array, leading: int, stride: int) -> Array:
        steps = (stride, 1, leading) if flag is Flag.NO_TRANS else (stride, leading, 1)
        strides = [step * x.itemsize for step in steps]
        return np.lib.stride_tricks.as_strided(x, (batch, rows, columns), strides)

    m, n, k = sizes
    left, right = stack(trans[0], m, k, *a), stack(trans[1], k, n, *b)
    out = stack(Flag.NO_TRANS, m, n, c, m, m * n)
    few = cuts(batch, _SIDE**2 // max(m * n, m * k, k * n))
    for items, rows, columns in product(few, cuts(m, _SIDE), cuts(n, _SIDE)):
        target = out[items, rows, columns]
        total = beta * target.astype(np.float32) if beta else np.zeros_like(target, np.float32)
        for terms in cuts(k, _SIDE) if alpha and k else ():
            x, y = left[items, rows, terms], right[items, terms, columns]
            total += alpha * (x.astype(np.float32) @ y.astype(np.float32))
        target[...] = total
