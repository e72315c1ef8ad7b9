"""Each iterative solver against its true residual, which is evaluated in extended precision."""

import numpy as np
from scipy import sparse

from cases import Case, cases, sample, wide

SQUARE_SOLVERS = ("cg", "minres", "bicgstab", "gmres")
PRECONDITIONERS = ("none", "jacobi", "ilu0", "ic0")


def poisson(side, dtype=np.float64):
    line = sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))
    a = sparse.kronsum(line, line, "csr").astype(dtype)
    a.eliminate_zeros()
    return a


def suited(name, rng, dtype, side=7):
    """Poisson's pattern with an uneven diagonal. It is Hermitian only if the method needs that."""
    a = poisson(side, dtype)
    a.data += sample(rng, a.nnz, dtype) / 20
    a += sparse.diags_array(rng.uniform(0.5, 3, side * side))
    return ((a + a.T.conj()) / 2 if name in ("cg", "minres") else a).astype(dtype)


def norm(x):
    return np.sqrt((abs(wide(x)) ** 2).sum())


def true_residual(a, b, x):
    a = a.astype(wide(b).dtype)
    return float(norm(wide(b) - a @ wide(x)) / norm(b)) if b.any() else 0.0


def assert_honest(out, a, b):
    """Gives the residual, once the reported one is known to be it."""
    x, residual = out["result"], true_residual(a, b, out["result"])
    rounding = 8 * np.finfo(float).eps * (1 + float(norm(abs(a) @ abs(wide(x))) / (norm(b) or 1)))
    assert abs(float(out["residual"]) - residual) <= 1e-6 * residual + rounding
    assert np.isfinite(x).all()
    return residual


def tolerance(dtype):
    return 300 * float(np.finfo(dtype).eps)


@cases(*SQUARE_SOLVERS)
def square(name, dtype, rng):
    def case(a, b, passes=range(1, 60), **options):
        def check(out):
            assert assert_honest(out, a, b) <= tolerance(dtype)
            assert out["iterations"] in passes

        return Case({"a": a, "b": b, "rtol": tolerance(dtype), **options}, check)

    a = suited(name, rng, dtype)
    b, x0 = sample(rng, (2, a.shape[0]), dtype)
    for preconditioner in PRECONDITIONERS:
        yield case(a, b, preconditioner=preconditioner)
    yield case(a, b, x0=x0)
    yield case(a.toarray(), b, preconditioner="ilu0")
    yield case(a.toarray(order="F"), b, preconditioner="jacobi")
    yield case(a, 0 * b, [0], x0=x0)
    yield case(a[:0, :0], b[:0], [0], preconditioner="ilu0")


@cases("lsmr")
def lsmr(name, dtype, rng):
    def case(a, damp=0):
        b = sample(rng, a.shape[0], dtype)
        dense = a.toarray() if sparse.issparse(a) else a
        stacked = np.vstack([dense, damp * np.eye(a.shape[1])])
        x = np.linalg.pinv(stacked, 1e-6) @ np.r_[b, np.zeros(a.shape[1])]

        def check(out):
            assert_honest(out, a, b)
            assert norm(out["result"] - x) <= 30 * tolerance(dtype) * norm(x)

        return Case({"a": a, "b": b, "damp": damp, "rtol": tolerance(dtype)}, check)

    a = suited(name, rng, dtype)
    tall = a[:, :40]
    yield from map(case, (a, tall, tall.T.tocsr(), tall.toarray(), tall.toarray(order="F")))
    yield case(tall, 0.7)
    yield case(sparse.hstack([a[:, :20]] * 2, "csr"))
    yield from map(case, (sparse.csr_array(tall.shape, dtype=dtype), a[:0], a[:, :0]))
