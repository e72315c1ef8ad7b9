"""Unions, intersections and differences of arrays that are taken as sets."""

from typing import Any

import numpy as np

from teleflop.client.array.core import arrays
from teleflop.client.array.dispatch import implements


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.append(ar1, ar2))


@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    ar1, ar2 = arrays(ar1, ar2)
    (a, firsts), (b, seconds) = (np.unique(x, return_index=True) for x in (ar1, ar2))
    places = np.flatnonzero(np.isin(a, b))
    common = a[places].astype(np.result_type(a.dtype, b.dtype))
    if return_indices:
        return common, firsts[places], seconds[np.searchsorted(b, common)]
    return common


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    ar1, ar2 = arrays(ar1, ar2)
    ar1 = ar1.ravel() if assume_unique else np.unique(ar1)
    return ar1[~np.isin(ar1, ar2)]


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    return np.sort(np.append(setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)))
