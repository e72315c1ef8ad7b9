"""Python's own integers are the reference: they share no code with GMP or our kernels."""

import operator
import random

import numpy as np

from cases import Case, cases

P = 2**64 - 2**32 + 1

PAIRWISE = {
    "bigint_mul": operator.mul,
    "bigint_add": operator.add,
    "bigint_sub": operator.sub,
    "bigint_and": operator.and_,
    "bigint_or": operator.or_,
    "bigint_xor": operator.xor,
    "bigint_compare": lambda a, b: (a > b) - (a < b),
}


def pairs():
    draw = random.Random(1).getrandbits
    for bits_a, bits_b in ((1, 1), (63, 65), (1000, 3), (20_000, 20_000), (786_432, 100_000)):
        a, b = draw(bits_a) | 1, draw(bits_b) | 1
        yield from ((a, b), (-a, b), (a, -b), (-a, -b), (a, 0), (0, -b))
    yield 2**786_432 - 1, 2**786_432 - 1
    yield 2**786_432 - 1, 1
    batch = [draw(5000), 5, -draw(70), -1, draw(64)]
    yield from ((batch, batch[::-1]), (-(10**30), batch), ([0, *batch], [7]), ([], 3))
    yield np.array([-(2**63), 2**63 - 1]), np.uint64(2**64 - 1)
    yield np.array([-128, 127], np.int8), np.array([255, 1], np.uint8)


def each(function, *operands):
    """`function` on Python's integers, broadcast."""
    exact = (np.array(x.tolist() if hasattr(x, "dtype") else x, object) for x in operands)
    return np.frompyfunc(function, len(operands), 1)(*exact)


@cases(*PAIRWISE)
def pairwise(name, dtype, rng):
    for a, b in pairs():
        dtype = "int8" if name == "bigint_compare" else None
        yield Case({"a": a, "b": b}, each(PAIRWISE[name], a, b), dtype=dtype)


@cases("bigint_divmod")
def bigint_divmod(name, dtype, rng):
    for a, b in pairs():
        if not isinstance(b, int) or b:
            quotient = each(operator.floordiv, a, b)
            remainder = each(lambda a, b, q: a - b * q, a, b, quotient)
            yield Case({"a": a, "b": b}, {"quotient": quotient, "remainder": remainder})


@cases("bigint_shift")
def bigint_shift(name, dtype, rng):
    long = random.Random(2).getrandbits(100_000)
    batch = [0, 1, -1, 2**64 - 1, 1 - 2**64, -(2**64), long, -long]
    for bits in (0, 1, 31, 32, 100_001):
        yield Case({"a": batch, "bits": bits}, [a << bits for a in batch])
        yield Case({"a": batch, "bits": -bits}, [a >> bits for a in batch])
    yield Case({"a": 1 - 2**64, "bits": -1}, -(2**63))
    yield Case({"a": [-long, long], "bits": -(2**53)}, [-1, 0])
    yield Case({"a": [], "bits": 5}, [])


@cases("bigint_bit_length")
def bit_length(name, dtype, rng):
    edges = [sign * 2**k + step for k in (0, 32, 64, 9999) for sign in (1, -1) for step in (-1, 0)]
    for a in (edges, [], -5, np.array([-(2**63), 255])):
        yield Case({"a": a}, each(int.bit_length, a), dtype="int64")


def typed(values):
    """Without a dtype, an array operation would not take them as big integers."""
    text = list(map(hex, np.ravel(np.array(values, object))))
    return {"dtype": "bigint", "shape": list(np.shape(values)), "text": text}


def picked(name):
    """The cases of an array operation on big integers."""
    draw = random.Random(3).getrandbits
    for x in ([5, -draw(200), 0, draw(64), -1], [-draw(2**18), *range(-40, 40), draw(5000)]):
        values, mask = np.array(x, object), np.arange(len(x)) % 3 == 0
        if name == "slice":
            for start, stop, step in ((None, None, 2), (1, -1, 1), (None, None, -3), (3, 1, 1)):
                fields = {"x": typed(x), "start": start, "stop": stop, "step": step}
                yield Case(fields, x[start:stop:step])
        elif name == "take":
            for indices in ([0, -1, 0, 2], -2, np.array([4, 0], np.uint8), np.zeros(0, np.int64)):
                yield Case({"x": typed(x), "indices": indices}, values[indices])
        elif name == "concatenate":
            arrays = [[7, -(3**99)], typed(x), typed([]), np.array([-1], np.int8), typed(x)]
            yield Case({"arrays": arrays}, [7, -(3**99), *x, -1, *x])
        else:
            for c, a, b in ((mask, x, x[::-1]), (mask.tolist(), -(3**99), x), (x, 1, 0), (0, x, 7)):
                args = {"c": typed(c) if c is x else c, "a": typed(a), "b": b}
                expected = each(lambda c, a, b: a if c else b, c, a, b)
                yield Case({"expr": "where(c, a, b)", "args": args}, expected)


@cases("poly_mul")
def poly_mul(name, dtype, rng):
    least, most = np.full(300, -(2**63)), np.full(256, 2**63 - 1)
    mixed = rng.integers(-(2**63), 2**63, 500)
    for a, b in (
        (mixed, mixed[:77] // 3),
        (mixed, mixed),
        (least, least),
        (least, most),
        (np.full(40, 2**64 - 1, np.uint64), np.array([-128, 127, 0], np.int8)),
        ([0, 0], [0]),
        ([-1], [1, 0, 0, -1, 0]),
        ([-(10**50), 0, 3**200], [7, -(2**128)]),
    ):
        yield Case({"a": a, "b": b}, np.convolve(each(int, a), each(int, b)))


def direct_transform(x, inverse):
    """The defining sums."""
    n = x.shape[-1]
    root, scale = pow(7, (P - 1) // n * (-1 if inverse else 1), P), pow(n, -inverse, P)
    powers = np.array([pow(root, k, P) * scale for k in range(n)], object)
    return x.astype(object) @ powers[np.outer(range(n), range(n)) % n] % P


@cases("ntt", "intt")
def transforms(name, dtype, rng):
    inverse = name == "intt"
    for shape in ((1,), (2,), (3, 8), (2, 3, 64), (0, 16), (9, 512)):
        x = rng.integers(0, P, shape, np.uint64)
        yield Case({"x": x}, direct_transform(x, inverse))
    for x in (
        np.full(32, P - 1, np.uint64),
        np.asfortranarray(rng.integers(0, 2**63, (5, 16))),
        np.arange(4, dtype=np.uint8),
    ):
        yield Case({"x": x}, direct_transform(x, inverse))
    # A geometric sequence has a closed form at any length: (r^n - 1) / (r w^k - 1).
    n, ratio = 2**14, 0x123456789ABCDEF
    root, scale = pow(7, (P - 1) // n * (-1 if inverse else 1), P), pow(n, -inverse, P)
    top = (pow(ratio, n, P) - 1) * scale
    yield Case(
        {"x": np.array([pow(ratio, j, P) for j in range(n)], np.uint64)},
        [top * pow(ratio * pow(root, k, P) - 1, -1, P) % P for k in range(n)],
    )
