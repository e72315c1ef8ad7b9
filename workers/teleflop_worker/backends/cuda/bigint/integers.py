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

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial

import numpy as np

from teleflop.arrays import BigInts, DType, Shape, Spec
from teleflop.arrays.bigints import Radix
from teleflop.errors import TeleflopError
from teleflop.ops.bigint import MAX_BITS, not_a_residue, too_long
from teleflop_worker.backends.cuda.bigint import arithmetic, modular, polynomials, transfer
from teleflop_worker.backends.cuda.bigint.conversion import convert, digits_in
from teleflop_worker.backends.cuda.bigint.division import divide
from teleflop_worker.backends.cuda.bigint.gpu import Memory
from teleflop_worker.backends.cuda.bigint.modulus import Modulus
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.bigint.product import Multiplier
from teleflop_worker.backends.cuda.bigint.ragged import elementwise
from teleflop_worker.backends.interface import Array, Progress

_MAX_DIGITS = {2: MAX_BITS, 10: digits_in(10, MAX_BITS, of=2)}


class Fault(IntEnum):
    """What a kernel can find wrong. It raises a flag, so that no step waits for the answer."""

    WRONG_PRODUCT = 0
    NOT_A_RESIDUE = 1


@dataclass(eq=False, slots=True)
class DeviceBigInts:
    """One big integer (shape `()`) or a batch (shape `(n,)`) on the GPU."""

    shape: Shape
    numbers: Numbers
    home: Radix
    """The radix that it is downloaded in: that of the larger operand that it came from."""
    measured: int
    """The most bits that were seen, rather than bounded, in it or in what it came from."""
    shortest: int | None = None
    """The digits of the shortest magnitude, once that has been measured."""
    converted: Numbers | None = None
    """The same values in the other radix, once an operation has needed them."""

    @property
    def nbytes(self) -> int:
        return sum(4 * form.count * form.stride for form in (self.numbers, self.converted) if form)

    # What a replayed loop needs of its state: see runtime/kinds.py.

    @property
    def words(self) -> Array:
        return self.numbers.words

    @property
    def form(self) -> tuple[int, ...]:
        x = self.numbers
        return x.count, x.size, x.radix, x.digits, x.signed, self.home

    def holding(self, words: Array) -> "DeviceBigInts":
        x = self.numbers
        numbers = replace(x, memory=x.gpu.memory_of(words), stride=x.size)
        return DeviceBigInts(self.shape, numbers, self.home, self.measured)


class CudaIntegers:
    """One job's arithmetic on DeviceBigInts. Operations queue their kernels and return at once."""

    def __init__(self, multiplier: Multiplier) -> None:
        self._gpu, self._multiplier = multiplier.gpu, multiplier
        self._flags: Memory | None = None

    def upload(self, values: BigInts) -> DeviceBigInts:
        lengths = values.lengths()
        numbers = transfer.upload(self._gpu, values, int(lengths.max(initial=0)))
        shortest = int(lengths.min(initial=numbers.digits))
        return DeviceBigInts(values.shape, numbers, values.radix, _bits(numbers), shortest)

    def download(self, x: DeviceBigInts) -> BigInts:
        numbers = x.numbers if x.numbers.radix == x.home else self._converted(x)
        self.verify()
        return transfer.download(numbers, x.shape)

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
        return self._apply(partial(modular.gcd, progress=progress), a, b, radix=2)

    def poly_mul(self, a: DeviceBigInts, b: DeviceBigInts) -> DeviceBigInts:
        out = polynomials.multiply(self._multiply, self._operand(2, a), self._operand(2, b))
        return self._result(out, (out.count,), a, b)

    def ntt(self, x: Array, *, inverse: bool) -> Array:
        flag = self._flag(Fault.NOT_A_RESIDUE)
        return self._multiplier.transform.natural(self._gpu.xp.ascontiguousarray(x), inverse, flag)

    def spec(self, x: DeviceBigInts) -> Spec:
        bits, is_allowed = _bits(x.numbers), x.numbers.digits <= _MAX_DIGITS[x.numbers.radix]
        return Spec(DType.BIGINT, x.shape, min(bits, MAX_BITS) if is_allowed else bits)

    def measure(self, x: DeviceBigInts) -> None:
        if x.shortest is None and x.numbers.count:
            self._measure(x)
            is_signed = x.numbers.signed and self._gpu.to_host(x.words[:, -1]).any()
            x.numbers = x.numbers.known(x.numbers.digits, signed=bool(is_signed))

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

    def _modulo(
        self,
        function: Callable[[Numbers, Numbers, Modulus], Numbers],
        a: DeviceBigInts,
        b: DeviceBigInts,
        modulus: DeviceBigInts,
    ) -> DeviceBigInts:
        shortest = self._shortest_divisor(2, modulus, a, b)
        x, y, signed = (self._operand(2, each) for each in (a, b, modulus))
        m = Modulus(arithmetic.absolute(signed), shortest, self._multiply)
        out = modular.with_sign_of(signed, function(x, y, m), m)
        return self._result(out, _shape(a, b, modulus), a, b, modulus)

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
        return x.numbers if x.numbers.radix == radix else self._converted(x)

    def _converted(self, x: DeviceBigInts) -> Numbers:
        if x.converted is None:
            self._gpu.refuse_while_recording()
            x.converted = convert(self._multiply, x.numbers)
        return x.converted

    def _result(self, out: Numbers, shape: Shape, *operands: DeviceBigInts) -> DeviceBigInts:
        measured = max([x.measured for x in operands])
        result = DeviceBigInts(shape, out, _largest(*operands).home, measured)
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
    return digits_in(2, numbers.digits, of=numbers.radix)


def _largest(*operands: DeviceBigInts) -> DeviceBigInts:
    """The operand that decides the radix, so that the cheaper ones are converted."""
    return max(operands, key=lambda x: x.numbers.count * x.numbers.size)


def _shape(*operands: DeviceBigInts) -> Shape:
    """The shape that they broadcast to."""
    shape: Shape = ()
    for x in operands:
        if x.shape and shape in ((), (1,)):
            shape = x.shape
    return shape
