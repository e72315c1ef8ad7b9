"""Checked products modulo any numbers, by Barrett's reduction with a reciprocal that is kept."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from teleflop_worker.backends.cuda.bigint.arithmetic import (
    add,
    bitwise_and,
    one,
    shift,
    sign_of,
    subtract,
)
from teleflop_worker.backends.cuda.bigint.division import divide
from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers
from teleflop_worker.backends.cuda.bigint.product import Multiplier

_SPARE_BITS = 8  # For operands that have had a few sums since they were reduced.


@dataclass(frozen=True)
class Barrett:
    modulus: Numbers
    shortest: int
    """No modulus has fewer bits."""
    reach: int
    """The bits of the longest number that the reciprocal can reduce."""
    reciprocal: Numbers
    """floor(2^(reach + 2) / m)"""

    @classmethod
    def of(cls, multiply: Binary, modulus: Numbers, shortest: int) -> Self:
        reach = 2 * modulus.digits + _SPARE_BITS
        reciprocal, _ = divide(multiply, shift(one(modulus), reach + 2), modulus, shortest)
        return cls(modulus, shortest, reach, reciprocal.known(reach + 4 - shortest, signed=False))

    @property
    def nbytes(self) -> int:
        """With the modulus, which is a copy if it may have been negative."""
        return sum(4 * x.count * x.stride for x in (self.modulus, self.reciprocal))

    def multiply(self, multiplier: Multiplier, a: Numbers, b: Numbers, flag: int) -> Numbers:
        """a * b mod m. `flag` is raised if one of its three products fails its check."""
        multiply = partial(multiplier.multiply, flag=flag)
        if a.digits + b.digits > self.reach:
            reduce = partial(self._reduce, multiply)
            a, b = (reduce(a),) * 2 if a is b else (reduce(a), reduce(b))
        return self._reduce(multiply, multiply(a, b))

    def _reduce(self, multiply: Binary, x: Numbers) -> Numbers:
        m, dropped = self.modulus, self.shortest - 3
        if x.digits > self.reach:
            return divide(multiply, x, m, self.shortest)[1].known(m.digits, signed=False)
        # The dropped bits and the reciprocal each err by less than a quarter. So the nearest
        # integer is the quotient, or one more.
        halves = shift(multiply(shift(x, -dropped), self.reciprocal), dropped - self.reach - 1)
        quotient = shift(add(halves, one(x)), -1)
        rest = subtract(x, multiply(quotient, m)).known(m.digits, signed=True)
        return add(rest, bitwise_and(m, sign_of(rest))).known(m.digits, signed=False)
