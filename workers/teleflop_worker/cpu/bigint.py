"""Big integers on GMP."""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpz

from teleflop.arrays import BigInts, Shape
from teleflop.arrays.bigints import Radix


@dataclass(frozen=True)
class Numbers:
    """`radix` is the one to store them in: decimal input gives decimal output."""

    shape: Shape
    values: list[mpz]
    radix: Radix

    @property
    def nbytes(self) -> int:
        return sum(value.bit_length() // 8 + 8 for value in self.values)


class GmpIntegers:
    def upload(self, numbers: BigInts) -> Numbers:
        return Numbers(numbers.shape, list(numbers.numbers()), numbers.radix)

    def download(self, numbers: Numbers) -> BigInts:
        return BigInts.of(numbers.values, numbers.shape, numbers.radix)

    def multiply(self, a: Numbers, b: Numbers) -> Numbers:
        shape = np.broadcast_shapes(a.shape, b.shape)
        count = shape[0] if shape else 1
        left, right = (x.values * count if len(x.values) == 1 else x.values for x in (a, b))
        products = [x * y for x, y in zip(left, right, strict=True)]
        return Numbers(shape, products, max(a.radix, b.radix))
