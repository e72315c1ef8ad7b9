"""Each solver against the identity that defines it, evaluated in extended precision."""

from itertools import product

import numpy as np
import scipy.linalg

from cases import Case, cases, complex_of, real_of, sample, wide
from cases.blas import SHAPES, SIZES, UPLO, in_triangle, structured


def assert_near(actual, expected, dtype, epsilons=64):
    assert actual.shape == np.shape(expected)
    error, size = (np.sqrt((abs(wide(x)) ** 2).sum()) for x in (wide(actual) - expected, expected))
    assert error <= epsilons * np.finfo(dtype).eps * size


def adjoint(a):
    return wide(a).conj().mT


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


def broadcast_systems(rng, dtype):
    """Matrices that several right-hand sides share, and the reverse."""
    for batch, sides in [
        ((), (2, 3, 4, 2)),
        ((3,), (4,)),
        ((2, 3), (4, 2)),
        ((2, 1), (1, 3, 4, 2)),
        ((1, 3), (2, 3, 4)),
        ((3,), (2, 1, 4, 1)),
        ((1,), (0, 4, 2)),
    ]:
        a, b = conditioned(rng, (*batch, 4, 4), dtype, "C"), sample(rng, sides, dtype)
        are_vectors = len(sides) in (1, len(batch) + 1)
        inverse = wide(np.linalg.inv(a.astype(complex)))
        inverse += inverse @ (np.eye(4) - a @ inverse)
        yield a, b, (inverse @ b[..., None])[..., 0] if are_vectors else inverse @ b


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
    yield from (case(*system) for system in broadcast_systems(rng, dtype))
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
    for shape, uplo, order in product(square_stacks(), UPLO, "CF"):
        n = shape[-1]
        factor = np.triu(wide(sample(rng, shape, dtype)), 1) / (n + 1) + 2 * np.eye(n)
        a, factor = adjoint(factor) @ factor, factor if uplo == "upper" else adjoint(factor)
        shown = np.where(in_triangle(n, uplo), a if name == "cholesky" else factor, np.nan)
        shown = np.array(shown, dtype, order=order)
        if name == "cholesky":
            yield Case({"a": shown, "uplo": uplo}, factor)
            continue
        for b, x in systems(rng, a, dtype):
            yield Case({"factor": shown, "b": b, "uplo": uplo}, x, 16)


def square_stacks():
    """Either side of each size at which a GPU takes a stack another way."""
    return [(40, 3, 3), (2, 3, 20, 20), (2, 70, 70), (1, 5, 5), (3, 1, 1), (0, 3, 3), (2, 0, 0)]


def assert_orthonormal(columns, dtype):
    gram = adjoint(columns) @ columns
    assert_near(gram, np.broadcast_to(np.eye(columns.shape[-1]), gram.shape), dtype)


@cases("qr", "svd", "svdvals")
def orthogonal(name, dtype, rng):
    def case(a, is_full):
        (m, n), k = a.shape[-2:], min(a.shape[-2:])

        def qr(out):
            assert out["q"].shape[-1] == (m if is_full else k)
            assert_orthonormal(out["q"], dtype)
            assert not np.tril(out["r"], -1).any()
            assert_near(wide(out["q"]) @ out["r"], a, dtype)

        def svd(out):
            u, s, vh = out["u"], out["s"], out["vh"]
            assert (u.shape[-1], vh.shape[-2]) == ((m, n) if is_full else (k, k))
            assert_orthonormal(u, dtype)
            assert_orthonormal(adjoint(vh), dtype)
            assert np.all(np.diff(s, append=0) <= 0)
            assert_near(wide(u[..., :k]) * s[..., None, :] @ vh[..., :k, :], a, dtype)

        if name == "qr":
            return Case({"a": a, "mode": "complete" if is_full else "reduced"}, qr)
        return Case({"a": a, "full_matrices": is_full}, svd)

    def of_known_values(shape, order):
        (*batch, m, n), double = shape, np.result_type(dtype, float)
        s = np.sort(rng.uniform(0, 4, (*batch, min(m, n))))[..., ::-1]
        u, v = (np.linalg.qr(sample(rng, (*batch, side, min(m, n)), double)).Q for side in (m, n))
        a = np.array(u * s[..., None, :] @ v.mT, dtype, order=order)
        return Case({"a": a}, s, 32, dtype=real_of(dtype))

    stacks = [*square_stacks(), (9, 40, 3), (9, 2, 5), (5, 4, 3), (2, 50, 40), (2, 3, 0), (0, 2, 3)]
    for shape, order in product((*SHAPES, (41, 70), *stacks), "CF"):
        if name == "svdvals":
            yield of_known_values(shape, order)
        else:
            yield from (case(sample(rng, shape, dtype, order), full) for full in (False, True))
    deficient = np.array([np.zeros((3, 2)), np.ones((3, 2)), np.eye(3, 2), np.eye(3, 2, 1)], dtype)
    if name == "svdvals":
        yield Case({"a": deficient}, [[0, 0], [6**0.5, 0], [1, 1], [1, 0]], dtype=real_of(dtype))
    else:
        yield from (case(deficient[0], False), case(deficient, False), case(deficient, True))


@cases("eigh", "eigvalsh")
def eigh(name, dtype, rng):
    def case(shape, uplo, order):
        n, values = shape[-1], np.sort(rng.uniform(-4, 4, shape[:-1]))
        q = np.linalg.qr(sample(rng, shape, np.result_type(dtype, float))).Q
        dense = wide(q) * values[..., None, :] @ adjoint(q)
        a = np.where(in_triangle(n, uplo), dense, np.nan)
        if a.dtype.kind == "c":
            a += 7j * np.eye(n)  # which is not read
        fields = {"a": np.array(a, dtype, order=order), "uplo": uplo}

        def check(out):
            vectors = wide(out["vectors"])
            assert_orthonormal(vectors, dtype)
            assert_near(out["values"], values, dtype)
            assert_near(vectors * out["values"][..., None, :], dense @ vectors, dtype)

        return Case(fields, check if name == "eigh" else values, 64, dtype=real_of(dtype))

    shapes = [*((n, n) for n in SIZES), *square_stacks()]
    return (case(*options) for options in product(shapes, UPLO, "CF"))


@cases("eig", "eigvals")
def eig(name, dtype, rng):
    def case(shape, order):
        """Similar to a matrix of 2 by 2 rotations, whose eigenvalues are k + i and k - i."""
        n, pairs = shape[-1], np.arange(shape[-1] // 2)
        blocks, expected = np.diag(np.arange(n) // 2 + 1.0), np.arange(n) // 2 + 1 + 0j
        blocks[2 * pairs, 2 * pairs + 1], blocks[2 * pairs + 1, 2 * pairs] = 1, -1
        expected[: 2 * len(pairs)] += np.tile([-1j, 1j], len(pairs))
        basis = conditioned(rng, shape, np.result_type(dtype, float), "C")
        a = np.array(basis @ blocks @ np.linalg.inv(basis), dtype, order=order)

        def check(out):
            values = out["values" if name == "eig" else "result"]
            assert values.dtype == complex_of(dtype)
            ordered = np.take_along_axis(values, np.argsort(np.round(values)), -1)
            assert_near(ordered, np.broadcast_to(expected, shape[:-1]), dtype)
            if name == "eig":
                vectors = wide(out["vectors"])
                assert_near(np.linalg.norm(vectors, axis=-2), np.ones(shape[:-1]), dtype)
                assert_near(vectors * values[..., None, :], wide(a) @ vectors, dtype)

        return Case({"a": a}, check)

    shapes = [*((n, n) for n in SIZES), (71, 71), *square_stacks()]
    return (case(*options) for options in product(shapes, "CF"))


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


@cases("expm")
def expm(name, dtype, rng):
    def taylor(a):
        """In extended precision, of a / 64."""
        term = total = wide(np.broadcast_to(np.eye(a.shape[-1]), a.shape))
        for k in range(1, 16):
            term = term @ wide(a) / (64 * k)
            total = total + term
        return np.linalg.matrix_power(total, 64)

    shapes = [(0, 0), (1, 1), (2, 2), (17, 17), *(x for x in square_stacks() if x[-1] < 70)]
    for shape, size, order in product(shapes, (0.003, 0.1, 0.4, 1, 8), "CF"):
        a = sample(rng, shape, dtype, order) * (size / (shape[-1] + 1) ** 0.5)
        yield Case({"a": a}, taylor(a), 8 + 8 * size)
    full = 2 * sample(rng, (5, 5), dtype)
    mixed = np.array([0 * full, np.triu(full), full / 1000, np.tril(full), full])
    yield Case({"a": mixed}, taylor(mixed), 64)
