"""Exact arithmetic on signed integers of any length, and the transform beneath it."""

import math

from teleflop.arrays import BIG_INTEGERS, DType, Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch, TooLarge
from teleflop.ops.checks import (
    bits_of,
    broadcast,
    default_axis_warnings,
    refuse_bigint,
    require_unrounded,
    wrong_shape,
)
from teleflop.ops.op import Int, Op, Signature
from teleflop.ops.operand import Form, Operand

P = 2**64 - 2**32 + 1
"""The prime of the transform."""

MAX_BITS = 2**33
"""The longest operand. A result may be twice as long."""

MAX_POINTS = 2**30
"""The longest transform, which is the one that multiplies two such operands."""

HARMLESS_BITS = 2**30
"""Of a whole batch. A plan can afford to count so many, however few there may turn out to be."""

PRODUCT_SPEED = 3e4
"""The bytes of long products that a GPU makes in a microsecond."""

# Of a product on a GPU, which takes a batch in slices.
_SCHOOLBOOK_BITS, _SHORTEST_TRANSFORM_BYTES, _SLICE_BYTES = 2**15, 2**16, 2**30


def too_long(subject: str, bits: int, field: str | None = None) -> TooLarge:
    return TooLarge(f"{subject} {bits} bits, and the limit is 2^33 = {MAX_BITS}.", field=field)


def not_a_residue() -> InvalidRequest:
    return InvalidRequest(
        f"x has a value that is negative, or not below p = {P}. Reduce it modulo p first.",
        field="x",
    )


def checked_bits(operand: Operand) -> int:
    """No number of the operand is longer than this."""
    require_unrounded(operand)
    if len(operand.shape) > 1:
        raise ShapeMismatch(
            f"{operand.name} has shape {list(operand.shape)}, but big integers have shape [] "
            "(one number) or [n] (a batch).",
            field=operand.name,
        )
    if (bits := bits_of(operand)) > MAX_BITS:
        raise too_long(f"{operand.name} has", bits, operand.name)
    return bits


def total_bits(operand: Operand, shape: Shape) -> int:
    """The most bits that its numbers have together, once it is broadcast to `shape`."""
    if operand.total_bits is not None and operand.shape == shape:
        return operand.total_bits
    if operand.inline and operand.inline.values.dtype.kind == "O" and operand.shape == shape:
        numbers = operand.inline.values.flat
        return sum(n.bit_length() if isinstance(n, int) else bits_of(operand) for n in numbers)
    return math.prod(shape) * bits_of(operand)


def integers_spec(shape: Shape, bits: int, *within: Operand, extra: int = 0) -> Spec:
    """None is longer than `bits`, nor by more than `extra` than its row of `within` together."""
    if not within:
        return Spec(DType.BIGINT, shape, bits)
    total = sum(total_bits(operand, shape) for operand in within) + math.prod(shape) * extra
    return Spec.of_integers(shape, bits, total)


def product_bytes(product: Spec) -> int:
    """The scratch of a product. A GPU's transforms take more than GMP's."""
    each = 16 * Spec(DType.BIGINT, (), product.bits).nbytes
    if (product.bits or 0) > _SCHOOLBOOK_BITS:
        each = max(each, _SHORTEST_TRANSFORM_BYTES)
    return min(product.size * each, max(each, _SLICE_BYTES) + padded_bytes(product))


def transfer_bytes(numbers: Spec) -> int:
    """The scratch of packing numbers as they are stored, or of unpacking them."""
    return 3 * padded_bytes(numbers) + 48 * numbers.size


def conversion_bytes(numbers: Spec) -> int:
    """The scratch of giving numbers another radix, or of reading or writing them as digits."""
    return product_bytes(numbers) + 6 * padded_bytes(numbers)


def regrouping_bytes(numbers: Spec) -> int:
    """The scratch of sorting a batch of unequal lengths into other groups."""
    return 0 if numbers.total_bits is None else 2 * padded_bytes(numbers) + 16 * numbers.size


def padded_bytes(numbers: Spec) -> int:
    return BIG_INTEGERS.padded_bytes(numbers)


def result_signature(result: Spec, scratch: int = 0) -> Signature:
    return Signature({"result": result}, DType.BIGINT, scratch=scratch)


class _Pairwise(Op):
    dtypes = (DType.BIGINT,)

    a: Operand
    """One number, or a batch of shape [n]."""
    b: Operand
    """The same. One number is paired with each of a batch."""

    def _sizes(self) -> tuple[int, int, Shape]:
        """The bits of a and of b, and the shape of the pairs."""
        return (
            checked_bits(self.a),
            checked_bits(self.b),
            broadcast("shapes", a=self.a.shape, b=self.b.shape),
        )

    def check(self) -> Signature:
        a, b, shape = self._sizes()
        return result_signature(integers_spec(shape, max(a, b) + 1, self.a, self.b, extra=1))


class BigintMul(_Pairwise):
    """The exact product a * b."""

    name = "bigint_mul"
    example = {"a": "-123456789012345678901234567890", "b": 1000003}
    answer = {"result": -123457159382712715938271271593703670}

    def check(self) -> Signature:
        a, b, shape = self._sizes()
        product = integers_spec(shape, a + b, self.a, self.b)
        totals = [total_bits(x, shape) for x in (self.a, self.b)]
        # Either half of an unequal batch may hold its long numbers, so a tree's bound doubles at
        # each level. Past a point it is given up, and the worker checks the true lengths.
        is_loose = any(x.is_computed and x.total_bits is not None for x in (self.a, self.b))
        if may_grow := is_loose and sum(totals) > HARMLESS_BITS:
            product = Spec.of_integers(shape, max(a, b), max(totals))
        scratch = product_bytes(product)
        return Signature({"result": product}, DType.BIGINT, scratch=scratch, may_grow=may_grow)


class BigintAdd(_Pairwise):
    """The exact sum a + b."""

    name = "bigint_add"
    example = {"a": "99999999999999999999", "b": 1}
    answer = {"result": 100000000000000000000}


class BigintSub(_Pairwise):
    """The exact difference a - b."""

    name = "bigint_sub"
    example = {"a": 1, "b": "100000000000000000000"}
    answer = {"result": -99999999999999999999}


class BigintDivmod(_Pairwise):
    """The quotient of a / b, rounded down, and the remainder, which has the sign of b.

    This is Python's divmod. A b of zero fails the job with `division_by_zero`.
    """

    name = "bigint_divmod"
    outputs = ("quotient", "remainder")
    example = {"a": "-100000000000000000000", "b": 7}
    answer = {"quotient": -14285714285714285715, "remainder": 5}

    def check(self) -> Signature:
        a, b, shape = self._sizes()
        outputs = {
            "quotient": integers_spec(shape, a, self.a),
            "remainder": integers_spec(shape, b, self.b),
        }
        # The longest product is that of the dividend and a reciprocal as long.
        product = integers_spec(shape, a + max(a, b) + 64, self.a, self.a, self.b, extra=64)
        return Signature(
            outputs, DType.BIGINT, scratch=product_bytes(product) + 4 * padded_bytes(product)
        )


class BigintShift(Op):
    """a * 2^bits, rounded down: Python's a << bits, or a >> -bits where bits is negative."""

    name = "bigint_shift"
    dtypes = (DType.BIGINT,)
    plain_integers = ("bits",)
    example = {"a": 3, "bits": 64}
    answer = {"result": 55340232221128654848}

    a: Operand
    """One number, or a batch of shape [n]."""
    bits: Int
    """How far to shift left. A negative count shifts right."""

    def check(self) -> Signature:
        if self.bits > MAX_BITS:
            raise too_long("The shift is", self.bits, "bits")
        # Rounding down can make a negative number a bit longer.
        bits = max(checked_bits(self.a) + self.bits, 0) + (self.bits < 0)
        result = integers_spec(self.a.shape, bits, self.a, extra=max(self.bits, 0))
        # A GPU measures what has grown much, on a copy.
        return result_signature(result, padded_bytes(result))


class BigintAnd(_Pairwise):
    """The bitwise a & b. As in Python, a negative number has ones without end on its left."""

    name = "bigint_and"
    example = {"a": "0x123456789abcdef0123", "b": -256}
    answer = {"result": 0x123456789ABCDEF0100}


class BigintOr(_Pairwise):
    """The bitwise a | b, with Python's meaning for negative numbers."""

    name = "bigint_or"
    example = {"a": "0x100000000000000000", "b": [1, -256]}
    answer = {"result": [0x100000000000000001, -256]}


class BigintXor(_Pairwise):
    """The bitwise a ^ b, with Python's meaning for negative numbers. A b of -1 gives ~a."""

    name = "bigint_xor"
    example = {"a": "0x100000000000000003", "b": [1, -1]}
    answer = {"result": [0x100000000000000002, -0x100000000000000004]}


class BigintBitLength(Op):
    """The bits of |a| without leading zeros, as int64: Python's a.bit_length()."""

    name = "bigint_bit_length"
    dtypes = (DType.BIGINT,)
    plain_integers = ("result",)
    example = {"a": [0, -1, "0x100000000000000000"]}
    answer = {"result": [0, 1, 69]}

    a: Operand
    """One number, or a batch of shape [n]."""

    def check(self) -> Signature:
        magnitudes = integers_spec(self.a.shape, checked_bits(self.a), self.a)
        result = Spec(DType.INT64, self.a.shape)
        return Signature({"result": result}, DType.BIGINT, scratch=padded_bytes(magnitudes))


class BigintCompare(_Pairwise):
    """-1, 0 or 1, as int8, where a is less than, equal to or greater than b."""

    name = "bigint_compare"
    plain_integers = ("result",)
    example = {"a": ["-100000000000000000000", 5, 6], "b": 5}
    answer = {"result": [-1, 0, 1]}

    def check(self) -> Signature:
        difference = super().check().outputs["result"]
        result = Spec(DType.INT8, difference.shape)
        return Signature({"result": result}, DType.BIGINT, scratch=padded_bytes(difference))


class PolyMul(Op):
    """The exact product of two polynomials with integer coefficients, as big integers."""

    name = "poly_mul"
    dtypes = (DType.BIGINT,)
    forms = {"a": Form.VECTOR, "b": Form.VECTOR}
    example = {"a": [1, 2], "b": [-3, 0, 9223372036854775807]}
    answer = {"result": [-3, -6, 9223372036854775807, 18446744073709551614]}

    a: Operand
    """The coefficients, lowest first, in any integer dtype."""
    b: Operand
    """The same."""

    def check(self) -> Signature:
        for operand in (self.a, self.b):
            if len(operand.shape) != 1 or operand.shape == (0,):
                raise wrong_shape(operand, "a vector of one coefficient or more")
        (m,), (n,) = self.a.shape, self.b.shape
        bits = checked_bits(self.a) + checked_bits(self.b) + min(m, n).bit_length()
        # Each polynomial becomes one number, with a slot for each coefficient and its sign.
        if (packed := max(m, n) * (bits + 64)) > MAX_BITS:
            raise too_long("As one number, the longer polynomial has", packed)
        result, product = (
            integers_spec((m + n - 1,), bits),
            integers_spec((), (m + n) * (bits + 64)),
        )
        return result_signature(
            result, product_bytes(product) + 3 * product.nbytes + result.footprint
        )


class _Transform(Op):
    dtypes = (DType.UINT64,)
    forms = {"x": Form.ALONG_AXIS}
    plain_integers = ("x", "result")

    x: Operand
    """Integers from 0 to p - 1. The last axis has a power of two of them; the rest are a batch."""

    def check(self) -> Signature:
        x = self.x
        require_unrounded(x)
        refuse_bigint(x, why="the transform takes residues. Give it the dtype uint64")
        if not x.shape or x.shape[-1].bit_count() != 1:
            raise ShapeMismatch(
                f"x has shape {list(x.shape)}, but the length of its last axis must be a power of "
                "two. Pad it with zeros.",
                field="x",
            )
        if x.shape[-1] > MAX_POINTS:
            raise TooLarge(f"x has {x.shape[-1]} points, and the limit is 2^30.", field="x")
        result = Spec(DType.UINT64, x.shape)
        # Signed values stay signed, so that a negative one is refused and never wraps around.
        dtype = DType.INT64 if x.dtype and x.dtype.numpy.kind == "i" else DType.UINT64
        return Signature({"result": result}, dtype, scratch=2 * result.nbytes)

    def warnings(self) -> dict[str, str]:
        return default_axis_warnings(self.x, "its transpose")


class Ntt(_Transform):
    """The number-theoretic transform: result[k] = sum of x[j] w^(j k), modulo p = 2^64 - 2^32 + 1.

    For n points, w is 7^((p - 1) / n). Input and result are in natural order.
    """

    name = "ntt"
    example = {"x": [0, 1, 0, 0]}
    answer = {"result": [1, 2**48, P - 1, P - 2**48]}


class Intt(_Transform):
    """The inverse of `ntt`: result[j] = sum of x[k] w^(-j k) / n, modulo p."""

    name = "intt"
    example = {"x": [8, 8, 8, 8]}
    answer = {"result": [8, 0, 0, 0]}
