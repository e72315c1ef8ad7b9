"""The iterative solvers of linear systems."""

import contextlib
from collections.abc import Callable
from functools import partial

import numpy as np

from teleflop_worker.backends.interface import Array
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.iterative import recurrences
from teleflop_worker.ops.iterative.methods import Gmres, Lsmr, Method
from teleflop_worker.ops.iterative.operators import preconditioning
from teleflop_worker.ops.iterative.refinement import refine
from teleflop_worker.ops.iterative.system import LeastSquares, System, largest
from teleflop_worker.ops.iterative.tracing import Function
from teleflop_worker.ops.sparse import Matrix

Outputs = dict[str, Array]


def _of_square(
    method: Callable[..., Method],
    context: Context,
    *,
    a: Matrix,
    b: Array,
    x0: Array | None = None,
    rtol: float,
    atol: float,
    maxiter: int,
    preconditioner: str,
    **options: int,
) -> Outputs:
    system = System(context.backend, a, b, rtol, atol)
    if x0 is not None:
        largest(context.backend, "x0", x0)  # which refuses NaN
    system.constants |= preconditioning(context.backend, a, preconditioner)
    return _solve(context, method(system, **options), x0, maxiter)


def _solver(start: Function, step: Function) -> Callable[..., Outputs]:
    return partial(_of_square, partial(Method, start=start, step=step))


cg = _solver(recurrences.cg_start, recurrences.cg_pass)
minres = _solver(recurrences.minres_start, recurrences.minres_pass)
bicgstab = _solver(recurrences.bicgstab_start, recurrences.bicgstab_pass)
gmres = partial(_of_square, Gmres)


def lsmr(
    context: Context, *, a: Matrix, b: Array, damp: float, rtol: float, maxiter: int
) -> Outputs:
    return _solve(context, Lsmr(LeastSquares(context.backend, a, b, rtol, damp)), None, maxiter)


def _solve(context: Context, method: Method, x0: Array | None, maxiter: int) -> Outputs:
    system = method.system
    zeros = partial(context.backend.xp.zeros, system.a.shape[1], system.b.dtype)
    if system.is_zero or not system.a.shape[1]:
        return _outputs(zeros(), 0, 0 if system.is_zero else 1)
    with contextlib.closing(method.iteration):
        best, passes = refine(
            context, method, system.assess(zeros() if x0 is None else x0), maxiter
        )
    return _outputs(best.x, passes, best.residual)


def _outputs(x: Array, passes: int, residual: float) -> Outputs:
    real = np.finfo(x.dtype).dtype
    return {"result": x, "iterations": np.array(passes), "residual": np.array(residual, real)}
