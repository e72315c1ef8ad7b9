"""NumPy's small elementwise functions that are formulas of those in the table."""

import math
from typing import Any

import numpy as np

from teleflop.client.array.core import arrays, elementwise, from_table
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.lines import inexact
from teleflop.client.array.ufuncs import WEAK


def _promoted(ufunc: np.ufunc, *operands: Any) -> list[Any]:
    """As Arrays, in the dtypes that the ufunc computes in."""
    given = arrays(*operands)
    kinds = [
        type(x) if type(x) in WEAK[1:] else y.dtype for x, y in zip(operands, given, strict=True)
    ]
    dtypes = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))
    return [x.astype(dtype, copy=False) for x, dtype in zip(given, dtypes, strict=False)]


@implements(np.deg2rad, np.radians)
def deg2rad(x: Any) -> Any:
    return inexact(x, np.float16) * (math.pi / 180)


@implements(np.rad2deg, np.degrees)
def rad2deg(x: Any) -> Any:
    return inexact(x, np.float16) * (180 / math.pi)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    return rad2deg(from_table("angle", z)) if deg else from_table("angle", z)


@implements(np.sinc)
def sinc(x: Any) -> Any:
    return np.where(x == 0, 1, np.sin(math.pi * x) / (math.pi * x))


@implements(np.i0)
def i0(x: Any) -> Any:
    return from_table("i0", x)


@implements(np.fix)
def fix(x: Any) -> Any:
    return np.trunc(x)


@implements(np.fabs)
def fabs(x: Any) -> Any:
    return abs(*_promoted(np.fabs, x))


@implements(np.float_power)
def float_power(x: Any, y: Any) -> Any:
    return np.power(*_promoted(np.float_power, x, y))


@implements(np.heaviside)
def heaviside(x: Any, at_zero: Any) -> Any:
    x, at_zero = _promoted(np.heaviside, x, at_zero)
    return np.where(x == 0, at_zero, np.maximum(np.sign(x), 0))


@implements(np.logaddexp2)
def logaddexp2(x: Any, y: Any) -> Any:
    x, y = _promoted(np.logaddexp2, x, y)
    return np.maximum(x, y) + np.where(x == y, 1, np.log1p(np.exp2(-abs(x - y))) / math.log(2))


@implements(np.lcm)
def lcm(x: Any, y: Any) -> Any:
    return abs(x) // np.maximum(np.gcd(x, y), 1) * abs(y)


@implements(np.modf)
def modf(x: Any) -> tuple[Any, Any]:
    whole = np.trunc(x := _promoted(np.modf, x)[0])
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@implements(np.frexp)
def frexp(x: Any) -> tuple[Any, Any]:
    """A logarithm finds the exponent to within one."""
    (x,) = _promoted(np.frexp, x)
    is_plain = np.isfinite(x) & (x != 0)
    exponent = np.where(is_plain, np.floor(np.log2(abs(x))), 0).astype(np.int32)
    size = abs(np.ldexp(x, -exponent))
    exponent = np.where(is_plain, exponent + (size >= 1) + (size >= 2), 0)
    return np.ldexp(x, -exponent), exponent


@implements(np.spacing)
def spacing(x: Any) -> Any:
    (x,) = _promoted(np.spacing, x)
    return elementwise("nextafter", x, np.where(x < 0, -np.inf, np.inf).astype(x.dtype)) - x


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    result = base ** np.linspace(start, stop, num, endpoint, axis=axis)
    return result if dtype is None else result.astype(dtype)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    start, stop = (x.astype(np.result_type(x.dtype, np.float64)) for x in arrays(start, stop))
    if np.any((start == 0) | (stop == 0)):
        raise ValueError("Geometric sequence cannot include zero")
    result = start * logspace(0, np.log10(stop / start), num, endpoint)
    if endpoint and num > 1:
        result[-1] = stop
    return np.moveaxis(result if dtype is None else result.astype(dtype), 0, axis)
