"""Finds the k outermost values of a Lanczos process, with every copy of a repeated one.

From one start, the process sees only one direction in each eigenspace. So what a run has found is
locked, and another starts from a new random vector, until one shows that nothing was missed.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.ops.context import Context
from teleflop_worker.ops.eigensolvers.lanczos import Process, Ritz

_CHANCE_OF_A_MISS = 1e-9


class Search:
    """`ends` has 1 for the top of the spectrum, and -1 for the bottom.

    The tolerance is that of the residuals, relative to the norm of the matrix.
    """

    def __init__(
        self, context: Context, process: Process, k: int, ends: list[int], tolerance: float
    ) -> None:
        self._context, self._process, self._k = context, process, k
        self._ends, self._tolerance = np.array(ends)[:, None], tolerance
        self._locked = np.empty(0)
        self._runs, self._fraction = 0, 0.0

    def __call__(self, cycles: int) -> bool:
        """Leaves the best k vectors at the head of the bases, and says whether it has finished."""
        self._cycles = cycles
        while self._cycles:
            is_converged, has_found = self._run()
            if is_converged and (not has_found or self._process.size == self._process.n):
                return True
            self._runs += 1
        return False

    def _run(self) -> tuple[bool, bool]:
        """Whether it has converged, and whether it has found values beyond the locked ones."""
        process, first = self._process, len(self._locked)
        process.start(begin := first)
        log_divisors, log_roots = 0.0, np.zeros(len(self._ends))
        while True:
            self._cycles -= 1
            log_divisors += process.advance(begin, self._report)
            ritz, margin = process.ritz(first), self._tolerance * process.norm
            locked = self._scores(self._locked) + margin  # A mere copy takes no one's place.
            scores = np.concatenate([locked, self._scores(ritz.values)])
            best = np.argsort(-scores, kind="stable")[: self._k]
            outermost = (self._ends * ritz.values).argmax(axis=1)
            logs = self._log_distances(ritz, scores[best[-1]])
            if len(wanted := best[best >= first] - first):
                pending = wanted
            else:
                pending = outermost[~self._is_empty_beyond(log_roots + logs.sum(1) - log_divisors)]
            worst = ritz.residuals[pending].max(initial=0)
            if worst <= margin or not self._cycles:
                process.keep(ritz, best)
                self._locked = np.concatenate([self._locked, ritz.values])[best]
                return worst <= margin, bool(len(wanted))
            self._note(worst / process.norm)
            kept, dropped = self._split(ritz, outermost)
            log_roots += logs[:, dropped].sum(axis=1)
            begin = process.restart(ritz, kept)

    def _scores(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray((self._ends * values).max(axis=0))

    def _split(self, ritz: Ritz, outermost: NDArray[Any]) -> list[NDArray[Any]]:
        """Those to keep, and the rest. An end that is dropped whole would be filtered away."""
        scores = self._scores(ritz.values)
        scores[outermost] = np.inf
        count = self._k + (len(scores) - self._k) // 3
        return np.split(np.argsort(-scores, kind="stable"), [count])

    def _log_distances(self, ritz: Ritz, bar: float) -> NDArray[np.float64]:
        """For each end, from the point that a value must pass there to each Ritz value."""
        degree = self._process.degree
        return np.asarray(np.log(abs((self._ends * bar) ** degree - ritz.values**degree)))

    def _is_empty_beyond(self, log_growths: NDArray[Any]) -> NDArray[np.bool_]:
        """The next vector is p(a) times the start, and the roots of p are the present Ritz values
        and all that were dropped. It has length 1, so the start has less than 1 / |p(x)| of any
        eigenvector beyond x, whereas a random vector has about 1 / sqrt(n) of each."""
        return log_growths > math.log(math.sqrt(self._process.n) / _CHANCE_OF_A_MISS)

    def _note(self, residual: float) -> None:
        """Progress goes by the digits of the residual. Each run counts for half of what is left."""
        digits = math.log(min(residual, 1)) / math.log(self._tolerance)
        self._fraction = max(self._fraction, 1 - (1 - digits / 2) * 0.5**self._runs)
        self._report()

    def _report(self) -> None:
        self._context.step_progress(self._fraction)
