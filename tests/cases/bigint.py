import random

import numpy as np

from cases import Case, cases


@cases("bigint_mul")
def bigint_mul(name, dtype, rng):
    """Python's own integers are the reference: they share no code with GMP or our kernels."""
    draw = random.Random(1).getrandbits
    for bits_a, bits_b in ((1, 1), (63, 65), (1000, 3), (20_000, 20_000), (786_432, 100_000)):
        a, b = draw(bits_a) | 1, draw(bits_b) | 1
        for x, y in ((a, b), (-a, b), (a, -b), (-a, -b), (a, 0), (0, -b)):
            yield Case({"a": x, "b": y}, x * y)
    ones = 2**786_432 - 1
    yield Case({"a": ones, "b": ones}, 2**1_572_864 - 2**786_433 + 1)
    batch = [draw(5000), 0, -draw(70), -1, draw(64)]
    yield Case(
        {"a": batch, "b": batch[::-1]}, [x * y for x, y in zip(batch, batch[::-1], strict=True)]
    )
    yield Case({"a": -(10**30), "b": batch}, [-(10**30) * y for y in batch])
    yield Case({"a": batch, "b": [7]}, [7 * x for x in batch])
    yield Case({"a": [], "b": 3}, [])
    words = np.array([-(2**63), 2**63 - 1])
    yield Case({"a": words, "b": np.uint64(2**64 - 1)}, [x * (2**64 - 1) for x in words.tolist()])
