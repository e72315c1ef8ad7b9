"""The functions that make an Array from none, and so have to choose a device."""

from contextlib import suppress
from typing import Any

import numpy as np

from teleflop.array_api._info import chosen
from teleflop.client.array.core import Array, Device, device_of
from teleflop.client.array.functions import creation

__all__ = ["arange", "asarray", "empty", "eye", "from_dlpack", "full", "linspace", "ones", "zeros"]


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Device | None = None, copy: bool | None = None
) -> Array:
    """An Array of whatever `Client.asarray` takes. Only an Array can go without a copy."""
    return creation.asarray(obj, dtype, device=_beside(obj, device), copy=copy)


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Array:
    """An Array of another library's tensor, which must be in this machine's main memory."""
    if type(x) is not Array and copy is False:
        raise BufferError("The values must be copied to the service, and copy is False.")
    return asarray(x if type(x) is Array else np.from_dlpack(x), device=device, copy=copy)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Device | None = None,
) -> Array:
    return creation.arange(start, stop, step, dtype, device=chosen(device))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Array:
    device = _beside((start, stop), device)
    samples: Array = creation.linspace(start, stop, num, endpoint, dtype=dtype, device=device)
    return samples


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    device: Device | None = None,
) -> Array:
    return creation.eye(n_rows, n_cols, k, dtype, device=chosen(device))


def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Device | None = None) -> Array:
    return creation.full(shape, fill_value, dtype, device=_beside(fill_value, device))


def ones(shape: Any, *, dtype: Any = None, device: Device | None = None) -> Array:
    return creation.ones(shape, dtype, device=chosen(device))


def zeros(shape: Any, *, dtype: Any = None, device: Device | None = None) -> Array:
    return creation.zeros(shape, dtype, device=chosen(device))


empty = zeros


def _beside(data: Any, device: Device | None) -> Device:
    """An Array among the data stays where it is, unless a device is given."""
    if device is None:
        with suppress(TypeError):
            return device_of(data)
    return chosen(device)
