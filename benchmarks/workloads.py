"""Loops as a user writes them, each one function for NumPy, JAX and a pipeline.

A workload gives a small answer, so that its time is not that of a download.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from teleflop import Client, Pipeline, RemoteArray


class OnNumpy:
    """What a workload needs besides the functions of `xp`."""

    xp: Any = np

    def repeat(self, times, one_pass, *state, until=None):
        for _ in range(times):
            state = one_pass(*state)
            if until and until(*state):
                break
        return state

    def rfft2(self, x):
        return self.xp.fft.rfft2(x)

    def irfft2(self, x):
        return self.xp.fft.irfft2(x)

    def stream(self):
        """The state of a random stream, which a loop hands from pass to pass."""
        return np.random.default_rng(1)

    def normals(self, stream, count):
        return stream, stream.standard_normal(count, np.float32)


class OnJax(OnNumpy):
    """For use under `jax.jit`."""

    def __init__(self, jax, unroll: int) -> None:
        self.xp, self._jax, self._unroll = jax.numpy, jax, unroll

    def repeat(self, times, one_pass, *state, until=None):
        """No workload meets its `until`, so JAX is spared it: `while_loop` would be slower."""
        loop = self._jax.lax.fori_loop
        return loop(0, times, lambda _, each: one_pass(*each), state, unroll=self._unroll)

    def stream(self):
        return self._jax.random.key(1)

    def normals(self, stream, count):
        stream, key = self._jax.random.split(stream)
        return stream, self._jax.random.normal(key, (count,), np.float32)


class OnPipeline(OnNumpy):
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def repeat(self, times, one_pass, *state, until=None):
        start = {f"x{n}": each for n, each in enumerate(state)}
        with self._pipeline.repeat(times, **start) as loop:
            state = one_pass(*(getattr(loop, name) for name in start))
            for name, each in zip(start, state, strict=True):
                setattr(loop, name, each)
            if until:
                loop.until(until(*state))
        return [getattr(loop, name) for name in start]

    def rfft2(self, x):
        return self._pipeline.rfft(x=x, axes=[0, 1])

    def irfft2(self, x):
        return self._pipeline.irfft(x=x, axes=[0, 1])

    def stream(self):
        return 0  # In a loop, a draw goes on along its stream by itself.

    def normals(self, stream, count):
        draw = self._pipeline.random(shape=[count], dtype="float32", distribution="normal", seed=1)
        return stream, draw.result


@dataclass(frozen=True)
class Workload:
    title: str
    program: Callable[..., Any]
    """From one of the classes above, and the operands, to the answer."""
    operands: tuple[Any, ...]
    tolerance: float
    """Of the answer, relative to its 2-norm."""
    closed_form: float | None = None
    """The answer, where each library draws its own random numbers."""

    def written(self, pipeline: Pipeline, operands):
        """The answer as a lazy array. The operands may be handles."""
        lazy = (pipeline.array(x, "bigint" if isinstance(x, int) else None) for x in operands)
        return self.program(OnPipeline(pipeline), *lazy)

    def as_json(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The body of `POST /v1/jobs`, and the stored arrays that it names. Nothing is sent."""
        p, stored = Client().pipeline(), {}

        def operand(value):
            if isinstance(value, int):
                return value
            stored[ref := f"arr_{len(stored)}"] = value
            fields = {"ref": ref, "dtype": value.dtype.name, "shape": value.shape}
            return RemoteArray(p._http, fields)

        body = p._request((self.written(p, map(operand, self.operands)),))
        return json.loads(json.dumps(body)), stored

    def on_numpy(self):
        return self.program(OnNumpy(), *self.operands)

    def agree(self, ours, theirs) -> bool:
        if not self.tolerance:
            return bool(ours == theirs)
        expected = theirs if self.closed_form is None else self.closed_form
        errors = np.array([np.linalg.norm(each - expected) for each in (ours, theirs)])
        return bool((errors < self.tolerance * np.linalg.norm(expected)).all())


def _uniform(*shape, dtype=np.float32):
    return np.random.default_rng(shape).random(shape, dtype)


def _sample(field):
    step = -(-len(field) // 64)
    return field[::step, ::step]


def heat(n, passes):
    def program(on, u):
        def one_pass(u):
            inner = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            rows = on.xp.concatenate([u[1:-1, :1], inner, u[1:-1, -1:]], axis=1)
            return (on.xp.concatenate([u[:1], rows, u[-1:]]),)

        return _sample(on.repeat(passes, one_pass, u)[0])

    return Workload(f"Heat, {n}², {passes:,} passes", program, (_uniform(n, n) - 0.5,), 1e-5)


def power_iteration(n, passes):
    def program(on, a, v):
        def one_pass(v):
            w = a @ v
            return (w / on.xp.sqrt((w * w).sum()),)

        return on.repeat(passes, one_pass, v)[0]

    title = f"Power iteration, {n}² float64, {passes:,} passes"
    return Workload(title, program, (_uniform(n, n, dtype=float), np.ones(n)), 1e-12)


def bodies(n, passes):
    rate = 1e-8 * 8192 / n

    def program(on, start):
        def one_pass(r):
            d = r[:, None, :] - r[None, :, :]
            return (r - rate * (d / (((d * d).sum(axis=2) + 0.01) ** 1.5)[:, :, None]).sum(axis=1),)

        return (on.repeat(passes, one_pass, start)[0] - start)[:1024]

    return Workload(f"N bodies, {n:,}, {passes} passes", program, (_uniform(n, 3),), 1e-3)


def logistic_regression(n, passes):
    def program(on, x, y, w):
        def one_pass(w):
            return (w - 1 / n * ((1 / (1 + on.xp.exp(-(x @ w))) - y) @ x),)

        return on.repeat(passes, one_pass, w)[0]

    x = _uniform(n, 64) - 0.5
    y = (x @ (_uniform(64) - 0.5) > _uniform(n) - 0.5).astype(np.float32)
    title = f"Logistic regression, {n:,} x 64, {passes} passes"
    return Workload(title, program, (x, y, np.zeros(64, np.float32)), 1e-3)


def conjugate_gradient(n, passes):
    def program(on, a, b):
        def one_pass(x, r, d, size):
            image = a @ d
            step = size / (d @ image)
            x, r = x + step * d, r - step * image
            new_size = r @ r
            return x, r, r + new_size / size * d, new_size

        start = (0 * b, b, b, b @ b)
        return on.repeat(passes, one_pass, *start, until=lambda *state: state[-1] < 1e-30)[0]

    a = np.zeros((n, n))
    a.flat[:: n + 1], a.flat[1 :: n + 1], a.flat[n :: n + 1] = 2, -1, -1
    title = f"Conjugate gradients, {n}² float64, {passes} passes"
    return Workload(title, program, (a, _uniform(n, dtype=float) - 0.5), 1e-8)


def lucas_lehmer(bits, passes):
    def program(on, s, mersenne):
        def one_pass(s):
            s = s * s - 2
            for _ in range(2):  # 2^bits is 1 modulo 2^bits - 1.
                s = (s & mersenne) + (s >> bits)
            return (s,)

        return on.repeat(passes, one_pass, s)[0]

    return Workload(f"Lucas-Lehmer, {bits:,} bits, {passes:,} passes", program, (4, 2**bits - 1), 0)


def gray_scott(n, passes):
    def program(on, u, v):
        def laplacian(z):
            roll = on.xp.roll
            return roll(z, 1, 0) + roll(z, -1, 0) + roll(z, 1, 1) + roll(z, -1, 1) - 4 * z

        def one_pass(u, v):
            reaction = u * v * v
            return (
                u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
                v + 0.08 * laplacian(v) + reaction - 0.1 * v,
            )

        return _sample(on.repeat(passes, one_pass, u, v)[1])

    v = 0.25 * np.kron(_uniform(n // 8, n // 8) < 0.1, np.ones((8, 8), np.float32))
    return Workload(f"Gray-Scott, {n}², {passes:,} passes", program, (1 - 2 * v, v), 1e-3)


def spectral(n, passes):
    """Navier-Stokes in a periodic square, as vorticity, with an integrating factor."""
    dt, viscosity = 1e-3, 1e-3

    def program(on, vorticity, kx, ky):
        squares = kx * kx + ky * ky
        inverse = 1 / on.xp.maximum(squares, 1)
        decay = on.xp.exp(-viscosity * dt * squares) * (squares < (n / 3) ** 2)

        def one_pass(w):
            u, v = on.irfft2(1j * ky * inverse * w), on.irfft2(-1j * kx * inverse * w)
            advection = u * on.irfft2(1j * kx * w) + v * on.irfft2(1j * ky * w)
            return (decay * (w - dt * on.rfft2(advection)),)

        return _sample(on.irfft2(on.repeat(passes, one_pass, on.rfft2(vorticity))[0]))

    x, y = 2 * np.pi / n * np.indices((n, n), np.float32)
    vorticity = np.sin(x) * np.cos(2 * y) + np.cos(3 * x + y) + 0.5 * np.sin(2 * x - 3 * y)
    kx, ky = np.fft.fftfreq(n, 1 / n)[:, None], np.fft.rfftfreq(n, 1 / n)
    operands = (vorticity, kx.astype(np.float32), ky.astype(np.float32))
    return Workload(f"Pseudo-spectral flow, {n}², {passes:,} passes", program, operands, 1e-3)


def k_means(n, passes):
    clusters, features = 32, 16

    def program(on, x):
        def one_pass(centres):
            nearest = ((x[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
            members = (nearest[:, None] == on.xp.arange(clusters)).astype(np.float32)
            return (members.T @ x / members.sum(axis=0)[:, None],)

        return on.repeat(passes, one_pass, x[:clusters])[0]

    # The clusters overlap little, or one rounding could send the libraries different ways.
    x = _uniform(n, features) + np.tile(2 * _uniform(clusters, features), (n // clusters, 1))
    title = f"k-means, {n:,} x {features}, {clusters} centres, {passes} passes"
    return Workload(title, program, (x,), 1e-3)


def monte_carlo(paths, passes):
    """A call on the geometric average of a price. The spot and the strike are 1."""
    drift, volatility = 0.03 / passes, 0.2 / math.sqrt(passes)

    def program(on, spot):
        def one_pass(stream, price, logarithms):
            stream, normals = on.normals(stream, paths)
            price = price * on.xp.exp(drift + volatility * normals)
            return stream, price, logarithms + on.xp.log(price)

        logarithms = on.repeat(passes, one_pass, on.stream(), spot, 0 * spot)[-1]
        return on.xp.maximum(on.xp.exp(logarithms / passes) - 1, 0).mean()

    mean, cdf = drift * (passes + 1) / 2, NormalDist().cdf
    deviation = volatility * math.sqrt((passes + 1) * (2 * passes + 1) / (6 * passes))
    d = mean / deviation
    price = math.exp(mean + deviation**2 / 2) * cdf(d + deviation) - cdf(d)
    title = f"Asian option, {paths:,} paths, {passes} passes"
    tolerance = 7 / math.sqrt(paths)  # five standard errors
    return Workload(title, program, (np.ones(paths, np.float32),), tolerance, price)


class Sizes(NamedTuple):
    workload: Callable[[int, int], Workload]
    full: tuple[int, int]
    small: tuple[int, int]

    def make(self, *, small: bool = False) -> Workload:
        return self.workload(*(self.small if small else self.full))


WORKLOADS = {
    "heat512": Sizes(heat, (512, 5000), (16, 50)),
    "heat4096": Sizes(heat, (4096, 1000), (300, 10)),
    "power": Sizes(power_iteration, (512, 10_000), (16, 50)),
    "bodies": Sizes(bodies, (8192, 100), (100, 10)),
    "logistic": Sizes(logistic_regression, (10**6, 500), (1000, 20)),
    "cg": Sizes(conjugate_gradient, (8192, 500), (100, 20)),
    "lucas": Sizes(lucas_lehmer, (44_497, 5000), (1279, 50)),
    "grayscott": Sizes(gray_scott, (1024, 2000), (64, 50)),
    "spectral": Sizes(spectral, (512, 1000), (32, 20)),
    "kmeans": Sizes(k_means, (2**20, 50), (1024, 5)),
    "montecarlo": Sizes(monte_carlo, (2**22, 252), (2**14, 12)),
}
