"""Programs for NumPy on `teleflop.Array`, beside the same code on CuPy and on NumPy.

Times are the client's wall time, with the operands already on the card. Every answer is checked.

Run: python benchmarks/programs.py [ROW ...]
"""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it as it is imported.

import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
import sklearn
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture

import teleflop
from harness import Table, median_ms, service, wall_ms
from teleflop import Client

RNG = np.random.default_rng(1)
OPERATORS, SIDE, PASSES = 20_000, 4096, 1000
Row = Callable[..., None]


def resident(gpu: Client, array: Any) -> teleflop.Array:
    teleflop.compute(x := gpu.asarray(array) * 1)
    return x


def operator(gpu: Client, row: Row) -> None:
    x = resident(gpu, np.ones(10**5))

    def write() -> None:
        for _ in range(OPERATORS // 2):
            x * 2.0 + x

    assert float((x * 2.0 + x)[0]) == 3
    each = median_ms(write, 3) / OPERATORS
    row("The client's time for one operator", each, "", "", "0.03 ms", holds=each <= 0.03)


def chain(gpu: Client, row: Row) -> None:
    start, ends = np.ones(2**26, np.float32), []

    def five(x: Any, evaluate: Callable[[Any], object]) -> None:
        for _ in range(5):
            evaluate(x := x * 2 + 1)
        ends[:] = [x]

    x, own = resident(gpu, start), cupy.asarray(start)
    ours = median_ms(lambda: five(x, teleflop.compute), 9)
    assert float(ends[0].min()) == float(ends[0].max()) == 63
    peer = median_ms(lambda: five(own, lambda _: cupy.cuda.runtime.deviceSynchronize()), 9)
    row("Five evaluations chained on 256 MiB", ours, peer, "", "15 ms", holds=ours <= 15)


def heat(gpu: Client, row: Row) -> None:
    start, ends = RNG.random((SIDE, SIDE), np.float32), []

    def loop(u: Any) -> None:
        u = u.copy()
        for _ in range(PASSES):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        ends.append(u[1, :64].tolist())

    x, own = resident(gpu, start), cupy.asarray(start)
    ours, peer = median_ms(lambda: loop(x), 3), median_ms(lambda: loop(own), 3)
    assert ends.count(ends[0]) == len(ends)
    title = f"Heat, {SIDE}², {PASSES:,} passes of a Python loop"
    row(title, ours, peer, "", "CuPy's time", holds=ours <= peer)


def estimator(gpu: Client, row: Row, title: str, fit: Callable[..., Any], *data: Any) -> None:
    """`fit` gives a small array. NumPy runs once, without dispatch, as its users have it."""
    answers = []

    def timed(*operands: Any) -> float:
        with sklearn.config_context(array_api_dispatch=True):
            return median_ms(lambda: answers.append(fit(*operands).tolist()), 3)

    with gpu.no_downloads():
        ours = timed(*(resident(gpu, each) for each in data))
    peer = timed(*map(cupy.asarray, data))
    cupy.get_default_memory_pool().free_all_blocks()
    at_home = wall_ms(lambda: answers.append(fit(*data)))
    errors = [np.linalg.norm(answers[-1] - each) for each in answers]
    assert max(errors) < 0.01 * np.linalg.norm(answers[-1]), errors
    holds = ours <= 1.5 * peer and 5 * ours <= at_home
    row(title, ours, peer, at_home, "1.5x CuPy's time, 5x faster than NumPy", holds=holds)


def regression(gpu: Client, row: Row) -> None:
    rows, columns = 2_000_000, 256
    x = cupy.random.default_rng(1).standard_normal((rows, columns), np.float32)
    x *= cupy.linspace(1, 3, columns, dtype=np.float32)
    x, y = x.get(), (x[:, :8].sum(axis=1) + 1).get()
    size = f"{rows:,} x {columns} float32"
    estimator(gpu, row, f"PCA, {size}", lambda x: PCA(10, **_EIGH).fit(x).explained_variance_, x)
    estimator(gpu, row, f"Ridge, {size}", lambda x, y: Ridge().fit(x, y).coef_, x, y)


_EIGH = {"svd_solver": "covariance_eigh"}  # which "auto" picks for NumPy at this shape


def mixture(gpu: Client, row: Row) -> None:
    rows, columns, components = 1_000_000, 32, 8
    centres = 3 * RNG.standard_normal((components, columns), np.float32)
    x = RNG.standard_normal((rows, columns), np.float32) + np.tile(centres, (rows // components, 1))

    def fit(x: Any, start: Any) -> Any:
        options = {"max_iter": 20, "tol": 0, "init_params": "random_from_data", "random_state": 1}
        return GaussianMixture(components, means_init=start, **options).fit(x).means_

    title = f"GaussianMixture, {rows:,} x {columns}, {components} components, 20 iterations"
    estimator(gpu, row, title, fit, x, x[:components])


ROWS = {each.__name__: each for each in (operator, chain, heat, regression, mixture)}


def main() -> bool:
    warnings.simplefilter("ignore")  # of the solver that Ridge picks, and that tol=0 is never met
    with service() as gpu:
        table = Table("Work", "Teleflop, ms", "CuPy", "NumPy", "Target")
        for name in sys.argv[1:] or ROWS:
            try:
                ROWS[name](gpu, table.row)
            except Exception as error:
                traceback.print_exc()
                table.row(name, type(error).__name__, "", "", "", holds=False)
    return table.all_held


if __name__ == "__main__":
    sys.exit(not main())
