"""Number-theoretic transforms modulo P, in a few passes over memory."""

from functools import cached_property, partial
from itertools import accumulate, chain

import numpy as np

from teleflop.ops.bigint import P
from teleflop_worker.backends.cuda.bigint.gpu import Gpu, Memory
from teleflop_worker.backends.cuda.bigint.irrational_base import (
    MOST_BITS,
    ROOT_OF_TWO,
    IrrationalBase,
)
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

    @cached_property
    def _roots_of_two(self) -> Memory:
        """The kernels' `RootsOfTwo`, for the weights and then for their inverses."""
        count = 1 << MOST_BITS // 2
        steps = (pow(ROOT_OF_TWO, exponent, P) for exponent in (1, count, -1, -count))
        tables = [accumulate([1] + [step] * (count - 1), lambda x, y: x * y % P) for step in steps]
        return self._gpu.to_device(np.fromiter(chain(*tables), np.uint64))

    def convolve(self, a: Numbers, b: Numbers, cut: Cut) -> Memory:
        """The convolutions of the limbs, 2^`cut.bits` coefficients to each number of `a`.

        `b` has as many numbers or one. Where it is `a` itself, it is not transformed again.
        """
        kernel, roots, (outer, _) = a.gpu.kernel, self._roots.ptr, passes(cut.bits)
        memory, tiles, others = _room(a, b, cut.bits)
        data, below = memory.ptr, cut.bits - outer

        split = kernel("bigint/outer.cu", "split", RADIX=a.radix, OUTER_BITS=outer)
        split(tiles + others, THREADS, data, *a.fields, *b.fields, cut.width, below, roots)
        self._multiply(a.gpu, data, tiles, others, cut.bits)
        if outer:
            inverse = kernel("bigint/outer.cu", "outer_inverse", RADIX=a.radix, OUTER_BITS=outer)
            inverse(tiles, THREADS, data, below, roots)
        return memory

    def convolve_weighted(
        self, a: Numbers, b: Numbers, base: IrrationalBase, zeros: Memory, words: int
    ) -> Memory:
        """The same modulo 2^n ± 1, with signed coefficients. It clears a few `words` on the way."""
        outer, _ = passes(base.bits)
        kernel = partial(a.gpu.kernel, "bigint/weighted.cu", RADIX=2, OUTER_BITS=outer)
        weights = *base.fields, self._roots_of_two.ptr, self._roots.ptr
        memory, tiles, others = _room(a, b, base.bits)

        kernel("weigh")(tiles + others, THREADS, memory.ptr, *a.fields, *b.fields, *weights)
        self._multiply(a.gpu, memory.ptr, tiles, others, base.bits)
        kernel("unweigh")(tiles, THREADS, memory.ptr, *weights, zeros.ptr, words)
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

    def _multiply(self, gpu: Gpu, data: int, tiles: int, others: int, bits: int) -> None:
        """All of a convolution that lies between its outer passes."""
        _, inner = passes(bits)
        for above in inner:
            self._inner(gpu, "inner_forward", data, tiles + others, bits, above)
        rows = gpu.kernel("bigint/rows.cu", "multiply_rows")
        rows(tiles, THREADS, data, others, bits - TILE_BITS, self._roots.ptr)
        for above in reversed(inner):
            self._inner(gpu, "inner_inverse", data, tiles, bits, above)

    def _inner(self, gpu: Gpu, name: str, data: int, tiles: int, bits: int, above: int) -> None:
        inner = gpu.kernel("bigint/inner.cu", name)
        inner(tiles, THREADS, data, above, bits - above - 8, self._roots.ptr)


def _room(a: Numbers, b: Numbers, bits: int) -> tuple[Memory, int, int]:
    """For the transforms of a and then of b, and how many tiles each has."""
    tiles, others = (x << bits - TILE_BITS for x in (a.count, 0 if a is b else b.count))
    return a.gpu.allocate(8 * (tiles + others) << TILE_BITS), tiles, others
