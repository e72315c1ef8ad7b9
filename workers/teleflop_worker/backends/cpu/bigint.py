"""Big integers on GMP."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from teleflop.arrays import BigInts, Shape
from teleflop.arrays.bigints import Radix
from teleflop.ops.bigint import P, not_a_residue
from teleflop_worker.backends.cpu.ntt import transform


@dataclass(frozen=True)
class Numbers:
    """`radix` is the one to store them in: that of the larger operand that they came from."""

    shape: Shape
    values: list[mpz]
    radix: Radix

    @property
    def nbytes(self) -> int:
        return sum(value.bit_length() // 8 + 8 for value in self.values)


def _pairwise(operation: Callable[[mpz, mpz], Any], a: Numbers, b: Numbers) -> Numbers:
    shape = np.broadcast_shapes(a.shape, b.shape)
    count = shape[0] if shape else 1
    left, right = (x.values * count if len(x.values) == 1 else x.values for x in (a, b))
    return Numbers(shape, list(map(operation, left, right)), _radix(a, b))


class GmpIntegers:
    multiply = staticmethod(partial(_pairwise, operator.mul))
    add = staticmethod(partial(_pairwise, operator.add))
    subtract = staticmethod(partial(_pairwise, operator.sub))
    bitwise_and = staticmethod(partial(_pairwise, operator.and_))

    def upload(self, numbers: BigInts) -> Numbers:
        return Numbers(numbers.shape, list(numbers.numbers()), numbers.radix)

    def download(self, numbers: Numbers) -> BigInts:
        return BigInts.of(numbers.values, numbers.shape, numbers.radix)

    def from_integers(self, values: NDArray[Any]) -> Numbers:
        return Numbers(values.shape, [mpz(value) for value in values.ravel().tolist()], 2)

    def measure(self, numbers: Numbers) -> None:
        """GMP knows their lengths."""

    def verify(self) -> None:
        """Nothing is put off on the CPU."""

    def shift(self, a: Numbers, bits: int) -> Numbers:
        values = [x << bits if bits > 0 else x >> min(-bits, x.bit_length()) for x in a.values]
        return Numbers(a.shape, values, a.radix)

    def compare(self, a: Numbers, b: Numbers) -> NDArray[np.int8]:
        signs = _pairwise(gmpy2.cmp, a, b)
        return np.array(signs.values, np.int8).reshape(signs.shape)

    def divmod(self, a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
        pairs = _pairwise(divmod, a, b)
        quotients, remainders = ([pair[i] for pair in pairs.values] for i in (0, 1))
        shape, radix = pairs.shape, pairs.radix
        return Numbers(shape, quotients, radix), Numbers(shape, remainders, radix)

    def poly_mul(self, a: Numbers, b: Numbers) -> Numbers:
        """By Kronecker's substitution: one product, with a slot of bits for each coefficient."""
        slot = sum(max(value.bit_length() for value in x.values) for x in (a, b))
        slot += min(len(a.values), len(b.values)).bit_length() + 1
        count, half = len(a.values) + len(b.values) - 1, mpz(1) << slot - 1
        # Half of a slot's range is added to each coefficient, so that none borrows from the next.
        raised = _pack(a.values, slot) * _pack(b.values, slot) + gmpy2.pack([half] * count, slot)
        values = [value - half for value in gmpy2.unpack(raised, slot)]
        return Numbers((count,), values, _radix(a, b))

    def ntt(self, x: NDArray[Any], *, inverse: bool) -> NDArray[np.uint64]:
        if int(x.min(initial=0)) < 0 or int(x.max(initial=0)) >= P:
            raise not_a_residue()
        return transform(x.astype(np.uint64), inverse=inverse)


def _radix(a: Numbers, b: Numbers) -> Radix:
    return a.radix if a.radix == b.radix or a.nbytes >= b.nbytes else b.radix


def _pack(values: list[mpz], slot: int) -> mpz:
    plus, minus = (gmpy2.pack([max(sign * v, 0) for v in values], slot) for sign in (1, -1))
    return plus - minus
