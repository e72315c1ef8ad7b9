"""The ufuncs of scipy.special that are formulas of those in the table.

They are computed in double precision, and rounded to the dtype that SciPy gives.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from teleflop.client.array.core import Array, arrays, from_table
from teleflop.client.array.dispatch import implements

Formula = Callable[..., Any]

_OF_THE_TABLE = """
    cbrt digamma erf erfc erfcinv erfcx erfinv exp2 expit expm1 gamma gammaln i0 i1 j0 j1 log1p
    log_ndtr logit ndtr ndtri psi xlogy y0 y1
"""
NAMES = _OF_THE_TABLE.split()
"""All of scipy.special that an Array has. Those below add themselves."""


def _special(formula: Formula) -> Formula:
    def ufunc(*operands: Any) -> Any:
        dtypes = {x.dtype for x in operands if type(x) is Array}
        if any(dtype.kind == "c" for dtype in dtypes):
            raise TypeError(f"{formula.__name__} does not take a complex teleflop.Array.")
        is_single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
        result = formula(*(x.astype(np.float64, copy=False) for x in arrays(*operands)))
        return result.astype(np.float32) if is_single else result

    NAMES.append(formula.__name__)
    return implements(formula.__name__)(ufunc)


@_special
def exp10(x: Any) -> Any:
    return 10.0**x


@_special
def exprel(x: Any) -> Any:
    return np.where(x == 0, 1, np.where(x == np.inf, x, np.expm1(x) / x))


@_special
def cosm1(x: Any) -> Any:
    return -2 * np.sin(x / 2) ** 2


@_special
def log_expit(x: Any) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-abs(x)))


@_special
def xlog1py(x: Any, y: Any) -> Any:
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log1p(y))


@_special
def entr(x: Any) -> Any:
    return np.where(x < 0, -np.inf, -from_table("xlogy", x, x))


@_special
def rel_entr(x: Any, y: Any) -> Any:
    ratio = x / y
    logarithm = np.where((ratio > 1e-300) & (ratio < np.inf), np.log(ratio), np.log(x) - np.log(y))
    logarithm = np.where((ratio > 0.5) & (ratio < 2), np.log1p((x - y) / y), logarithm)
    outside = np.where(np.isnan(x) | np.isnan(y), np.nan, np.where((x == 0) & (y >= 0), 0, np.inf))
    return np.where((x > 0) & (y > 0), x * logarithm, outside)


@_special
def kl_div(x: Any, y: Any) -> Any:
    return rel_entr(x, y) - x + y


@_special
def huber(delta: Any, r: Any) -> Any:
    loss = np.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2))
    return np.where(delta < 0, np.inf, loss)


@_special
def pseudo_huber(delta: Any, r: Any) -> Any:
    loss = delta**2 * np.expm1(np.log1p((r / delta) ** 2) / 2)
    return np.where(delta < 0, np.inf, np.where(delta == 0, 0, loss))


@_special
def boxcox(x: Any, lmbda: Any) -> Any:
    return np.where(lmbda == 0, np.log(x), np.expm1(lmbda * np.log(x)) / lmbda)


@_special
def boxcox1p(x: Any, lmbda: Any) -> Any:
    return np.where(lmbda == 0, np.log1p(x), np.expm1(lmbda * np.log1p(x)) / lmbda)


@_special
def inv_boxcox(y: Any, lmbda: Any) -> Any:
    return np.exp(np.where(lmbda == 0, y, np.log1p(lmbda * y) / lmbda))


@_special
def inv_boxcox1p(y: Any, lmbda: Any) -> Any:
    return np.expm1(np.where(lmbda == 0, y, np.log1p(lmbda * y) / lmbda))


@_special
def gammasgn(x: Any) -> Any:
    negative = np.where(x == np.floor(x), np.nan, 1 - 2 * (np.floor(x) % 2))
    return np.where(x >= 0, np.copysign(1, x), negative)


@_special
def rgamma(x: Any) -> Any:
    return np.where((x <= 0) & (x == np.floor(x)), 0, 1 / from_table("gamma", x))


@_special
def loggamma(x: Any) -> Any:
    return np.where(x < 0, np.nan, from_table("gammaln", x))


@_special
def betaln(a: Any, b: Any) -> Any:
    """Of a large argument, the two logarithms that would cancel come from Stirling's series."""
    small, large = np.minimum(a, b), np.maximum(a, b)
    total = a + b
    series = [1 / (12 * x) - 1 / (360 * x**3) + 1 / (1260 * x**5) for x in (large, total)]
    far = small - small * np.log(total) - (large - 0.5) * np.log1p(small / large)
    near = from_table("gammaln", large) - from_table("gammaln", total)
    ratio = np.where((large > 100) & (total > 100), far + series[0] - series[1], near)
    return from_table("gammaln", small) + ratio


@_special
def beta(a: Any, b: Any) -> Any:
    sign = math.prod(np.nan_to_num(gammasgn(x), nan=1) for x in (a, b, a + b))
    return sign * np.exp(betaln(a, b))
