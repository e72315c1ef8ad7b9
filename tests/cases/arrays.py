from itertools import product

import numpy as np

from cases import Case, cases, sample, wide
from cases.bigint import picked

SHAPES_AND_AXES = [
    ((), None),
    ((1,), None),
    ((1000,), None),
    ((40_000,), None),
    ((5, 7), []),
    ((300, 3), [0]),
    ((3, 300), [-1]),
    ((2100, 37), [0]),
    ((2, 17_000), [1]),
    ((0, 3), [1]),
    *(((4, 5, 6), axes) for axes in (None, [0], [1], [2], [0, 1], [2, 1], [0, 2])),
]
SHAPES_AND_AXIS = [(shape, axes[0]) for shape, axes in SHAPES_AND_AXES if axes and len(axes) == 1]
SHAPES_AND_AXIS += [((1,), 0), ((1000,), -1), ((40_000,), 0)]


def values(rng, shape, dtype, order="C"):
    """Of any dtype. Integers fill their range, up to 40 bits."""
    if np.dtype(dtype).kind in "fc":
        return sample(rng, shape, dtype, order)
    limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = max(limits[0], -(2**40)), min(limits[1], 2**40)
    return np.array(rng.integers(low, high, shape, endpoint=True), dtype, order=order)


def same_bits(fields, expected):
    def check(outputs):
        actual = outputs["result"]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tobytes() == expected.tobytes()

    return Case(fields, check)


def floating(dtype):
    return np.dtype(dtype if np.dtype(dtype).kind in "fc" else "float64")


@cases("elementwise")
def expressions(name, dtype, rng):
    if dtype == "bigint":
        yield from picked(name)
        return
    shapes = [
        ((), ()),
        ((1500,), ()),
        ((7, 5), (7, 5)),
        ((7, 5), (5,)),
        ((7, 1), (1, 5)),
        ((2, 3, 4, 5), (3, 1, 5)),
        ((0, 3), (3,)),
    ]
    for (first, second), orders in product(shapes, ("CC", "FF", "CF")):
        x, y = values(rng, first, dtype, orders[0]), values(rng, second, dtype, orders[1])
        fields = {"expr": "where(x != y, x + y, x)", "args": {"x": x, "y": y}}
        yield same_bits(fields, np.where(x != y, np.add(x, y), x))


@cases("sum", "mean", "var", "std", "norm", "min", "max")
def reductions(name, dtype, rng):
    for index, ((shape, axes), order) in enumerate(product(SHAPES_AND_AXES, "CF")):
        x, keepdims = values(rng, shape, dtype, order), index % 3 == 0
        fields = {"x": x, "axes": axes, "keepdims": keepdims}
        over = {"axis": None if axes is None else tuple(axes), "keepdims": keepdims}
        real = np.finfo(floating(dtype)).dtype
        if name in ("min", "max") or (name == "sum" and x.dtype.kind not in "fc"):
            yield same_bits(fields, np.asarray(getattr(np, name)(x, **over)))
        elif name == "norm":
            yield Case(fields, np.sqrt(np.sum(np.abs(wide(x)) ** 2, **over)), dtype=real)
        elif name in ("var", "std"):
            ddof = int(shape == (1000,))
            expected = getattr(np, name)(wide(x), ddof=ddof, **over)
            yield Case(fields | {"ddof": ddof}, expected, dtype=real)
        else:
            add = getattr(np, name)
            scale = float(np.sqrt(np.sum(add(np.abs(wide(x)), **over) ** 2)))
            yield Case(fields, add(wide(x), **over), 2, scale, floating(dtype))


@cases("argmin", "argmax", "sort", "cumsum")
def along_an_axis(name, dtype, rng):
    for (shape, axis), order in product(SHAPES_AND_AXIS, "CF"):
        fields = {"x": (x := values(rng, shape, dtype, order)), "axis": axis}
        if name == "cumsum" and x.dtype.kind in "fc":
            yield Case(fields, np.cumsum(wide(x), axis), 200 if x.real.itemsize == 8 else 1)
        else:
            expected = np.asarray(getattr(np, name)(x, axis))
            yield Case(fields, expected, 0, dtype=expected.dtype)


@cases("cast")
def casts(name, dtype, rng):
    if dtype == "bigint":
        for source in ("bool", "int8", "int64", "uint64"):
            x = values(rng, (5,), source)
            yield Case({"x": x, "dtype": dtype}, [int(value) for value in x])
        yield Case({"x": np.array([-(2.0**200), 3]), "dtype": dtype}, [-(2**200), 3])
        yield Case({"x": -(3**100), "dtype": dtype}, -(3**100))
        return
    sources = ["bool", "int16", "uint64", "float16", "float64"]
    for source in sources + ["complex64"] * dtype.startswith(("complex", "bool")):
        x = values(rng, (6, 7), source, "F")
        x = np.abs(x) * 20 if x.dtype.kind == "f" else x
        with np.errstate(over="ignore"):
            yield same_bits({"x": x, "dtype": dtype}, x.astype(dtype))
    yield same_bits({"x": [1, 0], "dtype": dtype}, np.array([1, 0], dtype))


@cases("reshape", "transpose", "slice", "take", "concatenate", "pad", "frame", "view", "assign")
def rearrangements(name, dtype, rng):
    if dtype == "bigint":
        yield from picked(name)
        return
    for order in "CF":
        x = values(rng, (4, 5, 6), dtype, order)
        for fields, expected in globals()[f"_{name}"](x):
            yield same_bits(fields, np.asarray(expected))


def _reshape(x):
    for shape in ([120], [6, -1], [1, 2, 3, 4, 5]):
        yield {"x": x, "shape": shape}, x.reshape(shape)
    yield {"x": x[:1, :1, :1], "shape": []}, x[0, 0, 0]
    yield {"x": x[:0], "shape": [-1, 3]}, x[:0].reshape(0, 3)


def _transpose(x):
    for axes in (None, [0, 1, 2], [1, -1, 0]):
        yield {"x": x, "axes": axes}, x.transpose(axes)
    yield {"x": x[0, 0, 0]}, x[0, 0, 0]


def _slice(x):
    bounds = [(None, None, 1), (1, -1, 2), (None, None, -1), (3, 0, -2), (9, 99, 1), (-99, 2, -1)]
    for (start, stop, step), axis in zip([*bounds, (2, None, 2**53)], [0, 1, 2] * 3, strict=False):
        picked = np.array(range(x.shape[axis])[start:stop:step], int)
        yield (
            {"x": x, "axis": axis, "start": start, "stop": stop, "step": step},
            x.take(picked, axis),
        )


def _take(x):
    square = np.asfortranarray([[0, -1, 2], [3, 3, -4]], np.int8)
    for indices, axis in product((2, [3, 0, -1], square, np.zeros(0, np.uint64)), range(3)):
        yield {"x": x, "indices": indices, "axis": axis}, x.take(np.asarray(indices, int), axis)
    yield {"x": x[0, 0], "indices": np.uint64(5)}, x[0, 0, 5]


def _concatenate(x):
    for axis in (0, 1, -1):
        arrays = [x, x.take([1, 0], axis), x.take([], axis), x]
        yield {"arrays": arrays, "axis": axis}, np.concatenate(arrays, axis)


def _pad(x):
    before, after = [1, 0, 13], [9, 2, 0]
    widths = list(zip(before, after, strict=True))
    for mode in ("constant", "edge", "reflect", "symmetric", "wrap"):
        yield {"x": x, "before": before, "after": after, "mode": mode}, np.pad(x, widths, mode)
        yield {"x": x[:1, :2, 0], "after": 3, "mode": mode}, np.pad(x[:1, :2, 0], (0, 3), mode)
    yield {"x": x[:0], "before": 1, "value": 1}, np.pad(x[:0], (1, 0), constant_values=1)
    yield {"x": x[0, 0, 0], "before": 1}, x[0, 0, 0]


def _frame(x):
    for length, hop, axis in [(3, 1, 2), (2, 2, 1), (1, 3, 0), (6, 2**53, 2), (7, 1, 2)]:
        starts = np.array(range(0, x.shape[axis] - length + 1, hop), int)
        expected = x.take(starts[:, None] + np.arange(length), axis)
        yield {"x": x, "length": length, "hop": hop, "axis": axis}, expected


def _regions(x):
    """An array, the fields of a view of it, and the same view in NumPy's notation."""
    for array, shape, axes, start, step, pick in [
        (x, [2, 3, 4], [0, 1, 2], [1, 1, 1], [1, 1, 1], lambda a: a[1:3, 1:4, 1:5]),
        (x, [2, 1, 2], [2, 9, 0], [3, 2, 0], [-2, 0, 5], lambda a: a[::-2, 2, None, ::5].T),
        (x, [1, 5], [0, 1, 0], [2, 4, 5], [2**53, -1, 0], lambda a: a[2:3, ::-1, 5]),
        (x, [], [0, 0, 0], [3, 0, 2], [0, 0, 0], lambda a: a[3, 0, 2, ...]),
        (x, [0, 6], [0, 0, 1], [9, 9, 0], [1, 0, 1], lambda a: a[9:, 0]),
        (x[:0, 0], [0, 6], [0, 1], [0, 0], [1, 1], lambda a: a),
        (x[1, 2, 3, ...], [1], [], [], [], lambda a: a[None]),
    ]:
        yield {"x": array, "shape": shape, "axes": axes, "start": start, "step": step}, pick


def _view(x):
    for fields, pick in _regions(x):
        yield fields, pick(fields["x"])
    fields = {"shape": [3, 6, 2], "axes": [0, 0, 1], "start": [1, 2, 0], "step": [0, 0, 1]}
    yield {"x": x} | fields, np.broadcast_to(x[1, 2, :, None], (3, 6, 2))


def _assign(x):
    for fields, pick in _regions(x):
        shape = fields["shape"]
        for value in (np.resize(x[::-1], shape), np.resize(x[2], shape[1:]), 1):
            expected = fields["x"].copy()
            pick(expected)[...] = value
            yield fields | {"value": value}, expected


@cases("full")
def constants(name, dtype, rng):
    value = values(rng, (), dtype)
    for shape in ([], [0], [3, 700]):
        yield same_bits({"shape": shape, "value": value}, np.full(shape, value))
    yield same_bits({"shape": [2], "value": 1, "dtype": dtype}, np.ones(2, dtype))


@cases("arange")
def ranges(name, dtype, rng):
    for start, stop, step in [(0, 100, 1), (120, 3, -7), (5, 5, 1), (5, 0, 2)]:
        fields = {"start": start, "stop": stop, "step": step, "dtype": dtype}
        yield same_bits(fields, np.array(range(start, stop, step), dtype))
    if dtype.startswith("float"):
        expected = np.array([-1 + i * 0.1 for i in range(21)], dtype)
        yield same_bits({"start": -1, "stop": 1.05, "step": 0.1, "dtype": dtype}, expected)


@cases("eye")
def identities(name, dtype, rng):
    for n, m in [(3, None), (2, 5), (5, 2), (0, 2), (2, 0), (1, 1)]:
        expected = np.arange(n)[:, None] == np.arange(n if m is None else m)
        yield same_bits({"n": n, "m": m, "dtype": dtype}, expected.astype(dtype))
