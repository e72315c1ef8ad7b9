"""Loops as pipelines, beside `jax.jit` with `fori_loop`, or beside GMP. Every answer is checked.

Times are the client's wall time, from writing the pipeline to having the answer, with the operands
already on the card. JAX runs each loop as it is and unrolled, and the faster one counts.

Run: python benchmarks/loops.py [ROW ...] [--small]
"""

import argparse
import contextlib
import math
import os
import statistics
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import gmpy2
import numpy as np

from harness import Table, median_ms, service, wall_ms
from teleflop import Client, TeleflopWarning, graph
from teleflop.settings import cache_dir
from workloads import WORKLOADS, OnJax, Workload

RUNS, UNROLL, TIMEOUT = 3, 4, 30
FIRST_RUN_MS, TENFOLD_STEPS = 2000, 12


class Target(NamedTuple):
    least_ratio: float = 0
    most_ms: float = math.inf

    def __str__(self) -> str:
        if self.least_ratio:
            return f"{self.least_ratio}x"
        return f"{self.most_ms} ms" if self.most_ms < math.inf else ""


TARGETS = {
    "heat512": Target(2),
    "heat4096": Target(1.4),
    "power": Target(1),
    "bodies": Target(1),
    "logistic": Target(most_ms=134),
    "cg": Target(most_ms=108),
    "lucas": Target(2),
}


@contextlib.contextmanager
def empty_kernel_cache() -> Iterator[None]:
    """For processes that start meanwhile. The rest of the cache, such as Valkey, is still there."""
    with tempfile.TemporaryDirectory() as folder:
        for entry in cache_dir().glob("*"):
            if entry.name != "kernels":
                Path(folder, entry.name).symlink_to(entry)
        folders = {"TELEFLOP_CACHE_DIR": folder, "CUPY_CACHE_DIR": f"{folder}/cupy"}
        with mock.patch.dict(os.environ, folders):
            yield


def timed(work: Callable[[], Any], runs: int = RUNS) -> tuple[list[float], Any]:
    """The times of a first run and of `runs` more, and the last answer."""
    answers: list[Any] = []
    return [wall_ms(lambda: answers.append(work())) for _ in range(runs + 1)], answers[-1]


def on_teleflop(gpu: Client, workload: Workload) -> tuple[list[float], float, Any]:
    """The wall times, the device's time and the answer."""
    stored = [gpu.upload(each) for each in workload.operands]
    for each in stored:
        if each.shape:
            gpu.slice(x=each, axis=0, stop=1)  # which brings it onto the card

    def remote(how: str = "run") -> Any:
        p = gpu.pipeline()
        return getattr(p, how)(workload.written(p, stored), timeout=TIMEOUT)

    with warnings.catch_warnings(action="ignore", category=TeleflopWarning):  # not_converged
        times, answer = timed(remote)
        device_ms = remote("submit").wait().timings["compute_ms"]
    for each in stored:
        each.delete()
    return times, device_ms, answer


def on_jax(workload: Workload, *, small: bool) -> tuple[list[float], Any]:
    """The medians of the loop as it is and unrolled, and the answer."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    assert small or jax.default_backend() == "gpu", "JAX sees no GPU."
    jax.config.update("jax_enable_x64", workload.operands[0].dtype == np.float64)
    jax.config.update("jax_default_matmul_precision", "highest")  # not TF32
    operands, medians = jax.block_until_ready(jax.device_put(workload.operands)), []
    for unroll in (1, UNROLL):
        compiled = jax.jit(partial(workload.program, OnJax(jax, unroll)))
        times, answer = timed(lambda compiled=compiled: np.asarray(compiled(*operands)))
        medians.append(statistics.median(times[1:]))
    return medians, answer


def on_gmp(workload: Workload) -> tuple[list[float], Any]:
    operands = tuple(map(gmpy2.mpz, workload.operands))
    times, answer = timed(replace(workload, operands=operands).on_numpy, 1)
    return [min(times)], answer


def measured(gpu: Client, name: str, *, small: bool) -> tuple[list[str | float], bool]:
    """A row's cells, and whether it holds."""
    workload = WORKLOADS[name].make(small=small)
    target = Target() if small else TARGETS.get(name, Target())
    (first, *later), device_ms, answer = on_teleflop(gpu, workload)
    peer = "GMP" if isinstance(answer, int) else "JAX"
    theirs, expected = on_gmp(workload) if peer == "GMP" else on_jax(workload, small=small)
    ours, agree = statistics.median(later), workload.agree(answer, expected)
    extra, ratio = first - later[0], min(theirs) / ours
    is_fast = ratio >= target.least_ratio and ours <= target.most_ms and extra <= FIRST_RUN_MS
    cells = [workload.title, ours, device_ms, extra, peer, *[*theirs, ""][:2]]
    return [*cells, ratio if agree else "NOT equal", str(target)], agree and is_fast


def loops(gpu: Client, names: list[str], *, small: bool) -> bool:
    columns = (
        *("Work", "Teleflop, ms", "On the device", "First run, ms more"),
        *("Peer", "Its ms", "Unrolled", "Ratio", "Target"),
    )
    table = Table(*columns)
    for name in names:
        try:
            cells, holds = measured(gpu, name, small=small)
        except Exception as error:
            traceback.print_exc(limit=-2)
            cells, holds = [name, type(error).__name__, *[""] * (len(columns) - 2)], False
        table.row(*cells, holds=holds)
    return table.all_held


def plan_steps(count: int) -> None:
    """Steps that fuse, in this process."""
    steps: list[dict[str, Any]] = [{"id": "x0", "full": {"shape": [64], "value": 1}}]
    for n in range(1, count):
        x = f"x{n - 1}"
        kinds = [
            {"elementwise": {"expr": "x * k + 1", "args": {"x": x, "k": 1 / n}}},
            {"slice": {"x": x, "step": -1}},
            {"elementwise": {"expr": "sin(x) + y", "args": {"x": x, "y": f"x{max(0, n - 3)}"}}},
        ]
        steps.append({"id": f"x{n}", **kinds[n % len(kinds)]})
    graph.make_plan(graph.Pipeline.parse({"steps": steps}, count), {})


def planning() -> bool:
    table = Table("Work", "1,000 steps, ms", "10,000 steps, ms", "Ratio", "At most")
    short = median_ms(partial(plan_steps, 1000), RUNS)
    long = wall_ms(partial(plan_steps, 10_000))
    holds = long <= TENFOLD_STEPS * short
    table.row("Planning", short, long, long / short, TENFOLD_STEPS, holds=holds)
    return table.all_held


def main() -> bool:
    every = [*WORKLOADS, "planning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(every)}; by default all")
    parser.add_argument("--small", action="store_true", help="small sizes, which need no GPU")
    arguments = parser.parse_args()
    rows, small = arguments.rows or every, arguments.small
    if unknown := set(rows) - set(every):
        parser.error(f"There is no row {min(unknown)}. The rows are {', '.join(every)}.")
    names, held = [row for row in rows if row in WORKLOADS], True
    if "planning" in rows:  # First, while this process holds little that Python's collector walks.
        held &= planning()
        print()
    if names:
        device = "auto" if small else "cuda"
        with empty_kernel_cache(), service(device=device, gateways=1) as gpu:
            held &= loops(gpu, names, small=small)
    return held


if __name__ == "__main__":
    sys.exit(not main())
