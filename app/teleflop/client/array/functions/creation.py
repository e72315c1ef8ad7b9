"""New arrays. Those with no Array among their arguments are reached by NumPy's `like=`."""

import math
import operator
from typing import Any

import numpy as np

from teleflop.client.array import core
from teleflop.client.array.core import Array, Device, arrays, dtype_of, elementwise
from teleflop.client.array.dispatch import creates, implements
from teleflop.client.array.functions.shapes import is_contiguous
from teleflop.client.array.ops import apply
from teleflop.client.array.ufuncs import WEAK


@creates(np.asarray, np.asanyarray)
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Device, copy: bool | None = None
) -> Array:
    result = core.asarray(a, dtype, device=device)
    if copy is False and result is not a:
        raise ValueError("That takes a copy, to another dtype or device, and copy is False.")
    return np.copy(result) if copy and result is a else result  # type: ignore[return-value]


@creates(np.array)
def array(
    object: Any, dtype: Any = None, *, device: Device, copy: Any = True, ndmin: int = 0, **_: Any
) -> Array:
    result = asarray(object, dtype, device=device, copy=copy)
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


@creates(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None, *, device: Device) -> Array:
    result = array(a, dtype, ndmin=1, device=device, copy=None)
    return result if is_contiguous(result) else result.copy()


@implements(np.copy)
def copy(a: Array, order: Any = "K", subok: bool = False) -> Array:
    return core.full(a.shape, a, None, a.device)


@creates(np.full)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Device
) -> Array:
    return core.full(shape, fill_value, dtype, device)


@creates(np.zeros, np.empty)
def zeros(shape: Any, dtype: Any = None, order: Any = "C", *, device: Device) -> Array:
    return core.full(shape, 0, dtype_of(dtype), device)


@creates(np.ones)
def ones(shape: Any, dtype: Any = None, order: Any = "C", *, device: Device) -> Array:
    return core.full(shape, 1, dtype_of(dtype), device)


@implements(np.full_like)
def full_like(
    a: Array,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Device | None = None,
) -> Array:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return core.full(shape, fill_value, dtype, device or a.device)


@implements(np.zeros_like, np.empty_like)
def zeros_like(a: Array, *args: Any, **options: Any) -> Array:
    return full_like(a, 0, *args, **options)


@implements(np.ones_like)
def ones_like(a: Array, *args: Any, **options: Any) -> Array:
    return full_like(a, 1, *args, **options)


@creates(np.arange)
def arange(
    start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Device
) -> Array:
    given = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = (n.item() if hasattr(n, "item") else n for n in given)
    dtype = dtype_of(type(start + stop + step) if dtype is None else dtype)
    span = stop - start
    count = max(0, -(-span // step) if type(span + step) is int else math.ceil(span / step))
    places = apply("arange", stop=count, device=device)
    if dtype.kind in "iu" and count:
        start, step = int(start), int(start + step) - int(start)
        np.array([start, start + (count - 1) * step], dtype)  # which raises if they do not fit
        start, step = ((n + 2**63) % 2**64 - 2**63 for n in (start, step))
    elif (start, step) != (0, 1):
        start, step = float(start), float(step)
    return (places if (start, step) == (0, 1) else places * step + start).astype(dtype, copy=False)


@creates(np.eye)
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, order: Any = "C", *, device: Device
) -> Array:
    rows, columns = map(operator.index, (N, N if M is None else M))
    if k or min(rows, columns) < 1:
        return _by_diagonal("equal", rows, columns, k, device).astype(dtype_of(dtype))
    return apply("eye", n=rows, m=columns, dtype=dtype_of(dtype).name, device=device)


@implements(np.tril)
def tril(m: Array, k: int = 0) -> Array:
    return elementwise("where", _by_diagonal("less_equal", *_sides(m), k, m.device), m, False)  # type: ignore[no-any-return]


@implements(np.triu)
def triu(m: Array, k: int = 0) -> Array:
    return elementwise("where", _by_diagonal("greater_equal", *_sides(m), k, m.device), m, False)  # type: ignore[no-any-return]


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Device | None = None,
) -> Any:
    if (num := operator.index(num)) < 0:
        raise ValueError(f"The number of samples is {num}, and must not be negative.")
    ends = arrays(start, stop, device=device)
    kinds = (
        x if type(x) in WEAK else end.dtype for x, end in zip((start, stop), ends, strict=True)
    )
    wide = np.result_type(*kinds, 1.0)
    start, stop = (end.astype(wide, copy=False) for end in ends)
    span, gaps = stop - start, num - bool(endpoint)
    step = span / gaps if gaps > 0 else span
    places = arange(num, device=span.device).reshape(num, *[1] * span.ndim)
    samples: Any = places.astype(wide) * step + start
    if endpoint and num > 1:
        samples[-1] = stop
    samples = np.moveaxis(samples, 0, axis)
    if dtype is not None:
        samples = (np.floor(samples) if dtype_of(dtype).kind in "iu" else samples).astype(dtype)
    return (samples, step if gaps > 0 else math.nan) if retstep else samples


@implements(np.meshgrid)
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is {indexing!r}, and must be 'xy' or 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    grids: Any = [
        x.reshape([x.size if other == axis else 1 for other in range(len(xi))])
        for x, axis in zip(arrays(*xi), axes, strict=True)
    ]
    grids = grids if sparse else np.broadcast_arrays(*grids)
    return tuple(grid.copy() if copy else grid for grid in grids)


def _sides(m: Array) -> tuple[int, int]:
    """A vector stands for the square matrix that has it in each row."""
    if not m.shape:
        raise ValueError("A triangle needs at least one axis.")
    return m.shape[-min(m.ndim, 2)], m.shape[-1]


def _by_diagonal(test: str, rows: int, columns: int, k: int, device: Device) -> Array:
    """Compares the number of each element's diagonal with k."""
    if min(rows, columns) < 0:
        raise ValueError("negative dimensions are not allowed")
    diagonals = arange(columns, device=device) - arange(rows, device=device)[:, None]
    return elementwise(test, diagonals, operator.index(k))  # type: ignore[no-any-return]
