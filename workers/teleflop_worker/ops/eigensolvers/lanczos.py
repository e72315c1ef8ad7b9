"""The two Lanczos processes, with full reorthogonalisation and thick restarts (Wu and Simon, 2000).

The first rows of a basis may be locked. The process then works in what is orthogonal to them.
"""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.recorder import Unrecordable
from teleflop_worker.ops.eigensolvers.basis import Basis
from teleflop_worker.ops.eigensolvers.scaled_matrix import ScaledMatrix
from teleflop_worker.ops.solvers.eigenvalues import eigh
from teleflop_worker.ops.solvers.factorisations import verified_svd

_BYTES_PER_MICROSECOND = 3e6
_RECORDED_MICROSECONDS = 10_000  # In longer cycles the host keeps ahead, and a turn must end.


class Ritz(NamedTuple):
    """The approximations that the rows from `first` on hold."""

    first: int
    values: NDArray[np.float64]
    residuals: NDArray[np.float64]
    """As the recurrence has them."""
    mixings: Sequence[Array]
    """For each basis, the columns that make their vectors of those rows."""


class Process(ABC):
    """It takes steps on bases of `size` vectors. The first basis has one more: the next."""

    degree: ClassVar[int]
    """The products in a step."""
    bases: list[Basis]
    _projection: Array
    """A view of coefficients, whose upper triangle is the matrix as the bases see it."""

    def __init__(self, backend: Backend, a: ScaledMatrix, size: int) -> None:
        self._backend, self._a = backend, a
        self.size, self.n, self.norm = size, a.shape[1], a.norm
        self._right = Basis(backend, size + 1, self.n, a.dtype, seed=1)
        traffic = a.nbytes + 4 * size * max(a.shape) * a.dtype.numpy.itemsize
        self._microseconds = int(self.degree * traffic / _BYTES_PER_MICROSECOND) + 1
        self._replays: dict[int, Callable[[], None]] = {}
        self._cycles = Counter[int]()

    @abstractmethod
    def _step(self, j: int) -> None: ...

    @abstractmethod
    def _decomposed(self, projection: Array) -> tuple[Array, Sequence[Array]]:
        """The values, and the mixings."""

    def start(self, row: int) -> None:
        self._right.renew_noise(self.norm)
        self._right.draw(row)

    def advance(self, begin: int, report: Callable[[], None]) -> float:
        """Fill the bases from this row on. Gives the log of all that vectors were divided by."""
        for basis in self.bases:
            basis.renew_noise(self.norm)
        if replay := self._replay(begin):
            replay()
        for j in () if replay else range(begin, self.size):
            self._step(j)
            report()
        made = (basis.norms[begin - self.size :].copy() for basis in self.bases)
        return sum(float(np.log(self._backend.download(norms)).sum()) for norms in made)

    def ritz(self, first: int) -> Ritz:
        download, triangle = self._backend.download, self._backend.xp.triu
        values, mixings = self._decomposed(triangle(self._projection[first:, first:]))
        rest = float(download(self._right.norms[-1, ...])) if self.size < self.n else 0
        found = Ritz(first, download(values), rest * abs(download(mixings[-1][-1].copy())), mixings)
        self.norm = max(self.norm, abs(found.values).max())
        return found

    def keep(self, ritz: Ritz, chosen: NDArray[Any]) -> None:
        """The bases begin with these, counted along the locked vectors and then those of `ritz`."""
        for basis, mixing in zip(self.bases, ritz.mixings, strict=True):
            basis.combine(ritz.first, mixing, self._backend.upload(chosen))

    def restart(self, ritz: Ritz, kept: NDArray[Any]) -> int:
        """Keep these Ritz vectors besides the locked ones. Gives the row to advance from."""
        first, begin = ritz.first, ritz.first + len(kept)
        self.keep(ritz, np.concatenate([np.arange(first), first + kept]))
        self._right.rows[begin] = self._right.rows[-1]
        diagonal = self._backend.xp.diag(self._backend.upload(ritz.values[kept]))
        self._projection[first:begin, first:begin] = diagonal
        return begin

    def _replay(self, begin: int) -> Callable[[], None] | None:
        """Short steps are recorded when they come round again, as they do after each restart."""
        recorder, steps = self._backend.recorder, range(begin, self.size)

        def cycle() -> None:
            for j in steps:
                self._step(j)

        if not recorder or len(steps) * self._microseconds > _RECORDED_MICROSECONDS:
            return None
        self._cycles[begin] += 1
        if self._cycles[begin] == 2:
            with contextlib.suppress(Unrecordable):
                self._replays[begin] = recorder.record(cycle)[0]
        return self._replays.get(begin)


class Tridiagonalisation(Process):
    """Lanczos's, of a Hermitian matrix."""

    degree = 1

    def __init__(self, backend: Backend, a: ScaledMatrix, size: int) -> None:
        super().__init__(backend, a, size)
        self.bases, self._projection = [self._right], self._right.coefficients[1:, :size].T

    def _step(self, j: int) -> None:
        self._right.extend(j + 1, self._a.times(self._right.rows[j]))

    def _decomposed(self, projection: Array) -> tuple[Array, Sequence[Array]]:
        found = eigh(self._backend, a=projection, uplo="upper")
        return found["values"], [found["vectors"]]


class Bidiagonalisation(Process):
    """Golub and Kahan's, of a matrix that is not wide. It never squares the singular values."""

    degree = 2

    def __init__(self, backend: Backend, a: ScaledMatrix, size: int) -> None:
        super().__init__(backend, a, size)
        self._left = Basis(backend, size, a.shape[0], a.dtype, seed=2)
        self.bases, self._projection = [self._right, self._left], self._left.coefficients.T

    def _step(self, j: int) -> None:
        self._left.extend(j, self._a.times(self._right.rows[j]))
        self._right.extend(j + 1, self._a.times(self._left.rows[j], adjoint=True))

    def _decomposed(self, projection: Array) -> tuple[Array, Sequence[Array]]:
        u, s, vh = verified_svd(self._backend, projection)
        return s, [vh.conj().T, u]
