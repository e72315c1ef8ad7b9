"""Number-theoretic transforms modulo P, in one to three passes over memory."""

from functools import cached_property

import numpy as np

from teleflop_worker.cuda.bigint.device import THREADS, Array, Gpu, launch
from teleflop_worker.cuda.bigint.limbs import TILE_BITS, Cut, passes
from teleflop_worker.cuda.bigint.numbers import Numbers

_BLOCK = (THREADS,)
_ROOTS = 1 << 16


class Transform:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    @cached_property
    def _roots(self) -> Array:
        roots = self._gpu.xp.empty(2 * _ROOTS + (2 << TILE_BITS), np.uint64)
        launch(self._gpu.kernel("bigint/roots.cu", "fill_roots"), _ROOTS, roots)
        return roots

    def convolve(self, a: Numbers, b: Numbers, cut: Cut) -> Array:
        """The convolutions of the limbs, 2^`cut.bits` coefficients to each number of `a`.

        `b` has as many numbers or one. Where it is `a` itself, it is not transformed again.
        """
        kernel, roots = self._gpu.kernel, self._roots
        outer, inner = passes(cut.bits)
        above_rows, below = cut.bits - TILE_BITS, cut.bits - outer
        tiles, others = a.count << above_rows, 0 if a is b else b.count << above_rows
        data = self._gpu.xp.empty((tiles + others) << TILE_BITS, np.uint64)

        split = kernel("bigint/outer.cu", "split", RADIX=a.radix, OUTER_BITS=outer)
        split((tiles + others,), _BLOCK, (data, a.struct, b.struct, cut.width, below, roots))
        for above in inner:
            self._inner("inner_forward", data, tiles + others, cut.bits, above)
        rows = kernel("bigint/rows.cu", "multiply_rows")
        rows((tiles,), _BLOCK, (data, others, above_rows, roots))
        for above in reversed(inner):
            self._inner("inner_inverse", data, tiles, cut.bits, above)
        if outer:
            inverse = kernel("bigint/outer.cu", "outer_inverse", RADIX=a.radix, OUTER_BITS=outer)
            inverse((tiles,), _BLOCK, (data, below, roots))
        return data

    def _inner(self, name: str, data: Array, tiles: int, bits: int, above: int) -> None:
        inner = self._gpu.kernel("bigint/inner.cu", name)
        inner((tiles,), _BLOCK, (data, above, bits - above - 8, self._roots))

    def natural(self, x: Array, inverse: bool, fault: Array) -> Array:
        """The transform of contiguous `x` along its last axis, in natural order."""
        kernel, xp, roots = self._gpu.kernel, self._gpu.xp, self._roots
        bits = x.shape[-1].bit_length() - 1
        outer, inner = passes(bits) if bits > TILE_BITS else (bits, ())
        data, out = xp.empty(x.shape, np.uint64), xp.empty(x.shape, np.uint64)
        if x.size == 0:
            return out
        tiles = -(-x.size >> TILE_BITS)
        first = kernel("bigint/ntt_outer.cu", "first_pass", OUTER_BITS=outer)
        first((tiles,), _BLOCK, (data, x, x.size, bits - outer, roots, fault))
        for above in inner:
            self._inner("inner_forward", data, tiles, bits, above)
        if bits > TILE_BITS:
            rows = kernel("bigint/ntt_rows.cu", "last_pass")
            rows((tiles,), _BLOCK, (data, bits - TILE_BITS, roots))
        launch(kernel("bigint/ntt_rows.cu", "reorder"), x.size, out, data, x.size, bits, +inverse)
        return out
