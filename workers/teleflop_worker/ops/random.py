"""Random numbers, with an offset that counts values whatever cuRAND's own counts."""

import math
from collections.abc import Callable
from functools import partial

from teleflop.arrays import DType
from teleflop.ops.random import (
    PARAMETERS,
    Distribution,
    Generator,
    check_offset,
    check_parameters,
)
from teleflop_worker.backend import Array, Backend, Scalar

# cuRAND deals a stream out among its threads, and its offset moves each of them along. That
# equals leaving values out only after a whole round of the threads. This is a multiple of every
# generator's round, for every distribution.
_ROUND = 2**18
_TWO_WORDS_A_DOUBLE = (Generator.PHILOX, Generator.XORWOW)
_DROP_AT_ONCE = 16 * _ROUND


def random(
    backend: Backend,
    *,
    shape: list[int],
    distribution: str,
    generator: str,
    dtype: str,
    offset: Scalar,
    seed: Scalar | None = None,
    **parameters: Scalar,
) -> dict[str, Array]:
    source, kind, element = Generator(generator), Distribution(distribution), DType(dtype)
    values = known_parameters(backend, kind, element, parameters)
    start = int(backend.download(offset))
    check_offset(source, start, shape)
    generate = partial(backend.curand.generate, source, kind, element, values)

    def draw(count: int) -> Array:
        drawn = backend.xp.empty(count, element.numpy)
        generate(backend.address(drawn), count)
        return drawn

    if math.prod(shape) == 0:
        result = backend.xp.empty(shape, element.numpy)
    elif seed is None:
        backend.curand.start(source, seed=0, offset=start, dimensions=shape[1])
        result = draw(math.prod(shape)).reshape(shape[::-1]).T  # cuRAND is dimension-major.
    else:
        key = int(backend.download(seed))
        result = _pseudo(backend, source, element, key, start, math.prod(shape), draw).reshape(
            shape
        )
    if kind is Distribution.UNIFORM and values != [0, 1] and result.size:
        backend.stretch(result, *values)
    return {"result": result} if seed is None else {"result": result, "seed": seed}


def known_parameters(
    backend: Backend, distribution: Distribution, dtype: DType, parameters: dict[str, Scalar]
) -> list[float]:
    """The distribution's parameters in their order, checked now that their values are known."""
    values = {name: float(backend.download(parameters[name])) for name in PARAMETERS[distribution]}
    check_parameters(values, dtype)
    return list(values.values())


def _pseudo(
    backend: Backend,
    generator: Generator,
    dtype: DType,
    seed: int,
    offset: int,
    count: int,
    draw: Callable[[int], Array],
) -> Array:
    rest = offset % _ROUND
    words = 2 if dtype is DType.FLOAT64 and generator in _TWO_WORDS_A_DOUBLE else 1
    backend.curand.start(generator, seed=seed, offset=(offset - rest) * words, dimensions=1)
    if not generator.can_skip:
        for dropped in range(0, offset - rest, _DROP_AT_ONCE):
            draw(min(_DROP_AT_ONCE, offset - rest - dropped))
    total = rest + count
    values = draw(total + total % 2)[rest:total]  # Normals come in pairs.
    return values.copy() if rest else values  # The copy is aligned, as cuFFT needs.
