"""The elementwise functions, in NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from teleflop.graph.fusion import OVERFLOWS
from teleflop.ops.arrays.functions import FUNCTIONS, Rule, from_parts, ldexp, log1p
from teleflop.ops.arrays.program import CHECKED


def _power(x: NDArray[Any], y: NDArray[Any]) -> Any:
    if y.dtype.kind != "i":
        return np.power(x, y)
    # Where NumPy would raise, a negative power loses its fraction.
    return np.where(y < 0, np.where(np.abs(x) == 1, np.power(x, y & 1), 0), np.power(x, y.clip(0)))


def _patched(
    function: Callable[..., Any], is_tail: Callable[..., Any], tail: Callable[..., Any]
) -> Callable[..., Any]:
    """A library's function, with another formula for the arguments on which it gives up."""

    def patched(x: NDArray[Any]) -> Any:
        result = np.asarray(function(x))
        where = is_tail(x, result)
        result[where] = tail(x[where])
        return result

    return patched


def _is_tiny(x: NDArray[Any], result: NDArray[Any]) -> Any:
    return (x != 0) & (abs(x) < np.finfo(float).smallest_normal)


def _has_vanished(x: NDArray[Any], result: NDArray[Any]) -> Any:
    return result == 0


# SciPy gives up where the subnormals begin.
_ndtr = _patched(special.ndtr, _has_vanished, lambda x: np.exp(special.log_ndtr(x)))


_OWN: dict[str, Callable[..., Any]] = {
    "power": _power,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "log1p": log1p,
    "nextafter": lambda x, y: np.where(x == y, y, np.nextafter(x, y)),  # in float16 too
    # NumPy's makes NaN of some complex infinities.
    "expm1": _patched(np.expm1, lambda x, _: ~np.isfinite(x), lambda x: np.exp(x) - 1),
    "ldexp": ldexp,
    "complex": from_parts,
    "i0": special.i0,  # NumPy has one too.
    "ndtr": _ndtr,
    "log_ndtr": _patched(special.log_ndtr, _has_vanished, lambda x: -_ndtr(-x)),
    "erfc": _patched(special.erfc, _has_vanished, lambda x: special.erfcx(x) * np.exp(-x * x)),
    "erfcinv": _patched(
        special.erfcinv, _is_tiny, lambda x: special.ndtri_exp(np.log(x) - np.log(2)) / -np.sqrt(2)
    ),
    "gammaln": _patched(special.gammaln, _is_tiny, lambda x: -np.log(abs(x))),
}
_COMPUTE = {n: _OWN.get(n) or getattr(np, n, None) or getattr(special, n) for n in FUNCTIONS}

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
