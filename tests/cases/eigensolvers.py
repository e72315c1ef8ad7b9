"""eigsh and svds against dense LAPACK in double precision."""

from itertools import product

import numpy as np
from scipy import sparse

from cases import Case, cases, real_of, sample


def in_double(a):
    a = a.toarray() if sparse.issparse(a) else np.asarray(a)
    return a.astype(np.result_type(a.dtype, float))


def assert_pairs(a, values, expected, u, v, residuals, *, both_sides):
    """`expected` holds the 2-norm of `a` too, as its last."""
    *expected, norm = expected
    limit = max(8 * np.finfo(values.dtype).eps, 1e-12)
    a, values, u, v = map(in_double, (a, values, u, v))
    assert np.all(np.diff(values) >= 0)
    np.testing.assert_allclose(values, expected, rtol=0, atol=limit * norm)
    for q in (u, v):
        np.testing.assert_allclose(q.conj().T @ q, np.eye(len(values)), rtol=0, atol=limit)
    rests = [a @ v - u * values, *[a.conj().T @ u - v * values] * both_sides]
    true = np.linalg.norm(np.concatenate(rests) / (norm or 1), axis=0) * (norm or 1)
    assert true.max() <= limit * norm
    rounding = (4 + max(a.shape) ** 0.5) * np.finfo(float).eps  # of the products
    np.testing.assert_allclose(residuals, true, rtol=1e-3, atol=rounding * norm)


def check_eigsh(out, a, k, which="largest", spectrum=None):
    spectrum = np.linalg.eigvalsh(in_double(a)) if spectrum is None else np.sort(spectrum)
    values, vectors = out["values"], out["vectors"]
    expected = spectrum[:k] if which == "smallest" else spectrum[-k:]
    if which == "largest_magnitude":  # Of two that differ only in sign, either will do.
        expected = np.empty(k)
        expected[np.argsort(abs(values))] = np.sort(abs(spectrum))[-k:]
        expected = np.copysign(expected, values)
    expected = [*expected, abs(spectrum).max()]
    assert_pairs(a, values, expected, vectors, vectors, out["residuals"], both_sides=False)


def check_svds(out, a, k):
    s = np.linalg.svdvals(in_double(a))[::-1]
    assert out["s"].min() >= 0
    v = out["vh"].conj().T
    assert_pairs(a, out["s"], [*s[-k:], s[-1]], out["u"], v, out["residuals"], both_sides=True)


def thinned(rng, shape, dtype):
    return sample(rng, shape, dtype) * (rng.random(shape) < 0.3)


@cases("eigsh")
def eigsh(name, dtype, rng):
    def case(a, k, which):
        def check(out):
            assert (out["values"].dtype, out["vectors"].dtype) == (real_of(dtype), dtype)
            check_eigsh(out, a, k, which)

        return Case({"a": a, "k": k, "which": which}, check)

    whiches = ("largest", "smallest", "largest_magnitude")
    for ((n, k), form), which in product(
        zip(((1, 1), (5, 5), (90, 3)), (np.array, sparse.csr_array, sparse.csr_array), strict=True),
        whiches,
    ):
        half = thinned(rng, (n, n), dtype)
        yield case(form(half + half.conj().T), k, which)
    yield case(np.asfortranarray(half + half.conj().T), 2, "largest")


@cases("svds")
def svds(name, dtype, rng):
    def case(a, k):
        def check(out):
            assert (out["s"].dtype, out["u"].dtype) == (real_of(dtype), dtype)
            check_svds(out, a, k)

        return Case({"a": a, "k": k}, check)

    for shape, k in (((1, 1), 1), ((7, 3), 3), ((2, 9), 1), ((120, 80), 3), ((70, 110), 2)):
        a = thinned(rng, shape, dtype)
        yield case(sparse.csr_array(a), k)
        yield case(np.array(a, order="CF"[k % 2]), k)
