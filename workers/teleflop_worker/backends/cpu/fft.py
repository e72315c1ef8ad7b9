"""SciPy's pocketfft, with its plans cached within a budget of bytes."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from teleflop.arrays import DType
from teleflop.ops.fft import table_bytes
from teleflop_worker.backends.interface import Array

PLAN_BUDGET_BYTES = 64 * 2**20
_PLANS_KEPT = 16  # by pocketfft, for each dtype


class ScipyFourier:
    def __init__(self) -> None:
        self._plans: set[tuple[str, bool, int]] = set()
        """Since the last drop: the precision of each, whether it is real, and its length."""
        self._bytes = 0

    def transform(self, kind: str, x: Array, lengths: Sequence[int], scale: float) -> Array:
        unscaled = "forward" if kind.startswith("i") else "backward"
        axes, precision = range(-len(lengths), 0), x.dtype.char.upper()
        plans = {(precision, "r" in kind and axis == -1, lengths[axis]) for axis in axes}
        if new := plans - self._plans:
            dtype = DType.of(np.dtype(precision))
            self._bytes += sum(table_bytes(n, dtype, is_real=is_real) for _, is_real, n in new)
            self._plans |= new
        try:
            result = getattr(scipy.fft, f"{kind}n")(x, lengths, axes, unscaled, workers=-1)
        finally:
            if self._bytes > PLAN_BUDGET_BYTES:
                self.drop_plans()
        if scale != 1:
            result.view(result.real.dtype)[...] *= scale
        return result

    def drop_plans(self) -> None:
        """pocketfft has no call for this, so short plans push the others out."""
        for precision, is_real in {plan[:2] for plan in self._plans}:
            transform = scipy.fft.rfft if is_real else scipy.fft.fft
            for length in range(2, 2 + _PLANS_KEPT):
                transform(np.zeros(length, precision.lower() if is_real else precision))
        self._plans, self._bytes = set(), 0
