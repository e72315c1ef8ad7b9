"""How to cut residues modulo 2^n ± 1 into limbs, as kernels/bigint/irrational_base.cuh does."""

import math
from typing import NamedTuple

from teleflop.ops.bigint import P
from teleflop_worker.backends.cuda.bigint.limbs import TILE_BITS

MOST_BITS = 26
"""2 has the order 192 modulo P, and (P - 1) / 192 is 2^26 times an odd number."""
ROOT_OF_TWO = pow(7, 5 * (P - 1) // 192 >> MOST_BITS, P)
"""Its 2^26-th power is 2."""

SPARE_BITS = 4
"""An operand may be so much longer than n bits, and the top limb takes them."""


class IrrationalBase(NamedTuple):
    """The modulus 2^n + sign, on a transform of 2^`bits` points."""

    n: int
    sign: int
    bits: int

    @property
    def fields(self) -> tuple[int, int, int, int]:
        """The kernels' `struct IrrationalBase`."""
        return *self, -(-(1 << 64 + self.bits) // self.n)

    @property
    def starts(self) -> int:
        """A power of two. No more limbs start in one word."""
        return 1 << (31 // (self.n >> self.bits)).bit_length()


def longest(bits: int) -> int:
    """The largest n for which every coefficient of 2^`bits` points lies between -P / 2 and P / 2.

    A weighted limb is below 2^(n / N + f), and the fractions f are spread evenly, so 4^f averages
    less than 3 / ln 4 < 2.17. Cauchy and Schwarz bound a coefficient by the sum of their squares.
    """
    squares = 2.17 * 2**bits + 4**SPARE_BITS
    return int(math.log(P / 2 / squares, 4) * 2**bits)


def irrational_base(n: int, sign: int) -> IrrationalBase | None:
    """The shortest transform that is exact, if there is one whose limbs have 2 bits or more."""
    for bits in range(TILE_BITS, MOST_BITS + 1):
        if 2 << bits < n <= longest(bits):
            return IrrationalBase(n, sign, bits)
    return None
