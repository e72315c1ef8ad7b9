"""Modular products and powers of big integers, and greatest common divisors."""

import math
from collections.abc import Mapping

from teleflop.arrays import DType, Spec
from teleflop.errors import NotInvertible, TooLarge
from teleflop.ops.bigint import checked_bits, integers_spec, padded_bytes, product_bytes
from teleflop.ops.checks import broadcast
from teleflop.ops.op import Op, Signature
from teleflop.ops.operand import Operand

MAX_GCD_BITS = 16384
"""Of the smaller of a pair, for their greatest common divisor or for an inverse."""

GCD_PRODUCTS = 16
"""A greatest common divisor takes as long as so many modular products."""

TABLE_BYTES = 2**30
"""The most that a GPU takes for the tables of a batch of powers."""

# The longest moduli that a GPU keeps in registers: 8,192 bits even in decimal, and for a batch all
# that a warp holds.
_FEW_BITS, _BATCH, _BATCH_BITS = 8200, 32, 16702

# On a GPU: products of two words in a microsecond, and the microseconds of one modular product
# that has nothing to run beside it, in registers for each word and by transforms.
_WORD_PRODUCTS, _LONE_WORD, _LONE_TRANSFORMS = 7e6, 0.06, 100
_TRANSFORMED_BITS = 2e5  # in a microsecond


def not_invertible() -> NotInvertible:
    return NotInvertible(
        "The exponent is negative, but a and the modulus have a common factor, so a has no "
        "inverse. bigint_gcd finds the factor.",
        field="a",
    )


def too_long_for_gcd(names: str) -> TooLarge:
    return TooLarge(
        f"{names} both have more than {MAX_GCD_BITS} bits, which is the limit for the smaller of "
        "the two."
    )


def fits_registers(count: int, bits: int) -> bool:
    """Whether a GPU gives each of so many moduli a few threads, rather than its transforms."""
    return bits <= (_BATCH_BITS if count >= _BATCH else _FEW_BITS)


def register_microseconds(count: int, bits: int) -> float:
    """A GPU's time for `count` products in registers, each modulo a number of this length."""
    words = bits / 32
    return max(words * _LONE_WORD, 2 * count * words**2 / _WORD_PRODUCTS)


def product_microseconds(count: int, bits: int) -> float:
    if fits_registers(count, bits):
        return register_microseconds(count, bits)
    return _LONE_TRANSFORMS + count * bits / _TRANSFORMED_BITS


def _full_rows(numbers: Spec) -> int:
    """How many of the longest number would have the bits of them all."""
    if numbers.total_bits is None:
        return numbers.size
    return -(-numbers.total_bits // (numbers.bits or 1))


class _Modular(Op):
    dtypes = (DType.BIGINT,)

    def _giving(self, bits: int, dividend: int, *within: Operand, scratch: int = 0) -> Signature:
        """Results of `bits`, on the way to which numbers as long as `dividend` are divided.

        No result is longer than its row of `within`.
        """
        operands = dict(self.operands())
        shape = broadcast("shapes", **{name: x.shape for name, x in operands.items()})
        longest = 2 * max(dividend, bits) + 64
        product = integers_spec(shape, longest, *4 * [*operands.values()], extra=64)
        scratch += product_bytes(product) + 6 * padded_bytes(product)
        return Signature(
            {"result": integers_spec(shape, bits, *within)}, DType.BIGINT, scratch=scratch
        )


class BigintMulmod(_Modular):
    """a * b modulo `modulus`, with the sign of the modulus: Python's a * b % modulus.

    A modulus of zero fails the job with `division_by_zero`. The time depends on the values, so
    this is not for secret keys.
    """

    name = "bigint_mulmod"
    example = {"a": "100000000000000000000", "b": [3, -3], "modulus": 1000003}
    answer = {"result": [3 * 10**20 % 1000003, -3 * 10**20 % 1000003]}

    a: Operand
    """One number, or a batch of shape [n]. One number is paired with each of a batch."""
    b: Operand
    """The same."""
    modulus: Operand
    """The same."""

    def check(self) -> Signature:
        return self._giving(
            checked_bits(self.modulus), checked_bits(self.a) + checked_bits(self.b), self.modulus
        )

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        return product_microseconds(_full_rows(specs["result"]), specs["modulus"].bits or 0)


class BigintPowmod(_Modular):
    """a^exponent modulo `modulus`, with the sign of the modulus: Python's three-argument pow.

    A negative exponent raises the inverse of a, and fails the job with `not_invertible` if there
    is none. A modulus of zero fails it with `division_by_zero`. This does not run in constant
    time, so it is not for secret keys.
    """

    name = "bigint_powmod"
    example = {"a": 3, "exponent": ["100000000000000000000", -1], "modulus": 1000003}
    answer = {"result": [pow(3, 10**20, 1000003), 666669]}

    a: Operand
    """One number, or a batch of shape [n]. One number is paired with each of a batch."""
    exponent: Operand
    """The same."""
    modulus: Operand
    """The same."""

    def check(self) -> Signature:
        bits = checked_bits(self.modulus)
        checked_bits(self.exponent)
        count = max(math.prod(x.shape) for _, x in self.operands())
        table = min(12 * max(count, 32) * (bits + 512), TABLE_BYTES)
        return self._giving(bits, max(checked_bits(self.a), 2 * bits), self.modulus, scratch=table)

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        each = product_microseconds(_full_rows(specs["result"]), specs["modulus"].bits or 0)
        return 1.2 * (specs["exponent"].bits or 0) * each


class BigintGcd(_Modular):
    """The greatest common divisor of a and b, which is never negative: Python's math.gcd.

    The smaller of each pair may have up to 16,384 bits, and the job fails with `too_large` past
    that. This does not run in constant time, so it is not for secret keys.
    """

    name = "bigint_gcd"
    example = {"a": "100000000000000000000", "b": [-48, 0]}
    answer = {"result": [16, 10**20]}

    a: Operand
    """One number, or a batch of shape [n]. One number is paired with each of a batch."""
    b: Operand
    """The same."""

    def check(self) -> Signature:
        bits = max(
            checked_bits(self.a), checked_bits(self.b)
        )  # The divisor of a and 0 is all of a.
        return self._giving(bits, bits, self.a, self.b)

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        bits = min(specs["a"].bits or 0, specs["b"].bits or 0, MAX_GCD_BITS)
        return GCD_PRODUCTS * register_microseconds(_full_rows(specs["result"]), bits)
