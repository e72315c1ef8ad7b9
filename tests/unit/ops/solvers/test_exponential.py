"""The exponential of the matrices that mislead simpler methods."""

import numpy as np
import pytest
import scipy.linalg

from support.local import run_locally
from teleflop.errors import NotFinite, Overflow


def expm(backend, a):
    return run_locally(backend, "expm", {"a": np.asarray(a)})["result"]


@pytest.mark.parametrize("b", [1e3, 1e8, 1e17, 1e300])
def test_a_large_norm_does_not_lead_to_overscaling(backend, b):
    a, exact = np.array([[1, b], [0, -1]]), np.array([[np.e, b * np.sinh(1)], [0, 1 / np.e]])
    np.testing.assert_allclose(expm(backend, [a, a.T]), [exact, exact.T], rtol=1e-15)


@pytest.mark.parametrize("b", [1e3, 1e8])
def test_nor_does_it_where_the_matrix_is_not_triangular(backend, b):
    exact = [[np.cos(1), b * np.sin(1)], [-np.sin(1) / b, np.cos(1)]]
    np.testing.assert_allclose(expm(backend, [[0, b], [-1 / b, 0]]), exact, rtol=1e-15)


def test_the_hump_of_moler_and_van_loan_is_passed(backend):
    basis = np.array([[1, 3], [2, 4]])
    exact = basis * np.exp([-1, -17]) @ np.linalg.inv(basis)
    np.testing.assert_allclose(expm(backend, [[-49.0, 24], [-64, 31]]), exact, rtol=1e-13)


def test_a_stiff_decay_chain_keeps_its_slow_member(backend):
    a = np.array([[-1e-3, 0, 0], [1e-3, -1e15, 0], [0, 1e15, 0]])
    left = np.exp(-1e-3)
    np.testing.assert_allclose(expm(backend, a)[:, 0], [left, 1e-18 * left, 1 - left], rtol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_matrix_of_a_stack_has_its_own_scale(backend, dtype):
    a = np.random.default_rng(1).standard_normal((6, 6))
    stack = ((a - a.T) * np.array([0, 1e-30, 1e-3, 1, 200])[:, None, None]).astype(dtype)
    exact = scipy.linalg.expm(stack.astype(complex))
    np.testing.assert_allclose(expm(backend, stack), exact, rtol=max(np.finfo(dtype).eps, 1e-10))


def test_extreme_entries_give_what_fits(backend):
    assert not expm(backend, [[-1.7e308, 1e308], [1e300, -1.7e308]]).any()
    tiny = np.array([[0, 1e-42], [1e-43, 0]], "f")
    np.testing.assert_array_equal(expm(backend, tiny), np.eye(2) + tiny)
    assert expm(backend, np.array([[-100]], "f")) == np.float32(np.exp(-100.0))


@pytest.mark.parametrize(("dtype", "size"), [("float32", 45), ("complex128", 356), ("d", 1e308)])
def test_overflow_is_named_with_its_item(backend, dtype, size):
    with pytest.raises(Overflow, match=r"exponential of a\[1\] overflows"):
        expm(backend, np.array([np.eye(2), np.full((2, 2), size)], dtype))


def test_nan_is_refused(backend):
    with pytest.raises(NotFinite):
        expm(backend, [[0, np.nan], [0, 0]])
