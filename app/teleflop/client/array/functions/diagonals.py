"""Reads and writes the diagonals of matrices."""

from typing import Any

import numpy as np

from teleflop.client.array.core import arrays, full
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import writable


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return np.diagonal(v, k) if v.ndim == 2 else diagflat(v, k)


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> Any:
    n = v.size + abs(k)
    result = full((n, n), 0, v.dtype, v.device)
    result.reshape(-1)[max(k, -k * n) :: n + 1][: v.size] = v.ravel()
    return result


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    a, val = arrays(writable(a), val)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError("fill_diagonal takes a matrix, or an array whose axes are of one length.")
    step = sum(a.shape[-1] ** k for k in range(a.ndim))
    a.flat[: None if wrap else a.shape[-1] ** a.ndim : step] = val


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> Any:
    return np.diag_indices_from(np.broadcast_to(0, arr.shape))


@implements(np.triu_indices_from)
def triu_indices_from(arr: Any, k: int = 0) -> Any:
    return np.triu_indices_from(np.broadcast_to(0, arr.shape), k)


@implements(np.tril_indices_from)
def tril_indices_from(arr: Any, k: int = 0) -> Any:
    return np.tril_indices_from(np.broadcast_to(0, arr.shape), k)
