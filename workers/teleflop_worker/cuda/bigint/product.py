"""Checked products: convolve the limbs, carry, and compare residues modulo a second prime."""

import numpy as np

from teleflop.arrays.bigints import Radix
from teleflop_worker.cuda.bigint.arithmetic import result_of
from teleflop_worker.cuda.bigint.device import THREADS, Array, Fault, Faults, Gpu, launch
from teleflop_worker.cuda.bigint.limbs import Cut, cut
from teleflop_worker.cuda.bigint.numbers import WORD_DIGITS, Numbers
from teleflop_worker.cuda.bigint.transform import Transform

_SOURCE = "bigint/product.cu"
_CHECK_PRIME = 4294967087
_CHECK_THREADS = 1 << 18  # Enough to fill a large GPU. Beyond that, each thread takes more words.

# A batch goes through in slices of this many points, which bounds its scratch memory at 1 GiB.
_SLICE_POINTS = 1 << 26


class Multiplier:
    def __init__(self, gpu: Gpu, transform: Transform, faults: Faults) -> None:
        self._gpu, self._transform, self._faults = gpu, transform, faults
        self._weights = {radix: gpu.xp.asarray(_weights(radix)) for radix in (2, 10)}

    def __call__(self, a: Numbers, b: Numbers, *, transform: bool = False) -> Numbers:
        """a * b. With `transform`, short operands go through the transform too."""
        if a.count == 1 and b.count != 1:
            a, b = b, a
        out = result_of(a, b, a.digits + b.digits, a is not b and (a.signed or b.signed))
        limbs = cut(a.radix, a.digits, b.digits)
        if limbs.schoolbook and not transform:
            convolve, length = self._schoolbook, limbs.a_limbs + limbs.b_limbs - 1
        else:
            convolve, length = self._transform.convolve, 1 << limbs.bits
        step = max(1, _SLICE_POINTS // length)
        for start in range(0, out.count, step):
            rows = slice(start, start + step)
            x, z = a.rows(rows), out.rows(rows)
            y = x if a is b else b.rows(rows)
            z.write_carried(
                _SOURCE, "gather", x.struct, y.struct, convolve(x, y, limbs), length, limbs.width
            )
        self.check(out, a, b)
        return out

    def _schoolbook(self, a: Numbers, b: Numbers, cut: Cut) -> Array:
        terms = self._gpu.xp.empty(a.count * (cut.a_limbs + cut.b_limbs - 1), np.uint64)
        kernel = self._gpu.kernel(_SOURCE, "schoolbook", RADIX=a.radix)
        launch(kernel, terms.size, terms, a.struct, b.struct, cut.width, cut.a_limbs, cut.b_limbs)
        return terms

    def check(self, product: Numbers, a: Numbers, b: Numbers) -> None:
        """Raise the flag for a wrong product, unless the residues agree."""
        if product.count == 0:
            return
        wanted = max(1, min(product.size // 8, _CHECK_THREADS // product.count))
        block = THREADS if wanted > THREADS else 32
        blocks = -(-wanted // block)
        tallies = self._gpu.xp.zeros(4 * product.count, np.uint64)
        flag, weights = self._faults.arm(Fault.WRONG_PRODUCT), self._weights[a.radix]
        self._gpu.kernel(_SOURCE, "check", RADIX=a.radix)(
            (product.count * blocks,),
            (block,),
            (product.struct, a.struct, b.struct, blocks * block, tallies, weights, flag),
        )


def _weights(radix: Radix) -> Array:
    """The weights of words k, 2^10 k and 2^20 k modulo the check's prime, for k below 2^10."""
    steps = [pow(radix, WORD_DIGITS[radix] << bits, _CHECK_PRIME) for bits in (0, 10, 20)]
    return np.array([pow(step, k, _CHECK_PRIME) for step in steps for k in range(1024)], np.uint32)
