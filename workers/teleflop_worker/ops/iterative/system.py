"""A linear system, scaled to be near 1, and the true residuals of its iterates."""

import math
from typing import Any, NamedTuple

import numpy as np

from teleflop.errors import NotFinite
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.ops.iterative.operators import double_operators, operators
from teleflop_worker.ops.iterative.programs import compute
from teleflop_worker.ops.iterative.tracing import State, formula, hypot, norm, reduced
from teleflop_worker.ops.solvers.conditioning import require_finite
from teleflop_worker.ops.sparse import Matrix

_OPERATORS = "a", "adjoint"
_CLEAR_OF_NOISE = 100


class Iterate(NamedTuple):
    x: Array
    residual: float
    """|b - a @ x| / |b|."""
    size: float
    """The norm of `vectors`."""
    error: float
    """What must fall to the `tolerance`."""
    is_converged: bool
    vectors: dict[str, Array]
    """The residual in double precision, times the power of two that brings b near 1."""

    @property
    def factor(self) -> float:
        """What brings its own `size` near 1."""
        return _near_reciprocal(self.size, np.float64)


class System:
    """a @ x = b. Powers of two change no digit, and keep the methods' sums within range."""

    def __init__(
        self, backend: Backend, a: Matrix, b: Array, rtol: float, atol: float = 0, damp: float = 0
    ) -> None:
        self.backend, self.a, self.b, self.rtol, self._atol = backend, a, b, rtol, atol
        self.largest = max(largest(backend, "a", a), damp)
        self.scale = _near_reciprocal(self.largest, b.dtype)
        self.eps = float(np.finfo(b.dtype).eps)
        self.is_zero = not (largest_of_b := largest(backend, "b", b))
        self._factor = _near_reciprocal(largest_of_b, np.float64)
        self.tolerance = 0.0
        """Of an iterate's `size`. It is known once there is one."""
        self.constants: dict[str, Any] = dict(zip(_OPERATORS, operators(backend, a), strict=True))
        self.constants |= _scalars(scale=self.scale, eps=self.eps)
        """What a pass takes, besides its state."""
        self._exact = dict(zip(_OPERATORS, double_operators(backend, a), strict=True), b=b)
        self._exact |= _scalars(scale=self.scale, factor=self._factor)

    def assess(self, x: Array) -> Iterate:
        made = compute(self.backend, _residual, self._exact | {"x": x})
        size, whole = self._numbers(made, "size", "whole")
        self.tolerance = max(self.rtol * whole, self._atol * self._factor)
        return Iterate(x, size / whole, size, size, size <= self.tolerance, {"r": made["r"]})

    def start(self, at: Iterate, goal: float) -> dict[str, Any]:
        """The system for the correction, which is to bring the iterate's `size` down to `goal`."""
        given = {"like": self.b} | _scalars(factor=at.factor)
        vectors = {
            name: compute(self.backend, _narrowed, given | {"x": x})["x"]
            for name, x in at.vectors.items()
        }
        return self.constants | vectors | _scalars(size=at.size * at.factor, goal=goal * at.factor)

    def corrected(self, at: Iterate, correction: Array) -> Array:
        factor = self.scale / self._factor / at.factor
        given = {"x": at.x, "correction": correction} | _scalars(factor=factor)
        return compute(self.backend, _corrected, given)["x"]

    def _numbers(self, made: dict[str, Array], *names: str) -> list[float]:
        return [self.backend.download(made[name]).item() for name in names]


class LeastSquares(System):
    """The same in the sense of least squares, with `damp` times the identity below a."""

    def __init__(self, backend: Backend, a: Matrix, b: Array, rtol: float, damp: float) -> None:
        super().__init__(backend, a, b, rtol, damp=damp)
        self.constants |= _scalars(damp=damp * self.scale, extent=self.largest * self.scale)
        """`extent` is a lower bound on the norm of the scaled matrix, which the passes raise."""
        self._exact |= _scalars(damp=damp)

    def assess(self, x: Array) -> Iterate:
        made = compute(self.backend, _gradient, self._exact | {"x": x})
        names = "size", "whole", "damped", "gradient", "length"
        plain, whole, size, gradient, length = self._numbers(made, *names)
        self.tolerance, extent = self.rtol * whole, self.constants["extent"].item()
        # To round x leaves a gradient. That excuses none where the residual is itself mere noise.
        noise = self.eps * (whole + extent * length * self._factor / self.scale)
        excused = min(noise, self.tolerance) if size > _CLEAR_OF_NOISE * noise else 0
        is_least = gradient <= extent * max(self.rtol * size, excused)
        vectors = {name: made[name] for name in ("r", "r_below")}
        return Iterate(
            x, plain / whole, size, gradient, is_least or size <= self.tolerance, vectors
        )


def largest(backend: Backend, name: str, operand: Matrix) -> float:
    """Of the magnitudes of its real and imaginary parts. Raises unless all of them are finite."""
    values = operand.data if isinstance(operand, DeviceCsr) else operand
    if not values.size:
        return 0
    found: float = backend.download(compute(backend, _largest, {"x": values})["x"]).item()
    if math.isfinite(found):
        return found
    if values is operand:
        require_finite(backend, **{name: values})
    raise NotFinite(f"{name} stores NaN or infinity. A solver needs finite input.", field=name)


def _near_reciprocal(x: float, dtype: Any) -> float:
    """A power of two that is a normal number of this dtype, as its own reciprocal is."""
    limit = np.finfo(dtype).maxexp - 2
    return math.ldexp(1, min(max(-math.frexp(x)[1], -limit), limit))


def _scalars(**numbers: float) -> dict[str, Any]:
    return {name: np.array(number, np.float64) for name, number in numbers.items()}


def _largest(s: State) -> None:
    s.x = reduced("max", formula("maximum(abs(real(a)), abs(imag(a)))", s.x))


def _residual(s: State) -> None:
    s.r = s.factor * (s.b.widened() - s.a @ s.x.widened())
    s.size, s.whole = norm(s.r), norm(s.factor * s.b.widened())


def _gradient(s: State) -> None:
    _residual(s)
    s.r_below = -s.factor * (s.damp * s.x.widened())
    s.damped, s.length = hypot(s.size, norm(s.r_below)), norm(s.x)
    s.gradient = norm(s.scale * (s.adjoint @ s.r) + s.scale * s.damp * s.r_below)


def _narrowed(s: State) -> None:
    s.x = (s.factor * s.x).astype(s.like.dtype)


def _corrected(s: State) -> None:
    s.x = (s.x + s.factor * s.correction.widened()).astype(s.x.dtype)
