"""An orthonormal basis that grows by a vector at a time, without a wait for the device."""

import numpy as np

from teleflop.arrays import DType
from teleflop.ops.random import Distribution, Generator
from teleflop_worker.backends.curand import Sampler
from teleflop_worker.backends.interface import Array, Backend, Flag

_UNIFORM = Sampler(Generator.PHILOX, Distribution.UNIFORM, DType.FLOAT64, (0, 1))


class Basis:
    """Each new vector gets noise of the size of its rounding error.

    So one that lies in the span of the others yields a random direction, and never 0 / 0: the
    Lanczos process goes on past an invariant subspace, and needs no test for a breakdown.
    """

    def __init__(self, backend: Backend, count: int, n: int, dtype: DType, seed: int) -> None:
        xp = backend.xp
        self._backend, self._seed, self._drawn = backend, seed, 0
        self.rows = xp.zeros((count, n), dtype.numpy)
        self.coefficients = xp.zeros((count, count), dtype.numpy)
        """Row j has those of what `extend` was given, along the rows up to j."""
        self.norms = self.coefficients.real.diagonal()
        self._spare = xp.zeros(count, dtype.numpy)
        self._noise = xp.zeros(n + count, dtype.numpy)  # Row j takes the window that starts at j.
        self._scalars = [np.array(x, dtype.numpy) for x in (0, 1, -1)]

    def renew_noise(self, norm: float) -> None:
        """For vectors of about this norm. It is the same in every run."""
        size = len(self._noise)
        uniforms = self._backend.draw(_UNIFORM, [size], self._seed, self._drawn)
        self._noise[:] = (uniforms - 0.5) * (np.finfo(float).eps * norm * (12 / size) ** 0.5)
        self._drawn += size

    def extend(self, j: int, w: Array) -> None:
        """Row j becomes the part of `w` that is orthogonal to the rows before. `w` is used up."""
        call, dtype, (_, one, _) = self._backend.blas.call, w.dtype, self._scalars
        # The recurrence has only the last two rows. The noise comes after that, or rounding could
        # swallow it. Gram-Schmidt must then come twice, or the rows lose their orthogonality where
        # nothing else is left of w.
        near, spare, found = max(j - 2, 0), self._spare, self.coefficients[j]
        if j:
            self._project_out(self.rows[near:j], w, spare)
        call("axpy", dtype, len(w), one, self._noise[j:], 1, w, 1)
        if j:
            self._project_out(self.rows[:j], w, found)
            call("axpy", dtype, j - near, one, spare, 1, found[near:], 1)
            self._project_out(self.rows[:j], w, spare)
        call("nrm2", dtype, len(w), w, 1, norm := self.coefficients.real[j, j, ...])
        self._backend.xp.divide(w, norm, out=self.rows[j])

    def draw(self, j: int) -> None:
        """Row j becomes a random direction that is orthogonal to the rows before."""
        self.extend(j, self._backend.xp.zeros_like(self.rows[j]))

    def combine(self, first: int, mixing: Array, chosen: Array) -> None:
        """The rows from `first` on are mixed by the columns, and the chosen of all come first."""
        size = first + len(mixing)
        whole = self._backend.xp.eye(size, dtype=self.rows.dtype)
        whole[first:, first:] = mixing
        self.rows[: len(chosen)] = whole.T[chosen] @ self.rows[:size]

    def _project_out(self, rows: Array, w: Array, found: Array) -> None:
        call, (count, n) = self._backend.blas.call, rows.shape
        zero, one, minus_one = self._scalars
        call("gemv", w.dtype, Flag.CONJ_TRANS, n, count, one, rows, n, w, 1, zero, found, 1)
        call("gemv", w.dtype, Flag.NO_TRANS, n, count, minus_one, rows, n, found, 1, one, w, 1)
