"""A factorisation is right even where its library is not."""

import numpy as np
import pytest
import scipy.linalg

from support.local import run_locally
from teleflop.errors import FactorisationFailed, LibraryFailed, Overflow
from teleflop_worker.backends.interface import Flag, Part

ROUTINES = {"lu": "getrf", "cholesky": "potrf", "qr": "qr", "svd": "svd", "eigh": "eigh"}
ROUTINES |= {"inv": "getrf", "slogdet": "getrf"}


def wide(x):
    return x.astype(np.result_type(x.dtype, np.float64))


def skewness(q):
    return np.abs(wide(q).conj().T @ wide(q) - np.eye(q.shape[1])).max()


def errors(op, a, out):
    """How far the outputs are from their defining identities, in epsilons."""
    eps, size = np.finfo(a.dtype).eps, np.abs(a).max()
    a, out, bases = wide(a) / size, {name: wide(x) for name, x in out.items()}, []
    if op == "lu":
        made = (np.tril(out["lu"], -1) + np.eye(len(a))) @ (np.triu(out["lu"]) / size)
        for row, other in reversed(list(enumerate(out["pivots"].astype(int)))):
            made[[row, other]] = made[[other, row]]
    elif op == "cholesky":
        root = out["result"] / np.sqrt(float(size))
        made = root.conj().T @ root
    elif op == "inv":
        made = np.linalg.inv(out["result"] * size)
    elif op == "slogdet":
        return abs(out["logabsdet"] / (np.linalg.slogdet(a)[1] + len(a) * np.log(size)) - 1) / eps
    elif op == "qr":
        made, bases = out["q"] @ (out["r"] / size), [out["q"]]
    elif op == "svd":
        made, bases = out["u"] * (out["s"] / size) @ out["vh"], [out["u"], out["vh"].T]
    else:
        vectors = out["vectors"]
        made, bases = vectors * (out["values"] / size) @ vectors.conj().T, [vectors]
    return np.max([np.linalg.norm(made - a) / np.linalg.norm(a), *map(skewness, bases)]) / eps


def positive(n, dtype):
    x = np.random.default_rng(n).standard_normal((n, n, 2)).view(complex)[..., 0]
    x = x if np.dtype(dtype).kind == "c" else x.real
    return (x @ x.conj().T / n + np.eye(n)).astype(dtype)


@pytest.fixture
def spoil(backend, monkeypatch):
    """Makes the first calls of a routine give one wrong entry, and report success."""

    def spoil(routine, times, which=0):
        real, calls = getattr(backend.lapack, routine), []

        def wrong(*args, **options):
            result = real(*args, **options)
            calls.append(args[0].dtype)
            if len(calls) <= times:
                target = args[0] if routine in ("getrf", "potrf") else result[which]
                target[(-1,) * target.ndim] *= 1.25
            return result

        monkeypatch.setattr(backend.lapack, routine, wrong)
        return calls

    return spoil


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    ("op", "which"), [*((op, 0) for op in ROUTINES), ("qr", 1), ("eigh", 1), ("svd", 1), ("svd", 2)]
)
def test_one_wrong_entry_is_found_and_the_work_is_done_again(backend, spoil, op, which, dtype):
    a, calls = positive(60, dtype) * 3e5, spoil(ROUTINES[op], 1, which)
    assert errors(op, a, run_locally(backend, op, {"a": a})) < 100
    assert calls == [dtype, np.result_type(dtype, np.float64)]


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("op", ["svd", "eigh"])
def test_the_third_try_is_by_another_algorithm(backend, spoil, op, dtype):
    a, calls = positive(60, dtype), spoil(op, 2)
    assert errors(op, a, run_locally(backend, op, {"a": a})) < 600
    assert len(calls) == 3


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("shape", [(20, 20), (30, 4, 4)])
@pytest.mark.parametrize(
    ("op", "routine", "output"),
    [("svdvals", "svd", "result"), ("eigvalsh", "eigh", "result"), ("svd", "svd", "s")],
)
def test_a_wrong_value_is_found_without_vectors_and_in_a_stack(
    backend, spoil, op, routine, output, shape, times
):
    x = np.random.default_rng(6).standard_normal(shape, "f")
    scales = np.logspace(-30, 30, x.size // shape[-1] ** 2, dtype="f").reshape(*shape[:-2], 1)
    a, calls = (
        (x @ x.mT + 9 * np.eye(shape[-1], dtype="f")) * scales[..., None],
        spoil(routine, times),
    )
    values = np.sort(run_locally(backend, op, {"a": a})[output])
    np.testing.assert_allclose(values, np.linalg.eigvalsh(wide(a)), rtol=1e-6)
    assert len(calls) == times + 1


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize(("op", "which"), [("eig", 0), ("eig", 1), ("eigvals", 0)])
def test_a_wrong_eigenpair_of_a_general_matrix_is_found(backend, spoil, op, which, times):
    a = np.random.default_rng(7).standard_normal((70, 70), "f") + 9 * np.eye(70, dtype="f")
    calls, out = spoil("eig", times, which), run_locally(backend, op, {"a": a})
    values = out.get("values", out.get("result"))
    assert calls == ["float32", "float64"]
    assert np.abs(values[:, None] - np.linalg.eigvals(wide(a))).min(axis=0).max() < 1e-5
    if op == "eig":
        np.testing.assert_allclose(a @ wide(out["vectors"]), out["vectors"] * values, atol=1e-5)


def test_a_wrong_cholesky_factor_in_a_stack_is_found(backend, spoil):
    a, calls = (
        positive(4, "f") * np.logspace(-30, 30, 9, dtype="f")[:, None, None],
        spoil("potrf", 1),
    )
    factors = run_locally(backend, "cholesky", {"a": a})["result"]
    np.testing.assert_allclose(factors, np.linalg.cholesky(wide(a), upper=True), rtol=1e-6)
    assert len(calls) == 2


def test_eigenvectors_are_found_where_balancing_spoils_them(backend):
    a = np.array([[1, 1, 0, 0], [0, 2, 1, 0], [0, 0, 3, 1], [1e-32, 0, 0, 4]])  # Watkins, 2006
    for matrix in (a, np.eye(5, k=1), np.zeros((3, 3)), a * 1e300, a * 1e-310):
        out, size = run_locally(backend, "eig", {"a": matrix}), np.abs(matrix).max()
        rest = matrix @ out["vectors"] - out["vectors"] * out["values"]
        assert np.abs(rest).max() <= 1e-13 * size


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_matrix_of_a_stack_keeps_its_own_scale_in_qr(backend, dtype):
    info = np.finfo(dtype)
    scales = np.array([info.max / 16, 1, info.smallest_normal * 2**10, 3], info.dtype)
    a = positive(3, dtype) * scales[:, None, None]
    a[3, :, 0] *= info.smallest_normal / 64
    out = run_locally(backend, "qr", {"a": a})
    for index, each in enumerate(a):
        assert errors("qr", each, {name: x[index] for name, x in out.items()}) < 10


@pytest.mark.parametrize("op", [*ROUTINES, "lstsq"])
def test_factors_that_never_pass_fail_the_job_by_name(backend, spoil, op):
    spoil(ROUTINES.get(op, "qr"), 9)
    fields = {"a": positive(20, "float32")} | ({"b": np.ones(20, "f")} if op == "lstsq" else {})
    with pytest.raises(FactorisationFailed, match="relative error of"):
        run_locally(backend, op, fields)


def test_a_librarys_refusal_is_a_reason_to_try_another_way(backend, monkeypatch):
    def refuse(a, *, robust):
        if not robust:
            raise np.linalg.LinAlgError("did not converge")
        return eigh(a, robust=True)

    eigh, a = backend.lapack.eigh, positive(30, "float32")
    monkeypatch.setattr(backend.lapack, "eigh", refuse)
    assert errors("eigh", a, run_locally(backend, "eigh", {"a": a})) < 10
    with pytest.raises(LibraryFailed, match="did not converge"), backend.library_errors():
        refuse(a, robust=False)


@pytest.mark.parametrize("count", [3, 200])
def test_a_wrong_pivot_in_a_batch_is_found(backend, monkeypatch, count):
    def wrong(stack, pivots):
        info = getrf(stack, pivots)
        calls.append(pivots)
        if len(calls) == 1:
            pivots[1, 0] = pivots[1, 0] % 5 + 1
        return info

    getrf, calls = backend.lapack.getrf, []
    monkeypatch.setattr(backend.lapack, "getrf", wrong)
    a = (
        np.random.default_rng(1).standard_normal((count, 5, 5))
        * np.logspace(-99, 99, count)[:, None, None]
    )
    out = run_locally(backend, "lu", {"a": a})
    assert len(calls) == 2
    for index, each in enumerate(a):
        assert errors("lu", each, {name: x[index] for name, x in out.items()}) < 10


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("op", ["lu", "cholesky", "qr", "svd", "eigh"])
def test_sound_factors_pass_at_once(backend, spoil, monkeypatch, op, dtype):
    monkeypatch.setattr(backend.lapack, "polar_svd", None)  # It has tests of its own.
    calls, rng = spoil(ROUTINES[op], 0), np.random.default_rng(2)
    matrices = [positive(n, dtype) for n in (1, 2, 5, 300)] + [np.eye(7, dtype=dtype)]
    if op != "cholesky":
        matrices.append(rng.standard_normal((400, 400)).astype(dtype))
    if op in ("qr", "svd", "eigh"):
        matrices += [np.zeros((4, 4), dtype), scipy.linalg.hilbert(50).astype(dtype)]
    for a in matrices:
        run_locally(backend, op, {"a": a})
    assert len(calls) == len(matrices)


@pytest.mark.parametrize("seed", range(8))
def test_eigenvectors_of_a_graded_matrix_of_rank_one_are_orthogonal(backend, seed):
    rng = np.random.default_rng(seed)
    u = rng.standard_normal(600) * 10 ** rng.uniform(-7, -1, 600)
    u[rng.permutation(600)[:300] if seed % 2 else slice(300)] = 0
    a = np.outer(u, u).astype(np.float32)
    assert errors("eigh", a, run_locally(backend, "eigh", {"a": a})) < 100


@pytest.mark.parametrize("n", [40, 300])
@pytest.mark.parametrize("op", ["eigh", "svd"])
@pytest.mark.parametrize(("dtype", "least"), [("complex64", -26), ("complex128", -300)])
def test_graded_hermitian_matrices_are_factorised(backend, op, dtype, least, n):
    for grades in (
        np.logspace(0, least / 2, n),
        np.logspace(least / 2, 0, n),
        np.logspace(0, least, n),
    ):
        a = (grades[:, None] * positive(n, complex) * grades).astype(dtype)
        assert errors(op, a, run_locally(backend, op, {"a": a})) < 10 * n


@pytest.mark.parametrize("op", ["svd", "qr"])
@pytest.mark.parametrize("is_wide", [False, True])
def test_millions_of_rows_or_columns_are_factorised(backend, device, op, is_wide):
    a = np.random.default_rng(3).standard_normal((10**7 if device == "cuda" else 10**5, 4), "f")
    a = a.T if is_wide else a
    assert errors(op, a, run_locally(backend, op, {"a": a})) < 200


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("op", ["lu", "cholesky", "qr", "svd", "eigh"])
def test_entries_near_the_ends_of_the_range_are_factorised(backend, op, dtype):
    info, a = np.finfo(dtype), positive(30, dtype)
    for scale in (info.max / 16, info.smallest_normal * 2**10):
        assert errors(op, a * scale, run_locally(backend, op, {"a": a * scale})) < 100


@pytest.mark.parametrize("op", ["qr", "svd", "eigh"])
def test_factors_that_do_not_fit_the_dtype_are_refused(backend, op):
    with pytest.raises(Overflow, match="do not fit float32"):
        run_locally(backend, op, {"a": np.full((9, 9), 3e38, np.float32)})


def test_lstsq_keeps_the_rank_that_single_precision_can_tell(backend):
    a, coefficients = np.vander(np.linspace(0, 1, 5000), 6), np.array([6, -5, 4, -3, 2, -1])
    a, b = a.astype("f"), (a @ coefficients).astype("f")
    out = run_locally(backend, "lstsq", {"a": a, "b": b})
    assert out["rank"] == 6
    np.testing.assert_allclose(out["result"], np.linalg.lstsq(a, b)[0], rtol=2e-7)
    np.testing.assert_allclose(out["result"], coefficients, atol=1e-5)
    twice = np.c_[a, a[:, 0] / np.float32(3)]
    assert run_locally(backend, "lstsq", {"a": twice, "b": b})["rank"] == 6


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 3), (40_000, 2), (700, 900), (50, 6, 6), (2, 300, 300)]
)
def test_the_product_that_probes_are_made_by_is_right(backend, dtype, shape):
    def sample(*shape):
        values = rng.standard_normal((*shape, 2)).view(complex)[..., 0]
        return np.ascontiguousarray(values if dtype == "complex128" else values.real)

    rng = np.random.default_rng(5)
    a = sample(*shape).astype(dtype)
    turned = a.swapaxes(-1, -2)
    for trans, seen in ((Flag.NO_TRANS, a), (Flag.TRANS, turned), (Flag.CONJ_TRANS, turned.conj())):
        x = sample(*shape[:-2], seen.shape[-1], min(4, *shape[-2:]))
        cases = [(Part.WHOLE, seen, order) for order in "CF"[: 4 - a.ndim]]
        if shape[-1] == shape[-2]:
            lower = np.tril(seen, -1) + np.eye(shape[-1])
            cases += [(Part.UPPER, np.triu(seen), "C"), (Part.UNIT_LOWER, lower, "C")]
        for part, matrix, order in cases:
            operands = map(backend.upload, (a.copy(order), x))
            found = backend.download(backend.arrays.thin_product(*operands, trans=trans, part=part))
            np.testing.assert_allclose(found, wide(matrix) @ x, rtol=0, atol=1e-11)
