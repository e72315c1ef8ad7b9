"""The big-integer operations of the CUDA backend."""

from collections.abc import Callable

import numpy as np

from teleflop.arrays import BigInts, Shape
from teleflop.arrays.bigints import Radix
from teleflop_worker.cuda.bigint import arithmetic, polynomials, transfer
from teleflop_worker.cuda.bigint.conversion import convert, digits_in
from teleflop_worker.cuda.bigint.device import Array, Fault, Faults, Gpu
from teleflop_worker.cuda.bigint.division import divide
from teleflop_worker.cuda.bigint.numbers import DeviceBigInts, Numbers
from teleflop_worker.cuda.bigint.product import Multiplier
from teleflop_worker.cuda.bigint.transform import Transform


class CudaIntegers:
    """Exact arithmetic on DeviceBigInts. Operations queue their kernels and return at once."""

    def __init__(self, gpu: Gpu | None = None) -> None:
        self._gpu = gpu or Gpu()
        self._faults = Faults(self._gpu)
        self._transform = Transform(self._gpu)
        self._multiply = Multiplier(self._gpu, self._transform, self._faults)

    def upload(self, values: BigInts) -> DeviceBigInts:
        lengths = transfer.host_lengths(values)
        numbers = transfer.upload(self._gpu, values, int(lengths.max(initial=0)))
        shortest = int(lengths.min(initial=numbers.digits))
        return DeviceBigInts(values.shape, numbers, values.radix, _bits(numbers), shortest)

    def download(self, x: DeviceBigInts) -> BigInts:
        values = transfer.download(self._in(x.home, x), x.shape)
        self.verify()
        return values

    def verify(self) -> None:
        """Raise if a check on the GPU has failed since the last call. No result leaves before."""
        self._faults.raise_any()

    def multiply(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(self._multiply, a, b)

    def add(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.add, a, b)

    def subtract(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.subtract, a, b)

    def bitwise_and(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.bitwise_and, a, b, radix=2)

    def shift(self, a: DeviceBigInts, bits: int) -> DeviceBigInts:
        out = arithmetic.shift(self._in(2, a), bits)
        return self._result(out, a.shape, a, a)

    def compare(self, a: DeviceBigInts, b: DeviceBigInts) -> Array:
        radix = _longer(a, b).numbers.radix
        signs = arithmetic.compare(self._in(radix, a), self._in(radix, b))
        return signs.reshape(_shape(a, b))

    def divmod(self, a: DeviceBigInts, b: DeviceBigInts) -> tuple[DeviceBigInts, DeviceBigInts]:
        if b.shortest is None:
            self._measure(b)
        if not b.shortest and a.numbers.count and b.numbers.count:
            raise ZeroDivisionError
        radix = _longer(a, b).numbers.radix
        # A number of n digits is at least radix^(n - 1), and that bounds it in the other radix.
        shortest = max(1, digits_in(radix, (b.shortest or 1) - 1, b.numbers.radix) - 1)
        pair = divide(self._multiply, self._in(radix, a), self._in(radix, b), shortest)
        quotient, remainder = (self._result(out, _shape(a, b), a, b) for out in pair)
        return quotient, remainder

    def from_integers(self, values: Array) -> DeviceBigInts:
        """The elements of an integer array of at most one axis."""
        numbers = polynomials.from_integers(self._gpu, values.reshape(-1))
        return DeviceBigInts(values.shape, numbers, 2, numbers.digits)

    def poly_mul(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        out = polynomials.multiply_polynomials(self._multiply, self._in(2, a), self._in(2, b))
        return self._result(out, (out.count,), a, b)

    def ntt(self, x: Array, *, inverse: bool) -> Array:
        x = self._gpu.xp.ascontiguousarray(x, np.uint64)
        return self._transform.natural(x, inverse, self._faults.arm(Fault.NOT_A_RESIDUE))

    def _apply(
        self,
        operation: Callable[[Numbers, Numbers], Numbers],
        a: DeviceBigInts,
        b: DeviceBigInts,
        radix: Radix | None = None,
    ) -> DeviceBigInts:
        radix = radix or _longer(a, b).numbers.radix
        return self._result(operation(self._in(radix, a), self._in(radix, b)), _shape(a, b), a, b)

    def _in(self, radix: Radix, x: DeviceBigInts) -> Numbers:
        if x.numbers.radix == radix:
            return x.numbers
        if x.twin is None:
            x.twin = convert(self._multiply, x.numbers)
        return x.twin

    def _result(
        self, out: Numbers, shape: Shape, a: DeviceBigInts, b: DeviceBigInts
    ) -> DeviceBigInts:
        result = DeviceBigInts(shape, out, _longer(a, b).home, max(a.measured, b.measured))
        # Bounds only ever grow, even in a loop whose values do not. Measuring costs a round trip,
        # so it waits until the bound is well past anything that has been seen.
        if _bits(out) > 3 * result.measured + 1024:
            self._measure(result)
        return result

    def _measure(self, x: DeviceBigInts) -> None:
        lengths = self._gpu.to_host(arithmetic.lengths(arithmetic.absolute(x.numbers)))
        x.numbers = x.numbers.known(int(lengths.max(initial=0)), signed=x.numbers.signed)
        x.measured, x.shortest = _bits(x.numbers), int(lengths.min(initial=x.numbers.digits))


def _bits(numbers: Numbers) -> int:
    return digits_in(2, numbers.digits, numbers.radix)


def _longer(a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
    """The operand that decides the radix, so that the cheaper one is converted."""
    return a if a.numbers.words.size >= b.numbers.words.size else b


def _shape(a: DeviceBigInts, b: DeviceBigInts) -> Shape:
    return b.shape if b.shape and a.numbers.count == 1 else a.shape
