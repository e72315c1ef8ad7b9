"""Arrays made on the device from a few numbers."""

from teleflop.arrays import DType
from teleflop_worker.backends.interface import Array, Backend, Scalar
from teleflop_worker.ops.arrays.elementwise import evaluate, run


def full(backend: Backend, *, shape: list[int], value: Scalar, dtype: str) -> Array:
    return run(backend, f"input0:{dtype}", "", [value], tuple(shape))


def arange(backend: Backend, *, start: Scalar, step: Scalar, count: int, dtype: str) -> Array:
    i = backend.xp.arange(count, dtype="int64")
    return evaluate(backend, "start + i * step", DType(dtype), start=start, step=step, i=i)


def eye(backend: Backend, *, n: int, m: int, dtype: str) -> Array:
    return backend.xp.eye(n, m, dtype=DType(dtype).numpy)
