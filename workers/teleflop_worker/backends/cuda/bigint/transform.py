"""Number-theoretic transforms modulo P, in a few passes over memory."""

from functools import cached_property

import numpy as np

from teleflop_worker.backends.cuda.bigint.gpu import Gpu, Memory
from teleflop_worker.backends.cuda.bigint.limbs import TILE_BITS, Cut, passes
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.interface import Array

_ROOTS = 1 << 16


class Transform:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    @cached_property
    def _roots(self) -> Memory:
        self._gpu.refuse_while_recording()
        roots = self._gpu.allocate(16 * (_ROOTS + (1 << TILE_BITS)))
        self._gpu.kernel("bigint/roots.cu", "fill_roots")(blocks_for(_ROOTS), THREADS, roots.ptr)
        return roots

    def convolve(self, a: Numbers, b: Numbers, cut: Cut) -> Memory:
        """The convolutions of the limbs, 2^`cut.bits` coefficients to each number of `a`.

        `b` has as many numbers or one. Where it is `a` itself, it is not transformed again.
        """
        gpu, kernel, roots = a.gpu, a.gpu.kernel, self._roots.ptr
        outer, inner = passes(cut.bits)
        above_rows, below = cut.bits - TILE_BITS, cut.bits - outer
        tiles, others = a.count << above_rows, 0 if a is b else b.count << above_rows
        memory = gpu.allocate(8 * (tiles + others) << TILE_BITS)
        data = memory.ptr

        split = kernel("bigint/outer.cu", "split", RADIX=a.radix, OUTER_BITS=outer)
        split(tiles + others, THREADS, data, *a.fields, *b.fields, cut.width, below, roots)
        for above in inner:
            self._inner(gpu, "inner_forward", data, tiles + others, cut.bits, above)
        kernel("bigint/rows.cu", "multiply_rows")(tiles, THREADS, data, others, above_rows, roots)
        for above in reversed(inner):
            self._inner(gpu, "inner_inverse", data, tiles, cut.bits, above)
        if outer:
            inverse = kernel("bigint/outer.cu", "outer_inverse", RADIX=a.radix, OUTER_BITS=outer)
            inverse(tiles, THREADS, data, below, roots)
        return memory

    def natural(self, x: Array, inverse: bool, fault: int) -> Array:
        """The transform of contiguous uint64 or int64 along its last axis, in natural order."""
        gpu, roots, bits = self._gpu, self._roots.ptr, x.shape[-1].bit_length() - 1
        outer, inner = passes(bits) if bits > TILE_BITS else (bits, ())
        scratch, out = gpu.allocate(x.nbytes), gpu.xp.empty(x.shape, np.uint64)
        source, data, target = gpu.memory_of(x).ptr, scratch.ptr, gpu.memory_of(out).ptr
        tiles, signed = -(-x.size >> TILE_BITS), x.dtype.kind == "i"

        first = gpu.kernel("bigint/ntt_outer.cu", "first_pass", OUTER_BITS=outer)
        first(tiles, THREADS, data, source, x.size, signed, bits - outer, roots, fault)
        for above in inner:
            self._inner(gpu, "inner_forward", data, tiles, bits, above)
        if bits > TILE_BITS:
            last = gpu.kernel("bigint/ntt_rows.cu", "last_pass")
            last(tiles, THREADS, data, bits - TILE_BITS, roots)
        reorder = gpu.kernel("bigint/ntt_rows.cu", "reorder")
        reorder(blocks_for(x.size), THREADS, target, data, x.size, bits, inverse)
        return out

    def _inner(self, gpu: Gpu, name: str, data: int, tiles: int, bits: int, above: int) -> None:
        inner = gpu.kernel("bigint/inner.cu", name)
        inner(tiles, THREADS, data, above, bits - above - 8, self._roots.ptr)
