"""Solvers never give a wrong answer in silence."""

import re
from base64 import b64encode
from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg

from support import outside_data
from teleflop import TeleflopWarning
from teleflop.errors import InvalidRequest, NotFinite, NotPositiveDefinite, SingularMatrix

pytestmark = pytest.mark.filterwarnings("error::teleflop.TeleflopWarning")

SINGULAR = [[1, 2], [2, 4]]


@pytest.mark.parametrize("op", ["solve", "lu", "inv"])
def test_an_exactly_singular_matrix_fails(client, op):
    with pytest.raises(SingularMatrix, match="pivot 1 is exactly 0"):
        getattr(client, op)(a=SINGULAR, **{"b": [1, 1]} if op == "solve" else {})


@pytest.mark.parametrize("n", [2, 300])
def test_a_singular_item_of_a_batch_is_named(client, n):
    a = np.tile(np.eye(n), (2, 3, 1, 1))
    a[1, 2, -1] = 0
    with pytest.raises(SingularMatrix, match=r"a\[1, 2\] is singular"):
        client.solve(a=a, b=np.ones((2, 3, n)))


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("trsv", {"a": [[1, 2], [9, 0]], "x": [1, 1]}),
        ("tbsv", {"a": [[9, 2], [1, 0]], "x": [1, 1]}),
        ("tbsv", {"a": [[1, 0], [2, 9]], "x": [1, 1], "uplo": "lower"}),
        ("tpsv", {"a": [1, 2, 0, 4, 5, 6], "x": [1, 1, 1]}),
        ("tpsv", {"a": [1, 2, 3, 0, 5, 6], "x": [1, 1, 1], "uplo": "lower"}),
        ("trsm", {"a": [[1, 2], [9, 0]], "b": [[1], [1]]}),
        ("lu_solve", {"lu": [[1, 2], [9, 0]], "pivots": [0, 1], "b": [1, 1]}),
        ("cholesky_solve", {"factor": [[1, 2], [9, 0]], "b": [1, 1]}),
    ],
)
def test_a_zero_on_the_diagonal_fails_a_triangular_solve_and_not_the_next_job(client, op, fields):
    with pytest.raises(SingularMatrix, match="entry 1 of its diagonal"):
        getattr(client, op)(**fields)
    assert client.trsv(a=[[0, 2], [0, 0]], x=[1, 1], unit_diagonal=True).tolist() == [-1, 1]


@pytest.mark.parametrize("op", ["solve", "lu", "inv"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(
    "a", [scipy.linalg.hilbert(13), np.arange(1, 10).reshape(3, 3), scipy.linalg.hilbert(40)]
)
def test_a_numerically_singular_matrix_at_least_warns(api, op, dtype, a):
    fields = {
        "a": {
            "dtype": dtype,
            "shape": a.shape,
            "base64": b64encode(a.astype(dtype).tobytes()).decode(),
        }
    }
    job = api.submit(op, fields | ({"b": [1] * len(a)} if op == "solve" else {}), "wait=60")
    codes = [said["code"] for said in (*job["warnings"], job["error"]) if said]
    assert codes in (["ill_conditioned"], ["singular_matrix"])


def test_warnings_become_pythons_own(client):
    with pytest.warns(TeleflopWarning, match="rcond is 1e-20") as caught:
        client.cholesky(a=np.diag([1, 1e-20]))
    assert caught[0].message.code == "ill_conditioned"
    with pytest.warns(TeleflopWarning, match="no correct digit"):
        client.slogdet(a=scipy.linalg.hilbert(14))


def test_rcond_is_near_the_truth_on_hard_matrices(client):
    rng = np.random.default_rng(3)
    u, v = (np.linalg.qr(rng.standard_normal((200, 200)))[0] for _ in "uv")
    for a in (u * np.logspace(0, -10, 200) @ v, np.eye(30) - np.triu(np.ones((30, 30)), 1)):
        assert 0.999 <= client.lu(a=a).rcond * np.linalg.cond(a, 1) <= 3


def test_unstable_elimination_is_reported(client):
    """Wilkinson's matrix is well conditioned, but its last column doubles at every step."""
    a = np.eye(100) - np.tril(np.ones((100, 100)), -1)
    a[:, -1] = 1
    b = np.random.default_rng(1).standard_normal(100)
    with pytest.warns(TeleflopWarning) as caught:
        x, residual, _ = client.solve(a=a, b=b)
    assert "large_residual" in [warning.message.code for warning in caught]
    exact = np.abs(b - a @ x).sum() / (np.linalg.norm(a, 1) * np.abs(x).sum() + np.abs(b).sum())
    assert residual == pytest.approx(exact, rel=1e-6)


def test_an_indefinite_matrix_fails_cholesky(client):
    with pytest.raises(NotPositiveDefinite, match="leading 2 by 2"):
        client.cholesky(a=[[1, 2], [2, 1]])
    with pytest.raises(NotPositiveDefinite, match=r"a\[1, 0\] is not positive definite"):
        client.cholesky(a=[[[[1, 0], [0, 1]]], [[[1, 2], [2, 1]]]])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_or_infinity_is_a_clear_failure(client, bad):
    a, fine = [[1, bad], [0, 1]], [[1, 0], [0, 1]]
    ops = "lu inv slogdet cholesky qr svd svdvals eigh eigvalsh eig eigvals"
    jobs = [(op, {"a": a}) for op in ops.split()]
    for op, name in [
        ("solve", "a"),
        ("lstsq", "a"),
        ("lu_solve", "lu"),
        ("cholesky_solve", "factor"),
    ]:
        more = {"pivots": [0, 1]} if op == "lu_solve" else {}
        jobs += [(op, {name: a, "b": fine} | more), (op, {name: fine, "b": a} | more)]
    for op, fields in jobs:
        with pytest.raises(NotFinite, match=r"\[0, 1\] is NaN or infinite") as caught:
            getattr(client, op)(**fields)
        assert fields[caught.value.field] is a


def test_pivots_outside_the_matrix_are_refused(client):
    with pytest.raises(InvalidRequest, match="between 0 and 1"):
        client.lu_solve(lu=np.eye(2), pivots=[1, 2], b=[1, 1])


def test_stored_factors_serve_a_second_right_hand_side(client):
    a = np.random.default_rng(2).standard_normal((150, 150))
    gram, factors = a.T @ a + np.eye(150), client.submit("lu", a=a).wait().outputs
    factor = client.submit("cholesky", a=gram, uplo="lower").wait().outputs["result"]
    for x in (np.ones(150), np.arange(150.0)):
        found = client.lu_solve(lu=factors["lu"], pivots=factors["pivots"], b=a @ x)
        np.testing.assert_allclose(found, x, atol=1e-8)
        found = client.cholesky_solve(factor=factor, b=gram @ x, uplo="lower")
        np.testing.assert_allclose(found, x, atol=1e-8)


def test_a_large_batch_of_small_systems(client, device):
    count, rng = 1_000_000 if device == "cuda" else 50_000, np.random.default_rng(4)
    a, x = rng.uniform(-1, 1, (count, 4, 4)) + 5 * np.eye(4)[::-1], rng.standard_normal((count, 4))
    result, residual, rcond = client.solve(a=a, b=np.einsum("bij,bj->bi", a, x))
    assert np.abs(result - x).max() < 1e-13
    assert residual.max() < 1e-15
    np.testing.assert_allclose(rcond[::997], 1 / np.linalg.cond(a[::997], 1))


def test_a_large_stack_of_small_matrices_is_factorised_as_numpy_does(client, device):
    x = np.random.default_rng(5).standard_normal((70_000 if device == "cuda" else 5_000, 3, 3))
    a = x @ x.mT + np.eye(3)
    for found, expected in [
        (client.cholesky(a=a, uplo="lower"), np.linalg.cholesky(a)),
        *zip(client.qr(a=a), np.linalg.qr(a), strict=True),
        (client.svd(a=x).s, np.linalg.svdvals(x)),
        (client.svdvals(a=x), np.linalg.svdvals(x)),
        (client.eigh(a=a).values, np.linalg.eigvalsh(a)),
        (client.eigvalsh(a=a), np.linalg.eigvalsh(a)),
        (np.sort(client.eig(a=a).values), np.linalg.eigvalsh(a)),
    ]:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "digits"),
    [("Longley", 10), ("Filip", 7), ("Norris", 11), ("NoInt1", 14), ("Wampler1", 8)],
)
def test_lstsq_gives_nists_certified_coefficients(client, name, digits):
    text = outside_data(f"nist_strd/{name}.dat").read_text()
    certified = {int(k): float(v) for k, v in re.findall(r"^\s*B(\d+)\s+(\S+)", text, re.MULTILINE)}
    lines = text.rpartition("Data:")[2].splitlines()[1:]
    rows = [[Fraction(word) for word in line.split()] for line in lines if line.strip()]
    columns = [[1, *x] if len(x) > 1 else [x[0] ** k for k in certified] for _, *x in rows]
    out = client.lstsq(a=np.array(columns, float), b=[float(row[0]) for row in rows])
    assert out.rank == len(certified)
    np.testing.assert_allclose(out.result, list(certified.values()), rtol=10.0**-digits)
