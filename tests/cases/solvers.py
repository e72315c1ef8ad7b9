"""Each solver against the identity that defines it, evaluated in extended precision."""

from itertools import product

import numpy as np
import scipy.linalg

from cases import Case, cases, sample, wide
from cases.blas import SHAPES, SIZES, UPLO, in_triangle, structured


def assert_near(actual, expected, dtype, epsilons=64):
    assert actual.shape == np.shape(expected)
    error, size = (np.sqrt((abs(wide(x)) ** 2).sum()) for x in (wide(actual) - expected, expected))
    assert error <= epsilons * np.finfo(dtype).eps * size


def elimination_epsilons(a):
    """The error of elimination is bounded by a multiple of the order."""
    return 24 + a.shape[-1]


def conditioned(rng, shape, dtype, order):
    """Matrices with singular values from 1 to 4, and no structure that spares them pivoting."""
    u, v = (np.linalg.qr(sample(rng, shape, np.result_type(dtype, float)))[0] for _ in "uv")
    return np.array(u * np.linspace(1, 4, shape[-1]) @ v, dtype, order=order)


def squares(rng, dtype):
    shapes = [(n, n) for n in SIZES] + [(3, 4, 4), (2, 3, 20, 20), (0, 3, 3), (2, 0, 0), (1, 5, 5)]
    for shape, order in product(shapes, "CF"):
        yield conditioned(rng, shape, dtype, order)
    yield conditioned(rng, (2, 260, 260), dtype, "C")


def systems(rng, a, dtype):
    """Right-hand sides with their solutions: vectors, matrices and none at all."""
    for columns, order in (((), "C"), ((3,), "C"), ((2,), "F"), ((0,), "C")):
        x = sample(rng, (*a.shape[:-1], *columns), dtype)
        b = wide(a) @ wide(x) if columns else (wide(a) @ wide(x)[..., None])[..., 0]
        yield np.array(b, dtype, order=order), wide(x)


def check_rcond(rcond, a):
    """The estimate is never below the true value, and is seldom far above it."""
    exact = np.real(1 / np.linalg.cond(a.astype(complex), 1)) if a.size else np.ones(a.shape[:-2])
    assert rcond.shape == exact.shape
    assert np.all((0.999 * exact <= rcond) & (rcond <= 3 * exact))


@cases("solve")
def solve(name, dtype, rng):
    def case(a, b, x):
        def check(out):
            assert_near(out["result"], x, dtype, elimination_epsilons(a))
            assert np.all(out["residual"] <= 8 * np.finfo(dtype).eps)
            check_rcond(out["rcond"], a)

        return Case({"a": a, "b": b}, check)

    for a in squares(rng, dtype):
        yield from (case(a, b, x) for b, x in systems(rng, a, dtype))
    a = np.array([[[2, 0], [0, 4]], [[0, 1], [1, 0]]], dtype)
    yield case(a, np.array([[2, 8]], dtype), wide([[1, 2], [8, 2]]))
    yield case(np.array([[1e-20, 1], [1, 1]], dtype), np.array([1, 2], dtype), wide([1, 1]))


@cases("lu", "inv", "slogdet")
def of_square(name, dtype, rng):
    def case(a):
        n = a.shape[-1]

        def lu(out):
            check_rcond(out["rcond"], a)
            for index in np.ndindex(a.shape[:-2]):
                factors, rows = wide(out["lu"][index]), list(range(n))
                for row, other in enumerate(out["pivots"][index]):
                    rows[row], rows[other] = rows[other], rows[row]
                lower = np.tril(factors, -1) + np.eye(n)
                assert_near(lower @ np.triu(factors), wide(a[index][rows]), dtype)
                assert np.all(abs(lower) <= np.sqrt(2))  # The pivots were the largest.

        def inv(out):
            check_rcond(out["rcond"], a)
            assert_near(wide(a) @ out["result"], np.broadcast_to(np.eye(n), a.shape), dtype, 128)

        def slogdet(out):
            tolerance = 32 * max(n, 1) * np.finfo(dtype).eps
            size = np.log(np.linspace(1, 4, n)).sum()  # The singular values are known.
            np.testing.assert_allclose(
                out["logabsdet"], np.full(a.shape[:-2], size), atol=tolerance, rtol=0
            )
            phase = np.prod(np.sign(np.linalg.eigvals(a.astype(complex))), axis=-1)
            np.testing.assert_allclose(out["sign"], phase, rtol=0, atol=tolerance)

        return Case({"a": a}, {"lu": lu, "inv": inv, "slogdet": slogdet}[name])

    yield from map(case, squares(rng, dtype))
    if name == "slogdet":
        a = np.array([[[1, 2], [2, 4]], [[0, 1], [1, 0]]], dtype)
        yield Case({"a": a}, {"sign": [0, -1], "logabsdet": [-np.inf, 0]}, scale=1)


@cases("lu_solve")
def lu_solve(name, dtype, rng):
    for a in squares(rng, dtype):
        lu, pivots = np.empty_like(a), np.empty(a.shape[:-1], np.int32)
        for index in np.ndindex(a.shape[:-2]):
            lu[index], pivots[index] = scipy.linalg.lu_factor(a[index])
        for b, x in systems(rng, a, dtype):
            yield Case({"lu": lu, "pivots": pivots, "b": b}, x, elimination_epsilons(a))


@cases("cholesky", "cholesky_solve")
def cholesky(name, dtype, rng):
    for n, uplo, order in product(SIZES, UPLO, "CF"):
        factor, shown = structured(rng, "t", n, dtype, uplo)
        np.fill_diagonal(factor, factor.diagonal().real + 2)
        np.fill_diagonal(shown, factor.diagonal())
        a = factor.conj().T @ factor if uplo == "upper" else factor @ factor.conj().T
        if name == "cholesky":
            half = np.array(np.where(in_triangle(n, uplo), a, np.nan), dtype, order=order)
            yield Case({"a": half, "uplo": uplo}, factor)
            continue
        for b, x in systems(rng, a, dtype):
            yield Case({"factor": np.array(shown, order=order), "b": b, "uplo": uplo}, x, 16)


def assert_orthonormal(columns, dtype):
    assert_near(wide(columns).conj().T @ columns, np.eye(columns.shape[1]), dtype)


@cases("qr", "svd")
def orthogonal(name, dtype, rng):
    def case(a):
        def qr(out):
            assert_orthonormal(out["q"], dtype)
            assert not np.tril(out["r"], -1).any()
            assert_near(wide(out["q"]) @ out["r"], a, dtype)

        def svd(out):
            assert_orthonormal(out["u"], dtype)
            assert_orthonormal(out["vh"].conj().T, dtype)
            assert np.all(np.diff(out["s"], append=0) <= 0)
            assert_near(wide(out["u"]) * out["s"] @ out["vh"], a, dtype)

        return Case({"a": a}, qr if name == "qr" else svd)

    for shape, order in product((*SHAPES, (41, 70)), "CF"):
        yield case(sample(rng, shape, dtype, order))
    yield case(np.zeros((3, 2), dtype))


@cases("eigh")
def eigh(name, dtype, rng):
    def case(n, uplo, order):
        dense, a = structured(rng, "h", n, dtype, uplo)

        def check(out):
            assert_orthonormal(out["vectors"], dtype)
            assert np.all(np.diff(out["values"]) >= 0)
            assert_near(wide(out["vectors"]) * out["values"], dense @ out["vectors"], dtype)

        return Case({"a": np.array(a, order=order), "uplo": uplo}, check)

    return (case(*options) for options in product(SIZES, UPLO, "CF"))


@cases("lstsq")
def lstsq(name, dtype, rng):
    def case(a, b, x, rank, units=1, **options):
        def check(out):
            assert out["rank"] == rank
            assert_near((out["result"].T * units).T, (wide(x).T * units).T, dtype, 512)
            rest = np.sqrt((abs(wide(b) - wide(a) @ x) ** 2).sum(axis=0))
            np.testing.assert_allclose(
                out["residual_norm"], rest, rtol=0, atol=2000 * np.finfo(dtype).eps
            )

        return Case({"a": a, "b": b, **options}, check)

    for (m, n), columns, order in product(SHAPES, ((), (2,), (0,)), "CF"):
        a, b = sample(rng, (m, n), dtype, order), sample(rng, (m, *columns), dtype, order)
        yield case(a, b, np.linalg.pinv(a.astype(complex)) @ b, min(m, n))
    # Of rank 3 exactly, with columns of unlike sizes: the shortest solution is the pseudoinverse's.
    left, right = (np.rint(3 * sample(rng, shape, dtype)) for shape in ((12, 3), (3, 6)))
    a, b = (left @ right * 2.0 ** np.arange(6)).astype(dtype), sample(rng, 12, dtype)
    yield case(a, b, np.linalg.pinv(a.astype(complex), 1e-10) @ b, 3)
    yield case(np.zeros((12, 2), dtype), b, np.zeros(2), 0)
    # The units of the columns do not matter.
    a, units = sample(rng, (12, 3), dtype), 2.0 ** np.array([-60, 0, 60])
    x = np.linalg.pinv(a.astype(complex)) @ b
    yield case((a * units).astype(dtype), b, x / units, 3, units)
    nearly = np.array([[1, 1 + 2**-10], [1, 1 - 2**-10]], dtype)
    yield Case({"a": nearly, "b": [2, 2], "rcond": 0.01}, {"rank": 1})
