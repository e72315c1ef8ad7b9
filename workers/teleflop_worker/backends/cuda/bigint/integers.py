"""The big-integer operations of the CUDA backend.

An op that treats each number of a batch by itself is a method marked `@elementwise`, which sees
only rectangular operands. For a function of one or more `Numbers`, that method is one line:

    @elementwise
    @elementwise
    def bitwise_and(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.bitwise_and, a, b, radix=2)

The function gets its operands in that radix, or else in that of the largest. Each has the batch's
count, which may be 0, or a count of 1 to stand for every row. A method that needs more than
`_apply` puts `_operand` and `_result` together as that does. One that reduces a batch takes its
rectangles from `groups_of`.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BigInts, DType, Shape, Spec
from teleflop.arrays.bigints import Radix
from teleflop.errors import TeleflopError
from teleflop.ops.bigint import MAX_BITS, not_a_residue, too_long
from teleflop.ops.powers import negative_square, power_bits
from teleflop_worker.backends.cuda.bigint import (
    arithmetic,
    divisors,
    long_modulus,
    modular,
    picking,
    polynomials,
    powers,
    ragged,
    roots,
    transfer,
    trees,
)
from teleflop_worker.backends.cuda.bigint.batches import ALL, Batch, DeviceBigInts, Ragged
from teleflop_worker.backends.cuda.bigint.conversion import convert, digits_in
from teleflop_worker.backends.cuda.bigint.division import divide
from teleflop_worker.backends.cuda.bigint.gpu import Memory
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS, Numbers
from teleflop_worker.backends.cuda.bigint.pacing import paced
from teleflop_worker.backends.cuda.bigint.product import Multiplier
from teleflop_worker.backends.cuda.bigint.ragged import Part, elementwise, groups_of
from teleflop_worker.backends.interface import Array, Progress

_MAX_DIGITS = {2: MAX_BITS, 10: digits_in(10, MAX_BITS, of=2)}

_WORTH_MEASURING = 2**20
"""Words, from which a round trip costs little beside a product."""


class Fault(IntEnum):
    """What a kernel can find wrong. It raises a flag, so that no step waits for the answer."""

    WRONG_PRODUCT = 0
    NOT_A_RESIDUE = 1


class CudaIntegers:
    """One job's arithmetic on DeviceBigInts. Operations queue their kernels and return at once."""

    def __init__(self, multiplier: Multiplier) -> None:
        self._gpu, self._multiplier = multiplier.gpu, multiplier
        self._flags: Memory | None = None

    def upload(self, values: BigInts) -> Batch:
        return transfer.upload(self._gpu, values)

    def download(self, x: Batch) -> BigInts:
        groups = [self._in_radix(x.home, group) for group in groups_of(x)]
        self.verify()
        places = x.places if isinstance(x, Ragged) else [ALL]
        return transfer.download(groups, places, x.shape)

    def from_integers(self, values: Array) -> DeviceBigInts:
        numbers = transfer.from_integers(self._gpu, values.reshape(-1))
        return DeviceBigInts(values.shape, numbers, 2, numbers.digits)

    def verify(self) -> None:
        """Wait for the kernels that were given a flag, and raise what they found, once."""
        if self._flags is None:
            return
        # The same flags serve the whole job, because a replayed loop has their address.
        flags = self._gpu.to_host(self._gpu.array_of(self._flags, (len(Fault),), np.uint32, (4,)))
        if flags.any():
            self._flags = None
        if flags[Fault.NOT_A_RESIDUE]:
            raise not_a_residue()
        if flags[Fault.WRONG_PRODUCT]:
            raise TeleflopError(
                "A product failed its check modulo a second prime, so it was not returned. "
                "The GPU may be faulty: submit the job again, "
                "and tell the operator if this repeats."
            )

    @elementwise
    def multiply(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(self._multiply, a, b)

    @elementwise
    def add(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.add, a, b)

    @elementwise
    def subtract(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.subtract, a, b)

    @elementwise
    def bitwise_and(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.bitwise_and, a, b, radix=2)

    @elementwise
    def bitwise_or(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.bitwise_or, a, b, radix=2)

    @elementwise
    def bitwise_xor(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        return self._apply(arithmetic.bitwise_xor, a, b, radix=2)

    @elementwise
    def bit_length(self, a: DeviceBigInts) -> Array:
        return arithmetic.lengths(arithmetic.absolute(self._in_radix(2, a))).reshape(a.shape)

    @elementwise
    def shift(self, a: DeviceBigInts, bits: int) -> DeviceBigInts:
        return self._result(arithmetic.shift(self._operand(2, a), bits), a.shape, a)

    @elementwise
    def compare(self, a: DeviceBigInts, b: DeviceBigInts) -> Array:
        radix = _largest(a, b).numbers.radix
        signs = arithmetic.compare(self._operand(radix, a), self._operand(radix, b))
        return signs.reshape(_shape(a, b))

    @elementwise
    def divmod(self, a: DeviceBigInts, b: DeviceBigInts) -> tuple[DeviceBigInts, DeviceBigInts]:
        shortest = self._shortest_divisor(radix := _largest(a, b).numbers.radix, b, a)
        pair = divide(self._multiply, self._operand(radix, a), self._operand(radix, b), shortest)
        quotient, remainder = (self._result(out, _shape(a, b), a, b) for out in pair)
        return quotient, remainder

    @elementwise
    def mulmod(self, a: DeviceBigInts, b: DeviceBigInts, modulus: DeviceBigInts) -> DeviceBigInts:
        return self._modulo(modular.multiply, a, b, modulus)

    @elementwise
    def powmod(
        self, a: DeviceBigInts, exponent: DeviceBigInts, modulus: DeviceBigInts, progress: Progress
    ) -> DeviceBigInts:
        self.measure(exponent)  # Each of its bits costs a product.
        return self._modulo(partial(modular.power, progress=progress), a, exponent, modulus)

    @elementwise
    def gcd(self, a: DeviceBigInts, b: DeviceBigInts, progress: Progress) -> DeviceBigInts:
        return self._apply(partial(divisors.gcd, self._multiply, progress=progress), a, b, radix=2)

    @elementwise
    def log2(self, a: DeviceBigInts) -> Array:
        return powers.log2(a.numbers).reshape(a.shape)

    def power(
        self, a: Batch, exponents: NDArray[Any], logarithms: NDArray[Any], progress: Progress
    ) -> Batch:
        words = int(power_bits(logarithms, exponents).sum()) // 32
        return powers.power(paced(self._multiply, progress, 3 * words), a, exponents, logarithms)

    @elementwise
    def isqrt(self, a: DeviceBigInts, progress: Progress) -> DeviceBigInts:
        if a.numbers.signed and self._gpu.to_host(a.words[:, -1]).any():
            raise negative_square()
        x = self._operand(2, a).known(_MAX_DIGITS[2], signed=False)
        multiply = paced(self._multiply, progress, 7 * x.count * x.size)
        return self._result(roots.isqrt(multiply, x), a.shape, a)

    def sum(self, a: Batch) -> DeviceBigInts:
        return self._reduce(trees.total, self.add, a)

    def product(self, a: Batch, progress: Progress) -> DeviceBigInts:
        multiply = paced(self._multiply, progress, a.area * sum(a.shape).bit_length())
        return self._reduce(partial(trees.product, multiply), self.multiply, a)

    def in_radix(self, a: Batch, radix: Radix, progress: Progress) -> Batch:
        multiply = paced(self._multiply, progress, a.area * a.area.bit_length())

        def converted(x: DeviceBigInts) -> DeviceBigInts:
            out = x.numbers if x.numbers.radix == radix else convert(multiply, x.numbers)
            return DeviceBigInts(x.shape, out, radix, x.measured)

        groups = list(map(converted, groups_of(a)))
        return Ragged(groups, a.places, radix) if isinstance(a, Ragged) else groups[0]

    @elementwise
    def where(self, condition: DeviceBigInts, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        radix = _largest(a, b).numbers.radix
        out = picking.where(condition.numbers, self._in_radix(radix, a), self._in_radix(radix, b))
        return self._result(out, _shape(condition, a, b), a, b)

    def take(self, x: Batch, rows: picking.Rows, shape: Shape) -> Batch:
        # A product tree takes from each of its levels, and so carries no padding to the next.
        self._measure_large(x)
        if isinstance(x, Ragged):
            out = ragged.taken(x, rows if isinstance(rows, range) else self._gpu.to_host(rows))
        else:
            out = ragged.picked(x, rows)
        if isinstance(out, DeviceBigInts):
            out.shape = shape
            if len(rows) == 1 or (isinstance(x, DeviceBigInts) and x.is_uneven):
                self._measure_large(out)
        return ragged.tidied(out)

    def concatenate(self, batches: Sequence[Batch]) -> Batch:
        largest = max(batches, key=lambda x: x.area)
        radix, parts, offset = _largest(*groups_of(largest)).numbers.radix, [], 0
        for x in batches:
            parts += self._parts(radix, x, offset)
            offset += x.shape[0]
        return ragged.assembled(parts, largest.home)

    def poly_mul(self, a: Batch, b: Batch) -> DeviceBigInts:
        x, y = self._rectangle(a), self._rectangle(b)
        out = polynomials.multiply(self._multiply, self._operand(2, x), self._operand(2, y))
        return self._result(out, (out.count,), x, y)

    def ntt(self, x: Array, *, inverse: bool) -> Array:
        flag = self._flag(Fault.NOT_A_RESIDUE)
        return self._multiplier.transform.natural(self._gpu.xp.ascontiguousarray(x), inverse, flag)

    def spec(self, x: Batch) -> Spec:
        if isinstance(x, DeviceBigInts):
            return Spec(DType.BIGINT, x.shape, _declared_bits(x))
        total = sum(group.numbers.count * group.bits for group in x.groups)
        return Spec.of_integers(x.shape, max(map(_declared_bits, x.groups)), total)

    def measure(self, x: Batch) -> None:
        for group in groups_of(x):
            if group.shortest is None and group.numbers.count:
                found = self._measure(group)
                group.numbers = group.numbers.known(found.longest, signed=found.signed)

    def _flag(self, fault: Fault) -> int:
        """The address of its flag on the device, for a kernel that may raise it."""
        if self._flags is None:
            self._gpu.refuse_while_recording()
            self._flags = self._gpu.zeroed(4 * len(Fault))
        return int(self._flags.ptr + 4 * fault)

    def _multiply(self, a: Numbers, b: Numbers) -> Numbers:
        return self._multiplier.multiply(a, b, self._flag(Fault.WRONG_PRODUCT))

    def _apply(
        self, function: Callable[..., Numbers], *operands: DeviceBigInts, radix: Radix | None = None
    ) -> DeviceBigInts:
        radix = radix or _largest(*operands).numbers.radix
        out = function(*[self._operand(radix, x) for x in operands])
        return self._result(out, _shape(*operands), *operands)

    def _reduce(
        self,
        tree: Callable[[Numbers], Numbers],
        join: Callable[[DeviceBigInts, DeviceBigInts], DeviceBigInts],
        a: Batch,
    ) -> DeviceBigInts:
        """A tree for each group of a batch. Their results are joined from the shortest."""
        outs = sorted((tree(group.numbers) for group in groups_of(a)), key=lambda x: x.size)
        return reduce(
            join,
            (
                DeviceBigInts((), out, a.home, digits_in(2, out.digits, of=out.radix))
                for out in outs
            ),
        )

    def _modulo(
        self,
        function: Callable[[Numbers, Numbers, Modulus], Numbers],
        a: DeviceBigInts,
        b: DeviceBigInts,
        modulus: DeviceBigInts,
    ) -> DeviceBigInts:
        shortest = self._shortest_divisor(2, modulus, a, b)
        x, y, signed = (self._operand(2, each) for each in (a, b, modulus))
        product = partial(self._product_modulo, modulus)
        m = Modulus(arithmetic.absolute(signed), shortest, self._multiply, product)
        out = modular.with_sign_of(signed, function(x, y, m))
        return self._result(out, _shape(a, b, modulus), a, b, modulus)

    def _product_modulo(self, modulus: DeviceBigInts, a: Numbers, b: Numbers) -> Numbers:
        if modulus.reducer is None:
            magnitude = arithmetic.absolute(self._operand(2, modulus))
            reducer = long_modulus.reducer_for(self._multiply, magnitude)
            self.verify()  # Other jobs will trust it.
            modulus.reducer = reducer
        return modulus.reducer.multiply(self._multiplier, a, b, self._flag(Fault.WRONG_PRODUCT))

    def _shortest_divisor(self, radix: Radix, b: DeviceBigInts, *others: DeviceBigInts) -> int:
        """No b has fewer digits. A zero is refused, unless the batch is empty."""
        if b.shortest is None:
            self._measure(b)
        if not b.shortest and all(x.numbers.count for x in (b, *others)):
            raise ZeroDivisionError
        # A number of n digits is at least radix^(n - 1), which bounds it in the other radix too.
        return max(1, digits_in(radix, (b.shortest or 1) - 1, of=b.numbers.radix) - 1)

    def _operand(self, radix: Radix, x: DeviceBigInts) -> Numbers:
        if x.numbers.digits > _MAX_DIGITS[x.numbers.radix]:
            self._measure(x)
            if x.numbers.digits > _MAX_DIGITS[x.numbers.radix]:
                raise too_long("An operand has", x.measured)
        return self._in_radix(radix, x)

    def _rectangle(self, x: Batch) -> DeviceBigInts:
        return ragged.rectangle(self._parts(2, x), x.home) if isinstance(x, Ragged) else x

    def _parts(self, radix: Radix, x: Batch, offset: int = 0) -> list[Part]:
        return [
            Part(at, DeviceBigInts(own.shape, self._in_radix(radix, own), x.home, own.measured))
            for at, own in ragged.parts_of(x, offset)
        ]

    def _in_radix(self, radix: Radix, x: DeviceBigInts) -> Numbers:
        if x.numbers.radix == radix:
            return x.numbers
        if x.converted is None:
            self._gpu.refuse_while_recording()
            x.converted = convert(self._multiply, x.numbers)
        return x.converted

    def _result(self, out: Numbers, shape: Shape, *operands: DeviceBigInts) -> DeviceBigInts:
        measured = max([x.measured for x in operands])
        result = DeviceBigInts(shape, out, _largest(*operands).home, measured)
        # Bounds only ever grow, even in a loop whose values do not. Measuring costs a round trip,
        # so it waits until the bound is well past anything that has been seen.
        if result.bits > 3 * result.measured + 1024:
            self._measure(result)
        return result

    def _measure(self, x: DeviceBigInts) -> arithmetic.Summary:
        found, digits = arithmetic.summary(x.numbers), WORD_DIGITS[x.numbers.radix]
        x.numbers = x.numbers.known(found.longest, signed=x.numbers.signed)
        x.measured, x.shortest = x.bits, found.shortest
        words = found.longest // digits, found.total // digits
        x.is_uneven = ragged.is_uneven(x.numbers.count, *words)
        return found

    def _measure_large(self, x: Batch) -> None:
        if x.area >= _WORTH_MEASURING:
            self.measure(x)


def _declared_bits(x: DeviceBigInts) -> int:
    """A bound that passes the limit only if the digits do, whatever their radix."""
    return min(x.bits, MAX_BITS) if x.numbers.digits <= _MAX_DIGITS[x.numbers.radix] else x.bits


def _largest(*operands: DeviceBigInts) -> DeviceBigInts:
    """The operand that decides the radix, so that the cheaper ones are converted."""
    return max(operands, key=lambda x: x.area)


def _shape(*operands: DeviceBigInts) -> Shape:
    """The shape that they broadcast to."""
    shape: Shape = ()
    for x in operands:
        if x.shape and shape in ((), (1,)):
            shape = x.shape
    return shape
