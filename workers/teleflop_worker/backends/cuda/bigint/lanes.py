"""The kernels that keep each number in the registers of a few lanes: see kernels/bigint/lanes.cuh.

Operands are binary. One number stands for every row of a batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from teleflop.ops.modular import GCD_PRODUCTS, TABLE_BYTES, register_microseconds
from teleflop_worker.backends.cuda.bigint.arithmetic import one, shift
from teleflop_worker.backends.cuda.bigint.gpu import Gpu
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.launcher import WARP, blocks_for
from teleflop_worker.backends.interface import Progress

_WIDTH, _LIMBS = 29, (9, 18)
"""A limb's bits, and the limbs that a lane may hold. 18 cover 512 bits, with a few to spare."""

_MONTGOMERY_SPARE = 2  # bits, by which R is more than 4 m
_BEZOUT_SPARE = 16  # bits, by which a coefficient can outgrow the pair

_WIDEST_WINDOW = 6
_LAUNCH_MICROSECONDS = 15_000

_SCHEDULERS = 512  # of a large GPU


@dataclass(frozen=True)
class Layout:
    """`lanes` neighbouring threads hold a number, in `limbs` limbs each. A block is one warp."""

    limbs: int
    lanes: int

    @classmethod
    def of(cls, count: int, bits: int) -> Self:
        """Few lanes waste the least on shuffles, and many finish a small batch sooner."""
        layouts = (cls(limbs, -(-max(bits, 1) // (limbs * _WIDTH))) for limbs in _LIMBS)
        return min((x for x in layouts if x.lanes <= WARP), key=lambda x: x.cycles(count))

    @property
    def bits(self) -> int:
        return self.lanes * self.limbs * _WIDTH

    def blocks(self, count: int) -> int:
        return blocks_for(count, WARP // self.lanes)

    def cycles(self, count: int) -> int:
        """Roughly, for a product of each of `count` numbers."""
        warps = blocks_for(self.blocks(count), _SCHEDULERS)
        return self.lanes * self.limbs * warps * (7 * self.limbs + 12)

    def launch(
        self, gpu: Gpu, source: str, name: str, count: int, *arguments: int, **defines: str
    ) -> None:
        kernel = gpu.kernel(f"bigint/{source}", name, RADIX=2, LIMBS=self.limbs, **defines)
        kernel(self.blocks(count), WARP, self.lanes, *arguments)


def rows_of(*operands: Numbers) -> int:
    return next((x.count for x in operands if x.count != 1), 1)


def multiply(a: Numbers, b: Numbers, m: Numbers) -> Numbers:
    """a b mod m, for a positive m. The time grows with the lengths of a and b."""
    out = Numbers.empty(m.gpu, rows_of(a, b, m), 2, m.digits, signed=False)
    operands = *a.fields, a.digits, *b.fields, b.digits, *m.fields
    layout = Layout.of(out.count, m.digits)
    layout.launch(m.gpu, "mulmod.cu", "mulmod", out.count, *out.fields, *operands)
    return out


def power(a: Numbers, exponent: Numbers, m: Numbers, progress: Progress) -> Numbers:
    """a^exponent mod m, for a positive m and an exponent that is not negative."""
    gpu, count = m.gpu, rows_of(a, exponent, m)
    layout = Layout.of(count, m.digits + _MONTGOMERY_SPARE)
    is_odd = bool((gpu.to_host(m.words[:, 0]) & 1).all())
    ring = "Montgomery" if is_odd else "Classical"
    unit = shift(one(m), layout.bits if is_odd else 0)
    forms = multiply(one(m), unit, m), multiply(a, unit, m)

    window = min(range(1, _WIDEST_WINDOW + 1), key=lambda w: 2**w + exponent.digits / w)
    top = max(exponent.digits - 1, 0) // window
    block_bytes = 4 * layout.limbs * WARP * (1 + 2**window)
    out = Numbers.empty(gpu, count, 2, layout.bits, signed=not is_odd)

    def launch(name: str, rows: Numbers, *arguments: int) -> None:
        layout.launch(gpu, "powmod.cu", name, rows.count, *rows.fields, *arguments, RING=ring)

    for start, stop in _slices(count, TABLE_BYTES // block_bytes * (WARP // layout.lanes)):
        rows, e, modulus, zeroth, first = (x.rows(start, stop) for x in (out, exponent, m, *forms))
        table = gpu.allocate(layout.blocks(rows.count) * block_bytes)
        common = table.ptr, *modulus.fields
        launch("tabulate", rows, *common, *e.fields, window, top, *zeroth.fields, *first.fields)
        each = (window + 1) * register_microseconds(rows.count, layout.bits)
        for done, upto in _slices(top, int(_LAUNCH_MICROSECONDS / each)):
            progress((start + rows.count * done / top) / count)
            launch("advance", rows, *common, *e.fields, window, top - done, top - upto)
        launch("finish", rows, *common)
        progress(stop / count)
        del table
    return multiply(out, one(m), m)


def gcd(a: Numbers, b: Numbers, progress: Progress) -> Numbers:
    """The greatest common divisor or its negative."""
    return _division_steps("gcd", 1, a, b, progress)[0]


def bezout(a: Numbers, b: Numbers, progress: Progress) -> list[Numbers]:
    """That too, and s and t for which it is s a + t b."""
    return _division_steps("bezout", 3, a, b, progress)


def _division_steps(
    name: str, outputs: int, a: Numbers, b: Numbers, progress: Progress
) -> list[Numbers]:
    count, digits = rows_of(a, b), max(a.digits, b.digits)
    layout = Layout.of(count, digits + _BEZOUT_SPARE)
    lengths = [digits] + [digits + _BEZOUT_SPARE] * (outputs - 1)
    outs = [Numbers.empty(a.gpu, count, 2, length, signed=True) for length in lengths]
    whole = outputs * GCD_PRODUCTS * register_microseconds(count, layout.bits)
    for start, stop in _slices(count, max(int(count * _LAUNCH_MICROSECONDS / whole), _SCHEDULERS)):
        fields = (field for x in (a, b, *outs) for field in x.rows(start, stop).fields)
        layout.launch(a.gpu, "gcd.cu", name, stop - start, *fields)
        progress(stop / count)
    return outs


def _slices(count: int, most: int) -> Iterator[tuple[int, int]]:
    """As few as can be, and of even lengths."""
    parts = blocks_for(count, max(most, 1))
    return ((count * k // parts, count * (k + 1) // parts) for k in range(parts))
