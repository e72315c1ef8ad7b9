"""How BLAS, which is column-major, is made to read our arrays as they lie.

The memory of a row-major matrix is that of its transpose in column-major order. So most routines
only need their flags turned over, and the rest need their vectors conjugated as well.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.errors import SingularMatrix
from teleflop_worker.backends.interface import Array, Backend, Flag, Scalar
from teleflop_worker.ops.context import Context

_TRANS = {"none": Flag.NO_TRANS, "transpose": Flag.TRANS, "conjugate": Flag.CONJ_TRANS}


def is_row_major(a: Array) -> bool:
    return not a.flags.f_contiguous


def is_complex(a: Array) -> bool:
    return bool(a.dtype.kind == "c")


def uplo_flag(uplo: str, *, turned: bool = False) -> Flag:
    return Flag.UPPER if (uplo == "upper") != turned else Flag.LOWER


def trans_flag(trans: str, *, turned: bool = False) -> Flag:
    """Turned over, a conjugate transpose is left owing a conjugation."""
    if turned:
        return Flag.TRANS if trans == "none" else Flag.NO_TRANS
    return _TRANS[trans]


def triangle_flags(
    turned: bool, across: bool, *, uplo: str, trans: str, unit_diagonal: bool
) -> tuple[Flag, ...]:
    """For a triangle that is `turned` over, and lies `across` the order of what it multiplies."""
    diagonal = Flag.UNIT if unit_diagonal else Flag.NON_UNIT
    return uplo_flag(uplo, turned=turned), trans_flag(trans, turned=across), diagonal


def leading(a: Array) -> int:
    """The leading dimension of a contiguous matrix."""
    return max(1, int(a.shape[1 if is_row_major(a) else 0]))


def real_counterpart(routine: str, a: Array) -> str:
    """On real numbers a Hermitian routine is the symmetric one."""
    if is_complex(a) or not routine.startswith("h"):
        return routine
    return "sy" + routine[2:] if routine.startswith("he") else "s" + routine[1:]


def conjugated(backend: Backend, x: Array | Scalar) -> Array | Scalar:
    """By BLAS, because negating in CuPy would flush subnormals."""
    if not is_complex(x):
        return x
    if isinstance(x, np.ndarray):
        return np.asarray(np.conjugate(x))
    x = x.copy(order="K")
    parts = x.ravel("K").view(x.real.dtype)
    if x.size:
        backend.blas.call("scal", parts.dtype, x.size, np.array(-1, parts.dtype), parts[1:], 2)
    return x


def addend(
    backend: Backend, c: Array | None, beta: Scalar, like: Array, shape: Any, order: str = "C"
) -> tuple[Array, Scalar]:
    """The array that a routine overwrites, and its beta, which is 0 where none was given."""
    if c is None:
        return backend.xp.empty(shape, like.dtype, order=order), np.zeros((), beta.dtype)
    return c.copy(order=order), beta


def require_no_zero(context: Context, diagonal: Array, name: str) -> None:
    """BLAS would divide by it without a word."""
    context.diagnostics.check_later(diagonal.copy(), partial(check_diagonal, name))


def check_diagonal(name: str, diagonal: NDArray[Any]) -> None:
    if len(zeros := np.argwhere(diagonal == 0)):
        *item, index = zeros[0].tolist()
        which = f"{name}{item}" if item else name
        raise SingularMatrix(
            f"{which} is singular: entry {index} of its diagonal is 0.", field=name
        )
