"""What the scalar calls of cuRAND's device API make of a generator's raw output."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from teleflop.arrays import DType
from teleflop.errors import Unsupported
from teleflop.ops.random import (
    KNUTH_BELOW,
    STREAM_VALUES_AT_ONCE,
    Distribution,
    Generator,
    poisson_uniforms,
)
from teleflop_worker.backends.cpu import generators
from teleflop_worker.backends.cpu.generators import Words
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.backends.interface import Array

Raw = Callable[[int], Words]
"""Gives the first so many raw outputs of each stream."""

_MRG_TO_UNIT, _MRG_TO_WORD = 2.3283065498378288e-10, 1.000000048662


def draw_streams(
    sampler: Sampler, shape: Sequence[int], seed: int, first: int, offset: int
) -> Array:
    (streams, draws), source = shape, getattr(generators, sampler.generator)
    result = np.empty(shape, sampler.dtype.numpy)
    is_poisson = sampler.distribution is Distribution.POISSON
    each = poisson_uniforms(draws, sampler.parameters[0]) if is_poisson else draws
    rows = max(1, STREAM_VALUES_AT_ONCE // each)
    for top in range(0, streams, rows):
        raw = partial(source, seed, first + top, offset, min(rows, streams - top))
        result[top : top + rows] = _drawn(sampler, raw, draws)
    return result


def _drawn(sampler: Sampler, raw: Raw, count: int) -> Array:
    generator, is_single = sampler.generator, sampler.dtype is DType.FLOAT32
    if sampler.distribution is Distribution.BITS:
        return raw(count) * _MRG_TO_WORD if generator is Generator.MRG32K3A else raw(count)
    if sampler.distribution is Distribution.POISSON:
        return _poisson(generator, raw, count, sampler.parameters[0])
    if sampler.distribution is Distribution.UNIFORM:
        if generator is Generator.PHILOX and not is_single:  # which has only 32 random bits
            return (raw(count) + 1) * 2.0**-32
        return _uniforms(generator, raw, count, is_single)
    mean, stddev = sampler.parameters
    normals = mean + stddev * _normals(generator, raw, count, is_single)
    return normals if sampler.distribution is Distribution.NORMAL else np.exp(normals)


def _uniforms(generator: Generator, raw: Raw, count: int, is_single: bool) -> Array:
    if generator is Generator.MRG32K3A:
        return (raw(count) * _MRG_TO_UNIT).astype(np.float32 if is_single else np.float64)
    if is_single:
        return raw(count).astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)
    words = raw(2 * count)
    return (words[:, ::2] ^ words[:, 1::2] << 21) * 2.0**-53 + 2.0**-54


def _normals(generator: Generator, raw: Raw, count: int, is_single: bool) -> Array:
    """Box and Muller's pairs: the sine first."""
    uniforms = _uniforms(generator, raw, count + count % 2, is_single).astype(np.float64)
    radii, angles = np.sqrt(-2 * np.log(uniforms[:, ::2])), 2 * np.pi * uniforms[:, 1::2]
    pairs = np.stack([radii * np.sin(angles), radii * np.cos(angles)], axis=-1)
    return pairs.reshape(uniforms.shape)[:, :count]


def _poisson(generator: Generator, raw: Raw, count: int, lam: float) -> Array:
    if lam > 4000:
        return np.sqrt(lam) * _normals(generator, raw, count, False) + lam + 0.5
    if lam >= KNUTH_BELOW:
        raise Unsupported(
            "For lam from 64 to 4000, curand_poisson accepts or rejects by the GPU's approximate "
            "instructions, so a CPU cannot follow its stream. Use a GPU, or the op random.",
            field="lam",
        )
    # Knuth's method: count the uniforms that exp(lam) can be multiplied by and stay above 1.
    uniforms = _uniforms(generator, raw, poisson_uniforms(count, lam), True)
    start = np.exp(np.float64(np.float32(lam))).astype(np.float32)
    rows, result = np.arange(len(uniforms)), np.zeros((len(uniforms), count), np.uint32)
    products, done = np.full(len(rows), start), np.zeros(len(rows), np.intp)
    for column in uniforms.T:
        products = products * column[rows]
        goes_on = products > 1
        result[rows, done] += goes_on
        products, done = np.where(goes_on, products, start), done + ~goes_on
        rows, products, done = (each[done < count] for each in (rows, products, done))
        if not len(rows):
            return result
    raise RuntimeError("A Poisson stream used more uniforms than chance allows.")
