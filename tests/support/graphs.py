"""Seeded random pipelines, which succeed whatever values their inputs hold.

Most use only steps whose every bit is defined, so that NumPy gives the very same values. There, a
step that may round otherwise is an output that nothing reads. The other pipelines use library
functions and draws anywhere: they can be compared only with themselves, unoptimised.
"""

import math
import random
from itertools import count

import numpy as np

from support.interpreter import interpret, step

FLOATS = ["float32", "float64", "float16"]
INTEGERS = [f"{kind}int{bits}" for kind in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*FLOATS, *INTEGERS, "complex64", "complex128", "bool"]

_LENGTHS = [1, 2, 3, 3, 4, 5, 8, 9, 33]
_LARGE_SHAPES = [(70_001,), (300, 257), (20_000, 3), (3, 20_000), (37, 41, 43)]
_MOST_ELEMENTS, _MOST_AXES = 300_000, 4

# `+ 0` settles the sign of a zero, which minimum and maximum leave open.
_ORDERED = [
    *("a * b + c", "(a - b) * (c + k)", "a * k - b", "a / b", "a // b", "a % b", "abs(a) - b"),
    *("maximum(a, b) + 0", "minimum(a, k) + 0", "where(a < b, a, c)", "a >= b", "-a", "a + b"),
]
_EXPRESSIONS = {
    "b": ["(a != 0) & (b == 0)", "where(a, b, c)", "(a == b) | ~(c != 0)"],
    "i": [*_ORDERED, "sign(a) * b", "~a", "a & k", "clip(a, 1, k)"],
    "f": [*_ORDERED, "sqrt(abs(a)) * b", "floor(a) - rint(b)", "isnan(a)", "a * k * k * b"],
    "c": ["a + b", "conj(a) - b", "real(a) * imag(a)", "where(a == b, c, -a)", "isfinite(a)"],
}
_LIBRARY = ["exp(a)", "log(abs(a))", "tanh(a)", "arctan(a)", "abs(a) ** 1.5", "a ** 2", "sin(a)"]
_PADDINGS = ["constant", "edge", "reflect", "symmetric", "wrap"]


def random_array(rng, dtype, shape):
    """Half of the arrays hold a dtype's awkward values, among them subnormals and NaN."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = random_array(rng, np.finfo(dtype).dtype, (*shape, 2))
        return np.ascontiguousarray(parts).view(dtype)[..., 0]
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "f":
        info, values = np.finfo(dtype), 4 * rng.standard_normal(shape)
        tiny = [info.smallest_subnormal, -info.smallest_normal / 3, info.smallest_normal]
        awkward = [*tiny, *tiny, 0, -0.0, np.nan, np.inf, -np.inf, info.max]
    else:
        info, values = np.iinfo(dtype), rng.integers(-9 * (dtype.kind == "i"), 100, shape)
        awkward = [info.min, info.max, info.max - 1, 0]
    is_awkward = rng.random(shape) < rng.choice([0, 0.15])
    awkward = rng.choice(np.array(awkward, dtype), shape)
    array = np.where(is_awkward, awkward, np.asarray(values).astype(dtype))
    return np.array(array, order=rng.choice(["C", "C", "F"]))


class RandomGraph:
    """`steps`, `outputs` and `stored` make the job."""

    def __init__(self, seed):
        self._random, self._rng, self._ids = (
            random.Random(seed),
            np.random.default_rng(seed),
            count(),
        )
        self.is_defined = seed % 4 != 3
        """Whether NumPy gives the same values."""
        self.steps, self.stored, self.outputs = [], {}, []
        self.rounded = {}
        """The step of each output that is known only within a bound."""
        self._values, self._pool, self._indices, self._read = {}, [], [], set()
        self._dtypes = [DTYPES[seed % len(DTYPES)], self._pick(FLOATS[:2]), self._pick(DTYPES)]
        self._lengths = _LENGTHS + [0, 0] * (seed % 9 == 4)
        self._is_large = seed % 5 == 2

        shape = self._pick(_LARGE_SHAPES) if self._is_large else self._shape()
        self._pool.append(self._input(shape, self._dtypes[0]))
        self._grow(4)
        if seed % 3 == 0:
            self._loop()
        self._grow(3)
        for _ in range(2):
            self._rounded_output()
        # Of what nothing reads, a little stays dead. Of the rest, a little is stored as well.
        made = [ref for ref in self._pool if ref not in self.stored]
        self.outputs += [r for r in made if self._chance(0.1 if r in self._read else 0.85)]
        self.outputs = list(dict.fromkeys([*self.outputs, *made[-1:]]))

    def new_inputs(self):
        return {ref: random_array(self._rng, x.dtype, x.shape) for ref, x in self.stored.items()}

    def _pick(self, choices):
        return self._random.choice(choices)

    def _chance(self, probability):
        return self._random.random() < probability

    def _shape(self):
        return tuple(self._pick(self._lengths) for _ in range(self._pick([1, 2, 2, 3])))

    def _some(self):
        """Mostly one of the latest values, which makes chains."""
        return self._pick(self._pool[-2:] if self._chance(0.6) else self._pool)

    def _input(self, shape, dtype=None):
        ref = f"arr_{len(self.stored)}"
        array = random_array(self._rng, dtype or self._pick(self._dtypes), shape)
        self.stored[ref] = self._values[ref] = array
        return ref

    def _add(self, op, **fields):
        self.steps.append(step(name := f"s{next(self._ids)}", op, **fields))
        self._values |= interpret(self.steps[-1:], self._values)
        return name

    def _calc(self, expr, **args):
        return self._add("elementwise", expr=expr, args=args)

    def _grow(self, moves):
        """A move takes a value, and gives a new one unless it does not apply."""
        common = [self._arithmetic] * 5 + [self._slice, self._shifted, self._stencil] * 2
        common += [self._view, self._assign] * 2
        others = [
            *(self._cast, self._transpose, self._reshape, self._take, self._concatenate, self._pad),
            *(self._outer, self._created, self._twice, self._unfusable),
            *(self._indexed, self._indexed, self._flattened),
            *[self._extreme] * 3 + [self._sum] * 2,
            *([] if self.is_defined else [self._library] * 4 + [self._draw] * 2),
        ]
        while moves:
            x = self._some()
            if (made := self._pick(common + others)(x, self._values[x])) is not None:
                self._read.add(x)
                self._pool.append(made)
                moves -= 1

    def _partner(self, shape):
        """A value that broadcasts to this shape."""

        def fits(own):
            ends = zip(own[::-1], shape[::-1], strict=False)
            return len(own) <= len(shape) and all(n in (1, m) for n, m in ends)

        known = [ref for ref in self._pool if fits(self._values[ref].shape)]
        if known and self._chance(0.7):
            self._read.add(ref := self._pick(known[-4:]))
            return ref
        own = shape[self._random.randint(0, len(shape)) * self._chance(0.3) :]
        return self._input(tuple(1 if self._chance(0.3) else n for n in own))

    def _combined(self, a, b, c):
        kinds = {self._values[ref].dtype.kind for ref in (a, b, c)}
        kind = next((k for k in "bc" if k in kinds), "f" if kinds == {"f"} else None)
        if kind == "b" and self._values[a].dtype.kind == "c":
            return self._calc("where(b != 0, a, c)", a=a, b=b, c=c)
        expr = self._pick(_EXPRESSIONS.get(kind or "i" * ("f" not in kinds), _ORDERED))
        k = self._pick([0.1, -2.5, 1e-3, 3] if kind == "f" else [2, 3, 7])
        return self._calc(expr, a=a, b=b, c=c, k=k)

    def _arithmetic(self, x, array):
        return self._combined(x, self._partner(array.shape), self._partner(array.shape))

    def _library(self, x, array):
        if array.dtype.kind == "c":
            return self._calc(self._pick(["a * a + a", "abs(a)", "1 / a"]), a=x)
        return self._calc(self._pick(_LIBRARY), a=x) if array.dtype.kind == "f" else None

    def _draw(self, x, array):
        fields = {"shape": list(array.shape), "dtype": self._pick(FLOATS[:2]), "seed": 1}
        drawn = self._add("random", distribution=self._pick(["uniform", "normal"]), **fields)
        return self._calc("a + b", a=x, b=drawn)

    def _cast(self, x, array):
        allowed = {"c": "c", "f": "bfc"}.get(array.dtype.kind, "biufc")
        dtypes = [each for each in DTYPES if np.dtype(each).kind in allowed]
        return self._add("cast", x=x, dtype=self._pick(dtypes))

    def _axis(self, array):
        return self._random.randrange(array.ndim)

    def _slice(self, x, array):
        if not array.ndim:
            return None
        length = array.shape[axis := self._axis(array)]
        ends = [None, None, 1, -1, 2, length // 2]
        start, stop, by = self._pick(ends), self._pick(ends), self._pick([1, -1, -1, 2, -2, -3])
        if not range(length)[start:stop:by] and 0 not in self._lengths:
            start = stop = None
        return self._add("slice", x=x, axis=axis, start=start, stop=stop, step=by)

    def _region(self, array, repeats=(1,)):
        """The fields of a view. `repeats` are the lengths for an axis that none follows."""
        picks = []
        for n in array.shape:
            by, ends = self._pick([0, 1, 1, 1, 1, -1, 2, -3]), [None, None, 1, -1, n // 2]
            picked = range(n)[self._pick(ends) : self._pick(ends)][:: by or 1] or range(n)
            picks.append(
                (picked[0], picked.step, len(picked)) if by else (self._pick(picked), 0, 1)
            )
        order = [k for k, (_, by, _) in enumerate(picks) if by]
        order += [None] * (len(order) < _MOST_AXES and self._chance(0.2))
        if self._chance(0.3):
            self._random.shuffle(order)
        return {
            "shape": [self._pick(repeats) if k is None else picks[k][2] for k in order],
            "axes": [order.index(k) if k in order else 0 for k in range(array.ndim)],
            "start": [start for start, _, _ in picks],
            "step": [by for _, by, _ in picks],
        }

    def _within(self, region):
        """Part of a view, perhaps backwards."""
        parts = [range(n)[:: self._pick([1, -1, 2, -3])] for n in region["shape"]]
        axes = list(zip(region["axes"], region["start"], region["step"], strict=True))
        return region | {
            "shape": [len(part) for part in parts],
            "start": [start + by * parts[axis][0] if by else start for axis, start, by in axes],
            "step": [by and by * parts[axis].step for axis, _, by in axes],
        }

    def _view(self, x, array):
        repeats = [1, 3] if 3 * array.size < _MOST_ELEMENTS else [1]
        return self._add("view", x=x, **self._region(array, repeats)) if array.size else None

    def _assign(self, x, array):
        """A few in a row, some of them made from what they replace."""
        if not (array.size and array.ndim):
            return None
        for _ in range(self._pick([1, 1, 2, 3])):
            region = self._region(array)
            if self._chance(0.3):  # which may come from an earlier value, or from the older array
                self._pool.append(self._combined(*[self._view(x, array)] * 3))
            value = self._partner(tuple(region["shape"]))
            if self._chance(0.5):
                value = self._combined(old := self._add("view", x=x, **region), value, old)
            if self._values[value].dtype != array.dtype:
                value = self._add("cast", x=self._calc("a != 0", a=value), dtype=array.dtype.name)
            x = self._add("assign", x=x, value=1 if self._chance(0.2) else value, **region)
            if self._chance(0.3):
                written = self._add("view", x=x, **self._within(region))
                self._pool.append(self._combined(written, written, written))
        return x

    def _take(self, x, array):
        if not array.ndim or not (length := array.shape[axis := self._axis(array)]):
            return None
        index = self._random.randrange(-length, length)
        if self._indices:
            index = self._calc("i % n", i="index", n=length)
        return self._add("take", x=x, indices=index, axis=axis)

    def _indexed(self, x, array):
        if not (array.size and array.ndim):
            return None
        n = array.shape[axis := self._axis(array)]
        shape = self._pick([(n,), (n,), (), *[(2, n // 2 + 1)] * (array.ndim < _MOST_AXES)])
        indices = [self._calc("i % (2 * n) - n", i=self._input(shape, "int32"), n=n)]
        if self._chance(0.25):
            return self._add("scatter", x=x, indices=indices, values=1, axis=axis)
        picked = self._add("gather", x=x, indices=indices, axis=axis)
        return self._arithmetic(picked, self._values[picked])

    def _flattened(self, x, array):
        chain = self._combined(x, self._input(array.shape), x)
        flat = self._add("reshape", x=chain, shape=[array.size])
        return self._arithmetic(flat, self._values[flat])

    def _transpose(self, x, array):
        axes = self._random.sample(range(array.ndim), array.ndim)
        return self._add("transpose", x=x, axes=axes) if array.ndim > 1 else None

    def _reshape(self, x, array):
        shape, at = list(array.shape), self._random.randint(0, array.ndim)
        shapes = [[array.size], shape[::-1], [*shape[:at], 1, *shape[at:]]]
        return self._add("reshape", x=x, shape=self._pick(shapes[: 2 + (array.ndim < _MOST_AXES)]))

    def _concatenate(self, x, array):
        if not array.ndim or 3 * array.size > _MOST_ELEMENTS:
            return None
        axis, shape = self._axis(array), list(array.shape)
        shape[axis] = min(self._pick(self._lengths), shape[axis] + 1)
        parts = [x, self._input(tuple(shape)), self._add("slice", x=x, axis=axis, step=-2)]
        return self._add("concatenate", arrays=self._random.sample(parts, 3), axis=axis)

    def _padded(self, x, before, after):
        mode = self._pick(_PADDINGS) if self._values[x].size else "constant"
        value = {"value": 1} if mode == "constant" else {}
        return self._add("pad", x=x, before=before, after=after, mode=mode, **value)

    def _pad(self, x, array):
        before, after = ([self._pick([0, 0, 1, 2, 7]) for _ in array.shape] for _ in range(2))
        size = math.prod(map(sum, zip(before, array.shape, after, strict=True)))
        return self._padded(x, before, after) if array.ndim and size < _MOST_ELEMENTS else None

    def _shifted(self, x, array):
        """The same dtype and shape, with the elements at other places."""
        if not array.ndim:
            return None
        axis, how = self._axis(array), self._pick(["roll", "roll", "pad", "flip", "transpose"])
        if how == "transpose" and array.ndim > 1 and array.shape == array.shape[::-1]:
            return self._add("transpose", x=x)
        if how == "flip":
            return self._add("slice", x=x, axis=axis, step=-1)
        if how == "pad":
            before = [int(each == axis) for each in range(array.ndim)]
            return self._add(
                "slice", x=self._padded(x, before, [0] * array.ndim), axis=axis, stop=-1
            )
        cut = self._pick([1, -1, 2, array.shape[axis] // 2])
        parts = [self._add("slice", x=x, axis=axis, **{end: cut}) for end in ("start", "stop")]
        return self._add("concatenate", arrays=parts, axis=axis)

    def _stencil(self, x, array):
        if not array.ndim:
            return None
        return self._combined(self._shifted(x, array), self._shifted(x, array), x)

    def _outer(self, x, array):
        if not 0 < array.ndim < _MOST_AXES or array.size * len(array) > _MOST_ELEMENTS:
            return None
        rows = self._add("reshape", x=x, shape=[len(array), 1, *array.shape[1:]])
        return self._combined(rows, x, rows)

    def _created(self, x, array):
        dtype = self._pick([*FLOATS[:2], "int32", "int64"])
        if array.ndim and self._chance(0.5):
            by = self._pick([1, -3])
            made = self._add("arange", start=5, stop=5 + by * array.shape[-1], step=by, dtype=dtype)
        else:
            made = self._add("full", shape=list(array.shape), value=3, dtype=dtype)
        return self._combined(x, made, made)

    def _twice(self, x, array):
        first, second = (self._calc("where(a != 0, a, a)", a=x) for _ in range(2))
        return self._combined(first, second, x)

    def _unfusable(self, x, array):
        if array.dtype.kind == "f" and self._chance(0.5):
            return self._add("cast", x=self._small(x), dtype="int16")
        if array.ndim and array.dtype.kind in "iuf":
            return self._add("sort", x=self._calc("a + 0", a=x), axis=self._axis(array))
        return None

    def _small(self, x):
        """Integers that floats add and multiply exactly, in any order."""
        return self._calc("where(abs(a) < 7, floor(a), 1) + 0", a=x)

    def _axes(self, array):
        axes = sorted(self._random.sample(range(array.ndim), self._random.randint(1, array.ndim)))
        return {"axes": axes, "keepdims": self._chance(0.5)}

    def _extreme(self, x, array):
        if not (array.size and array.ndim) or array.dtype.kind == "c":
            return None
        if (op := self._pick(["min", "max", "argmin", "argmax"])).startswith("arg"):
            return self._add(op, x=x, axis=self._axis(array))
        x = self._calc("a + 0", a=x) if array.dtype.kind == "f" else x
        return self._add(op, x=x, **self._axes(array))

    def _sum(self, x, array):
        if not array.ndim or array.dtype.kind == "c":
            return None
        if array.dtype.kind != "f":  # Narrow, so that the sum fits.
            x = self._add("cast", x=x, dtype=self._pick(["int8", "uint16", "int32"]))
            return self._add(self._pick(["sum", "sum", "prod"]), x=x, **self._axes(array))
        if array.ndim == 1 and array.dtype != "float16" and self._chance(0.5):
            return self._calc("a + 0", a=self._add("dot", x=(x := self._small(x)), y=x))
        return self._add("sum", x=self._small(x), **self._axes(array))

    def _rounded_output(self):
        array = self._values[x := self._some()]
        if array.dtype.kind == "f" and self._chance(0.3):
            self._library(x, array)
        elif array.ndim:
            ops = ["mean", "norm", *["sum"] * 2 * (array.dtype.kind in "fc")]
            self._add(self._pick(ops), x=x, **self._axes(array))
        else:
            return
        self.rounded[self.steps[-1]["id"]] = self.steps[-1]
        self.outputs.append(self.steps[-1]["id"])
        self._read.add(x)

    def _loop(self):
        is_inner = bool(self._indices)
        lengths = [0, 1, 2, 3] if is_inner or self._is_large else [0, 1, 2, 5, 5, 37, 300]
        times, starts = self._pick(lengths), [self._some() for _ in range(self._pick([1, 2, 3]))]
        state = {f"v{next(self._ids)}": start for start in starts}
        outside = (self.steps, self._pool, self._indices, dict(self._values))

        self.steps, self._values["index"] = [], np.array(0)
        self._values |= {name: self._values[start] for name, start in state.items()}
        index = self._add("cast", x="index", dtype=self._pick(["float32", "int32"]))
        self._indices, self._pool = [*self._indices, index], [*self._pool, index, *state]
        first = len(self._pool)
        if not self.is_defined:
            self._pool.append(self._draw(x := self._some(), self._values[x]))
        self._grow(2)
        if not is_inner and times < 10 and self._chance(0.4):
            self._loop()
        made = [ref for ref in self._pool[first:] if "." not in ref]
        fields = {"next": {n: self._next(n, state) for n in state if self._chance(0.9)}}
        if times * self._values[kept := self._pick(made)].size < _MOST_ELEMENTS:
            fields["collect"] = [kept] * self._chance(0.6)
        if self._chance(0.4):
            last = self._random.randint(0, times + 1)
            fields["until"] = self._calc("i >= last", i=index, last=last)

        body = self.steps
        self.steps, self._pool, self._indices, self._values = outside
        self._values |= self.stored
        name = self._add("repeat", steps=body, times=times, state=state, **fields)
        self._read.update(starts)
        is_whole = "until" not in fields  # Otherwise its length is not known beforehand.
        stacks = [f"{name}.{ref}" for ref in fields.get("collect", ()) if is_whole]
        if not is_inner:
            self.outputs += [f"{name}.iterations", *stacks]
        self._pool += [*stacks, *(f"{name}.{each}" for each in state)]

    def _next(self, name, state):
        """Another state, or else this one read at other places, mixed with the pass's values."""
        array = self._values[name]
        spec = (array.dtype, array.shape)
        like = [r for r in state if (self._values[r].dtype, self._values[r].shape) == spec]
        if len(like) > 1 and self._chance(0.4):
            return self._pick([ref for ref in like if ref != name])
        shifted = self._shifted(name, array) or name
        if self._chance(0.15):
            return shifted
        other = self._partner(array.shape)
        if not np.can_cast(self._values[other].dtype, array.dtype):
            other = self._calc("a != 0", a=other)
        exprs = {
            "b": "(a != b) != c",
            "f": "where(abs(a * 0.5 + b) < 999, a * 0.5 + b, 1) - c * 0.25",
            "c": "a - c + b",
        }
        return self._calc(exprs.get(array.dtype.kind, "a * 3 + b - c"), a=shifted, b=other, c=name)
