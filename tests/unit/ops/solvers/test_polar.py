"""The quick SVD is used only where it loses nothing."""

import numpy as np
import pytest
import scipy.linalg

from cases import sample
from support.local import run_locally
from teleflop.ops.solvers import LEAST_POLAR as N


@pytest.fixture
def drivers(backend, monkeypatch):
    """Those that are called. A CPU has no polar SVD, so there SciPy's parts make one."""

    def from_parts(a):
        unitary, positive = scipy.linalg.polar(a)
        s, v = np.linalg.eigh(positive)
        return unitary @ v[:, ::-1], abs(s[::-1]), v[:, ::-1].conj().T, 0.0

    def noted(name, routine):
        return lambda *args, **options: (calls.append(name), routine(*args, **options))[1]

    lapack, calls = backend.lapack, []
    monkeypatch.setattr(lapack, "polar_svd", noted("polar", lapack.polar_svd or from_parts))
    monkeypatch.setattr(lapack, "svd", noted("usual", lapack.svd))
    return calls


def singular_values(backend, a, **options):
    """Once the factors have been found to be those of `a`."""
    out, k = run_locally(backend, "svd", {"a": a, **options}), min(a.shape[-2:])
    u, s, vh = (out[name].astype(complex) for name in ("u", "s", "vh"))
    limit = 200 * np.finfo(a.dtype).eps
    assert abs(u[..., :k] * s[..., None, :] @ vh[..., :k, :] - a).max() <= limit * abs(s).max()
    for q in (u, vh.mT):
        assert abs(q.conj().mT @ q - np.eye(q.shape[-1])).max() <= limit
    assert np.all(np.diff(out["s"], append=0) <= 0)
    return out["s"]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("shape", [(N, N), (N + 9, N), (N, 2 * N), (2, N, N)])
def test_an_ordinary_matrix_needs_no_other_driver(backend, drivers, shape, dtype):
    a = sample(np.random.default_rng(1), shape, dtype) * 1e20
    s = singular_values(backend, a, full_matrices=dtype == "float32")
    np.testing.assert_allclose(s, np.linalg.svdvals(a.astype(complex)), rtol=1e-5)
    assert set(drivers) == {"polar"}


def test_double_precision_needs_no_other_driver_either(backend, drivers):
    a = np.random.default_rng(4).random((N, N))
    for each in (a, a / N + np.eye(N)):
        np.testing.assert_allclose(singular_values(backend, each), np.linalg.svdvals(each), 1e-10)
    assert drivers == ["polar", "polar"]


@pytest.mark.parametrize(("dtype", "least"), [("float32", -14), ("float64", -8)])
def test_a_graded_matrix_is_left_to_the_usual_driver(backend, drivers, dtype, least):
    grades = np.logspace(0, least, N)
    q = np.linalg.qr(np.random.default_rng(2).standard_normal((N, N))).Q
    singular_values(backend, (q * grades).astype(dtype))
    assert drivers == ["polar", "usual"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_values_of_a_matrix_of_low_rank_descend(backend, drivers, dtype):
    thin = np.random.default_rng(5).integers(-9, 10, (N, 9))
    s = singular_values(backend, (thin @ thin[::-1].T).astype(dtype))
    assert np.count_nonzero(s > 1e-6 * s[0]) == 9


def test_zeros_are_factorised(backend, drivers):
    assert not singular_values(backend, np.zeros((N, N), "f")).any()


def test_wrong_factors_lead_to_the_usual_driver(backend, drivers, monkeypatch):
    def wrong(a):
        u, *rest = right(a)
        u[-1, -1] += 0.01
        return u, *rest

    right = backend.lapack.polar_svd
    monkeypatch.setattr(backend.lapack, "polar_svd", wrong)
    singular_values(backend, sample(np.random.default_rng(3), (N, N), "f"))
    assert drivers == ["polar", "usual"]
