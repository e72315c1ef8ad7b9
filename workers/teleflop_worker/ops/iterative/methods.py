"""A cycle of each method: its recurrence, run on the device for one correction of the iterate."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg

from teleflop_worker.backends.interface import Array
from teleflop_worker.ops.iterative import recurrences
from teleflop_worker.ops.iterative.iteration import Iteration
from teleflop_worker.ops.iterative.operators import operators
from teleflop_worker.ops.iterative.programs import Values, compute
from teleflop_worker.ops.iterative.system import System
from teleflop_worker.ops.iterative.tracing import Function


class Method:
    """It serves one solve."""

    longest = sys.maxsize
    """The most passes of a cycle."""

    def __init__(self, system: System, start: Function, step: Function, **stacks: Array) -> None:
        self.system, self._start = system, start
        self.iteration = Iteration(system.backend, step, stacks)

    def cycle(self, given: Values, most: int) -> Iterator[int]:
        """As an Iteration's `run`."""
        return self.iteration.run(
            {**given, **compute(self.system.backend, self._start, given)}, most
        )

    def correction(self, passes: int) -> Array:
        """What the cycle has found in so many passes."""
        return self.iteration.state["x"]

    def read(self, name: str) -> Any:
        """A scalar of the state. A flag that the method does not have is false."""
        state = self.iteration.state
        return name in state and self.system.backend.download(state[name]).item()


class Gmres(Method):
    def __init__(self, system: System, restart: int) -> None:
        backend, b, self.longest = system.backend, system.b, restart
        self._basis = backend.xp.empty((restart + 1, len(b)), b.dtype)
        self._columns = backend.xp.empty((restart, restart), b.dtype)
        self._below = backend.xp.empty(restart, np.float64)
        stacks = {"v": self._basis[1:], "h": self._columns, "below": self._below}
        super().__init__(system, recurrences.gmres_start, recurrences.gmres_pass, **stacks)
        basis, adjoint = operators(backend, self._basis[:-1].T)
        places = backend.xp.arange(restart, dtype=np.float64)
        system.constants |= {"basis": basis, "basis_adjoint": adjoint, "places": places}

    def cycle(self, given: Values, most: int) -> Iterator[int]:
        stretches, self._size = super().cycle(given, most), given["size"].item()
        self._basis.fill(0)
        self._basis[0] = self.iteration.state["v"]
        return stretches

    def correction(self, passes: int) -> Array:
        """The host solves for it with the Hessenberg matrix, which is small and may be singular."""
        backend, dtype, eps = self.system.backend, self._basis.dtype, self.system.eps
        hessenberg = np.zeros((passes + 1, passes), np.result_type(dtype, np.float64))
        hessenberg[:-1] = backend.download(self._columns[:passes]).T[:passes]
        np.fill_diagonal(hessenberg[1:], backend.download(self._below[:passes]))
        y, side = np.zeros(self.longest, dtype), self._size * np.eye(1, passes + 1)[0]
        if np.isfinite(hessenberg).all():
            y[:passes] = scipy.linalg.lstsq(hessenberg, side, eps, lapack_driver="gelsy")[0]
        else:
            y[:passes] = np.nan
        given = self.system.constants | {"y": backend.upload(y)}
        return compute(backend, recurrences.gmres_end, given)["x"]


class Lsmr(Method):
    def __init__(self, system: System) -> None:
        super().__init__(system, recurrences.lsmr_start, recurrences.lsmr_pass)
        system.constants["rtol"] = np.array(max(system.rtol, system.eps))

    def correction(self, passes: int) -> Array:
        self.system.constants["extent"] = np.array(self.read("extent"))
        return super().correction(passes)
