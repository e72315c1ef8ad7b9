"""Iterative refinement around a method, so that only a true residual ends a solve.

Most solves take one cycle. More follow where the recurrence has drifted or broken down, and where
GMRES restarts.
"""

import math
from dataclasses import dataclass

from teleflop.jobs import JobWarning
from teleflop_worker.ops.context import Context
from teleflop_worker.ops.iterative.methods import Method
from teleflop_worker.ops.iterative.system import Iterate

_MOST_FRUITLESS = 3  # cycles in a row
_GAIN = 0.9
"""A cycle that ended by itself was fruitless, unless it brought the least error down to this."""
_MARGIN = 0.5
"""Of the tolerance: the goal of a cycle, once one has ended by itself and fallen short."""

_INDEFINITE = JobWarning(
    "not_positive_definite",
    "a or its preconditioner is indefinite, singular or not symmetric. cg needs both to be "
    "definite, minres needs a definite preconditioner, and gmres needs neither.",
)
_STUCK = JobWarning(
    "breakdown",
    "The method broke down. If a is singular, use lsmr. If not, try gmres or a preconditioner.",
)
_OVERFLOWED = JobWarning("breakdown", "The iterates have overflowed. Scale the system.")
_CUT_SHORT = " Raise maxiter or rtol."
_STALLED = (
    " More gained nothing: rounding may allow no less, a may be singular or not suit the method, "
    "or restart may be too small."
)


def refine(context: Context, method: Method, now: Iterate, maxiter: int) -> tuple[Iterate, int]:
    """The best iterate, and the passes that have run. It warns unless that has converged."""
    system, best = method.system, now
    progress = _Progress(context, now.size, system.tolerance, maxiter)
    passes, fruitless, aim, fault = 0, 0, system.tolerance, None
    while not now.is_converged and passes < maxiter and fruitless < _MOST_FRUITLESS:
        goal = max(aim, system.eps * now.size)  # Below that, a recurrence falls but says nothing.
        for count in method.cycle(system.start(now, goal), min(maxiter - passes, method.longest)):
            progress.report(passes + count, method.read("size") / now.factor)
        now, passes = system.assess(system.corrected(now, method.correction(count))), passes + count
        if now.is_converged:
            break

        fault, has_ended = _fault(method, now), method.read("until")
        has_gained = now.error < best.error * (_GAIN if has_ended else 1)
        # Without a tolerance it is asked for maxiter passes, whatever they gain.
        fruitless = 0 if has_gained or not (fault or system.tolerance) else fruitless + 1
        aim = _MARGIN * system.tolerance if has_ended else aim
        # Some methods' residuals rise at first, so a single cycle that is cut short still counts.
        allowance = 1 / math.sqrt(system.eps) if count == maxiter and not has_ended else 1
        best = now if now.error < allowance * best.error else best
        if fault in (_INDEFINITE, _OVERFLOWED):
            break
    if now.is_converged:
        return now, passes
    if fault:
        context.diagnostics.warn(fault.code, fault.detail)
    advice = "" if fault else _CUT_SHORT if passes == maxiter else _STALLED
    detail = f"It stopped after {passes} passes, at a residual of {best.residual:.3g}.{advice}"
    context.diagnostics.warn("not_converged", detail)
    return best, passes


def _fault(method: Method, now: Iterate) -> JobWarning | None:
    if method.read("is_indefinite"):
        return _INDEFINITE
    if not math.isfinite(now.size):
        return _OVERFLOWED
    return _STUCK if method.read("is_stuck") else None


@dataclass
class _Progress:
    """The share of the passes that has run, or of the digits gained, if that is more."""

    context: Context
    first: float
    tolerance: float
    maxiter: int
    fraction: float = 0

    def report(self, passes: int, size: float) -> None:
        self.fraction = max(self.fraction, passes / self.maxiter)
        if 0 < self.tolerance < self.first and size < self.first:
            reached = max(size, self.tolerance)
            gained, wanted = (math.log(self.first / each) for each in (reached, self.tolerance))
            self.fraction = max(self.fraction, gained / wanted)
        self.context.step_progress(self.fraction)
