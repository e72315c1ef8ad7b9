"""Each line of everyday.txt does to Arrays what it does to NumPy's, and downloads none."""

import warnings
from pathlib import Path

import gmpy2
import numpy as np
import pytest
from scipy import special

import teleflop

LINES = Path(__file__).with_name("everyday.txt").read_text().splitlines()
FIRST_REFUSED = LINES.index("# What NumPy refuses")
METHODS = """
    linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf closest_observation
    interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased
"""


def operands():
    rng = np.random.default_rng(16)
    (a, b, n), (v, w) = rng.standard_normal((3, 6, 4)), rng.standard_normal((2, 11))
    n[2] = n[0, 1] = n[4, 1:3] = np.nan
    k = np.array([3, 1, 4, 1, 5, 9, 2, 6, 0, 3, 7])
    return {
        "a": a,
        "b": b,
        "n": n,
        "p": abs(b) + 0.1,
        "t": rng.standard_normal((2, 3, 4)),
        "v": v,
        "w": w,
        "f": v.astype("float32"),
        "z": v + 1j * w,
        "m": w > 0,
        "k": k,
        "k8": k.astype("uint8"),
        "edge": np.array([np.nan, -np.inf, -2.5, -0.0, 0.0, 0.3, 1.0, np.inf]),
    }


def run(line, names):
    """Its value, if it is an expression, and what became of the operands."""
    try:
        code = compile(line, "everyday.txt", "eval")
    except SyntaxError:
        code = compile(line, "everyday.txt", "exec")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        scope = {"np": np, "special": special, "METHODS": METHODS.split(), **names}
        return [eval(code, scope), *names.values()]


def leaves(nest):
    if isinstance(nest, list | tuple):
        return [leaf for each in nest for leaf in leaves(each)]
    return [nest]


@pytest.mark.parametrize("line", [line for line in LINES[:FIRST_REFUSED] if line[0] != "#"])
def test_a_line_gives_what_numpy_gives(client, line):
    expected = leaves(run(line, operands()))
    with client.no_downloads():
        found = leaves(run(line, {name: client.asarray(x) for name, x in operands().items()}))
    teleflop.compute(*(x for x in found if isinstance(x, teleflop.Array)))
    for ours, theirs in zip(found, expected, strict=True):
        if not isinstance(theirs, np.ndarray | np.generic):
            assert ours == theirs
        elif theirs.dtype.kind in "fc":
            close = 256 * float(np.finfo(theirs.dtype).eps if theirs.itemsize > 2 else 4e-6)
            np.testing.assert_allclose(ours.numpy(), theirs, close, close, strict=True)
        else:
            np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize("line", LINES[FIRST_REFUSED + 1 :])
def test_a_line_is_refused_as_numpy_refuses_it(client, line):
    with pytest.raises((ValueError, TypeError, IndexError, ZeroDivisionError)) as theirs:
        run(line, operands())
    with pytest.raises(theirs.type) as ours:
        run(line, {name: client.asarray(x) for name, x in operands().items()})
    assert "does not run" not in str(ours.value)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_long_convolution_is_numpys(client, mode):
    x, kernel = np.split(np.random.default_rng(1).standard_normal(50_000), [40_000])
    found = np.convolve(client.asarray(x), kernel, mode).numpy()
    np.testing.assert_allclose(found, np.convolve(x, kernel, mode), rtol=0, atol=1e-10)


def test_a_long_convolution_of_integers_is_exact(client):
    x, kernel = np.split(np.random.default_rng(1).integers(-100, 100, 12_000, "int8"), [8_000])
    x = np.tile(x, 2)
    assert np.array_equal(np.convolve(client.asarray(x), kernel).numpy(), np.convolve(x, kernel))


def test_betaln_keeps_its_digits_where_the_logarithms_cancel(client):
    large = [101.0, 1e3, 1e5, 1e9]
    with gmpy2.context(precision=200):
        exact = [
            float(gmpy2.lngamma(2.5) + gmpy2.lngamma(a) - gmpy2.lngamma(a + 2.5)) for a in large
        ]
    np.testing.assert_allclose(special.betaln(client.asarray(large), 2.5).numpy(), exact, 1e-14)


def test_nothing_is_written_into_a_numpy_array(client):
    with pytest.raises(TypeError, match="cannot be written into a NumPy array"):
        np.add.at(np.zeros(3), client.asarray([0, 1]), 1)


def test_what_would_be_lost_in_silence_is_refused(client):
    counts = client.asarray([3, 4])
    with pytest.raises(TypeError, match="fractions"):
        np.multiply.at(counts, [0], 1.5)
    with pytest.raises(TypeError, match="Cannot cast"):
        np.clip(counts, 0.5, 3.5, out=counts)
    with pytest.raises(TypeError, match="no mask"):
        counts + np.ma.masked_array([1, 2], [False, True])
    with pytest.raises(AttributeError, match="Use reshape"):
        client.asarray(np.ones((2, 3))).T.shape = 6
