"""The factorisations at 4096², in one process: what their checks cost, and the SVD beside CuPy's.

Run: python benchmarks/factorisations.py [checks] [svd]
"""

import math
import operator
import statistics
import sys
from functools import partial
from unittest import mock

import cupy

from harness import Table, device_ms, median_ms
from teleflop.ops import CATALOGUE
from teleflop_worker.backends.cuda.backend import CudaBackend
from teleflop_worker.ops import IMPLEMENTATIONS
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.solvers import (
    eigenvalues,
    factorisations,
    lu_factors,
    positive_definite,
    verification,
)

N = 4096
RUNS = {"lu": 15, "cholesky": 15, "qr": 3, "eigh": 2, "svd": 1}
MODULES = {"lu": lu_factors, "cholesky": positive_definite, "eigh": eigenvalues}


def timed(checks: list[float], backend, a, factorise, measure, **options):
    """As `verified`, and notes the time of each check, from an idle card to its verdict."""

    def timed_measure(*args):
        errors = []
        checks.append(device_ms(lambda: errors.append(measure(*args))))
        return errors[0]

    return verification.verified(backend, a, factorise, timed_measure, **options)


def cost_of_checks(backend) -> bool:
    """On a matrix that passes them."""
    table = Table("Op, 4096²", "With its check, ms", "The check, ms", "Share (at most 5%)")
    for dtype in ("float32", "float64"):
        general = cupy.random.default_rng(1).standard_normal((N, N), dtype)
        positive = general @ general.T / N + cupy.eye(N, dtype=dtype)
        for op, runs in RUNS.items():
            is_hermitian = op in ("cholesky", "eigh")
            fields = {"a": positive, "uplo": "upper"} if is_hermitian else {"a": general}
            checks: list[float] = []
            first = backend if CATALOGUE[op].pure else Context(backend)
            work = partial(IMPLEMENTATIONS[op], first, **fields)
            module = MODULES.get(op, factorisations)
            with mock.patch.object(module, "verified", partial(timed, checks)):
                times = [device_ms(work) for _ in range(runs + 1)]
            whole, check = statistics.median(times[1:]), statistics.median(checks[1:])
            share, passed_at_once = check / (whole - check), len(checks) == len(times)
            holds = share <= 0.05 and passed_at_once
            table.row(f"{op}, {dtype}", whole, check, f"{share:.1%}", holds=holds)
    return table.all_held


def svd_errors(a, exact, u, s, vh) -> list[float]:
    """The residual, the worst entry of QᵀQ - I, and the worst relative error of a value."""
    a, u, s, vh = (x.astype(float) for x in (a, u, s, vh))
    residual = cupy.linalg.norm(u * s @ vh - a) / cupy.linalg.norm(a)
    skew = max(abs(q.T @ q - cupy.eye(N)).max() for q in (u, vh.T))
    return [float(x) for x in (residual, skew, abs(s / exact - 1).max())]


def svd_beside_cupy(backend) -> bool:
    """Ours must take half the time, and have no larger error of any kind."""
    a = cupy.random.default_rng(1).standard_normal((N, N), "float32")
    exact = cupy.linalg.svd(a.astype(float), compute_uv=False)
    works = {
        "CuPy": lambda: cupy.linalg.svd(a, full_matrices=False),
        "Teleflop": lambda: factorisations.svd(backend, a=a).values(),
    }
    table = Table("SVD, 4096² float32", "ms", "Residual", "Orthogonality", "Singular values")
    limits = [math.inf] * 4
    for name, work in works.items():
        errors = svd_errors(a, exact, *work())
        figures = [median_ms(work, 3, device_ms), *errors]
        table.row(name, *figures, holds=all(map(operator.le, figures, limits)))
        limits = [figures[0] / 2, *errors]
    return table.all_held


PARTS = {"checks": cost_of_checks, "svd": svd_beside_cupy}


def main() -> int:
    parts, backend = [PARTS[name] for name in sys.argv[1:] or PARTS], CudaBackend()
    held = [part(backend) for part in parts]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
