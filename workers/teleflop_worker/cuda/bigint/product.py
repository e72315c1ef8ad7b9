"""Checked products: convolve the limbs, carry, and compare residues modulo a second prime."""

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.cuda.bigint.arithmetic import result_of
from teleflop_worker.cuda.bigint.faults import Fault, Faults
from teleflop_worker.cuda.bigint.gpu import THREADS, Gpu, Memory
from teleflop_worker.cuda.bigint.limbs import Cut, cut
from teleflop_worker.cuda.bigint.numbers import WORD_DIGITS, Numbers
from teleflop_worker.cuda.bigint.transform import Transform

_CHECK_PRIME = 4294967087
_CHECK_THREADS = 1 << 18  # Enough to fill a large GPU. Beyond that, each thread takes more words.
_TALLY_BYTES = 32

# A batch goes through in slices of this many points, which bounds its scratch memory at 1 GiB.
_SLICE_POINTS = 1 << 26


class Multiplier:
    def __init__(self, gpu: Gpu, transform: Transform, faults: Faults) -> None:
        self._gpu, self._transform, self._faults = gpu, transform, faults
        self._weights = {radix: gpu.to_device(_weights(radix)) for radix in WORD_DIGITS}

    def __call__(self, a: Numbers, b: Numbers) -> Numbers:
        if a.count == 1 and b.count != 1:
            a, b = b, a
        out = result_of(a, b, a.digits + b.digits, a is not b and (a.signed or b.signed))
        limbs = cut(a.radix, a.digits, b.digits)
        if limbs.schoolbook:
            convolve, length = self._schoolbook, limbs.a_limbs + limbs.b_limbs - 1
        else:
            convolve, length = self._transform.convolve, 1 << limbs.bits
        step = max(1, _SLICE_POINTS // length)
        for start in range(0, out.count, step):
            x, z = a.rows(start, start + step), out.rows(start, start + step)
            y = x if a is b else b.rows(start, start + step)
            z.each_run("product.cu", "gather", x, y, convolve(x, y, limbs), length, limbs.width)
        if out.count:
            self.check(out, a, b)
        return out

    def _schoolbook(self, a: Numbers, b: Numbers, cut: Cut) -> Memory:
        count = a.count * (cut.a_limbs + cut.b_limbs - 1)
        coefficients = self._gpu.allocate(8 * count)
        kernel = self._gpu.kernel("product.cu", "schoolbook", RADIX=a.radix)
        kernel.over(count, coefficients, a, b, cut.width, cut.a_limbs, cut.b_limbs)
        return coefficients

    def check(self, product: Numbers, a: Numbers, b: Numbers) -> None:
        """Raise the flag for a wrong product, unless the residues agree."""
        wanted = max(1, min(product.size // 8, _CHECK_THREADS // product.count))
        threads = THREADS if wanted >= THREADS else 32
        blocks = -(-wanted // threads)
        tallies = self._gpu.zeroed(_TALLY_BYTES * product.count)
        flag, weights = self._faults.arm(Fault.WRONG_PRODUCT), self._weights[a.radix]
        kernel = self._gpu.kernel("product.cu", "check", RADIX=a.radix)
        kernel(product.count * blocks, threads, product, a, b, blocks, tallies, weights, flag)


def _weights(radix: int) -> NDArray[np.uint32]:
    """The weights of words k, 2^10 k and 2^20 k modulo the check's prime, for k below 2^10."""
    steps = [pow(radix, WORD_DIGITS[radix] << bits, _CHECK_PRIME) for bits in (0, 10, 20)]
    return np.array([pow(step, k, _CHECK_PRIME) for step in steps for k in range(1024)], np.uint32)
