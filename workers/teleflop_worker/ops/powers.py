"""Powers and square roots of big integers, on the backend's engine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BigInts, Spec
from teleflop.ops.powers import (
    HUGE_EXPONENT,
    negative_exponent,
    power_bits,
    power_bytes,
    require_short_power,
)
from teleflop_worker.ops.bigint import _call, require_memory
from teleflop_worker.ops.context import Context


def bigint_pow(context: Context, *, a: Any, exponent: Any) -> Any:
    """The length of every power is known before the first product."""
    engine = context.bigint
    given = _exponents(engine.download(exponent))
    logarithms = context.backend.download(engine.log2(a))
    exponents = np.where(logarithms > 0, given, np.minimum(given, 2 - given % 2))
    if exponents.size and given.min() < 0:
        raise negative_exponent()
    bits = power_bits(logarithms, exponents)
    require_short_power(longest := bits.max(initial=0))
    result = Spec.of_integers(bits.shape, int(longest), int(bits.sum()))
    require_memory(context, "bigint_pow", int(longest), result.footprint + power_bytes(result))
    return engine.power(a, exponents, logarithms, context.step_progress)


def bigint_isqrt(context: Context, *, a: Any) -> Any:
    return _call("bigint_isqrt", "isqrt", context, a=a, progress=context.step_progress)


def _exponents(numbers: BigInts) -> NDArray[np.int64]:
    """A huge one keeps only its sign and its parity."""
    if numbers.radix == 10:
        numbers = BigInts.of(numbers.numbers(), numbers.shape)
    words, sizes = np.append(numbers.magnitudes.view(np.uint64), np.uint64(0)), abs(numbers.sizes)
    low = words[np.cumsum(sizes) - sizes]
    low = np.where((sizes > 1) | (low > HUGE_EXPONENT), HUGE_EXPONENT + low % 2, low)
    return np.reshape(low.astype(np.int64) * np.sign(numbers.sizes), numbers.shape)
