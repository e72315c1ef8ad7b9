import math
from fractions import Fraction

import numpy as np

from cases import Case, cases, sample, wide


def every_kind(rng, dtype):
    """Random bit patterns, and the edges: zeros, subnormals, the extremes, both kinds of NaN."""
    form, word = np.finfo(dtype), np.dtype(f"u{np.dtype(dtype).itemsize}")
    one, infinity = 2**form.nmant, (2**form.nexp - 1) * 2**form.nmant
    edges = [0, 1, one - 1, one, 2 * one, infinity - 1, infinity, infinity + 1, infinity + one // 2]
    edges += [one * (form.nmant + k) for k in (0, 1, 2)]
    signed = np.array(edges + [edge + 2 ** (form.bits - 1) for edge in edges], word)
    return np.concatenate([signed, np.frombuffer(rng.bytes(400 * word.itemsize), word)]).view(dtype)


def exactly(name, expected):
    """Equal with the signs of the zeros, and NaN where NaN is expected."""

    def check(outputs):
        assert list(map(repr, outputs[name].ravel().tolist())) == list(map(repr, expected))

    return check


@cases("float_inspect")
def float_inspect(name, dtype, rng):
    x, form = every_kind(rng, dtype), np.finfo(dtype)
    texts = [format(bits, f"0{form.bits}b") for bits in x.view(f"u{x.itemsize}").tolist()]
    fields = [(text[0], text[1 : 1 + form.nexp], text[1 + form.nexp :]) for text in texts]
    sign, exponent, mantissa = ([int(f[i], 2) for f in fields] for i in range(3))
    kinds, ulps = [], []
    for value, (*_, digits) in zip(x.tolist(), fields, strict=True):
        size = abs(value)
        finite_kind = 0 if size == 0 else 1 if size < float(form.tiny) else 2
        kinds.append(5 - int(digits[0]) if size != size else 3 if size == math.inf else finite_kind)
        scale = max(math.frexp(size)[1] - 1, form.minexp) if size else form.minexp
        ulps.append(2.0 ** (scale - form.nmant) if math.isfinite(size) else size)
    yield Case({"x": x}, {"sign": sign, "exponent": exponent, "mantissa": mantissa, "kind": kinds})
    yield Case({"x": x}, exactly("ulp", ulps))
    square = np.asfortranarray(x[:16].reshape(4, 4))
    yield Case({"x": square}, {"kind": np.reshape(kinds[:16], (4, 4))})
    yield Case({"x": x[1]}, {"mantissa": 1})
    yield Case({"x": x[:0]}, {"kind": []})


def rounded(value, exponent_bits, mantissa_bits, subnormals):
    if not math.isfinite(value) or value == 0:
        return value
    bias = 2 ** (exponent_bits - 1) - 1
    step = Fraction(2) ** (max(math.frexp(value)[1] - 1, 1 - bias) - mantissa_bits)
    size = round(Fraction(abs(value)) / step) * step  # Python rounds ties to even.
    if size < Fraction(2) ** (1 - bias) and not subnormals:
        size = 0
    return math.copysign(math.inf if size >= 2 ** (bias + 1) else size, value)


@cases("float_round")
def float_round(name, dtype, rng):
    ties = np.arange(-130, 130) / 16
    x = np.concatenate([every_kind(rng, dtype), ties.astype(dtype), sample(rng, 99, dtype)])
    for e, m in ((5, 10), (8, 7), (2, 2), (4, 3), (8, 23), (11, 1), (11, 52)):
        for subnormals in (True, False):
            fields = {"x": x, "exponent_bits": e, "mantissa_bits": m, "subnormals": subnormals}
            yield Case(
                fields, exactly("result", [rounded(v, e, m, subnormals) for v in x.tolist()])
            )
    with np.errstate(all="ignore"):
        half = x.astype(np.float16).tolist()
    yield Case({"x": x, "exponent_bits": 5, "mantissa_bits": 10}, exactly("result", half))
    toy = {"exponent_bits": 2, "mantissa_bits": 2}
    yield Case(
        {"x": np.array([[0.4, 3.7], [3.75, 0.1]], dtype, order="F"), **toy},
        [[0.5, 3.5], [np.inf, 0]],
        0,
    )


@cases("compare")
def compare(name, dtype, rng):
    def case(actual, expected, mismatches, largest, relative, **options):
        actual, expected = np.asarray(actual, dtype), np.asarray(expected, dtype)
        outputs = {
            "mismatches": mismatches,
            "max_abs_error": largest,
            "relative_l2_error": relative,
        }
        return Case({"actual": actual, "expected": expected, **options}, outputs, 32)

    expected = sample(rng, (30, 40), dtype)
    yield case(expected, np.asfortranarray(expected), 0, 0.0, 0.0, rtol=0, atol=0)
    actual = expected.copy(order="F")
    actual[29, 39] += 1
    error = abs(wide(actual) - expected).max()
    relative = error / np.sqrt((abs(wide(expected)) ** 2).sum())
    yield case(actual, expected, 1, error, relative)
    yield case(actual, expected, 0, error, relative, atol=1.5)
    yield case([3, 110], [4, 100], 1, 10.0, np.hypot(1, 10) / np.hypot(4, 100), rtol=0.2)
    yield case([1, np.nan], [1, np.nan], 1, np.nan, np.nan)
    yield case([np.inf, 3], [np.inf, 4], 1, 1.0, 0.25)
    yield case([5, 4], [np.inf, 4], 1, np.inf, np.inf, rtol=1)
    yield case([0, 0, 2], 0, 1, 2.0, np.inf)
    yield case([], [], 0, 0.0, 0.0)
    tiny = np.finfo(dtype).smallest_subnormal
    yield case([2 * tiny], [tiny], 1, float(tiny), 1.0, atol=0)
