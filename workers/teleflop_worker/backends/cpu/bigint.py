"""Big integers on GMP."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import gmpy2
import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from teleflop.arrays import BIG_INTEGERS, BigInts, Shape, Spec
from teleflop.arrays.bigints import Radix
from teleflop.ops.bigint import P, not_a_residue
from teleflop.ops.powers import power_bits
from teleflop_worker.backends.cpu import modular, powers
from teleflop_worker.backends.cpu.ntt import transform
from teleflop_worker.backends.host_memory import HostMemory
from teleflop_worker.backends.interface import Progress

_UNCHECKED_BYTES = 2**24
_NEW_NUMBER_BYTES = BIG_INTEGERS.overhead + 40  # with the Python integer that it is made from
# GMP's result and scratch, in multiples of the operands.
_LINEAR, _PRODUCT, _CONVERSION, _WINDOW_TABLE = 1, 7, 16, 32


@dataclass(frozen=True)
class Numbers:
    """`radix` is the one to store them in: that of the larger operand that they came from."""

    shape: Shape
    values: list[mpz]
    radix: Radix

    @cached_property
    def total_bits(self) -> int:
        return sum(map(mpz.bit_length, self.values))

    @cached_property
    def bits(self) -> int:
        return max(map(mpz.bit_length, self.values), default=0)

    @property
    def nbytes(self) -> int:
        return self.total_bits // 8 + len(self.values) * BIG_INTEGERS.overhead


class GmpIntegers:
    def __init__(self) -> None:
        self._unchecked = 0

    def spec(self, numbers: Numbers) -> Spec:
        return Spec.of_integers(numbers.shape, numbers.bits, numbers.total_bits)

    def multiply(self, a: Numbers, b: Numbers) -> Numbers:
        return self._pairwise(operator.mul, _PRODUCT, a, b)

    def add(self, a: Numbers, b: Numbers) -> Numbers:
        return self._pairwise(operator.add, _LINEAR, a, b)

    def subtract(self, a: Numbers, b: Numbers) -> Numbers:
        return self._pairwise(operator.sub, _LINEAR, a, b)

    def bitwise_and(self, a: Numbers, b: Numbers) -> Numbers:
        return self._pairwise(operator.and_, 2 * _LINEAR, a, b)

    def bitwise_or(self, a: Numbers, b: Numbers) -> Numbers:
        return self._pairwise(operator.or_, 2 * _LINEAR, a, b)

    def bitwise_xor(self, a: Numbers, b: Numbers) -> Numbers:
        return self._pairwise(operator.xor, 2 * _LINEAR, a, b)

    def bit_length(self, a: Numbers) -> NDArray[np.int64]:
        return np.fromiter(map(mpz.bit_length, a.values), np.int64).reshape(a.shape)

    def take(self, numbers: Numbers, rows: range | NDArray[np.int64], shape: Shape) -> Numbers:
        picked = map(numbers.values.__getitem__, rows if isinstance(rows, range) else rows.tolist())
        return Numbers(shape, list(picked), numbers.radix)

    def concatenate(self, batches: Sequence[Numbers]) -> Numbers:
        values = [value for x in batches for value in x.values]
        return Numbers((len(values),), values, _radix(*batches))

    def where(self, condition: Numbers, a: Numbers, b: Numbers) -> Numbers:
        shape = np.broadcast_shapes(condition.shape, a.shape, b.shape)
        rows = zip(*(_spread(x, shape) for x in (condition, a, b)), strict=True)
        return Numbers(shape, [x if chosen else y for chosen, x, y in rows], _radix(a, b))

    def upload(self, numbers: BigInts) -> Numbers:
        words = numbers.magnitudes.nbytes * (3 if numbers.radix == 2 else 7)
        self._require(words + len(numbers.sizes) * _NEW_NUMBER_BYTES)
        return Numbers(numbers.shape, list(numbers.numbers()), numbers.radix)

    def download(self, numbers: Numbers) -> BigInts:
        scratch = numbers.bits // 8 * (2 if numbers.radix == 2 else _CONVERSION)
        self._require(numbers.total_bits // (8 if numbers.radix == 2 else 3) + scratch)
        return BigInts.of(numbers.values, numbers.shape, numbers.radix)

    def from_integers(self, values: NDArray[Any]) -> Numbers:
        self._require(values.size * _NEW_NUMBER_BYTES)
        return Numbers(values.shape, list(map(mpz, values.ravel().tolist())), 2)

    def measure(self, numbers: Numbers) -> None:
        """GMP knows their lengths."""

    def verify(self) -> None:
        """Nothing is put off on the CPU."""

    def shift(self, a: Numbers, bits: int) -> Numbers:
        self._require(a.nbytes + len(a.values) * max(0, bits) // 8)
        values = [x << bits if bits > 0 else x >> min(-bits, x.bit_length()) for x in a.values]
        return Numbers(a.shape, values, a.radix)

    def compare(self, a: Numbers, b: Numbers) -> NDArray[np.int8]:
        shape = np.broadcast_shapes(a.shape, b.shape)
        return np.fromiter(map(gmpy2.cmp, *_paired(a, b, shape)), np.int8).reshape(shape)

    def divmod(self, a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
        shape, radix = self._prepare(_PRODUCT, a, b), _radix(a, b)
        quotients, remainders = [], []
        for quotient, remainder in map(divmod, *_paired(a, b, shape)):
            quotients.append(quotient)
            remainders.append(remainder)
        return Numbers(shape, quotients, radix), Numbers(shape, remainders, radix)

    def mulmod(self, a: Numbers, b: Numbers, modulus: Numbers) -> Numbers:
        remainder = operator.mod if modulus.bits < modular.FOLDED_BITS else modular.remainder
        return self._pairwise(remainder, _PRODUCT, self.multiply(a, b), modulus)

    def powmod(
        self, a: Numbers, exponent: Numbers, modulus: Numbers, progress: Progress
    ) -> Numbers:
        self._require(_WINDOW_TABLE * modulus.bits // 8)
        return self._slowly(modular.powmod, progress, a, exponent, modulus)

    def gcd(self, a: Numbers, b: Numbers, progress: Progress) -> Numbers:
        return self._slowly(modular.gcd, progress, a, b)

    def log2(self, a: Numbers) -> NDArray[np.float64]:
        return np.fromiter(map(powers.log2, a.values), np.float64).reshape(a.shape)

    def power(
        self, a: Numbers, exponents: NDArray[Any], logarithms: NDArray[Any], progress: Progress
    ) -> Numbers:
        bits, count = power_bits(logarithms, exponents), exponents.size
        self._require(int(bits.sum() + _PRODUCT * bits.max(initial=0)) // 8)
        bases = a.values * count if len(a.values) == 1 else a.values
        rows = zip(bases, exponents.ravel().tolist(), strict=True)
        return Numbers(exponents.shape, modular.each(powers.power, rows, count, progress), a.radix)

    def isqrt(self, a: Numbers, progress: Progress) -> Numbers:
        return self._slowly(powers.isqrt, progress, a)

    def sum(self, a: Numbers) -> Numbers:
        """The shortest go first, so that a long one is not copied for each of them."""
        self._require(2 * a.bits // 8)
        return Numbers((), [sum(sorted(a.values, key=mpz.bit_length), mpz(0))], a.radix)

    def product(self, a: Numbers, progress: Progress) -> Numbers:
        self._require(a.nbytes + _PRODUCT * a.total_bits // 8)
        return Numbers((), [powers.product(a.values, a.total_bits, progress)], a.radix)

    def in_radix(self, a: Numbers, radix: Radix, progress: Progress) -> Numbers:
        return replace(a, radix=radix)

    def poly_mul(self, a: Numbers, b: Numbers) -> Numbers:
        """By Kronecker's substitution: one product, with a slot of bits for each coefficient."""
        slot = a.bits + b.bits + min(len(a.values), len(b.values)).bit_length() + 1
        count, half = len(a.values) + len(b.values) - 1, mpz(1) << slot - 1
        self._require(count * slot // 8 * (_PRODUCT + 2))
        # Half of a slot's range is added to each coefficient, so that none borrows from the next.
        raised = _pack(a.values, slot) * _pack(b.values, slot) + gmpy2.pack([half] * count, slot)
        values = [value - half for value in gmpy2.unpack(raised, slot)]
        return Numbers((count,), values, _radix(a, b))

    def ntt(self, x: NDArray[Any], *, inverse: bool) -> NDArray[np.uint64]:
        if int(x.min(initial=0)) < 0 or int(x.max(initial=0)) >= P:
            raise not_a_residue()
        return transform(x, inverse=inverse)

    def _pairwise(
        self, operation: Callable[[mpz, mpz], mpz], cost: int, a: Numbers, b: Numbers
    ) -> Numbers:
        shape = self._prepare(cost, a, b)
        return Numbers(shape, list(map(operation, *_paired(a, b, shape))), _radix(a, b))

    def _slowly(self, function: Callable[..., mpz], progress: Progress, *given: Numbers) -> Numbers:
        """`function` of each row, where no result is longer than the first or the last operand."""
        shape = np.broadcast_shapes(*(x.shape for x in given))
        count = shape[0] if shape else 1
        self._prepare(_PRODUCT, given[0], given[-1])
        rows = zip(
            *(x.values * count if len(x.values) == 1 else x.values for x in given), strict=True
        )
        largest = max(given, key=lambda x: x.total_bits + 64 * len(x.values))
        return Numbers(shape, modular.each(function, rows, count, progress), largest.radix)

    def _prepare(self, cost: int, a: Numbers, b: Numbers) -> Shape:
        """The shape of the pairs, once there is memory for results as long as both together."""
        shape = b.shape if b.shape and len(a.values) == 1 else a.shape
        count = shape[0] if shape else 1
        results = sum(x.nbytes * count // (len(x.values) or 1) for x in (a, b))
        self._require(results + (cost - 1) * (a.bits + b.bits) // 8)
        return shape

    def _require(self, nbytes: int) -> None:
        """GMP ends the process when it cannot allocate, so the host is asked first."""
        self._unchecked += nbytes
        if self._unchecked > _UNCHECKED_BYTES:
            self._unchecked = 0
            if HostMemory().read().available < nbytes + _UNCHECKED_BYTES:
                raise MemoryError


def _paired(a: Numbers, b: Numbers, shape: Shape) -> Iterator[Iterable[mpz]]:
    return (_spread(x, shape) for x in (a, b))


def _spread(x: Numbers, shape: Shape) -> Iterable[mpz]:
    """A single number stands for every row."""
    return repeat(x.values[0], shape[0] if shape else 1) if len(x.values) == 1 else x.values


def _radix(first: Numbers, *others: Numbers) -> Radix:
    if all(x.radix == first.radix for x in others):
        return first.radix
    return max(first, *others, key=lambda x: x.total_bits + 64 * len(x.values)).radix


def _pack(values: list[mpz], slot: int) -> mpz:
    plus, minus = (gmpy2.pack([max(sign * v, 0) for v in values], slot) for sign in (1, -1))
    return plus - minus
