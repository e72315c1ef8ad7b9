from itertools import product

import numpy as np

from cases import Case, cases, wide
from cases.arrays import SHAPES_AND_AXES, SHAPES_AND_AXIS, same_bits, values


def with_ties(rng, shape, dtype, order="C"):
    """A few values, each of them many times. Among floats are both zeros and both NaNs."""
    few = values(rng, (9,), dtype)
    if few.dtype.kind == "f":
        few[:7] = 0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal
    return np.array(rng.choice(few, shape), order=order)


def places(rng):
    """The shape of an array, an axis and indices."""
    column = np.array([[0], [-1], [3], [3]], np.int8)
    for axis, indices in [
        (0, [[3, 0, -1, 3]]),
        (1, [np.uint64(4)]),
        (-1, [np.asfortranarray(rng.integers(-6, 6, (3, 7)))]),
        (0, [column, np.array([4, 0, 4], np.uint64)]),
        (1, [column, -2]),
        (0, [1, -2, 3]),
        (0, [column, [1, 2, 1], rng.integers(0, 6, (2, 1, 3), np.uint8)]),
        (1, [np.zeros((0, 1), int), [1, 2]]),
    ]:
        yield (4, 5, 6), axis, indices
    yield (0, 3), 0, [np.zeros(0, int)]
    yield (0, 3), 1, [[2, 1]]
    yield (256,), 0, [np.array([-128, 127, -1], np.int8)]
    yield (3,), 0, [rng.integers(0, 3, 5000)]
    yield (300, 300), 0, list(rng.integers(0, 300, (2, 1000)))


def key_of(shape, axis, indices):
    return (slice(None),) * (axis % len(shape)) + tuple(np.asarray(each, int) for each in indices)


@cases("gather")
def gathers(name, dtype, rng):
    for (shape, axis, indices), order in product(places(rng), "CF"):
        x = values(rng, shape, dtype, order)
        expected = np.asarray(x[key_of(shape, axis, indices)])
        yield same_bits({"x": x, "indices": indices, "axis": axis}, expected)


@cases("scatter")
def scatters(name, dtype, rng):
    kind = np.dtype(dtype).kind
    modes = ["set", "add", "multiply", *["minimum", "maximum"] * (kind != "c")]
    for n, ((shape, axis, indices), mode) in enumerate(product(places(rng), modes)):
        x, key = values(rng, shape, dtype, "CF"[n % 2]), key_of(shape, axis, indices)
        given = values(rng, np.shape(x[key])[n % 4 == 3 :], dtype, "CCF"[n % 3])
        is_rounded = kind in "fc" and mode in ("add", "multiply")
        if mode == "multiply":  # So that a long product neither vanishes nor overflows.
            given = np.asarray(1 + given / 64 if is_rounded else given | (kind != "b"))
        fields = {"x": x, "indices": indices, "values": given, "axis": axis, "mode": mode}
        expected = wide(x) if is_rounded else x.copy()
        if mode == "set":
            targets = np.arange(x.size).reshape(shape)[key]
            for target, value in np.broadcast(targets, given):
                expected.flat[target] = value
        else:
            getattr(np, mode).at(expected, key, given)
        # A product rounds once for each factor, and equal factors all round the same way.
        factors = np.size(x[key]) // max(1, x.size) * (mode == "multiply")
        epsilons = max(100, factors) if x.real.itemsize == 8 else 1
        yield Case(fields, expected, epsilons) if is_rounded else same_bits(fields, expected)


@cases("nonzero")
def nonzeros(name, dtype, rng):
    for shape, order in product([(), (0, 3), (40_000,), (4, 5, 6)], "CF"):
        x = np.where(rng.random(shape) < 0.6, with_ties(rng, shape, dtype), np.zeros((), dtype))
        x, found = np.array(x, order=order), np.flatnonzero(x)
        for count in (len(found), len(found) // 2, x.size):
            expected = np.append(found, np.full(x.size, x.size))[:count]
            yield same_bits({"x": x, "count": count}, expected)


@cases("searchsorted")
def searches(name, dtype, rng):
    for length, shape, side in product((0, 1, 300), ((), (0,), (50, 30)), ("left", "right")):
        both = with_ties(rng, length + 1500, dtype)
        x, given = np.sort(both[:length]), np.array(rng.choice(both, shape), order="F")
        expected = np.asarray(np.searchsorted(x, given, side))
        yield same_bits({"x": x, "values": given, "side": side}, expected)


@cases("argsort")
def orders(name, dtype, rng):
    for (shape, axis), (order, descending) in product(SHAPES_AND_AXIS, [("C", True), ("F", False)]):
        x = with_ties(rng, shape, dtype, order)
        ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
        expected = np.argsort(-ranks if descending else ranks, axis, stable=True)
        yield same_bits({"x": x, "axis": axis, "descending": descending}, expected)


def factors(rng, shape, dtype, order):
    x = values(rng, shape, dtype, order)
    return np.asarray(1 + x / 256 if x.dtype.kind in "fc" else x | (dtype != "bool"))


def product_case(fields, function, **options):
    x = fields["x"]
    if x.dtype.kind not in "fc":
        return same_bits(fields, np.asarray(function(x, **options)))
    return Case(fields, function(wide(x), **options), 1000 if x.real.itemsize == 8 else 1)


@cases("prod")
def products(name, dtype, rng):
    for n, (shape, axes) in enumerate([*SHAPES_AND_AXES, ((0, 3), [0])]):
        fields = {
            "x": factors(rng, shape, dtype, "CF"[n % 2]),
            "axes": axes,
            "keepdims": n % 3 == 0,
        }
        axis = None if axes is None else tuple(axes)
        yield product_case(fields, np.prod, axis=axis, keepdims=fields["keepdims"])


@cases("scan")
def scans(name, dtype, rng):
    for n, (shape, axis) in enumerate(SHAPES_AND_AXIS):
        fields = {"x": factors(rng, shape, dtype, "CF"[n % 2]), "axis": axis}
        yield product_case(fields | {"function": "multiply"}, np.cumprod, axis=axis)
        x = values(rng, shape, dtype, "FC"[n % 2])
        if x.dtype.kind == "f" and x.size > 1:
            x.flat[x.size // 2] = np.nan
        for function in ["minimum", "maximum"] * (x.dtype.kind != "c"):
            expected = getattr(np, function).accumulate(x, axis)
            yield Case({"x": x, "axis": axis, "function": function}, expected, 0)
