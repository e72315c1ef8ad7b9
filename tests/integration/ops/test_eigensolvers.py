"""eigsh and svds on the matrices that mislead the Lanczos process."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg
from scipy import sparse

from cases import sample
from cases.eigensolvers import check_eigsh, check_svds, in_double
from support import outside_data, until
from support.local import call_op
from support.recorder import CpuRecorder
from teleflop.arrays import Csr
from teleflop.errors import Cancelled, InvalidRequest, NotFinite, NotHermitian, Overflow
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.kinds import upload

WHICH = ["largest", "smallest", "largest_magnitude"]


def run(backend, name, a, k, progress=lambda fraction: None, **options):
    """The outputs, and the warnings."""
    context = Context(backend, progress)
    options = {"maxiter": 300} | ({"which": "largest"} if name == "eigsh" else {}) | options
    a = upload(context, Csr.of(a) if sparse.issparse(a) else a)
    out = call_op(context, name, a=a, k=k, **options)
    return {key: backend.download(x) for key, x in out.items()}, context.finish()


def eigsh(backend, a, k, which="largest", spectrum=None):
    out, warnings = run(backend, "eigsh", a, k, which=which)
    assert not warnings
    check_eigsh(out, a, k, which, spectrum)
    return out


def svds(backend, a, k):
    out, warnings = run(backend, "svds", a, k)
    assert not warnings
    check_svds(out, a, k)
    return out


def poisson(side, axes=2):
    """With its eigenvalues."""
    line = sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))
    own = 4 * np.sin(np.arange(1, side + 1) * np.pi / (2 * side + 2)) ** 2
    a, spectrum = line, own
    for _ in range(axes - 1):
        a, spectrum = sparse.kronsum(a, line), np.add.outer(spectrum, own).ravel()
    return sparse.csr_array(a), spectrum


def with_spectrum(values, dtype=float):
    q = np.linalg.qr(
        sample(np.random.default_rng(1), (len(values),) * 2, np.result_type(dtype, float))
    ).Q
    return (q * values @ q.conj().T).astype(dtype)


@pytest.mark.parametrize("which", ["largest", "smallest"])
@pytest.mark.parametrize(
    ("side", "axes", "k", "dtype"),
    [(30, 2, 6, "d"), (24, 2, 9, "f"), (9, 3, 17, "d"), (500, 1, 2, "d")],
)
def test_every_copy_in_a_poisson_matrix_is_found(backend, side, axes, k, dtype, which):
    a, spectrum = poisson(side, axes)
    eigsh(backend, a.astype(dtype), k, which, spectrum)


@pytest.mark.parametrize("k", [3, 8])
def test_copies_that_lie_close_to_the_rest_are_found(backend, k):
    values = np.r_[np.linspace(0, 1, 300), [1.001] * 6]
    eigsh(backend, sparse.diags_array(values), k, spectrum=values)
    svds(backend, sparse.diags_array(values.astype("f")), k)


def test_the_largest_magnitude_is_found_at_the_end_that_converges_later(backend):
    values = np.r_[np.linspace(-1.0001, 0, 900), 1]
    assert eigsh(backend, sparse.diags_array(values), 1, "largest_magnitude", values)["values"] < 0


@pytest.mark.parametrize("n", [2, 40, 100])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_an_invariant_subspace_does_not_end_the_search(backend, n, dtype):
    spike = np.zeros((n, n))
    spike[0, 0] = -3
    for a in (np.eye(n), np.zeros((n, n)), np.ones((n, n)), spike, np.diag(np.arange(n) % 3)):
        for form, which, k in zip(
            (np.array, sparse.csr_array, np.array), WHICH, (2, n // 8, n), strict=True
        ):
            eigsh(backend, form(a.astype(dtype)), k or 1, which)
        svds(backend, sparse.csr_array(a[1:].astype(dtype)), n // 8 or 1)


@pytest.mark.parametrize("n", range(1, 9))
def test_rounding_does_not_swallow_the_new_direction_of_a_tiny_matrix(backend, n):
    eigsh(backend, np.eye(n), n)
    svds(backend, np.eye(n), 1)


@pytest.mark.parametrize("k", [19, 20, 99])
def test_k_may_come_near_n(backend, k):
    a = with_spectrum(np.arange(100) // 2 - 30.0, "complex64")
    eigsh(backend, a, k, "largest_magnitude")
    svds(backend, np.c_[a, a], k)


def test_small_singular_values_are_not_lost_to_squaring(backend):
    s = np.r_[np.logspace(0, -12, 7), np.zeros(90)]
    out = svds(backend, with_spectrum(s), 9)
    np.testing.assert_allclose(out["s"], s[8::-1], rtol=0, atol=1e-15)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_scale_does_not_matter(backend, dtype):
    info, a = np.finfo(dtype), poisson(9)[0].astype(dtype)
    for name, output in (("eigsh", "values"), ("svds", "s")):
        expected = run(backend, name, a, 3)[0][output]
        for exponent in (info.maxexp - 4, info.minexp - 8):
            out, warnings = run(backend, name, a * info.dtype.type(2.0**exponent), 3)
            assert not warnings
            np.testing.assert_allclose(np.ldexp(out[output], -exponent), expected, 300 * info.eps)
        with pytest.raises(Overflow, match="do not fit"):
            run(backend, name, a * (info.max / 5), 1)


def test_published_matrices_agree_with_lapack(backend):
    for path in sorted(outside_data("mtx").glob("*.mtx")):
        try:
            a = sparse.csr_array(scipy.io.mmread(path))
        except ValueError:  # Some are for the reader's tests, and SciPy refuses them.
            continue
        a, k = a.astype(in_double(a).dtype), min(4, *a.shape)
        svds(backend, a, k)
        if a.shape[0] == a.shape[1]:
            eigsh(backend, a + a.conj().T, k, WHICH[a.nnz % 3])


def test_a_service_agrees_with_arpack(client):
    a = sparse.random_array((2000, 1500), density=0.003, rng=1, format="csr")
    expected = np.sort(scipy.sparse.linalg.svds(a, 4, return_singular_vectors=False, rng=1))
    np.testing.assert_allclose(client.svds(a=a, k=4).s, expected, rtol=1e-12)
    np.testing.assert_allclose(client.eigsh(a=a.T @ a, k=4).values, expected**2, rtol=1e-12)
    for k in (0, 1501):
        with pytest.raises(InvalidRequest, match="k"):
            client.svds(a=a, k=k)


@pytest.mark.parametrize("name", ["eigsh", "svds"])
def test_every_run_gives_the_same_bits_recorded_or_not(backend, monkeypatch, name):
    a, runs = poisson(20)[0], []
    for recorder in (backend.recorder or CpuRecorder(backend), None):
        monkeypatch.setattr(backend, "recorder", recorder)
        runs.append([x.tobytes() for x in run(backend, name, a, 3)[0].values()])
    assert runs[0] == runs[1]


@pytest.mark.parametrize("name", ["eigsh", "svds"])
def test_stopping_short_warns_and_gives_true_residuals(backend, name):
    a = poisson(900, 1)[0]
    out, [warning] = run(backend, name, a, 2, maxiter=2)
    assert warning.code == "not_converged"
    assert out["residuals"].min() > 1e-6
    if name == "eigsh":
        rest = a @ out["vectors"] - out["vectors"] * out["values"]
        np.testing.assert_allclose(out["residuals"], np.linalg.norm(rest, axis=0))


def test_small_residuals_are_not_convergence_while_copies_may_be_missing(backend):
    out, [warning] = run(backend, "eigsh", np.diag(np.r_[np.linspace(0, 1, 99), 9]), 1, maxiter=1)
    assert out["residuals"] < 1e-13
    assert "may be missing" in warning.detail


@pytest.mark.parametrize(("dtype", "error"), [("float64", 3e-11), ("float32", 5e-6)])
def test_slight_asymmetry_shows_in_the_residuals(backend, dtype, error):
    a = with_spectrum(np.linspace(-1, 1, 100))
    a += error * np.triu(np.random.default_rng(2).standard_normal(a.shape)) / 10
    assert [each.code for each in run(backend, "eigsh", a.astype(dtype), 3)[1]] == ["not_converged"]


def test_any_other_matrix_than_a_hermitian_one_is_refused(backend):
    a = poisson(12)[0]
    for wrong in (sparse.triu(a), a * 1j, a + sparse.coo_array(([1e-4], ([0], [9])), a.shape)):
        for form in (wrong, wrong.toarray()):
            with pytest.raises(NotHermitian, match="eig takes"):
                run(backend, "eigsh", form, 1)


@pytest.mark.parametrize("name", ["eigsh", "svds"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_nan_is_refused(backend, name, form):
    with pytest.raises(NotFinite):
        run(backend, name, form(np.diag([1, np.nan])), 1)


def test_a_long_search_shows_its_progress_and_can_be_cancelled(client):
    job = client.submit("eigsh", a=poisson(20_000, 1)[0], k=2)
    until(lambda: job.refresh().progress)
    job.cancel()
    with pytest.raises(Cancelled):
        job.wait()
    assert client.eigsh(a=np.eye(2), k=1).values == pytest.approx([1])


def test_progress_rises_and_can_cancel(backend):
    def cancel(fraction):
        fractions.append(fraction)
        if fraction > 0.6:
            raise InterruptedError

    fractions = []
    with pytest.raises(InterruptedError):
        run(backend, "eigsh", poisson(30)[0], 3, cancel)
    assert fractions == sorted(fractions)
    assert len(set(fractions)) > 3
