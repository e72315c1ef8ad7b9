"""Draws cuRAND's Philox stream with a kernel of our own, which needs no generator on the host."""

from collections.abc import Sequence

import cupy

from teleflop.ops.random import Distribution, Generator
from teleflop_worker.backends.cuda.launcher import THREADS
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.backends.interface import Array

_BLOCK_BYTES = 64 * THREADS


def can_draw(sampler: Sampler) -> bool:
    return (
        sampler.generator is Generator.PHILOX and sampler.distribution is not Distribution.POISSON
    )


def draw(
    loader: Loader,
    sampler: Sampler,
    shape: Sequence[int],
    seed: int,
    offset: int,
    index: int = 0,
    stride: int = 0,
) -> Array:
    """If `index` is the address of an int64, that many strides are added to the offset."""
    result, (mean, stddev, *_) = (
        cupy.ndarray(shape, sampler.dtype.numpy),
        (*sampler.parameters, 0, 0),
    )
    kernel = loader.kernel("philox.cu", "draw", VALUE=sampler.dtype, DRAW=sampler.distribution.name)
    arguments = result.data.ptr, seed, offset, index, stride, mean, stddev, result.size
    kernel((result.nbytes + 16) // _BLOCK_BYTES + 1, THREADS, *arguments)
    return result
