"""Random numbers: cuRAND's generators, through its host API and its device API."""

import math
import secrets
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import numpy as np

from teleflop.arrays import DType, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch, UnsupportedDtype
from teleflop.ops.arrays.options import checked_shape
from teleflop.ops.checks import REAL, require_integer, require_real
from teleflop.ops.op import Ints, Op, Signature
from teleflop.ops.operand import Operand, Scalar, default

MAX_DIMENSIONS = 20_000
MAX_LAM = 400_000
KNUTH_BELOW = 64
"""The lam up to which a stream's Poisson values come by Knuth's method."""
STREAM_VALUES_AT_ONCE = 2**20
_TWISTER_BYTES = 80 * 2**20  # its state, and the values that it draws only to drop them


class Generator(StrEnum):
    """One of cuRAND's generators. Sobol's are quasi-random; the others are pseudo-random."""

    PHILOX = "philox"
    XORWOW = "xorwow"
    MRG32K3A = "mrg32k3a"
    MTGP32 = "mtgp32"
    MT19937 = "mt19937"
    SOBOL32 = "sobol32"
    SOBOL64 = "sobol64"
    SCRAMBLED_SOBOL32 = "scrambled_sobol32"
    SCRAMBLED_SOBOL64 = "scrambled_sobol64"

    @property
    def is_sobol(self) -> bool:
        return "sobol" in self

    @property
    def can_skip(self) -> bool:
        """Whether cuRAND can jump ahead in its stream."""
        return self not in (Generator.MTGP32, Generator.MT19937)

    @property
    def word(self) -> DType:
        return DType.UINT64 if self.endswith("64") else DType.UINT32


class Distribution(StrEnum):
    """What is drawn. `bits` is the generator's own words."""

    UNIFORM = "uniform"
    NORMAL = "normal"
    LOGNORMAL = "lognormal"
    POISSON = "poisson"
    BITS = "bits"


PARAMETERS: dict[str, tuple[str, ...]] = {
    Distribution.UNIFORM: ("low", "high"),
    Distribution.NORMAL: ("mean", "stddev"),
    Distribution.LOGNORMAL: ("mean", "stddev"),
    Distribution.POISSON: ("lam",),
    Distribution.BITS: (),
}
_ALL_PARAMETERS = ("low", "high", "mean", "stddev", "lam")


def new_seed() -> int:
    """Below 2^53, so that JavaScript can replay it."""
    return secrets.randbits(53)


class Draw(Op):
    outputs = ("result", "seed")
    draws = True
    plain_integers = ("shape", "seed", "offset", "subsequence", "result")

    shape: Ints
    distribution: Distribution = Distribution.UNIFORM
    generator: Generator = Generator.PHILOX
    dtype: DType | None = None
    """float64 by default, or float32. uint32 for poisson, and the generator's word for bits."""
    seed: Scalar = default(new_seed)
    """A uint64. One that is left out is drawn at submission. Either way it is an output."""
    offset: Scalar = default(0)
    """A uint64: how much of the start of the stream to leave out."""
    low: Scalar = default(0)
    """Uniforms lie in (low, high]."""
    high: Scalar = default(1)
    mean: Scalar = default(0)
    """Of a normal, or of the logarithm of a lognormal."""
    stddev: Scalar = default(1)
    lam: Scalar = default(1)
    """The mean of a Poisson distribution, above 0 and at most 400,000."""

    def _signature(self, counters: list[Operand]) -> Signature:
        """`counters` are the uint64 operands that select the stream."""
        dtype = self._result_dtype()
        wanted = PARAMETERS[self.distribution]
        for name in self.model_fields_set.intersection(_ALL_PARAMETERS).difference(wanted):
            takes = " and ".join(wanted) or "no parameter"
            raise InvalidRequest(f"{self.distribution} takes {takes}, not {name}.", field=name)
        parameters: list[Operand] = [getattr(self, name) for name in wanted]
        require_real(*parameters, why="a distribution's parameters are real")
        require_integer(*counters)
        real = dtype if dtype in REAL else DType.FLOAT64
        check_parameters({operand.name: operand.value(real) for operand in parameters}, real)
        outputs = {"result": Spec(dtype, checked_shape(self.shape, "shape"))}
        if not self.generator.is_sobol:
            outputs["seed"] = Spec(DType.UINT64, ())
        dtypes: dict[str, DType | None] = dict.fromkeys(["seed", *_ALL_PARAMETERS])
        dtypes |= dict.fromkeys(wanted, real) | {c.name: DType.UINT64 for c in counters}
        scratch = self._scratch(outputs["result"])
        return Signature(outputs, dtype, dtypes, options={"dtype": dtype}, scratch=scratch)

    def _scratch(self, result: Spec) -> int:
        raise NotImplementedError

    def _result_dtype(self) -> DType:
        allowed = {
            Distribution.BITS: [self.generator.word],
            Distribution.POISSON: [DType.UINT32],
        }.get(self.distribution, [DType.FLOAT64, DType.FLOAT32])
        if self.dtype not in (None, *allowed):
            raise UnsupportedDtype(
                f"{self.generator} gives {self.distribution} as {' or '.join(allowed)}, "
                f"not {self.dtype}.",
                field="dtype",
            )
        return self.dtype or allowed[0]


class Random(Draw):
    """Random numbers from cuRAND's host API, in its LEGACY ordering: the same on any device.

    The stream fills `shape` in row-major order, and `offset` leaves out its first values. A Sobol
    shape is [points, dimensions], its offset counts points, and it takes and gives no seed.
    """

    name = "random"
    dtypes = (*REAL, DType.UINT32, DType.UINT64)
    example = {"shape": [4, 2], "generator": "sobol32", "distribution": "bits"}
    answer = {"result": [[0, 0], [2**31, 2**31], [3 * 2**30, 2**30], [2**30, 3 * 2**30]]}

    def check(self) -> Signature:
        counters = [self.seed, self.offset]
        if self.generator.is_sobol:
            self._check_sobol()
            counters = [self.offset]
        signature = self._signature(counters)
        check_offset(self.generator, self.offset.value(DType.UINT64) or 0, self.shape)
        return signature

    def _scratch(self, result: Spec) -> int:
        is_own = self.generator is Generator.PHILOX and self.distribution != Distribution.POISSON
        if is_own or self.generator.is_sobol:
            return 0
        # cuRAND draws whole rounds, which are joined and then cut.
        return 2 * result.nbytes + (0 if self.generator.can_skip else _TWISTER_BYTES)

    def _check_sobol(self) -> None:
        if "seed" in self.model_fields_set:
            raise InvalidRequest(
                "Sobol takes no seed: its scrambling is fixed. "
                "For replicates, add a random shift modulo 1.",
                field="seed",
            )
        if len(self.shape) != 2 or self.shape[1] > MAX_DIMENSIONS:
            raise ShapeMismatch(
                f"A Sobol shape is [points, dimensions], with at most {MAX_DIMENSIONS} "
                f"dimensions, but it is {self.shape}.",
                field="shape",
            )


class RandomStreams(Draw):
    """What the threads of your own CUDA kernel draw from cuRAND's device API.

    `shape` is [streams, draws]. Row i is the scalar calls (curand, curand_uniform,
    curand_normal_double and so on) after curand_init(seed, subsequence + i, offset).
    """

    name = "random_streams"
    dtypes = (*REAL, DType.UINT32)
    example = {"shape": [1, 2], "seed": 0, "distribution": "bits"}
    answer = {"result": [[0x6627E8D5, 0xE169C58D]], "seed": 0}

    subsequence: Scalar = default(0)
    """A uint64: that of the first row."""

    def check(self) -> Signature:
        if self.generator.is_sobol or not self.generator.can_skip:
            raise InvalidRequest(
                f"{self.generator} has no stream for each thread that a seed and a subsequence "
                "select. Use the op random, or philox, xorwow or mrg32k3a.",
                field="generator",
            )
        if len(self.shape) != 2:
            raise ShapeMismatch(f"shape must be [streams, draws], not {self.shape}.", field="shape")
        signature = self._signature([self.seed, self.offset, self.subsequence])
        check_subsequence(self.generator, self.subsequence.value(DType.UINT64) or 0, self.shape)
        return signature

    def _scratch(self, result: Spec) -> int:
        """A CPU draws some rows at a time, in arrays of 64-bit words."""
        streams, each = result.shape
        if self.distribution is Distribution.POISSON:
            each = poisson_uniforms(each, self.lam.value(DType.FLOAT64) or KNUTH_BELOW - 1)
        rows = min(streams, STREAM_VALUES_AT_ONCE // (each or 1) or 1)
        return 96 * rows * (each + 1)


def poisson_uniforms(count: int, lam: float) -> int:
    """More than a CPU uses for so many values of a stream, by any chance."""
    expected = count * (lam + 1 if lam < KNUTH_BELOW else 1)
    return int(expected + 12 * math.sqrt(expected)) + 64


# The checks of values run again in the worker, for scalars that were stored or computed.


def check_offset(generator: Generator, offset: int, shape: list[int]) -> None:
    if generator.is_sobol:
        bits = 8 * generator.word.numpy.itemsize
        if offset + shape[0] > 2**bits:
            raise InvalidRequest(f"{generator} has only 2^{bits} points.", field="offset")
    elif not generator.can_skip and offset > 2**32:
        raise InvalidRequest(
            f"{generator} cannot skip ahead, so an offset is drawn and dropped, up to 2^32 values. "
            "Use philox for a larger one.",
            field="offset",
        )
    elif offset + math.prod(shape) > 2**63:
        raise InvalidRequest("A stream ends after 2^63 values.", field="offset")


def check_subsequence(generator: Generator, first: int, shape: list[int]) -> None:
    bits = 51 if generator is Generator.MRG32K3A else 64  # Past that, cuRAND reads off its table.
    if first + shape[0] > 2**bits:
        raise InvalidRequest(f"{generator} has only 2^{bits} subsequences.", field="subsequence")


def check_parameters(values: Mapping[str, Any], dtype: DType) -> None:
    """`values` has None for a parameter that is not known yet."""
    known = {name: float(value) for name, value in values.items() if value is not None}
    for name, value in known.items():
        if not math.isfinite(value):
            raise InvalidRequest(f"{name} must be finite, not {value}.", field=name)
    if known.get("stddev", 0) < 0:
        raise InvalidRequest("stddev must not be negative.", field="stddev")
    if not 0 < known.get("lam", 1) <= MAX_LAM:
        raise InvalidRequest(f"lam must be above 0 and at most {MAX_LAM}.", field="lam")
    if "low" in known and "high" in known:
        low, high = known["low"], known["high"]
        if low >= high:
            raise InvalidRequest(f"high ({high}) must be above low ({low}).", field="high")
        if high - low > float(np.finfo(dtype.numpy).max):
            raise InvalidRequest(f"high - low is too large for {dtype}.", field="high")
