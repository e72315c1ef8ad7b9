"""The iterative solvers, as iterative refinement: only a true residual ends a solve.

A cycle runs a method's recurrence on the device, for the correction that the present residual
calls for. Most solves take one. More follow where the recurrence has drifted or broken down, and
where GMRES restarts.
"""

import contextlib
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from teleflop_worker.backends.interface import Array
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.iterative import recurrences
from teleflop_worker.ops.iterative.iteration import Iteration
from teleflop_worker.ops.iterative.operators import operators, preconditioning
from teleflop_worker.ops.iterative.programs import compute
from teleflop_worker.ops.iterative.system import Iterate, LeastSquares, System, largest
from teleflop_worker.ops.iterative.tracing import Function
from teleflop_worker.ops.sparse import Matrix

_MOST_FRUITLESS = 3  # cycles in a row
_GAIN = 0.9
"""A cycle that ended by itself was fruitless, unless it brought the least error down to this."""

_INDEFINITE = (
    "not_positive_definite",
    "a or its preconditioner is indefinite, singular or not symmetric. cg needs both to be "
    "definite, minres needs a definite preconditioner, and gmres needs neither.",
)
_STUCK = (
    "breakdown",
    "The method broke down. If a is singular, use lsmr. If not, try gmres or a preconditioner.",
)
_OVERFLOWED = (
    "breakdown",
    "The iterates have overflowed. Use double precision, or scale the system.",
)
_STALLED = (
    "Further passes gained nothing: rounding may allow no less, a may be singular or not suit the "
    "method, or restart may be too small."
)


class _Method:
    """Runs the cycles of one solve."""

    def __init__(self, system: System, start: Function, step: Function, **stacks: Array) -> None:
        self.system, self._start, self.longest = system, start, math.inf
        self.iteration = Iteration(system.backend, step, stacks)

    def cycle(self, given: dict[str, Any], most: int) -> Iterator[int]:
        return self.iteration.run(given | compute(self.system.backend, self._start, given), most)

    def correction(self, passes: int) -> Array:
        return self.iteration.state["x"]

    def read(self, name: str) -> Any:
        """A scalar of the state. A flag that the method does not have is false."""
        state = self.iteration.state
        return name in state and self.system.backend.download(state[name]).item()


class _Gmres(_Method):
    def __init__(self, system: System, restart: int) -> None:
        backend, b = system.backend, system.b
        self._basis = backend.xp.empty((restart + 1, len(b)), b.dtype)
        self._h, self._below = (
            backend.xp.empty((restart, restart), b.dtype),
            backend.xp.empty(restart),
        )
        stacks = {"v": self._basis[1:], "h": self._h, "below": self._below}
        super().__init__(system, recurrences.gmres_start, recurrences.gmres_pass, **stacks)
        basis, adjoint = operators(backend, self._basis[:-1].T)
        places = backend.xp.arange(restart, dtype=np.float64)
        system.constants |= {"basis": basis, "basis_adjoint": adjoint, "places": places}
        self.longest = restart

    def cycle(self, given: dict[str, Any], most: int) -> Iterator[int]:
        stretches, self._size = super().cycle(given, most), given["size"].item()
        self._basis.fill(0)
        self._basis[0] = self.iteration.state["v"]
        return stretches

    def correction(self, passes: int) -> Array:
        """The Hessenberg matrix is small, and is singular where a is."""
        backend, dtype = self.system.backend, self._h.dtype
        hessenberg = np.zeros((passes + 1, passes), np.result_type(dtype, np.float64))
        hessenberg[:-1] = backend.download(self._h[:passes]).T[:passes]
        np.fill_diagonal(hessenberg[1:], backend.download(self._below[:passes]))
        y, side = np.full(len(self._h), np.nan, dtype), self._size * np.eye(1, passes + 1)[0]
        if np.isfinite(hessenberg).all():
            y[passes:] = 0
            y[:passes] = scipy.linalg.lstsq(
                hessenberg, side, self.system.eps, lapack_driver="gelsy"
            )[0]
        given = self.system.constants | {"y": backend.upload(y)}
        return compute(backend, recurrences.gmres_end, given)["x"]


class _Lsmr(_Method):
    def __init__(self, system: System) -> None:
        super().__init__(system, recurrences.lsmr_start, recurrences.lsmr_pass)
        system.constants["slope"] = np.array(max(system.rtol, system.eps))

    def correction(self, passes: int) -> Array:
        self.system.constants["extent"] = np.array(self.read("extent"))
        return super().correction(passes)


def _of_square(
    method: Any,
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
) -> dict[str, Array]:
    system = System(context.backend, a, b, rtol, atol)
    if x0 is not None:
        largest(context.backend, "x0", x0)
    system.constants |= preconditioning(context.backend, a, preconditioner)
    return _solve(context, method(system, **options), x0, maxiter)


def _solver(start: Function, step: Function) -> Any:
    return partial(_of_square, partial(_Method, start=start, step=step))


cg = _solver(recurrences.cg_start, recurrences.cg_pass)
minres = _solver(recurrences.minres_start, recurrences.minres_pass)
bicgstab = _solver(recurrences.bicgstab_start, recurrences.bicgstab_pass)
gmres = partial(_of_square, _Gmres)


def lsmr(
    context: Context, *, a: Matrix, b: Array, damp: float, rtol: float, maxiter: int
) -> dict[str, Array]:
    return _solve(context, _Lsmr(LeastSquares(context.backend, a, b, rtol, damp)), None, maxiter)


def _solve(context: Context, method: _Method, x0: Array | None, maxiter: int) -> dict[str, Array]:
    system = method.system
    x, passes, residual = context.backend.xp.zeros(system.a.shape[1], system.b.dtype), 0, 0.0
    if not (system.is_zero or len(x)):
        residual = 1
    elif not system.is_zero:
        with contextlib.closing(method.iteration):
            best, passes = _refine(context, method, system.assess(x if x0 is None else x0), maxiter)
        x, residual = best.x, best.residual
    real = np.finfo(x.dtype).dtype
    return {"result": x, "iterations": np.array(passes), "residual": np.array(residual, real)}


def _refine(context: Context, method: _Method, now: Iterate, maxiter: int) -> tuple[Iterate, int]:
    """The best iterate, and the passes that have run."""
    system, best = method.system, now
    progress = _Progress(context, now.size, system.tolerance, maxiter)
    passes, fruitless, margin, fault = 0, 0, 1.0, None
    while not now.is_converged and passes < maxiter and fruitless < _MOST_FRUITLESS:
        # A recurrence would go on falling for ever, but below this it says nothing.
        goal = max(margin * system.tolerance, system.eps * now.size)
        most = int(min(maxiter - passes, method.longest))
        for count in method.cycle(system.start(now, goal), most):
            progress.report(passes + count, method.read("size") / now.factor)
        now = system.assess(system.corrected(now, method.correction(count)))
        passes += count
        if now.is_converged:
            return now, passes
        fault = _STUCK if method.read("is_stuck") else None
        has_ended = method.read("until")
        has_gained = now.error < best.error * (_GAIN if has_ended else 1)
        # Without a tolerance it is asked for maxiter passes, whatever they gain.
        fruitless = 0 if has_gained or not (fault or system.tolerance) else fruitless + 1
        margin = 0.5 if has_ended else margin
        is_cut_short = count == maxiter and not has_ended  # Some methods' residuals rise at first.
        best = (
            now if now.error * (math.sqrt(system.eps) if is_cut_short else 1) < best.error else best
        )
        if method.read("is_indefinite") or not math.isfinite(now.size):
            fault = _INDEFINITE if method.read("is_indefinite") else _OVERFLOWED
            break
    if not best.is_converged:
        if fault:
            context.diagnostics.warn(*fault)
        advice = "Raise maxiter or rtol." if passes == maxiter else "" if fault else _STALLED
        detail = f"It stopped after {passes} passes, at a residual of {best.residual:.3g}. {advice}"
        context.diagnostics.warn("not_converged", detail.strip())
    return best, passes


class _Progress:
    """The share of the passes that has run, or of the digits gained, if that is more."""

    def __init__(self, context: Context, first: float, tolerance: float, maxiter: int) -> None:
        self._context, self._first, self._tolerance, self._maxiter = (
            context,
            first,
            tolerance,
            maxiter,
        )
        self._fraction = 0.0

    def report(self, passes: int, size: float) -> None:
        self._fraction = max(self._fraction, passes / self._maxiter)
        if 0 < self._tolerance < size < self._first:
            gained = math.log(size / self._first) / math.log(self._tolerance / self._first)
            self._fraction = max(self._fraction, gained)
        self._context.step_progress(self._fraction)
