"""Checked products: convolve the limbs, carry, and compare residues modulo a second prime."""

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.backends.cuda.bigint.arithmetic import result_of
from teleflop_worker.backends.cuda.bigint.gpu import Gpu, Memory
from teleflop_worker.backends.cuda.bigint.limbs import Cut, cut
from teleflop_worker.backends.cuda.bigint.numbers import WORD_DIGITS, Numbers
from teleflop_worker.backends.cuda.bigint.transform import Transform
from teleflop_worker.backends.cuda.launcher import THREADS, WARP, blocks_for

_CHECK_PRIME = 4294967087
_CHECK_BLOCKS = 1024  # Enough to fill a large GPU. Beyond that, each thread takes more words.
_TALLY_BYTES = 32
_SCHOOLBOOK_SPAN = 256  # As in product.cu.

# One thread makes a whole product if its operands have no more words. short.cu holds the first.
_SHORTER_WORDS, _LONGER_WORDS = 16, 48

# A batch goes through in slices of this many points, which bounds its scratch memory at 1 GiB.
SLICE_POINTS = 1 << 26


class Multiplier:
    """The tables that products need. All jobs share them."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.transform = gpu, Transform(gpu)
        self.weights = {radix: gpu.to_device(_weights(radix)) for radix in WORD_DIGITS}
        self._tallies = gpu.zeroed(_TALLY_BYTES * _CHECK_BLOCKS)

    def multiply(self, a: Numbers, b: Numbers, flag: int) -> Numbers:
        """`flag` is raised if the product fails its check."""
        (longer, shorter), word = (a, b) if a.digits >= b.digits else (b, a), WORD_DIGITS[a.radix]
        if shorter.digits <= _SHORTER_WORDS * word and longer.digits <= _LONGER_WORDS * word:
            return _short(longer, shorter, flag)
        if a.count == 1 and b.count != 1:
            a, b = b, a
        limbs = cut(a.radix, a.digits, b.digits)
        if a.count > (step := SLICE_POINTS // limbs.length or 1):
            return self._in_slices(a, b, step, flag)
        coefficients = (_schoolbook if limbs.schoolbook else self.transform.convolve)(a, b, limbs)
        operands = *a.fields, *b.fields, coefficients.ptr, limbs.length, limbs.width
        out = _room_for_product(a, b).each_run("bigint/product.cu", "gather", *operands)
        self.check(out, a, b, flag)
        return out

    def _in_slices(self, a: Numbers, b: Numbers, step: int, flag: int) -> Numbers:
        out = _room_for_product(a, b)
        for start in range(0, a.count, step):
            x, y = a.rows(start, start + step), b.rows(start, start + step)
            out.words[start : start + step] = self.multiply(x, x if a is b else y, flag).words
        return out

    def check(self, product: Numbers, a: Numbers, b: Numbers, flag: int) -> None:
        """Raise `flag` unless the residues agree."""
        # A number gets whole blocks, or else one warp, which needs no tally.
        blocks = min(product.size // (8 * THREADS), _CHECK_BLOCKS // (product.count or 1))
        blocks, threads = (blocks, THREADS) if blocks else (1, 32)
        tables = self._tallies.ptr, self.weights[a.radix].ptr
        numbers = *product.fields, *a.fields, *b.fields
        kernel = a.gpu.kernel("bigint/product.cu", "check", RADIX=a.radix)
        kernel(product.count * blocks, threads, *numbers, blocks, *tables, flag)


def _room_for_product(a: Numbers, b: Numbers) -> Numbers:
    return result_of(a, b, a.digits + b.digits, a is not b and (a.signed or b.signed))


def _short(a: Numbers, b: Numbers, flag: int) -> Numbers:
    out = _room_for_product(a, b)
    kernel = a.gpu.kernel("bigint/short.cu", "multiply_short", RADIX=a.radix)
    kernel(blocks_for(out.count), THREADS, *out.fields, *a.fields, *b.fields, flag)
    return out


def _schoolbook(a: Numbers, b: Numbers, limbs: Cut) -> Memory:
    coefficients = a.gpu.allocate(8 * a.count * limbs.length)
    blocks = a.count * blocks_for(limbs.length, _SCHOOLBOOK_SPAN)
    longer, shorter = (a, b) if a.digits >= b.digits else (b, a)
    sizes = limbs.width, max(limbs.a_limbs, limbs.b_limbs), min(limbs.a_limbs, limbs.b_limbs)
    kernel = a.gpu.kernel("bigint/product.cu", "schoolbook", RADIX=a.radix)
    kernel(blocks, WARP, coefficients.ptr, *longer.fields, *shorter.fields, *sizes)
    return coefficients


def _weights(radix: int) -> NDArray[np.uint32]:
    """The weights of words k, 2^10 k and 2^20 k modulo the check's prime, for k below 2^10."""
    steps = [pow(radix, WORD_DIGITS[radix] << bits, _CHECK_PRIME) for bits in (0, 10, 20)]
    return np.array([pow(step, k, _CHECK_PRIME) for step in steps for k in range(1024)], np.uint32)
