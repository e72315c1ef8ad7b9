"""Big-integer ops that join neighbours level by level: sums, products and changes of radix."""

import math
from collections.abc import Mapping

from teleflop.arrays import DType, Spec
from teleflop.errors import InvalidRequest
from teleflop.ops.bigint import (
    MAX_BITS,
    PRODUCT_SPEED,
    checked_bits,
    conversion_bytes,
    integers_spec,
    padded_bytes,
    product_bytes,
    result_signature,
    total_bits,
)
from teleflop.ops.op import Int, Op, Signature
from teleflop.ops.operand import Operand


def tree_bytes(count: int, bits: int) -> int:
    """The scratch of a product of `count` numbers, which has `bits`.

    The tree is padded to a power of two, and its lowest levels are mostly the overhead of numbers.
    """
    product = Spec(DType.BIGINT, (), bits)
    return 2 * product_bytes(product) + 6 * product.nbytes + 80 * count


def _tree_microseconds(numbers: Spec) -> float:
    levels = ((numbers.bits or 0) >> 12).bit_length() + 1  # Those below cost little.
    return levels * (100 + numbers.nbytes / PRODUCT_SPEED)


class _Reduction(Op):
    dtypes = (DType.BIGINT,)

    a: Operand
    """A batch of shape [n], or one number."""


class BigintSum(_Reduction):
    """The exact sum of a batch. That of no numbers is 0."""

    name = "bigint_sum"
    example = {"a": ["99999999999999999999", 3, -2]}
    answer = {"result": 10**20}

    def check(self) -> Signature:
        bits, shape = checked_bits(self.a), self.a.shape
        result = integers_spec((), bits + math.prod(shape).bit_length())
        terms = integers_spec(shape, bits + 128, self.a, extra=128)
        return result_signature(result, 4 * padded_bytes(terms))


class BigintProd(_Reduction):
    """The exact product of a batch, by a product tree. That of no numbers is 1.

    A product of more than 2^33 bits fails the job with `too_large`, before any of it is computed.
    """

    name = "bigint_prod"
    example = {"a": [10000000000, -30000000000, 7]}
    answer = {"result": -21 * 10**20}

    def check(self) -> Signature:
        longest, total = checked_bits(self.a), total_bits(self.a, self.a.shape)
        may_grow = total > MAX_BITS  # Only the values can tell whether it is too long.
        bits = longest if may_grow else max(total, 1)
        outputs, scratch = (
            {"result": integers_spec((), bits)},
            tree_bytes(math.prod(self.a.shape), bits),
        )
        return Signature(outputs, DType.BIGINT, scratch=scratch, may_grow=may_grow)

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        return _tree_microseconds(specs["result"])


class BigintRadix(Op):
    """The same numbers, to be stored in this radix.

    A number that is stored in decimal downloads as text with no conversion. A GPU converts 10^8
    digits in a fraction of a second, where a download would take GMP most of a minute.
    """

    name = "bigint_radix"
    dtypes = (DType.BIGINT,)
    plain_integers = ("radix",)
    example = {"a": "0x56bc75e2d63100000", "radix": 10}
    answer = {"result": 10**20}

    a: Operand
    """One number, or a batch of shape [n]."""
    radix: Int
    """2 for words, or 10 for digits."""

    def check(self) -> Signature:
        if self.radix not in (2, 10):
            raise InvalidRequest(f"radix must be 2 or 10, not {self.radix}.", field="radix")
        result = integers_spec(self.a.shape, checked_bits(self.a), self.a)
        return result_signature(result, conversion_bytes(result))

    @classmethod
    def microseconds(cls, specs: Mapping[str, Spec]) -> float:
        return 2 * _tree_microseconds(specs["result"])
