"""What each method of summing promises."""

from fractions import Fraction
from functools import reduce
from operator import add

import numpy as np
import pytest

from teleflop.errors import Overflow

REALS = ["float16", "float32", "float64"]
METHODS = ["fast", "sequential", "sorted", "exact"]


def nearest(values):
    """The exact sum, rounded to the dtype of the values by choosing between neighbours."""
    total, info = sum(map(Fraction, values.tolist()), Fraction()), np.finfo(values.dtype)
    top = Fraction(float(info.max))
    if abs(total) >= (top + 2**info.maxexp) / 2:
        return values.dtype.type(np.inf if total > 0 else -np.inf)
    with np.errstate(over="ignore"):
        guess = values.dtype.type(float(max(-top, min(total, top))))
        near = [guess, np.nextafter(guess, -info.max), np.nextafter(guess, info.max)]
    return min(near, key=lambda x: (abs(Fraction(float(x)) - total), x.tobytes()[0] & 1))


def any_finite(rng, shape, dtype):
    """Random bits, so that every exponent is as likely, subnormals too."""
    x = rng.integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8).view(dtype)[..., 0]
    return np.where(np.isfinite(x), x, 0)


@pytest.mark.parametrize("dtype", REALS)
def test_the_exact_sum_is_rounded_once_in_any_order(run, dtype):
    rng = np.random.default_rng(1)
    wild, normals = any_finite(rng, (3000,), dtype), rng.standard_normal(9000).astype(dtype)
    tiny = np.finfo(dtype).smallest_subnormal * rng.integers(-99, 99, 500).astype(dtype)
    for x in (normals, tiny, wild[:40], np.r_[wild, -wild, tiny], np.r_[wild, normals, -wild]):
        for _ in range(2):
            assert (
                run("sum", x=rng.permutation(x), method="exact").tobytes() == nearest(x).tobytes()
            )


@pytest.mark.parametrize("dtype", REALS)
def test_the_exact_sum_settles_ties_and_overflow_by_every_bit(run, dtype):
    info = np.finfo(dtype)
    tiny, half, big = info.smallest_subnormal, info.eps / 2, info.max
    gap = big - np.nextafter(big, 0)
    rows = [[1, half, 0], [1, half, tiny], [1, half, -tiny], [1 + info.eps, half, 0], [1, -1, 0]]
    rows += [[big, big, -big], [big, gap / 2, 0], [big, gap / 2, -tiny], [big, -big, tiny]]
    rows += [[2, -half, 0], [info.smallest_normal, -tiny, 0]]
    x = np.array(rows, dtype)
    x = np.r_[x, -x, any_finite(np.random.default_rng(2), (300, 3), dtype)]
    expected = np.array([nearest(row) for row in x])
    assert run("sum", x=x, axes=[1], method="exact").tobytes() == expected.tobytes()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("length", [3, 5000])
def test_infinities_and_nan_are_summed_as_ieee_says(run, method, length):
    x = np.ones((5, length))
    x[:, [0, -1]] = [[np.inf, np.inf], [1, -np.inf], [np.inf, -np.inf], [1, np.nan], [1, 1]]
    expected = [np.inf, -np.inf, np.nan, np.nan, length]
    np.testing.assert_array_equal(run("sum", x=x, axes=[1], method=method), expected)


def in_order(values):
    return reduce(add, values, values.dtype.type(0))


REFERENCES = {
    "sequential": in_order,
    "sorted": lambda x: in_order(np.array(sorted(x, key=lambda v: (abs(v), v < 0)), x.dtype)),
    "exact": nearest,
}


@pytest.mark.parametrize("method", REFERENCES)
@pytest.mark.parametrize("dtype", [*REALS, "complex64"])
@pytest.mark.parametrize("order", "CF")
def test_a_method_gives_its_own_bits_along_any_axes(run, method, dtype, order):
    rng = np.random.default_rng(3)
    for shape, axes in [
        ((), []),
        ((0, 2), [0]),
        ((2, 0), [0]),
        ((2500, 2), [0]),
        ((3, 4, 5), [0, 1, 2]),
        ((3, 40, 5), [1]),
        ((3, 4, 5), [0, 2]),
        ((3, 4, 5), [1, 2]),
    ]:
        parts = rng.standard_normal((2, *shape)).round(2)  # so that magnitudes tie
        x = np.array(
            parts[0] + 1j * parts[1] if dtype == "complex64" else parts[0], dtype, order=order
        )
        actual = run("sum", x=x, axes=axes, method=method)
        lines = np.moveaxis(x, axes, range(-len(axes), 0))
        for index in np.ndindex(actual.shape):
            line = np.ravel(lines[index])
            assert actual[index].real == REFERENCES[method](line.real)
            assert actual[index].imag == REFERENCES[method](line.imag)


def test_the_fast_sum_does_not_stall_where_a_running_one_does(run):
    x = np.full((5000, 2), 1, np.float16)
    assert run("sum", x=x, axes=[0]).tolist() == [5000, 5000]
    assert run("sum", x=x, axes=[0], method="sequential").tolist() == [2048, 2048]


def test_a_long_float64_sum_has_the_error_of_a_tree(run):
    x = np.full((2**19, 2), 0.1)
    np.testing.assert_allclose(run("sum", x=x, axes=[0]), 0.1 * 2**19, rtol=4e-15)


@pytest.mark.parametrize("name", ["sum", "cumsum"])
@pytest.mark.parametrize(
    "x", [np.int64([2**63 - 1, 1]), np.int64([-(2**63), -1]), np.full(2**15, 2**49, np.uint64)]
)
def test_an_integer_sum_never_wraps_in_silence(run, name, x):
    with pytest.raises(Overflow, match=f"does not fit {x.dtype}"):
        run(name, x=x)
    assert run(name, x=x[:-1]).ravel()[-1] == sum(x[:-1].tolist())


def test_only_the_result_of_an_integer_sum_must_fit(run):
    assert run("sum", x=np.int64([2**63 - 1] * 9 + [-(2**63)] * 9)) == -9


def test_a_long_inline_integer_is_not_rounded(run):
    assert run("sum", x=[2**60, -1]).item() == 2**60 - 1
    assert run("sum", x=[2**63, 1]).item() == 2**63 + 1


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("n", [3, 4, 7, 40_001])
def test_a_statistic_that_fits_its_dtype_does_not_overflow_on_the_way(run, dtype, n):
    info = np.finfo(dtype)
    unit, big = 1 + 1j if dtype.startswith("complex") else 1, float(info.max) * 0.6
    same = np.full(n, big * unit, dtype)
    np.testing.assert_allclose(run("mean", x=same) / 2, same[0] / 2, rtol=8 * info.eps)
    assert (run("var", x=same), run("std", x=same)) == (0, 0)
    for size in (big, float(info.smallest_normal)):
        apart = np.repeat(np.array([size * unit, -size * unit], dtype), n)
        np.testing.assert_allclose(run("std", x=apart), size * abs(unit), rtol=8 * info.eps)
        assert abs(complex(run("sum", x=apart))) <= n * float(info.eps) * size
    assert run("var", x=np.array([big, -big], dtype)) == np.inf
    running = run("cumsum", x=np.array([-big, big, big, big, -big, -big], dtype))
    assert running.real.tolist() == np.array([-big, 0, big, np.inf, big, 0], info.dtype).tolist()


def test_the_deviation_of_values_far_from_their_mean_fits(run):
    x = np.array([1.7e308, *[-1.7e308] * 99])
    assert run("std", x=x) == pytest.approx(np.std(x / 1e300) * 1e300, rel=1e-14)
    assert np.isnan(run("std", x=np.array([1, np.inf])))
    assert run("mean", x=np.array([1e308, 1e308, -np.inf])) == -np.inf


LARGE = [((200_001,), 0), ((700, 300), 0), ((300, 700), 1), ((70_001, 3), 1), ((2, 70_001, 2), 1)]


@pytest.mark.parametrize(("shape", "axis"), LARGE)
def test_lines_that_are_taken_in_parts_give_what_whole_ones_do(run, shape, axis):
    """The values are small integers, so that every order of adding them is exact."""
    x = np.random.default_rng(3).integers(-9, 10, shape).astype(np.float32)
    wide = x.astype(np.float64)
    references = {"sum": np.sum, "mean": np.mean, "norm": np.linalg.norm, "std": np.std}
    for name, reference in references.items():
        expected = reference(wide, axis=axis).astype(np.float32)
        np.testing.assert_array_max_ulp(run(name, x=x, axes=[axis]), expected, 1)
    assert np.array_equal(run("sum", x=x, axes=[axis], method="sequential"), wide.sum(axis))
    assert np.array_equal(run("cumsum", x=x, axis=axis), wide.cumsum(axis))
    assert np.array_equal(run("argmax", x=x, axis=axis), x.argmax(axis))
    signs = np.where(x < 0, -1, 1).astype(np.int8)
    assert np.array_equal(run("scan", x=signs, axis=axis, function="multiply"), signs.cumprod(axis))


def test_a_running_sum_comes_back_from_an_overflow_in_an_earlier_part(run):
    x, big = np.zeros(200_000), 2.0**1023
    x[[0, 1, 150_000]] = big, big, -big
    assert run("cumsum", x=x)[[0, 150_000, -1]].tolist() == [big] * 3
