"""Powers and square roots of big integers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest, about
from teleflop.ops.bigint import (
    HARMLESS_BITS,
    MAX_BITS,
    PRODUCT_SPEED,
    checked_bits,
    integers_spec,
    padded_bytes,
    product_bytes,
    result_signature,
    too_long,
    total_bits,
)
from teleflop.ops.checks import broadcast
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Operand

HUGE_EXPONENT = 2**62
"""From here on only an exponent's parity matters: the base is 0, 1 or -1, or it is refused."""

_NEWTON_STEP = 200  # microseconds of launches


def power_bits(logarithms: Any, exponents: Any) -> NDArray[np.float64]:
    """The bits of each power, or one more, from the binary logarithms of the bases."""
    return np.asarray(np.floor(np.maximum(logarithms, 0) * (1 + 1e-13) * exponents) + 1)


def require_short_power(bits: float) -> None:
    if bits > MAX_BITS:
        raise too_long("The power would have at least", int(bits * (1 - 1e-12) + 0.5), "exponent")


def power_bytes(power: Spec) -> int:
    return product_bytes(power) + 3 * padded_bytes(power) + 128 * power.size


def negative_exponent() -> InvalidRequest:
    return InvalidRequest(
        "exponent is negative, or is a batch with a negative number in it, so the power is no "
        "integer. bigint_powmod takes negative exponents.",
        field="exponent",
    )


def negative_square() -> InvalidRequest:
    detail = "a is negative, or is a batch with a negative number in it, so it has no square root."
    return InvalidRequest(detail, field="a")


def _written(operand: Operand) -> list[int] | None:
    """Its numbers, if they are in the request."""
    if operand.inline is None:
        return None
    with about(operand.name):
        return list(map(int, operand.inline.as_dtype(DType.BIGINT).flat))


class BigintPow(Op):
    """The exact power a^exponent: Python's a ** exponent, where 0^0 is 1.

    A negative exponent gives `invalid_request`, and a power of more than 2^33 bits `too_large`.
    The bases 0, 1 and -1 take exponents of any length.
    """

    name = "bigint_pow"
    dtypes = (DType.BIGINT,)
    example = {"a": [-3, 10], "exponent": 41}
    answer = {"result": [-(3**41), 10**41]}

    a: Operand
    """One number, or a batch of shape [n]."""
    exponent: Operand
    """The same. One number is paired with each of a batch."""

    def check(self) -> Signature:
        checked_bits(self.exponent)
        shape = broadcast("shapes", a=self.a.shape, exponent=self.exponent.shape)
        known = self._known(checked_bits(self.a), shape)
        result = known or integers_spec(shape, checked_bits(self.a), self.a)
        scratch = power_bytes(result)
        return Signature({"result": result}, DType.BIGINT, scratch=scratch, may_grow=not known)

    def _known(self, bits: int, shape: Shape) -> Spec | None:
        """The spec of the powers, unless only the values can tell how long they are."""
        if not (written := _written(self.exponent)) or 0 in shape:
            return None
        if min(written) < 0:
            raise negative_exponent()
        exponents = np.array([min(each, HUGE_EXPONENT) for each in written])
        if bases := _written(self.a):
            lengths = power_bits([math.log2(abs(each) or 1) for each in bases], exponents)
            require_short_power(lengths.max())
            return Spec.of_integers(shape, int(lengths.max()), int(lengths.sum()))
        if self.a.is_stored and self.a.dtype is DType.BIGINT:  # Then its `bits` are exact.
            require_short_power((bits - 1) * int(exponents.min()) + 1)
        most = int(exponents.max())
        total = total_bits(self.a, shape) * most + math.prod(shape)
        return Spec.of_integers(shape, bits * most + 1, total) if total <= HARMLESS_BITS else None

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        return 2 * specs["result"].nbytes / PRODUCT_SPEED


class BigintIsqrt(Op):
    """The square root of a, rounded down: Python's math.isqrt.

    A negative number gives `invalid_request`.
    """

    name = "bigint_isqrt"
    dtypes = (DType.BIGINT,)
    example = {"a": ["20000000000000000000000000000000000000000", 15, 16]}
    answer = {"result": [141421356237309504880, 3, 4]}

    a: Operand
    """One number, or a batch of shape [n]."""

    def check(self) -> Signature:
        bits, shape = checked_bits(self.a), self.a.shape
        if min(_written(self.a) or [0]) < 0:
            raise negative_square()
        product = integers_spec(shape, bits + 256, self.a, extra=256)
        scratch = product_bytes(product) + 5 * padded_bytes(product)
        return result_signature(integers_spec(shape, -(-bits // 2), self.a), scratch)

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        steps = ((specs["result"].bits or 0) // 32).bit_length() + 1
        return steps * _NEWTON_STEP + 6 * specs["a"].nbytes / PRODUCT_SPEED
