"""Each function of expressions, in each dtype, means what NumPy's or SciPy's does."""

from fractions import Fraction
from itertools import product

import gmpy2
import numpy as np
import pytest
import scipy.special

from arrays.spelling import applied
from cases.arrays import values
from teleflop.errors import UnsupportedDtype
from teleflop.ops.arrays.functions import FUNCTIONS
from teleflop.ops.arrays.words import NUMBERS

FLOATING = """sqrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan arctan2 sinh cosh
    tanh rint angle erf ndtr ndtri"""
EXACT = """add subtract multiply divide floor_divide remainder negative positive sqrt absolute sign
    floor ceil rint real imag conj where minimum maximum clip"""
REFUSED = {
    "b": "negative positive subtract sign",
    "i": "",
    "u": "",
    "f": "invert bitwise_and bitwise_or",
    "c": """invert bitwise_and bitwise_or floor_divide remainder less less_equal greater
        greater_equal arctan2 erf ndtr ndtri floor ceil minimum maximum clip""",
}


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        small = [n for n in (-7, -2, -1, 0, 1, 2, 3, 7) if n >= limits.min]
        return np.array([limits.min, limits.max, *small], dtype)
    if dtype.kind == "c":  # On both sides of every branch cut.
        parts = [sign * size for size in (0.0, 1e-9, 0.5, 1, 3, 25) for sign in (1, -1)]
        return np.array([complex(*pair) for pair in product(parts, parts)], dtype)
    info = np.finfo(dtype)
    sizes = [0, 3 * info.smallest_subnormal, info.smallest_normal, 0.1, 0.5, 1, 2, 2.5, 5, info.max]
    sizes = np.array([*sizes, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


def arguments(dtype, arity):
    """Every combination of awkward values, and then some ordinary ones."""
    rng, awkward = np.random.default_rng(5), edges(dtype)
    grids = np.meshgrid(*[awkward[:: 5 if dtype.kind == "c" and arity > 1 else 1]] * arity)
    return [np.concatenate([grid.ravel(), values(rng, 200, dtype.name)]) for grid in grids]


def is_exact(name, dtype):
    return name in EXACT.split() and dtype.kind != "c"


def reference(name, args):
    """The values, from more precise arithmetic where they are rounded, and their dtype."""
    function = getattr(np, name, None) or getattr(scipy.special, name)
    if name in FLOATING.split() and args[0].dtype.kind not in "fc":
        args = [x.astype(float) for x in args]
    if name == "ndtr":
        with gmpy2.context(precision=128):
            tails = [float(gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2) for x in args[0].tolist()]
        return np.array(tails, args[0].dtype)
    if name in ("erf", "ndtri"):
        return function(args[0].astype(float)).astype(args[0].dtype)
    plain = function(*args)
    if plain.dtype.kind not in "fc" or is_exact(name, args[0].dtype):
        return plain
    wider = np.clongdouble if args[0].dtype.kind == "c" else np.longdouble
    return function(*(x.astype(wider) for x in args)).astype(plain.dtype)


@pytest.mark.parametrize("dtype", [dtype.numpy for dtype in NUMBERS], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_agrees_with_numpy(calculate, name, dtype):
    function = FUNCTIONS[name]
    args = arguments(dtype, function.arity)
    if name == "power" and dtype.kind == "i":
        args[1] = args[1] & np.iinfo(dtype).max  # NumPy has no negative powers.
    if name == "power" and dtype.kind == "c":
        args[1] = args[1] / 25  # Larger ones magnify the rounding of the logarithm.
    named = dict(zip("xyz", args, strict=False))
    if name in REFUSED[dtype.kind].split():
        with pytest.raises(UnsupportedDtype, match=f"does not take {dtype}"):
            calculate(applied(function), **named)
        return

    actual = calculate(applied(function), **named)
    with np.errstate(all="ignore"):
        expected = reference(name, args)
        assert actual.dtype == expected.dtype
        if expected.dtype.kind not in "fc" or is_exact(name, dtype):
            is_right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            if name not in ("minimum", "maximum", "clip"):  # which may give either zero
                is_right &= (np.signbit(actual) == np.signbit(expected)) | (expected != 0)
        else:
            info = np.finfo(expected.dtype)
            # NumPy's own complex log1p is only accurate next to 1.
            floor = 1 if name == "log1p" and dtype.kind == "c" else info.smallest_normal
            error = np.abs(actual - expected) / np.maximum(np.abs(expected), floor)
            is_right = (actual == expected) | (error / info.eps <= allowed_epsilons(name, args[0]))
            if dtype.kind == "c":
                is_right |= ~np.isfinite(actual) & ~np.isfinite(expected)
            else:
                is_right |= np.isnan(actual) & np.isnan(expected)
    wrong = np.flatnonzero(~is_right)[:4]
    assert not wrong.size, [x[wrong].tolist() for x in (*args, actual, expected)]


def allowed_epsilons(name, x):
    if name == "ndtr":  # SciPy's, which the CPU uses, loses x^2 of them far in the tail.
        return 8 + np.minimum(np.abs(x.astype(float)), 40) ** 2
    return 32 if name == "power" and x.dtype.kind == "c" else 8


def test_whole_powers_are_exact_where_they_can_be(calculate):
    pairs = [(b, e) for b in (-3, 0.5, 1.1, 4, 5, 10) for e in range(-22, 23)]
    pairs += [(2, e) for e in range(-1023, 1024)]
    bases, exponents = np.array(pairs).T
    actual = calculate("x ** y", x=bases, y=exponents)
    expected = np.array([float(Fraction(b) ** e) for b, e in pairs])
    fits = np.array([Fraction(b) ** e for b, e in pairs]) == expected
    assert (actual[fits] == expected[fits]).all()
    np.testing.assert_array_max_ulp(actual, expected, 1)
