"""The iterative solvers, beside SciPy's and on systems that are hard or have no solution."""

import warnings
from itertools import product

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg
from scipy import sparse

from cases import sample
from cases.iterative import (
    PRECONDITIONERS,
    SQUARE_SOLVERS,
    assert_honest,
    norm,
    poisson,
    suited,
    tolerance,
)
from support import outside_data, until
from support.local import as_stored, call_op, poisoned, spec_of
from support.recorder import CpuRecorder
from teleflop import TeleflopWarning, errors
from teleflop.graph import Pipeline, make_plan
from teleflop.ops import CATALOGUE
from teleflop_worker.ops.context import Context
from teleflop_worker.runtime.kinds import upload

SOLVERS = (*SQUARE_SOLVERS, "lsmr")


def planned(name, **fields):
    arrays = {f"arr_{k}": as_stored(v) for k, v in fields.items() if hasattr(v, "shape")}
    op = CATALOGUE[name].parse(fields | {ref[4:]: ref for ref in arrays})
    return make_plan(Pipeline.of(op), {ref: spec_of(x) for ref, x in arrays.items()}).plan


@pytest.fixture
def solve(backend):
    """Gives the outputs and the codes of the warnings. A matrix stays on the device."""
    resident = {}

    def solve(name, a, b, progress=lambda fraction: None, **options):
        assert a.dtype == b.dtype, "as the executor casts them"
        context = Context(backend, progress)
        context.step_share = 1
        fields = planned(name, a=a, b=b, **options).nodes[0].options
        fields["a"] = resident.setdefault(id(a), (a, upload(context, as_stored(a))))[1]
        vectors = {"b": b, "x0": options.get("x0")}
        fields |= {key: backend.upload(x) for key, x in vectors.items() if x is not None}
        with poisoned(backend, 0xFF):
            made = call_op(context, name, **fields)
        out = {key: backend.download(value) for key, value in made.items()}
        assert_honest(out, a, b)
        return out | {"warnings": {each.code for each in context.finish()}}

    return solve


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("name", SOLVERS)
def test_after_some_passes_the_iterate_is_scipys(solve, rng, name):
    a = suited(name, rng, np.float64)
    b, passes = rng.standard_normal(a.shape[0]), 6
    if name == "lsmr":
        expected = scipy.sparse.linalg.lsmr(a, b, 0.5, 0, 0, maxiter=passes)[0]
    else:
        limits = {"restart": 3, "maxiter": 2} if name == "gmres" else {"maxiter": passes}
        expected = getattr(scipy.sparse.linalg, name)(a, b, rtol=1e-300, **limits)[0]
    options = {"gmres": {"restart": 3}, "lsmr": {"damp": 0.5}}.get(name, {})
    out = solve(name, a, b, rtol=0, maxiter=passes, **options)
    assert (out["iterations"], out["warnings"]) == (passes, {"not_converged"})
    assert norm(out["result"] - expected) < 1e-12 * norm(expected)


@pytest.mark.parametrize("name", SQUARE_SOLVERS)
def test_it_stops_at_the_first_pass_that_meets_the_tolerance(solve, rng, name):
    a = suited(name, rng, np.float64)
    b = rng.standard_normal(a.shape[0])
    for preconditioner in ("none", "jacobi"):
        options = {"rtol": 0, "atol": 1e-5 * float(norm(b)), "preconditioner": preconditioner}
        out = solve(name, a, b, **options)
        assert out["residual"] <= 1e-5 and not out["warnings"]
        short = solve(name, a, b, maxiter=int(out["iterations"]) - 1, **options)
        assert short["residual"] > 1e-5 and short["warnings"] == {"not_converged"}


@pytest.mark.parametrize("name", SQUARE_SOLVERS)
def test_preconditioners_take_fewer_passes(solve, rng, name):
    units = sparse.diags_array(rng.uniform(1, 8, 49))
    a, b = (units @ poisson(7) @ units).tocsr(), rng.standard_normal(49)
    none, jacobi, ilu0, ic0 = (
        solve(name, a, b, preconditioner=p)["iterations"] for p in PRECONDITIONERS
    )
    assert none > jacobi > ilu0 == ic0
    penalised = (a + sparse.diags_array(1e20 * (np.arange(49) < 7))).tocsr()
    assert not solve(name, penalised, b, preconditioner="jacobi")["warnings"]
    line = sparse.csr_array(sparse.triu(sparse.tril(a, 1), -1))  # Its factors are complete.
    assert solve(name, line, b, preconditioner="ilu0")["iterations"] == 1


@pytest.mark.parametrize("name", SOLVERS)
def test_exact_convergence_leaves_no_nan(solve, name):
    b = np.arange(49.0)
    out = solve(name, 4 * sparse.eye_array(49, format="csr"), np.eye(49)[3], rtol=0, maxiter=9)
    assert (out["residual"], out["iterations"], out["warnings"]) == (0, 1, set())
    out = solve(name, sparse.diags_array(1 + b % 3, format="csr"), b, rtol=1e-13)
    assert (out["iterations"], out["warnings"]) == (3, set())
    assert solve(name, np.array([[2.0]]), np.array([3.0]))["result"] == pytest.approx(1.5, 1e-15)
    assert not solve(name, np.diag([1.0, 3]), np.array([1, 1e-320]))["warnings"]
    assert solve(name, poisson(7), b, maxiter=0)["residual"] == 1
    if name != "lsmr":
        out = solve(name, poisson(7), poisson(7) @ b, x0=b, rtol=0)
        assert (out["iterations"], out["warnings"], out["result"].tolist()) == (0, set(), list(b))


@pytest.mark.parametrize("name", SOLVERS)
def test_a_tolerance_below_rounding_is_never_claimed(solve, rng, name):
    a, b = poisson(7, np.float32), sample(rng, 49, np.float32)
    out = solve(name, a, b, rtol=1e-12, maxiter=10**6)
    assert out["warnings"] == {"not_converged"}
    assert out["iterations"] < 1000 and 1e-9 < out["residual"] < 1e-6
    out = solve(name, a, b, rtol=0, maxiter=200)
    assert (out["iterations"], out["warnings"]) == (200, {"not_converged"})
    assert out["residual"] < 1e-6


@pytest.mark.parametrize("name", SQUARE_SOLVERS)
def test_it_goes_on_where_the_recurrence_has_drifted(solve, rng, name):
    a, b = poisson(7), rng.standard_normal(49)
    out = solve(name, a, b, x0=1e12 * rng.standard_normal(49), rtol=1e-13)
    assert out["residual"] <= 1e-13 and not out["warnings"]


@pytest.mark.parametrize(("name", "dtype"), list(product(SOLVERS, [np.float32, np.float64])))
def test_scale_changes_no_digit(solve, rng, name, dtype):
    a = suited(name, rng, dtype)
    b, large = sample(rng, a.shape[0], dtype), dtype(2) ** (np.finfo(dtype).maxexp * 3 // 4)
    options = {"rtol": 1e-4} | ({} if name == "lsmr" else {"preconditioner": "jacobi"})
    plain = solve(name, a, b, **options)
    for of_a, of_b in [(large, large), (1 / large, 1 / large), (large, 1), (1, large)]:
        out = solve(name, a * of_a, b * of_b, **options)
        assert not out["warnings"]
        np.testing.assert_array_equal(out["result"], plain["result"] * (of_b / of_a))
    out = solve(name, a * (1 / large), b * large, **options)  # SciPy's quotient is float64.
    assert out["warnings"] == {"breakdown", "not_converged"}


def test_an_indefinite_matrix_is_named_by_cg_and_solved_by_minres(solve, rng):
    a, b = (poisson(7) - 1.5 * sparse.eye_array(49)).tocsr(), rng.standard_normal(49)
    named = {"not_positive_definite", "not_converged"}
    assert solve("cg", a, b)["warnings"] == named
    signs = sparse.diags_array(np.resize([1.0, -1], 49), format="csr")
    assert solve("cg", signs, np.r_[np.ones(48), 0])["warnings"] == named
    assert solve("minres", signs, b, preconditioner="ilu0")["warnings"] == named
    assert not solve("minres", a, b)["warnings"]
    assert not solve("minres", signs, b, preconditioner="jacobi")["warnings"]
    for preconditioner in ("none", "jacobi"):
        assert not solve("cg", -poisson(7), b, preconditioner=preconditioner)["warnings"]


@pytest.mark.parametrize("name", SQUARE_SOLVERS)
def test_a_singular_system_is_solved_only_if_it_has_a_solution(solve, rng, name):
    a, b = poisson(7), rng.standard_normal(49)
    a = (a - sparse.diags_array(a.sum(axis=1))).tocsr()
    assert not solve(name, a, b - b.mean())["warnings"]
    out = solve(name, a, b)
    assert "not_converged" in out["warnings"] and out["residual"] <= 1
    if name in ("minres", "gmres"):
        assert out["residual"] == pytest.approx(abs(b.mean()) * 7 / norm(b), 1e-3)
    out = solve(name, sparse.csr_array((49, 49)), b)
    assert out["warnings"] == {
        "not_converged",
        "not_positive_definite" if name == "cg" else "breakdown",
    }


def test_a_matrix_that_does_not_suit_the_method_warns(solve, rng):
    shift, b = sparse.csr_array(np.roll(np.eye(49), 1, 0)), np.eye(49)[0]
    for name in ("cg", "minres"):
        assert (
            "not_converged" in solve(name, shift, rng.standard_normal(49), maxiter=99)["warnings"]
        )
    assert solve("bicgstab", shift, b)["warnings"] == {"breakdown", "not_converged"}
    assert "breakdown" in solve("bicgstab", shift - shift.T, rng.standard_normal(49))["warnings"]
    out = solve("gmres", shift, b)
    assert (out["iterations"], out["warnings"]) == (60, {"not_converged"})
    out = solve("gmres", shift, b, restart=1000)
    assert (out["iterations"], out["warnings"]) == (49, set())


def test_lsmr_ends_without_a_warning_at_a_close_fit(solve, rng):
    a = sample(rng, (49, 12), np.float32)
    b = a @ sample(rng, 12, np.float32) + sample(rng, 49, np.float32) / 1000
    out = solve("lsmr", a, b)
    assert not out["warnings"]
    assert norm(out["result"] - np.linalg.lstsq(a.astype(float), b)[0]) < 1e-5


def test_bad_values_are_named(solve):
    a, b = poisson(7), np.ones(49)
    holed = a.copy()
    holed[5, 5] = 0
    for matrix in (holed, holed.toarray()):
        with pytest.raises(errors.ZeroPivot, match="0 in row 5"):
            solve("gmres", matrix, b, preconditioner="jacobi")
    with pytest.raises(errors.ZeroPivot, match="ilu0 has met the pivot 0 in row 5"):
        solve("gmres", holed.toarray(), b, preconditioner="ilu0")
    with pytest.raises(errors.NotPositiveDefinite, match="pivot -4 in row 0"):
        solve("cg", -a, b, preconditioner="ic0")
    for field, bad in product(("a", "b", "x0"), (np.nan, np.inf)):
        fields = {"a": a.copy(), "b": b.copy(), "x0": b.copy()}
        (fields["a"].data if field == "a" else fields[field])[7] = bad
        with pytest.raises(errors.NotFinite, match=f"^{field}"):
            solve("cg", **fields)


@pytest.mark.parametrize(
    "wrong",
    [
        *({name: value} for name in ("rtol", "atol", "maxiter") for value in (-1, "NaN")),
        *({"maxiter": 10**9 + 1}, {"restart": 0}, {"restart": 1001}, {"preconditioner": "amg"}),
        *({"a": np.ones((49, 3))}, {"b": np.ones(3)}, {"b": poisson(7)}, {"x0": np.ones((49, 1))}),
    ],
)
def test_bad_requests_name_their_field(wrong):
    with pytest.raises(errors.TeleflopError) as raised:
        planned("gmres", **{"a": poisson(7), "b": np.ones(49)} | wrong)
    assert [raised.value.field] == list(wrong)


def test_a_long_solve_is_a_long_job_of_short_steps():
    estimate = planned("cg", a=poisson(64), b=np.ones(4096), rtol=0, maxiter=10**5).estimate
    assert estimate.longest < 1000 and estimate.total > 10**6


@pytest.mark.parametrize("name", SOLVERS)
def test_recorded_passes_give_the_same_bits_and_serve_again(solve, backend, monkeypatch, rng, name):
    recorder = backend.recorder or CpuRecorder(backend)
    a = suited(name, rng, np.float64)
    sides, rtol = sample(rng, (2, a.shape[0]), np.float64), tolerance(np.float64)
    monkeypatch.setattr(backend, "recorder", None)
    expected = [solve(name, a, b, rtol=rtol)["result"].tobytes() for b in sides]
    monkeypatch.setattr(backend, "recorder", recorder)
    recorder.kept.clear()
    assert [solve(name, a, b, rtol=rtol)["result"].tobytes() for b in sides] == expected
    assert len(recorder.kept) == 1 or name == "gmres"  # whose basis may lie elsewhere

    def another_job(fraction):
        fractions.append(fraction)
        if len(fractions) == 1:
            assert solve(name, a, sides[1], rtol=rtol)["result"].tobytes() == expected[1]

    fractions = []
    assert solve(name, a, sides[0], another_job, rtol=rtol)["result"].tobytes() == expected[0]
    assert fractions == sorted(fractions) and 0 < fractions[0] < fractions[-1] <= 1


@pytest.mark.parametrize("name", SQUARE_SOLVERS)
def test_progress_counts_the_stretch_that_meets_the_tolerance(solve, name):
    fractions = []
    solve(name, 4 * sparse.eye_array(49, format="csr"), np.ones(49), fractions.append)
    assert fractions == [1]


def test_published_matrices(solve):
    def read(name):
        return (
            sparse.csr_array(scipy.io.mmread(outside_data(f"mtx/{name}.mtx"), spmatrix=False)) * 1.0
        )

    for file in (
        "can24_pattern_symmetric_coordinate_24",
        "nist_ex1",
        "gear_integer_general_coordinate_100",
        "hilbert_real_symmetric_array_10",
        "matrix_coordinate_complex_hermitian",
    ):
        a = read(file)
        b = a @ np.linspace(1, 2, a.shape[1])
        for name in SOLVERS:
            out = solve(name, a, b, maxiter=15)
            assert ("not_converged" in out["warnings"]) == (out["residual"] > 1e-8), (file, name)
        assert not solve("gmres", a, b, restart=100)["warnings"], file
    a = read("bp___200")  # It is badly conditioned, and its diagonal is nearly all 0.
    assert not solve("lsmr", a, np.ones(822), damp=30)["warnings"]
    with pytest.raises(errors.ZeroPivot):
        solve("bicgstab", a, np.ones(822), preconditioner="ilu0")


def test_a_loop_of_implicit_steps(client, rng):
    a, start = poisson(7) + sparse.eye_array(49), rng.standard_normal(49)
    p = client.pipeline()
    with p.repeat(12, u=start, passes=0) as loop:
        step = p.cg(a=client.upload(a), b=loop.u, x0=loop.u, rtol=1e-12, preconditioner="ic0")
        loop.u, loop.passes = step.result, loop.passes + step.iterations
        residuals = loop.collect(step.residual)
    with warnings.catch_warnings(action="error", category=TeleflopWarning):
        u, passes, residuals = p.run(loop.u, loop.passes, residuals)
    expected = np.linalg.matrix_power(np.linalg.inv(a.toarray()), 12) @ start
    assert norm(u - expected) < 1e-9 * norm(expected)
    assert 12 < passes < 200 and residuals.max() <= 1e-12


def test_an_endless_solve_can_be_cancelled(client, rng):
    job = client.submit("cg", a=poisson(7), b=rng.standard_normal(49), rtol=0, maxiter=10**9)
    until(lambda: job.refresh().progress)
    job.cancel()
    with pytest.raises(errors.Cancelled):
        job.wait()
    assert client.cg(a=poisson(7), b=np.ones(49)).residual <= 1e-8
