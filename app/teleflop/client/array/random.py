"""`Client.rng`: NumPy's distributions, made from the words of one Philox stream.

A draw names its seed and its place in the stream, so it has one value however often it runs.
"""

import math
import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from teleflop.arrays import Shape
from teleflop.client.array.core import Array, Device, from_table, full
from teleflop.client.array.functions.lines import writable
from teleflop.client.array.functions.shapes import lengths_of
from teleflop.client.array.ops import apply_all
from teleflop.ops.random import new_seed

MAX_LAM = 1e10
"""Beyond it, rounding would show in the test that accepts a Poisson draw."""

_SMALL_LAM, _FEW_TRIALS = 10, 16


class Generator:
    """It has the methods of `numpy.random.Generator`, but not its values. They give Arrays."""

    def __init__(self, device: Device, seed: int | None = None) -> None:
        self.seed = new_seed() if seed is None else operator.index(seed)
        if not 0 <= self.seed < 2**64:
            raise ValueError(f"A seed is an integer from 0 to 2**64 - 1, not {seed}.")
        self._device, self._offset, self._lock = device, 0, threading.Lock()

    def __reduce__(self) -> Any:
        """A copy draws the same values, as one of NumPy's does."""
        return type(self), (self._device, self.seed), {"_offset": self._offset}

    def random(self, size: Any = None, dtype: Any = np.float64) -> Any:
        """Uniform in [0, 1)."""
        if _float(dtype) == np.float32:
            return (self._words(_shape(size)) >> 8).astype(dtype) * 2.0**-24
        return (self._long_words(_shape(size)) >> 11).astype(dtype) * 2.0**-53

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        shape, (low, high) = self._parameters(size, low, high)
        _require((low <= high) & np.isfinite(high - low), "high - low must be finite and >= 0.")
        return low + (high - low) * self.random(shape)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64) -> Any:
        normal = from_table("ndtri", self._open_uniform(_shape(size)))
        return normal.astype(_float(dtype), copy=False)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        shape, (loc, scale) = self._parameters(size, loc, scale)
        _require(scale >= 0, "The standard deviation must not be negative.")
        return loc + scale * self.standard_normal(shape)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        shape, (scale,) = self._parameters(size, scale)
        _require(scale >= 0, "scale must not be negative.")
        return -scale * np.log(self._open_uniform(shape))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        lengths, (k, scale) = self._parameters(size, shape, scale)
        _require((k >= 0) & (k < np.inf) & (scale >= 0), "shape and scale must be finite and >= 0.")
        return scale * np.exp(self._log_gamma(k, lengths))

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        shape, (a, b) = self._parameters(size, a, b)
        _require((a > 0) & (b > 0) & (a + b < np.inf), "a and b must be finite and above 0.")
        return from_table("expit", self._log_gamma(a, shape) - self._log_gamma(b, shape))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        shape, (df,) = self._parameters(size, df)
        _require(df > 0, "df must be above 0.")
        return self.gamma(df / 2, 2, shape)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        shape, (df,) = self._parameters(size, df)
        return self.standard_normal(shape) / np.sqrt(self.chisquare(df, shape) / df)

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        _, (alpha,) = self._parameters(None, alpha)
        _require(alpha.ndim == 1, "alpha must be a vector.")
        _require((alpha > 0) & (alpha < np.inf), "alpha must be finite and above 0.")
        logarithms = self._log_gamma(alpha, _shape(size) + alpha.shape)
        weights = np.exp(logarithms - logarithms.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """It counts the n uniforms below p. A beta draw is their median, which settles half."""
        shape, (n, p) = self._parameters(size, n, p)
        _require((n >= 0) & (n <= 2**53) & (n == np.floor(n)), "n must be an integer, 0 to 2**53.")
        _require((p >= 0) & (p <= 1), "p must lie between 0 and 1.")
        counts: Any = full(shape, 0, np.float64, self._device)
        most = int(n.max(initial=0))
        while most > _FEW_TRIALS:
            rank = np.floor((n + 1) / 2)
            median = self.beta(np.maximum(rank, 1), n + 1 - rank, shape)
            is_below = median < p
            counts = counts + np.where(is_below, rank, 0)
            n = np.where(is_below, n - rank, np.maximum(rank - 1, 0))
            p = np.where(is_below, (p - median) / (1 - median), p / median)
            most //= 2
        for trial in range(most):
            counts = counts + ((self.random(shape) < p) & (trial < n))
        return counts.astype(np.int64)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        shape, (lam,) = self._parameters(size, lam)
        _require((lam >= 0) & (lam <= MAX_LAM), f"lam must lie between 0 and {MAX_LAM:g}.")
        is_small, counts = lam < _SMALL_LAM, full(shape, 0, np.int64, self._device)
        if np.any(is_small):
            counts = self._small_poisson(np.where(is_small, lam, 0), shape)
        if not np.all(is_small):
            large = self._accepted(self._propose_poisson, np.maximum(lam, _SMALL_LAM), shape)
            counts = np.where(is_small, counts, large.astype(np.int64))  # type: ignore[assignment]
        return counts

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        shape, (low, high) = self._parameters(size, low, high, dtype=object)
        last = high if endpoint else high - 1
        least, most = (0, 1) if np.dtype(dtype) == bool else _limits(dtype)
        _require(low < high + endpoint, "low must be below high.")
        _require((low >= least) & (last <= most), f"The bounds do not fit {np.dtype(dtype)}.")
        is_short = np.all(last * 1.0 - low < 2**32)  # A remainder is then uniform to 2**-32.
        low, last = (self._device.asarray(x, dtype).astype(np.uint64) for x in (low, last))
        span = last - low + 1  # It wraps around to 0 for all 2**64 values.
        if is_short:
            return (low + self._long_words(shape) % span).astype(dtype)
        return (low + self._accepted(self._propose_integer, span, shape)).astype(dtype)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        if not np.ndim(x):
            return np.argsort(self._long_words((operator.index(x),)))
        x = self._device.asarray(x)
        return np.take(x, self.permutation(np.size(x, axis)), axis=axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        writable(x)[...] = self.permutation(x, axis)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        n, shape = np.size(a, axis) if np.ndim(a) else operator.index(a), _shape(size)
        count = math.prod(shape)
        _require(n > 0 or not count, "There is nothing to choose from.")
        if p is not None:
            _, (p,) = self._parameters(None, p)
            _require(p.shape == (n,), "p must have an entry for each element of a.")
            _require(np.all(p >= 0) & (abs(p.sum() - 1) < 1e-4), "p must be >= 0, and sum to 1.")
        if not replace:
            enough = count <= (n if p is None else np.count_nonzero(p))
            _require(enough, "A sample without replacement cannot be larger than the population.")
            order = self.permutation(n) if p is None else np.argsort(self.exponential(size=n) / p)
            picks = order[:count].reshape(shape)
        elif p is None:
            picks = self.integers(max(n, 1), size=shape)
        else:
            bounds = np.cumsum(self._device.asarray(p))
            picks = np.searchsorted(bounds / bounds[-1], self.random(shape), "right")
        return np.take(self._device.asarray(a), picks, axis=axis) if np.ndim(a) else picks

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None) -> Any:
        mean, cov = (self._device.asarray(x, np.float64) for x in (mean, cov))
        _require(mean.ndim == 1 and cov.shape == mean.shape * 2, "cov must be n by n for n means.")
        variances, axes = np.linalg.eigh(cov)
        slack = 1e-6 * abs(variances).max()
        is_valid = (variances[0] >= -slack) & np.all(abs(cov - cov.T) <= slack)
        _require(is_valid, "cov must be symmetric and positive semidefinite.")
        # This root does not depend on the signs that a device gives the eigenvectors.
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        return mean + self.standard_normal(_shape(size) + mean.shape) @ root

    def _words(self, shape: Shape) -> Any:
        _require(min(shape, default=0) >= 0, "negative dimensions are not allowed")
        with self._lock:
            offset, self._offset = self._offset, self._offset + math.prod(shape)
        fields = {"shape": list(shape), "seed": self.seed, "offset": offset}
        return apply_all("random", device=self._device, distribution="bits", **fields)["result"]

    def _long_words(self, shape: Shape) -> Any:
        return self._words(shape).astype(np.uint64) << 32 | self._words(shape)

    def _open_uniform(self, shape: Shape) -> Any:
        """In (0, 1), and symmetric about a half."""
        return ((self._long_words(shape) >> 12).astype(np.float64) + 0.5) * 2.0**-52

    def _parameters(self, size: Any, *given: Any, dtype: Any = np.float64) -> tuple[Shape, Any]:
        """Those that are here stay here, where checking them takes no job."""
        own = np.int64 if dtype is object else dtype
        values = [x.astype(own) if type(x) is Array else np.asarray(x, dtype) for x in given]
        if dtype is object and Array in map(type, given):
            values = [self._device.asarray(x, own) for x in given]
        shape = np.broadcast_shapes(_shape(size), *(x.shape for x in values))
        _require(size is None or shape == _shape(size), "The parameters do not broadcast to size.")
        return shape, values

    def _accepted(self, propose: Callable[..., Any], parameter: Any, shape: Shape) -> Any:
        """Rejection sampling. Each round is a job, and draws again what the last one refused."""
        parameter = self._device.asarray(parameter)
        each = np.broadcast_to(parameter, shape).ravel() if parameter.ndim else parameter
        values, is_accepted = propose(each, (math.prod(shape),))
        if len(refused := np.flatnonzero(~is_accepted)):
            again = each[refused] if each.ndim else each
            values[refused] = self._accepted(propose, again, refused.shape)
        return values.reshape(shape)

    def _log_gamma(self, k: Any, shape: Shape) -> Any:
        """As a logarithm, since the draws of a small shape underflow."""
        logarithm = np.log(self._accepted(self._propose_gamma, k + 1, shape))
        return logarithm + np.log(self._open_uniform(shape)) / k

    def _propose_gamma(self, k: Any, shape: Shape) -> tuple[Any, Any]:
        """Marsaglia and Tsang's method, for a shape of at least 1."""
        d, x = k - 1 / 3, self.standard_normal(shape)
        v = (1 + x / np.sqrt(9 * d)) ** 3
        bound = x * x / 2 + d * (1 - v + np.log(v))
        return d * v, (v > 0) & (np.log(self._open_uniform(shape)) < bound)

    def _propose_poisson(self, lam: Any, shape: Shape) -> tuple[Any, Any]:
        """Hörmann's transformed rejection, for a mean of at least 10."""
        b = 0.931 + 2.53 * np.sqrt(lam)
        a, u = -0.059 + 0.02483 * b, self._open_uniform(shape) - 0.5
        edge = 0.5 - abs(u)
        k = np.floor((2 * a / edge + b) * u + lam + 0.43)
        height = self._open_uniform(shape) * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
        return k, (k >= 0) & (
            np.log(height) <= k * np.log(lam) - lam - from_table("gammaln", k + 1)
        )

    def _small_poisson(self, lam: Any, shape: Shape) -> Any:
        """By inversion, with as many terms as a uniform draw can tell apart."""
        rest, counts, most = (
            self.random(shape),
            full(shape, 0, np.int64, self._device),
            float(lam.max()),
        )
        term, bound, k = np.exp(-lam), 1.0, 0
        while bound > 2.0**-53:
            rest, k = rest - term, k + 1
            counts, term, bound = counts + (rest >= 0), term * lam / k, bound * most / k
        return counts

    def _propose_integer(self, span: Any, shape: Shape) -> tuple[Any, Any]:
        words = self._long_words(shape)
        return np.where(span == 0, words, words % span), words >= -span % span


def _limits(dtype: Any) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _shape(size: Any) -> Shape:
    return () if size is None else lengths_of(size)


def _float(dtype: Any) -> Any:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise TypeError(f"Random floats are float32 or float64, not {np.dtype(dtype)}.")
    return np.dtype(dtype)


def _require(condition: Any, message: str) -> None:
    if not np.all(condition):
        raise ValueError(message)
