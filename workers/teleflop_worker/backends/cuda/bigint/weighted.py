"""Checked products modulo 2^n - 1 and 2^n + 1, by a weighted transform without padding."""

from dataclasses import dataclass
from functools import partial

from teleflop_worker.backends.cuda.bigint.arithmetic import add, result_of, shift, subtract
from teleflop_worker.backends.cuda.bigint.irrational_base import SPARE_BITS, IrrationalBase
from teleflop_worker.backends.cuda.bigint.limbs import TILE_BITS
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.bigint.product import SLICE_POINTS, Multiplier
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for

# As in wraparound.cu.
_BLOCK_WORDS, _REDUCTION_BYTES, _SUMS_BYTES = 8 * THREADS, 16, 16


@dataclass(frozen=True)
class Weighted:
    base: IrrationalBase
    nbytes = 0

    def multiply(self, multiplier: Multiplier, a: Numbers, b: Numbers, flag: int) -> Numbers:
        """a * b mod m. `flag` is raised if it fails its check."""
        if a.count == 1 and b.count != 1:
            a, b = b, a
        a, b = (self._folded(a),) * 2 if a is b else (self._folded(a), self._folded(b))
        out = result_of(a, b, self.base.n + (self.base.sign > 0), signed=False)
        step = SLICE_POINTS >> self.base.bits
        for start in range(0, out.count, step):
            x, y, part = (each.rows(start, start + step) for each in (a, b, out))
            self._multiply_into(part, multiplier, x, x if a is b else y, flag)
        return out

    def _folded(self, x: Numbers) -> Numbers:
        """Congruent to x, and short enough to be an operand. Each step about halves it."""
        n, sign, _ = self.base
        while x.digits > n + SPARE_BITS:
            k = max(1, x.digits // (2 * n))
            high = shift(x, -k * n)
            low = subtract(x, shift(high, k * n)).known(k * n, signed=False)
            x = add(low, high) if (-sign) ** k == 1 else subtract(low, high)
        return x

    def _multiply_into(
        self, out: Numbers, multiplier: Multiplier, a: Numbers, b: Numbers, flag: int
    ) -> None:
        gpu, base = out.gpu, self.base
        kernel = partial(gpu.kernel, "bigint/wraparound.cu", RADIX=2, STARTS=base.starts)
        blocks = out.count * blocks_for(out.size, _BLOCK_WORDS)
        # A Reduction for each number, and then each attempt's outcomes for its carries.
        zeros = gpu.allocate(nbytes := _REDUCTION_BYTES * out.count + 2 * 4 * blocks)
        coefficients = multiplier.transform.convolve_weighted(a, b, base, zeros, nbytes // 4)
        for attempt in range(2):
            outcomes = zeros.ptr + _REDUCTION_BYTES * out.count + attempt * 4 * blocks
            arguments = outcomes, coefficients.ptr, *base.fields, zeros.ptr, attempt
            kernel("wrap_around")(blocks, THREADS, *out.fields, *arguments)

        tiles = out.count << base.bits - TILE_BITS
        partials = gpu.allocate(_SUMS_BYTES * tiles)
        numbers = *out.fields, *a.fields, *b.fields, *base.fields
        tables = zeros.ptr, partials.ptr, multiplier.weights[2].ptr
        kernel("check_wrapped")(tiles, THREADS, *numbers, *tables, flag)
