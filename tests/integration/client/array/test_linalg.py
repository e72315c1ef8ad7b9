"""`np.linalg` on Arrays equals NumPy's, in values, shapes, dtypes and refusals."""

from functools import partial

import numpy as np
import pytest
from numpy import linalg

import teleflop.array_api as xp
from support.beside_numpy import agree, refuse_alike, sample

DTYPES = ["int16", "float32", "float64", "complex64"]


def dominant(rng, shape, dtype):
    a = sample(rng, shape, dtype)
    a = a % 5 if a.dtype.kind == "i" else a
    return a + (np.eye(*shape[-2:]) * np.linspace(16, 28, shape[-1])).astype(dtype)


def rebuilt(a, uplo):
    """Eigenvectors are determined only up to their phases, and the gaps between their values."""
    values, vectors = linalg.eigh(a, uplo)
    return values, vectors * values[..., None, :] @ vectors.mT.conj(), vectors.mT.conj() @ vectors


def sorted_eigenvalues(a):
    found = linalg.eig(a)
    rest = a @ found.eigenvectors - found.eigenvectors * found.eigenvalues[..., None, :]
    return np.sort(abs(linalg.eigvals(a))), np.sum(found.eigenvalues**3, -1), rest + 30


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(4, 4), (2, 3, 3, 3), (0, 2, 2), (2, 0, 0)])
def test_functions_of_square_matrices_equal_numpys(client, shape, dtype):
    a = dominant(np.random.default_rng(1), shape, dtype)
    functions = [linalg.inv, linalg.det, linalg.slogdet, linalg.eigvalsh, sorted_eigenvalues]
    functions += [linalg.cholesky, partial(linalg.cholesky, upper=True), linalg.diagonal]
    functions += [partial(rebuilt, uplo=uplo) for uplo in "LU"]
    functions += [partial(linalg.matrix_power, n=n) for n in (-2, 0, 1, 5, 6)]
    if shape[-1]:
        functions += [partial(linalg.cond, p=p) for p in (None, -2, 1, "fro")]
    for function in functions:
        agree(client, function, a, note=function)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(4, 3), (3, 5), (2, 6, 2), (0, 2, 3)])
def test_functions_of_any_matrices_equal_numpys(client, shape, dtype):
    def product(a, full):
        u, s, vh = linalg.svd(a, full)
        k = s.shape[-1]
        return u[..., :k] * s[..., None, :] @ vh[..., :k, :], u.mT.conj() @ u, vh @ vh.mT.conj()

    a = dominant(np.random.default_rng(2), shape, dtype)
    functions = [partial(linalg.qr, mode=mode) for mode in ("reduced", "complete", "r")]
    functions += [partial(product, full=full) for full in (False, True)]
    functions += [linalg.svdvals, partial(linalg.svd, compute_uv=False), linalg.matrix_rank]
    functions += [
        linalg.pinv,
        lambda a: linalg.pinv(a * 1.0, rtol=None),
        partial(linalg.pinv, rcond=0.9),
    ]
    functions += [partial(linalg.matrix_rank, tol=20), partial(linalg.matrix_rank, rtol=0.9)]
    for function in functions:
        agree(client, function, a, note=function)


@pytest.mark.parametrize("dtype", DTYPES)
def test_systems_are_solved_as_numpy_solves_them(client, dtype):
    rng = np.random.default_rng(3)
    for batch, sides in [
        ((), (3,)),
        ((3,), (3,)),
        ((3,), (3, 3)),
        ((2, 1), (4, 3, 2)),
        ((), (2, 3, 0)),
    ]:
        agree(client, linalg.solve, dominant(rng, (*batch, 3, 3), dtype), sample(rng, sides, dtype))
    for shape, sides in [((6, 3), (6,)), ((6, 3), (6, 2)), ((3, 6), (3, 2)), ((0, 2), (0,))]:
        agree(client, linalg.lstsq, dominant(rng, shape, dtype), sample(rng, sides, "float32"))
    twice, b = np.tile(dominant(rng, (6, 2), dtype), 2), sample(rng, (6,), dtype)
    agree(client, linalg.lstsq, twice, b)
    a = dominant(rng, (6, 6), dtype)
    agree(client, linalg.tensorsolve, a.reshape(6, 2, 3), b)
    agree(client, partial(linalg.tensorsolve, axes=[0]), a.T.reshape(6, 2, 3), b.reshape(2, 3))
    agree(client, linalg.tensorinv, a.reshape(2, 3, 6))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex128"])
def test_norms_equal_numpys(client, dtype):
    x = sample(np.random.default_rng(4), (3, 4, 2), dtype)
    agree(
        client, lambda x: (linalg.norm(x), linalg.norm(x[0], 2), linalg.norm(x, keepdims=True)), x
    )
    for order in (None, 0, 1, 2, 3, 0.5, np.inf, -np.inf):
        agree(client, partial(linalg.norm, ord=order, axis=1), x, note=order)
        agree(client, partial(linalg.vector_norm, ord=order, axis=(2, 0), keepdims=True), x)
    for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
        agree(client, partial(linalg.norm, ord=order, axis=(2, 0), keepdims=True), x, note=order)
        agree(client, partial(linalg.matrix_norm, ord=order), x, note=order)


def test_the_standard_has_complex_eigenvalues_and_its_own_cutoff(client):
    a = client.asarray(np.diag([2, 1e-8]), "float32")
    values, vectors = xp.linalg.eig(a)
    assert values.dtype == vectors.dtype == xp.linalg.eigvals(a).dtype == np.complex64
    np.testing.assert_allclose(values.numpy(), [2, 1e-8])
    assert xp.linalg.pinv(a).tolist() == [[0.5, 0], [0, 0]]


def test_diagonals_equal_numpys(client):
    x = np.arange(24).reshape(2, 3, 4)
    for axes in ((0, 1), (2, 0), (-2, -1)):
        agree(client, lambda x, axes=axes: [x.diagonal(k, *axes) for k in range(-5, 6)], x)


def test_nan_in_one_matrix_leaves_the_rest_of_a_stack(client):
    a = dominant(np.random.default_rng(5), (3, 2, 2), "float64")
    b = a[0].copy()
    a[1], b[:, 1] = np.nan, np.nan
    with np.errstate(invalid="ignore"):
        for function in (linalg.inv, linalg.det, partial(linalg.qr, mode="r")):
            agree(client, function, a, note=function)
        agree(client, linalg.solve, a, b)


def test_a_singular_matrix_has_no_determinant_and_an_infinite_condition(client):
    a = np.array([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]], [[2, 0], [0, 1]]])
    agree(client, lambda a: (linalg.det(a), linalg.cond(a, 1), linalg.cond(a[1:])), a)


@pytest.mark.parametrize(
    "function",
    [
        linalg.inv,
        linalg.cholesky,
        lambda a: linalg.solve(a, a),
        lambda a: linalg.solve(a, [1, 2, 3]),
        lambda a: linalg.matrix_power(a, -1),
        lambda a: linalg.matrix_power(a, 0.5),
        lambda a: linalg.det(a[:1]),
        lambda a: linalg.eig(a * np.nan),
        lambda a: linalg.svd(a[0]),
        lambda a: linalg.eigh(a, "X"),
        lambda a: linalg.qr(a, "some"),
        lambda a: linalg.lstsq(a, a[:1]),
        lambda a: linalg.norm(a, 3),
        lambda a: linalg.norm(a[0], "fro"),
        lambda a: linalg.norm(a[None], 2),
    ],
)
def test_what_numpy_refuses_is_refused_on_its_line(client, function):
    refuse_alike(client, function, np.array([[1.0, 2], [2, 4]]))


def test_expm_runs_on_an_array(client):
    turn = xp.linalg.expm(client.asarray([[0, 1], [-1, 0]]))
    np.testing.assert_allclose(turn.numpy(), [[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]])


@pytest.mark.parametrize("name", ["eigs", "eigen", "Eig", "eigv", "eigenvalues", "eigvalss"])
def test_no_hint_leads_from_a_general_eigenproblem_to_a_hermitian_one(client, name):
    with pytest.raises(AttributeError, match=r"Did you mean 'eig(vals)?'"):
        getattr(client, name)
    with pytest.raises(AttributeError, match="Did you mean 'eigvalsh'"):
        _ = client.eigvalh
