"""Conjugate gradients on the five-point Poisson matrix in float64, beside CuPy and SciPy.

Times are the client's wall time. In the first table the operands are on the card and the answer
stays there, as CuPy's does. CuPy runs its own cg, which the targets refer to, and a loop of fused
kernels that never tests for convergence. SciPy's runs come last, once each and side by side.
Every answer is checked.

Run: python benchmarks/sparse.py [--quick] [--small]
"""

import argparse
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from harness import Table, device_ms, median_ms, service, wall_ms
from teleflop import Client, TeleflopWarning

PASSES, RTOL, RUNS = 500, 1e-8, 5
TARGETS = {256: 4, 1024: 2, 3072: 1.2}
"""Times as fast as CuPy's cg, by the side of the grid."""


class Timed(NamedTuple):
    ms: float
    x: Any


def poisson(side: int) -> tuple[Any, Any]:
    """The matrix, and a right-hand side."""
    n = side * side
    along = np.where(np.arange(1, n) % side, -1.0, 0)
    a = scipy.sparse.diags_array(
        [-1, along, 4, along, -1], offsets=[-side, -1, 0, 1, side], shape=(n, n), format="csr"
    )
    a.eliminate_zeros()
    return a, np.random.default_rng(side).standard_normal(n)


def on_teleflop(gpu: Client, a: Any, b: Any) -> tuple[Timed, float, float]:
    """The passes, the device's part of their time, and their time with the answer downloaded."""
    stored, jobs = {"a": gpu.upload(a), "b": gpu.upload(b)}, []
    fields = stored | {"rtol": 0, "maxiter": PASSES}
    with warnings.catch_warnings(action="ignore", category=TeleflopWarning):  # not_converged
        ms = median_ms(lambda: jobs.append(gpu.submit("cg", **fields, keep="device").wait()), RUNS)
        downloaded = median_ms(lambda: gpu.cg(**fields), 1)
    assert jobs[-1].outputs["iterations"].numpy() == PASSES
    x = jobs[-1].outputs["result"].numpy()
    for each in (*jobs, *stored.values()):
        each.delete()
    return Timed(ms, x), jobs[-1].timings["compute_ms"], downloaded


def on_cupy(a: Any, b: Any) -> list[Timed]:
    import cupy
    import cupyx.scipy.sparse.linalg

    a, b = cupyx.scipy.sparse.csr_matrix(scipy.sparse.csr_matrix(a)), cupy.asarray(b)
    descend = cupy.ElementwiseKernel("T q, T rho, T pq", "T r", "r -= rho / pq * q")
    turn = cupy.ElementwiseKernel(
        "T r, T rho, T pq, T next", "T x, T p", "x += rho / pq * p; p = r + next / rho * p"
    )

    def own() -> Any:
        return cupyx.scipy.sparse.linalg.cg(a, b, rtol=0, maxiter=PASSES)[0]

    def fused() -> Any:
        x, r, p, rho = cupy.zeros_like(b), b.copy(), b.copy(), cupy.cublas.dot(b, b)
        for _ in range(PASSES):
            pq = cupy.cublas.dot(p, q := a @ p)
            descend(q, rho, pq, r)
            turn(r, rho, pq, rho := cupy.cublas.dot(r, r), x, p)
        return x

    return [Timed(median_ms(each, 1, device_ms), each().get()) for each in (own, fused)]


def on_scipy(side: int, task: str) -> Timed:
    (a, b), answers = poisson(side), []
    tasks = {
        "passes": lambda: scipy.sparse.linalg.cg(a, b, rtol=0, maxiter=PASSES)[0],
        "cg": lambda: scipy.sparse.linalg.cg(a, b, rtol=RTOL)[0],
        "spsolve": lambda: scipy.sparse.linalg.spsolve(a, b),
    }
    return Timed(wall_ms(lambda: answers.append(tasks[task]())), answers[0])


def from_the_client(gpu: Client, a: Any, b: Any) -> Timed:
    answers = []
    ms = median_ms(lambda: answers.append(gpu.cg(a=a, b=b, rtol=RTOL).result), 3)
    return Timed(ms, answers[-1])


def agree(x: Any, y: Any) -> bool:
    return bool(np.linalg.norm(x - y) <= 1e-6 * np.linalg.norm(y))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="without SciPy on the largest grid")
    parser.add_argument("--small", action="store_true", help="small grids, which need no GPU")
    arguments = parser.parse_args()
    sides = [64, 96, 128] if arguments.small else list(TARGETS)
    ours, cupys, middle = {}, {}, sides[1]
    with service(device="auto" if arguments.small else "cuda", gateways=1) as gpu:
        for side in sides:
            a, b = poisson(side)
            ours[side], cupys[side] = (
                on_teleflop(gpu, a, b),
                [] if arguments.small else on_cupy(a, b),
            )
        a, b = poisson(middle)
        whole = {"Teleflop's cg, with upload and download": from_the_client(gpu, a, b)}

    tasks = [(side, "passes") for side in sides[: -1 if arguments.quick else None]]
    tasks += [(middle, "cg"), (middle, "spsolve")]
    threads = {"OPENBLAS_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // len(tasks)))}
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, threads), ProcessPoolExecutor(len(tasks), spawn) as pool:
        scipys = dict(zip(tasks, pool.map(on_scipy, *zip(*tasks, strict=True)), strict=True))

    passes = Table(
        *(f"{PASSES} passes", "Teleflop, ms", "On the device", "With download"),
        *("CuPy's cg", "Ratio", "CuPy, fused", "Ratio", "SciPy", "Target"),
    )
    for side, (timed, *more) in ours.items():
        theirs, target = scipys.get((side, "passes")), TARGETS.get(side, 0)
        cells = [x for each in cupys[side] for x in (each.ms, each.ms / timed.ms)] or [0.0] * 4
        is_right = all(agree(timed.x, each.x) for each in (*cupys[side], theirs) if each)
        row = timed.ms, *more, *cells, theirs.ms if theirs else ""
        verdict = f"{target}x" if is_right else "NOT equal"
        passes.row(f"{side}²", *row, verdict, holds=is_right and cells[1] >= target)
    print()
    solves = Table(f"{middle}² to {RTOL}", "ms", "Residual")
    whole |= {f"SciPy's {task}": scipys[middle, task] for task in ("cg", "spsolve")}
    for name, (ms, x) in whole.items():
        residual = np.linalg.norm(b - a @ x) / np.linalg.norm(b)
        solves.row(name, ms, residual, holds=residual <= RTOL)
    return passes.all_held and solves.all_held


if __name__ == "__main__":
    sys.exit(not main())
