"""Moves big integers between the host's packed form and the device's. The GPU does the work."""

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BigInts, Shape
from teleflop_worker.cuda.bigint.arithmetic import absolute, each_word, lengths
from teleflop_worker.cuda.bigint.device import Gpu
from teleflop_worker.cuda.bigint.numbers import Numbers

_SOURCE = "bigint/transfer.cu"


def host_lengths(values: BigInts) -> NDArray[np.int64]:
    """The digits of each magnitude, in its own radix."""
    sizes = np.abs(values.sizes)
    if values.radix == 10 or not sizes.any():
        return sizes
    top = values.magnitudes.view(np.uint64)[np.cumsum(sizes) - 1]
    top_bits = np.searchsorted(1 << np.arange(64, dtype=np.uint64), top, side="right")
    return np.where(sizes, 64 * (sizes - 1) + top_bits, 0)


def upload(gpu: Gpu, values: BigInts, digits: int) -> Numbers:
    """`values`, none of which is longer than `digits`."""
    signed = bool((values.sizes < 0).any())
    out = Numbers.empty(gpu, len(values.sizes), values.radix, digits, signed)
    arrays = values.magnitudes, _starts(np.abs(values.sizes), values.radix), values.sizes
    return out.write_carried(_SOURCE, "unpack", *map(gpu.xp.asarray, arrays))


def download(numbers: Numbers, shape: Shape) -> BigInts:
    gpu, magnitudes = numbers.gpu, absolute(numbers)
    digits = gpu.to_host(lengths(magnitudes))
    sizes = digits if numbers.radix == 10 else -(-digits // 64)
    starts = _starts(sizes, numbers.radix)
    packed = gpu.xp.empty(int(starts[-1]), np.uint8)
    each_word("pack", magnitudes, packed, gpu.xp.asarray(starts), source=_SOURCE)
    if numbers.signed:
        sizes = np.where(gpu.to_host(numbers.words[:, -1]), -sizes, sizes)
    return BigInts(shape, numbers.radix, sizes, gpu.to_host(packed))


def _starts(sizes: NDArray[np.int64], radix: int) -> NDArray[np.int64]:
    """Where the bytes of each magnitude start, and where the last ones stop."""
    return np.cumulative_sum(sizes * (8 if radix == 2 else 1), include_initial=True)
