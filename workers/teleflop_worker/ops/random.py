"""Random numbers. Seeds, offsets and parameters are needed on the host."""

import math
from functools import lru_cache

from teleflop.arrays import DType
from teleflop.ops.random import (
    PARAMETERS,
    Distribution,
    Generator,
    check_offset,
    check_parameters,
    check_subsequence,
)
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.backends.interface import Array, Backend, Scalar
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.draws import Block


def random(
    context: Context,
    *,
    shape: list[int],
    offset: Scalar,
    seed: Scalar | None = None,
    **fields: Scalar,
) -> dict[str, Array]:
    """In a loop, each pass goes on along the stream."""
    backend, history = context.backend, context.draw_history()
    sampler, count = _sampler(backend, **fields), math.prod(shape)
    host_seed, length = (None, shape[0]) if seed is None else (int(backend.download(seed)), count)
    start = int(backend.download(offset)) + history.count * length
    check_offset(sampler.generator, start, shape)
    if history.add(host_seed, Block(0, 1, start, start + length)):
        context.diagnostics.warn(
            "repeated_draws",
            "This pass drew values that an earlier one had drawn. The step goes on along its "
            "stream by itself, so give it an offset that is the same in every pass.",
        )
    if count == 0:
        values = backend.xp.empty(shape, sampler.dtype.numpy)
    elif (replay := context.replay) and backend.recorder:
        stride = replay.draws[context.diagnostics.step] * length
        check_offset(sampler.generator, start + replay.passes * stride, shape)
        moving = start - replay.first * stride, replay.indices, stride
        values = backend.recorder.draw(sampler, shape, host_seed or 0, moving)
    elif host_seed is None:
        values = backend.random.quasi(sampler, start, *shape)
    else:
        values = backend.draw(sampler, shape, host_seed, start)
    return _outputs(backend, sampler, values, seed)


def random_streams(
    context: Context,
    *,
    shape: list[int],
    seed: Scalar,
    subsequence: Scalar,
    offset: Scalar,
    **fields: Scalar,
) -> dict[str, Array]:
    backend, history = context.backend, context.draw_history()
    sampler = _sampler(backend, **fields)
    host_seed, first, start = (int(backend.download(each)) for each in (seed, subsequence, offset))
    check_subsequence(sampler.generator, first, shape)
    block = Block(first, first + shape[0], start, start + shape[1] * _words(sampler))
    if history.add(host_seed, block):
        context.diagnostics.warn(
            "repeated_draws",
            "This pass drew values that an earlier one had drawn. For new ones, compute "
            f"subsequence as index * {shape[0]}; in nested loops, with an index that counts the "
            "passes of them all. Or use the op random, which goes on along its stream.",
        )
    if math.prod(shape) == 0:
        values = backend.xp.empty(shape, sampler.dtype.numpy)
    else:
        values = backend.draw_streams(sampler, shape, host_seed, first, start)
    return _outputs(backend, sampler, values, seed)


def _words(sampler: Sampler) -> int:
    """The least that one scalar call of the device API moves its offset by."""
    if sampler.dtype is not DType.FLOAT64 or sampler.generator is Generator.MRG32K3A:
        return 1
    is_short = (
        sampler.generator is Generator.PHILOX and sampler.distribution is Distribution.UNIFORM
    )
    return 1 if is_short else 2


def _sampler(
    backend: Backend, generator: str, distribution: str, dtype: str, **given: Scalar
) -> Sampler:
    # Adding 0 turns -0.0 into 0.0, which the cache could not tell apart.
    values = [float(backend.download(given[name])) + 0 for name in PARAMETERS[distribution]]
    return _checked_sampler(generator, distribution, dtype, *values)


@lru_cache(maxsize=256)
def _checked_sampler(generator: str, distribution: str, dtype: str, *values: float) -> Sampler:
    check_parameters(dict(zip(PARAMETERS[distribution], values, strict=True)), DType(dtype))
    return Sampler(Generator(generator), Distribution(distribution), DType(dtype), values)


def _outputs(
    backend: Backend, sampler: Sampler, values: Array, seed: Scalar | None
) -> dict[str, Array]:
    if sampler.distribution is Distribution.UNIFORM and sampler.parameters != (0, 1):
        backend.stretch(values, *sampler.parameters)
    return {"result": values} if seed is None else {"result": values, "seed": seed}
