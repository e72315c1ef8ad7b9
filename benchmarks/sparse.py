"""Conjugate gradients on the five-point Poisson matrix in float64, beside CuPy and SciPy.

Times are the client's wall time. In the first table the operands are on the card and the answer
stays there, as CuPy's does. CuPy runs its own cg, which the targets refer to, and a loop of fused
kernels that never tests for convergence. Every finished answer is checked.

SciPy runs once for each figure, in processes side by side with two threads each, while the service
starts and the kernels compile. Nothing else is timed until they have ended. Every pass costs SciPy
the same, so --quick stops its cg after 90 seconds, and scales the median pass to all of them.
Such a figure is marked with ≈.

Run: python benchmarks/sparse.py [--quick] [--small]
"""

import argparse
import contextlib
import math
import multiprocessing
import os
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from harness import Table, device_ms, median_ms, service, wall_ms
from teleflop import Client, TeleflopWarning

PASSES, RTOL, RUNS = 500, 1e-8, 5
QUICK_SECONDS, SCIPY_THREADS = 90, 2
TARGETS = {256: 4, 1024: 2, 3072: 1.2}
"""Times as fast as CuPy's cg, by the side of the grid."""


class Timed(NamedTuple):
    ms: float
    x: Any
    """None if the solve was stopped, and then `ms` is the time of one pass."""

    def cell(self, passes: int) -> str | float:
        return f"≈ {float(f'{self.ms * passes:.2g}'):,.0f}" if self.x is None else self.ms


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

    def timed(solve: Callable[[], Any]) -> Timed:
        x = solve().get()  # which warms up, too
        return Timed(device_ms(solve), x)

    return [timed(own), timed(fused)]


def on_scipy(side: int, task: str, seconds: float) -> Timed:
    (a, b), ends = poisson(side), []

    def after_a_pass(x: Any) -> None:
        ends.append(time.perf_counter())
        if ends[-1] - ends[0] > seconds:
            raise TimeoutError

    cg = partial(scipy.sparse.linalg.cg, a, b, callback=after_a_pass)
    tasks = {
        "passes": lambda: cg(rtol=0, maxiter=PASSES)[0],
        "cg": lambda: cg(rtol=RTOL)[0],
        "spsolve": lambda: scipy.sparse.linalg.spsolve(a, b),
    }
    answers = []
    with contextlib.suppress(TimeoutError):
        return Timed(wall_ms(lambda: answers.append(tasks[task]())), answers[0])
    return Timed(1000 * float(np.median(np.diff(ends))), None)


def from_the_client(gpu: Client, a: Any, b: Any) -> tuple[Timed, int]:
    """With the passes that it takes."""
    answers = []
    ms = median_ms(lambda: answers.append(gpu.cg(a=a, b=b, rtol=RTOL)), 3)
    return Timed(ms, answers[-1].result), int(answers[-1].iterations)


def agree(x: Any, y: Any) -> bool:
    return bool(np.linalg.norm(x - y) <= 1e-6 * np.linalg.norm(y))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="scale SciPy's cg from its first seconds"
    )
    parser.add_argument("--small", action="store_true", help="small grids, which need no GPU")
    arguments = parser.parse_args()
    sides = [64, 96, 128] if arguments.small else list(TARGETS)
    middle, seconds = sides[1], QUICK_SECONDS if arguments.quick else math.inf
    tasks = [(middle, "spsolve"), (middle, "cg"), *((side, "passes") for side in sides)]
    with ProcessPoolExecutor(len(tasks), multiprocessing.get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS=str(SCIPY_THREADS)):
            running = {task: pool.submit(on_scipy, *task, seconds) for task in tasks}
        with service(device="auto" if arguments.small else "cuda", gateways=1) as gpu:
            peers = (lambda a, b: []) if arguments.small else on_cupy
            systems = {side: poisson(side) for side in sides}
            peers(*systems[sides[0]])  # These two compile the kernels.
            on_teleflop(gpu, *systems[sides[0]])
            scipys = {task: each.result() for task, each in running.items()}
            pool.shutdown()

            ours, cupys = {}, {}
            for side, system in systems.items():
                ours[side], cupys[side] = on_teleflop(gpu, *system), peers(*system)
            a, b = systems[middle]
            solved, count = from_the_client(gpu, a, b)

    passes = Table(
        *(f"{PASSES} passes", "Teleflop, ms", "On the device", "With download"),
        *("CuPy's cg", "Ratio", "CuPy, fused", "Ratio", "SciPy", "Target"),
    )
    for side, (timed, *more) in ours.items():
        theirs, target = scipys[side, "passes"], TARGETS.get(side, 0)
        cells = [x for each in cupys[side] for x in (each.ms, each.ms / timed.ms)] or [0.0] * 4
        is_right = all(
            agree(timed.x, each.x) for each in (*cupys[side], theirs) if each.x is not None
        )
        row = timed.ms, *more, *cells, theirs.cell(PASSES)
        verdict = f"{target}x" if is_right else "NOT equal"
        passes.row(f"{side}²", *row, verdict, holds=is_right and cells[1] >= target)
    print()
    solves = Table(f"{middle}² to {RTOL}, in {count} passes", "ms", "Residual")
    whole = {"Teleflop's cg, with upload and download": solved}
    whole |= {f"SciPy's {task}": scipys[middle, task] for task in ("cg", "spsolve")}
    for name, timed in whole.items():
        residual = "" if timed.x is None else np.linalg.norm(b - a @ timed.x) / np.linalg.norm(b)
        solves.row(name, timed.cell(count), residual, holds=not residual or residual <= RTOL)
    return passes.all_held and solves.all_held


if __name__ == "__main__":
    sys.exit(not main())
