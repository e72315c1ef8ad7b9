"""The elementwise functions, in NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray

from teleflop.graph.fusion import OVERFLOWS
from teleflop.ops.arrays.functions import FUNCTIONS, Rule, from_parts, ldexp, log1p
from teleflop.ops.arrays.program import CHECKED


def _power(x: NDArray[Any], y: NDArray[Any]) -> Any:
    if y.dtype.kind != "i":
        return np.power(x, y)
    # Where NumPy would raise, a negative power loses its fraction.
    return np.where(y < 0, np.where(np.abs(x) == 1, np.power(x, y & 1), 0), np.power(x, y.clip(0)))


def _ndtr(x: NDArray[Any]) -> Any:
    result = np.asarray(scipy.special.ndtr(x))
    tail = result == 0  # SciPy gives up where the subnormals begin.
    result[tail] = np.exp(scipy.special.log_ndtr(x[tail]))
    return result


def _expm1(x: NDArray[Any]) -> Any:
    result = np.asarray(np.expm1(x))
    if x.dtype.kind == "c":  # NumPy's makes NaN of infinities that exp has a value for.
        special = ~np.isfinite(x)
        result[special] = np.exp(x[special]) - 1
    return result


_OWN: dict[str, Callable[..., Any]] = {
    "power": _power,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "log1p": log1p,
    "expm1": _expm1,
    "ldexp": ldexp,
    "complex": from_parts,
    "i0": scipy.special.i0,  # NumPy has one too.
    "ndtr": _ndtr,
}
_COMPUTE = {n: _OWN.get(n) or getattr(np, n, None) or getattr(scipy.special, n) for n in FUNCTIONS}

_LEAST = -(2**63)
# From a wrapped int64 and its arguments. It is at least 2^64 from the true value, which no
# rounding of an estimate hides.
_OVERFLOWS: dict[str, Callable[..., Any]] = {
    "add": lambda r, a, b: (a ^ r) & (b ^ r) < 0,
    "subtract": lambda r, a, b: (a ^ b) & (a ^ r) < 0,
    "multiply": lambda r, a, b: abs(a.astype(float) * b - r) > 2**62,
    "negative": lambda r, a: a == _LEAST,
    "absolute": lambda r, a: a == _LEAST,
    "floor_divide": lambda r, a, b: (a == _LEAST) & (b == -1),
    "left_shift": lambda r, a, b: r >> b != a,
    "gcd": lambda r, a, b: r < 0,
    "power": lambda r, a, b: np.where(b < 0, abs(a) != 1, abs(a.astype(float) ** b - r) > 2**62),
}

COMPUTE = (
    _COMPUTE
    | {CHECKED + name: _COMPUTE[name] for name in _OVERFLOWS}
    | {OVERFLOWS + name: test for name, test in _OVERFLOWS.items()}
)
"""By the op of a term."""

APPROXIMATE = {"power", *(name for name, f in FUNCTIONS.items() if f.rule is Rule.FLOATING)}
"""NumPy picks an algorithm for these by the strides of their operands, as for complex numbers."""
