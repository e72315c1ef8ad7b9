"""Moves big integers into and out of their form on the device. The GPU does the work."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import BigInts, Shape
from teleflop_worker.backends.cuda.bigint.arithmetic import absolute, lengths
from teleflop_worker.backends.cuda.bigint.batches import ALL, Batch, Places, Ragged
from teleflop_worker.backends.cuda.bigint.gpu import Gpu
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.bigint.ragged import measured_group, size_classes
from teleflop_worker.backends.interface import Array


def upload(gpu: Gpu, values: BigInts) -> Batch:
    digits, radix = values.lengths(), values.radix
    packed, ends = gpu.to_device(values.magnitudes), _ends(np.abs(values.sizes), radix)
    places, groups = size_classes(digits, radix), []
    selections: Sequence[Places | slice] = places or [ALL]
    for at in selections:
        own, sizes = digits[at], values.sizes[at]
        out = Numbers.empty(gpu, len(own), radix, int(own.max(initial=0)), bool((sizes < 0).any()))
        table = gpu.to_device(np.concatenate([ends[:-1][at], ends[1:][at], sizes]))
        columns = (table.ptr + 8 * len(own) * column for column in range(3))
        out.each_run("bigint/transfer.cu", "unpack", packed.ptr, *columns)
        groups.append(measured_group(out, own, radix))
    if places:
        return Ragged(groups, places, radix)
    groups[0].shape = values.shape
    return groups[0]


def download(groups: Sequence[Numbers], places: Sequence[Places | slice], shape: Shape) -> BigInts:
    """Groups of one radix, which lie at these places of their batch."""
    gpu, radix, magnitudes = groups[0].gpu, groups[0].radix, list(map(absolute, groups))
    sizes = np.empty(sum(x.count for x in groups), np.int64)
    for at, x in zip(places, magnitudes, strict=True):
        digits = gpu.to_host(lengths(x))
        sizes[at] = digits if radix == 10 else -(-digits // 64)
    ends = _ends(sizes, radix)
    packed = gpu.xp.empty(int(ends[-1]), np.uint8)
    for at, x, signed in zip(places, magnitudes, groups, strict=True):
        table = gpu.to_device(np.concatenate([ends[:-1][at], ends[1:][at]]))
        columns = table.ptr, table.ptr + 8 * x.count
        x.each_word("bigint/transfer.cu", "pack", gpu.memory_of(packed).ptr, *columns)
        if signed.signed and x.count:
            sizes[at] = np.where(gpu.to_host(signed.words[:, -1]), -sizes[at], sizes[at])
    return BigInts(shape, radix, sizes, gpu.to_host(packed))


def from_integers(gpu: Gpu, values: Array) -> Numbers:
    """A vector of any integer dtype, as binary numbers."""
    signed = values.dtype.kind == "i"
    wide = gpu.xp.ascontiguousarray(values, np.int64 if signed else np.uint64)
    out = Numbers.empty(gpu, len(wide), 2, 8 * values.dtype.itemsize, signed)
    return out.each_word("bigint/transfer.cu", "extend", gpu.memory_of(wide).ptr, signed)


def _ends(sizes: NDArray[np.int64], radix: int) -> NDArray[np.int64]:
    """Where the bytes of each magnitude start, and where the last ones stop."""
    return np.cumulative_sum(sizes * (8 if radix == 2 else 1), include_initial=True)
