"""Each function of expressions, in each dtype, means what NumPy's or SciPy's does."""

from fractions import Fraction
from itertools import product

import gmpy2
import numpy as np
import pytest
import scipy.special

from cases.arrays import values
from teleflop.errors import InvalidRequest, UnsupportedDtype
from teleflop.ops.arrays.functions import FUNCTIONS
from teleflop.ops.arrays.options import NUMBERS

SPECIAL = """erf ndtr ndtri erfc erfcx erfinv erfcinv gamma gammaln digamma expit logit xlogy
    log_ndtr i0 i1 j0 j1 y0 y1 """
REAL_ONLY = SPECIAL + "hypot copysign nextafter logaddexp cbrt ldexp complex "
BITS = "invert bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd "
FLOATING = (
    """sqrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan arctan2 sinh cosh
    tanh rint angle arcsinh arccosh arctanh exp2 """
    + REAL_ONLY
)
EXACT = """add subtract multiply divide floor_divide remainder negative positive sqrt absolute sign
    floor ceil rint real imag conj where minimum maximum clip trunc fmod fmin fmax copysign
    nextafter ldexp"""
WITH_ZEROS = "j0 j1 y0 y1 gammaln digamma logaddexp"
"""Next to their zeros, only the absolute error is small."""
REFUSED = {
    "b": "negative positive subtract sign gcd",
    "i": "",
    "u": "",
    "f": BITS,
    "c": BITS
    + REAL_ONLY
    + """floor_divide remainder less less_equal greater greater_equal arctan2
        floor ceil trunc minimum maximum fmin fmax clip fmod signbit""",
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


BY_MPC = {
    **{name: getattr(gmpy2, name) for name in ("sqrt", "exp", "log", "log10")},
    **{name: getattr(gmpy2, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": getattr(gmpy2, f"a{name}") for name in ("sin", "cos", "tan")},
    **{f"arc{name}": getattr(gmpy2, f"a{name}") for name in ("sinh", "tanh")},
    "log2": lambda z: gmpy2.log(z) / gmpy2.const_log2(),
    "log1p": lambda z: gmpy2.log(gmpy2.mpc(1 + z.real, z.imag)),
    "expm1": lambda z: gmpy2.exp(z) - 1,
}


def ndtr(x):
    return gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2


def erfcinv(y):
    """SciPy's halves its argument, which rounds a subnormal. Newton's method makes up for that."""
    x = gmpy2.mpfr(scipy.special.erfcinv(float(y)))
    for _ in range(8 * (0 < y < 1e-300)):
        x += (gmpy2.erfc(x) - y) * gmpy2.exp(x * x) * gmpy2.sqrt(gmpy2.const_pi()) / 2
    return x


BY_MPFR = {
    "ndtr": ndtr,
    "log_ndtr": lambda x: scipy.special.log_ndtr(float(x)) if x < 0 else gmpy2.log1p(-ndtr(-x)),
    "erfc": gmpy2.erfc,
    "erfcinv": erfcinv,
    "gammaln": lambda x: x if gmpy2.is_infinite(x) else gmpy2.lgamma(x)[0],
}


def by_mpc(name, z):
    with gmpy2.context(precision=400):
        return np.array([complex(BY_MPC[name](gmpy2.mpc(each))) for each in z.tolist()], z.dtype)


def reference(name, args):
    """The values, from more precise arithmetic where they are rounded, and their dtype."""
    if name == "ldexp":
        x = args[0] if args[0].dtype.kind == "f" else args[0].astype(float)
        return np.ldexp(x, np.array([max(-(10**6), min(n, 10**6)) for n in args[1].tolist()]))
    if name in FLOATING.split() and args[0].dtype.kind not in "fc":
        args = [x.astype(float) for x in args]
    if name == "complex":
        pairs = np.stack(args, -1).astype(np.result_type(args[0], np.float32))
        return pairs.view(np.result_type(pairs, np.complex64))[:, 0]
    function = getattr(scipy.special if name in SPECIAL.split() else np, name)
    if name in BY_MPFR:
        with gmpy2.context(precision=128):
            exact = [float(BY_MPFR[name](gmpy2.mpfr(x))) for x in args[0].tolist()]
        return np.array(exact, args[0].dtype)
    if name == "log1p" and args[0].dtype.kind == "c":  # NumPy's loses the digits of a small z.
        return by_mpc(name, args[0])
    if name in SPECIAL.split():
        return function(*(x.astype(float) for x in args)).astype(args[0].dtype)
    plain = function(*args)
    if name == "nextafter":  # C gives y. Before 2.5, NumPy gives x in float16.
        return np.where(args[0] == args[1], args[1], plain)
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
    if name == "ldexp" and dtype.kind in "fc":
        args[1] = np.resize(
            [0, 1, -1, 14, -25, 130, -150, 1030, -1075, 2**40, -(2**40)], len(args[0])
        )
    named = dict(zip("xyz", args, strict=False))
    if name in REFUSED[dtype.kind].split():
        with pytest.raises(UnsupportedDtype, match=f"does not take {dtype}"):
            calculate(function.template.format(*"xyz"), **named)
        return

    actual = calculate(function.template.format(*"xyz"), **named)
    with np.errstate(all="ignore"):
        expected = reference(name, args)
        assert actual.dtype == expected.dtype
        if expected.dtype.kind not in "fc" or is_exact(name, dtype):
            is_right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            if name not in (
                "minimum",
                "maximum",
                "fmin",
                "fmax",
                "clip",
            ):  # which may give either zero
                is_right &= (np.signbit(actual) == np.signbit(expected)) | (expected != 0)
        else:
            info = np.finfo(expected.dtype)
            least = 1 if name in WITH_ZEROS.split() else info.smallest_normal
            error = np.abs(actual - expected) / np.maximum(np.abs(expected), least)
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
    if name in ("erfc", "erfcx", "log_ndtr"):  # So do these, and exp(x) loses x of them.
        return 8 + np.minimum(np.abs(x.astype(float)), 40) ** 2
    if name in ("j0", "j1", "y0", "y1"):  # Past 8, CUDA promises 5e-12, and SciPy loses the phase.
        size = np.abs(x.astype(float))
        return np.where(size < 8, 16, 5e-12 / np.finfo(float).eps + np.sqrt(size))
    if name in ("gamma", "gammaln", "digamma", "i0", "i1") or (name, x.dtype.kind) == ("exp2", "c"):
        return 32
    return 32 if name == "power" and x.dtype.kind == "c" else 8


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", BY_MPC)
def test_a_complex_function_keeps_its_digits_next_to_0_and_1(calculate, name, dtype):
    turns = np.append(np.exp(1j * np.arange(1, 7)), [1, 1j])
    near = np.outer([1e-30, 1e-12, 1e-6, 1e-3, 0.1, 0.49, 0.51], turns).ravel()
    z = np.concatenate([near, near + 1, near - 1]).astype(dtype)
    z = z[(z != -1) & ((z != 1) | (name != "arctanh"))]
    actual, expected = calculate(f"{name}(z)", z=z), by_mpc(name, z)
    np.testing.assert_allclose(actual, expected, rtol=8 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", [*BY_MPC, "arccosh"])
def test_a_complex_function_has_the_special_values_of_c(calculate, name, dtype):
    """The array API standard repeats them. NumPy has them from the C library."""
    parts = [sign * size for size in (0.0, 0.5, 1, 2, np.inf, np.nan) for sign in (1, -1)]
    z = np.array([complex(*pair) for pair in product(parts, parts)], dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z)
        if name == "expm1":
            expected = np.where(np.isfinite(z), expected, np.exp(z) - 1)
    actual = calculate(f"{name}(z)", z=z)
    for part in (np.real, np.imag):
        # Where the argument has no direction, C leaves signs open.
        signed = ~np.isnan(z) & (np.isfinite(z) | name.startswith(("arc", "log", "sqrt")))
        ours, theirs = (np.where(signed, part(x), abs(part(x))) for x in (actual, expected))
        np.testing.assert_allclose(ours, theirs, rtol=8 * np.finfo(dtype).eps, atol=1e-7)
        assert (np.signbit(ours) == np.signbit(theirs))[theirs == 0].all()


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("left_shift(3, 70) - right_shift(-5, 1)", 3 * 2.0**70),
        ("left_shift(3, -1) + left_shift(0, 10 ** 30) + right_shift(-5, -1)", -1),
        ("fmod(-7, 4) + fmod(7.5, -2) + gcd(12, -18) + bitwise_xor(6, 3)", 9.5),
        ("ldexp(3, -1) + trunc(-2.5) + trunc(3) + fmin(1, 2)", 3.5),
        ("complex(1, -2) * signbit(-0.0) + isinf(3)", 1 - 2j),
        ("gamma(5) + xlogy(0, 0)", 24),
    ],
)
def test_functions_of_weak_numbers(calculate, expr, expected):
    np.testing.assert_allclose(calculate(expr), expected, rtol=1e-15)


def test_a_shift_of_weak_numbers_is_bounded(calculate):
    with pytest.raises(InvalidRequest, match="too large"):
        calculate("left_shift(1, 10 ** 15)")


def test_log1p_of_a_weak_complex_number_keeps_its_digits(calculate):
    expected = by_mpc("log1p", np.array([1e-12 + 1e-13j]))[0]
    np.testing.assert_allclose(calculate("log1p(1e-12 + 1e-13j)"), expected, rtol=1e-15)


def test_whole_powers_are_exact_where_they_can_be(calculate):
    pairs = [(b, e) for b in (-3, 0.5, 1.1, 4, 5, 10) for e in range(-22, 23)]
    pairs += [(2, e) for e in range(-1023, 1024)]
    bases, exponents = np.array(pairs).T
    actual = calculate("x ** y", x=bases, y=exponents)
    expected = np.array([float(Fraction(b) ** e) for b, e in pairs])
    fits = np.array([Fraction(b) ** e for b, e in pairs]) == expected
    assert (actual[fits] == expected[fits]).all()
    np.testing.assert_array_max_ulp(actual, expected, 1)
