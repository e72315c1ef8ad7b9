"""A real matrix of short rows times a vector, where cuBLAS takes up to twice as long."""

from typing import Any

from teleflop_worker.backends.cuda.launcher import WARP, blocks_for, c_real, power_of_two, scalar
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.interface import Flag

_VECTOR_BYTES, _ROW_BYTES, _LEAST_ROWS, _THREADS = 16, range(64, 2**13 + 1, 16), 256, 128


def by_rows(loader: Loader, trans: Flag, length: int, rows: int, *rest: Any) -> bool:
    """Takes Fortran's arguments of gemv, and says whether it has done the work."""
    alpha, a, leading, x, x_step, beta, y, y_step = rest
    if (
        trans is Flag.NO_TRANS
        or a.dtype.kind != "f"
        or rows < _LEAST_ROWS
        or (nbytes := length * a.itemsize) not in _ROW_BYTES
        or (leading, x_step, y_step) != (length, 1, 1)
        or (a.data.ptr | x.data.ptr) % _VECTOR_BYTES
    ):
        return False
    vectors = nbytes // _VECTOR_BYTES
    lanes = min(WARP, max(2, power_of_two(vectors // 8)))
    kernel = loader.kernel("gemv.cu", "gemv", REAL=c_real(a.dtype))
    arguments = a.data.ptr, x.data.ptr, y.data.ptr, *scalar(alpha), *scalar(beta)
    kernel(blocks_for(rows * lanes, _THREADS), _THREADS, *arguments, rows, vectors, lanes)
    return True
