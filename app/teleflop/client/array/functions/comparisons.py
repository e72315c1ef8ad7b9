"""Whether arrays are close or equal, and what kind of numbers they hold."""

from typing import Any

import numpy as np

from teleflop.client.array.core import arrays, device_of
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import inexact
from teleflop.client.array.ufuncs import WEAK


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    device = device_of([a, b, rtol, atol])
    a, b = (x if type(x) in WEAK else inexact(device.asarray(x)) for x in (a, b))
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


@implements(np.allclose)
def allclose(*args: Any, **options: Any) -> bool:
    return bool(np.all(isclose(*args, **options)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = arrays(a1, a2)
    if a.shape != b.shape:
        return False
    return bool(np.all((a == b) | np.isnan(a) & np.isnan(b) if equal_nan else a == b))


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    a, b = arrays(a1, a2)
    fits = all(1 in (m, n) or m == n for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))
    return fits and bool(np.all(a == b))


@implements(np.iscomplexobj)
def iscomplexobj(x: Any) -> bool:
    return bool(x.dtype.kind == "c")


@implements(np.isrealobj)
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


@implements(np.iscomplex)
def iscomplex(x: Any) -> Any:
    return x.imag != 0


@implements(np.isreal)
def isreal(x: Any) -> Any:
    return x.imag == 0


@implements(np.real_if_close)
def real_if_close(a: Any, tol: float = 100) -> Any:
    if a.dtype.kind != "c":
        return a
    return a.real if np.all(abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol)) else a
