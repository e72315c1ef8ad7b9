"""The exact sum of floats, through Python's integers."""

import math
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from teleflop_worker.backends.cpu.tiles import cuts

_UNIT = -1073 - 53  # The exponent of the last bit of the smallest mantissa that frexp gives.
_FEW = 256


def exact_sum(values: NDArray[Any]) -> float:
    """The sum of a vector, rounded once to the precision of its dtype."""
    pieces = [values[each] for each in cuts(len(values))]
    if special := sum(float(piece[~np.isfinite(piece)].sum()) for piece in pieces):
        return math.nan if math.isnan(special) else special
    total = sum(map(_units, pieces))
    return float(gmpy2.mpfr(gmpy2.mpq(total, 2**-_UNIT), context=gmpy2.ieee(8 * values.itemsize)))


def _units(values: NDArray[Any]) -> int:
    """The sum in units of 2^_UNIT. A tile's half mantissas add up without rounding in float64."""
    fractions, exponents = np.frexp(values.astype(np.float64))
    mantissas, shifts = (fractions * 2**53).astype(np.int64), exponents - 53 - _UNIT
    if len(values) <= _FEW:
        return sum(m << shift for m, shift in zip(mantissas.tolist(), shifts.tolist(), strict=True))
    high, low = (np.bincount(shifts, half) for half in divmod(mantissas, 2**26))
    used = np.flatnonzero((high != 0) | (low != 0)).tolist()
    return sum((int(high[shift]) << 26) + int(low[shift]) << shift for shift in used)
