"""Discrete Fourier transforms, with the conventions of NumPy's `fftn` family."""

import math
from enum import StrEnum
from typing import ClassVar

from teleflop.arrays import DType, Shape, Spec
from teleflop.errors import InvalidRequest, ShapeMismatch
from teleflop.ops.checks import (
    COMPLEX,
    FLOATING,
    REAL,
    axes_of,
    broadcast,
    default_axis_warnings,
    floating_dtype,
    require_real,
)
from teleflop.ops.op import Ints, Op, Signature
from teleflop.ops.operand import Form, Operand

_DIRECT_FACTORS = math.factorial(127)  # A larger prime factor takes Bluestein's method.
_MOST_BUFFERS = 512  # on a CPU, each of one line: two for each lane of each thread


def _is_awkward(length: int) -> bool:
    while (common := math.gcd(length, _DIRECT_FACTORS)) > 1:
        length //= common
    return length > 1


def table_bytes(length: int, dtype: DType, *, is_real: bool) -> int:
    """What a library's plan holds for one axis. Bluestein's has two tables of its padded length."""
    if _is_awkward(length):
        return Spec(dtype.complex, (2, 1 << (2 * length - 2).bit_length())).nbytes
    return Spec(dtype.real if is_real else dtype.complex, (length,)).nbytes


def _workspace(signal: Spec, axes: list[int], copies: int) -> int:
    """Of either direction. `signal` is the side that has the transform's lengths."""
    dtype, lengths = signal.dtype, [signal.shape[axis] for axis in axes]
    spectrum, as_complex = _spectrum(signal, axes).nbytes, Spec(dtype.complex, signal.shape).nbytes
    is_real = [not dtype.is_complex and axis == axes[-1] for axis in axes]
    tables = sum(table_bytes(n, dtype, is_real=r) for n, r in zip(lengths, is_real, strict=True))
    if any(map(_is_awkward, lengths)):
        work = 8 * as_complex  # the worst case that cuFFT documents
    else:
        lines = signal.size // max(lengths) or 1
        buffers = min(2 * lines - 1, _MOST_BUFFERS) * spectrum // lines
        # An odd real length cannot be taken as a complex one of half as many points.
        work = max(buffers, 2 * as_complex if lengths[-1] % 2 else spectrum)
    # Several axes may have to be rearranged, and more than three take several passes.
    copies += (len(signal.shape) > 1) + (len(axes) > 3)
    return copies * spectrum + work + tables if signal.size else 0


def _spectrum(signal: Spec, axes: list[int]) -> Spec:
    half = {} if signal.dtype.is_complex else {axes[-1]: signal.shape[axes[-1]] // 2 + 1}
    return Spec(signal.dtype.complex, _with_lengths(signal.shape, half))


def _with_lengths(shape: Shape, lengths: dict[int, int]) -> Shape:
    return tuple(lengths.get(axis, length) for axis, length in enumerate(shape))


def _fast_length(least: int) -> int:
    """The next with no prime factor but 2, 3 and 5."""
    lengths, fives = [], 1
    while fives < 2 * least:
        odd, fives = fives, 5 * fives
        while odd < 2 * least:
            lengths.append(odd << ((least - 1) // odd).bit_length())
            odd *= 3
    return min(lengths)


class Norm(StrEnum):
    """The direction that divides by n. `ortho` divides both by the square root of n."""

    BACKWARD = "backward"
    ORTHO = "ortho"
    FORWARD = "forward"


class Fft(Op):
    """The forward transform: result[k] = sum over j of x[j] * exp(-2 pi i j k / n)."""

    name = "fft"
    dtypes = COMPLEX
    pure = True
    forms = {"x": Form.ALONG_AXIS}
    index_fields = ("axes",)
    plain_integers = ("lengths",)
    example, answer = {"x": [1, 2, 3, 4]}, {"result": [10, -2 + 2j, -2, -2 - 2j]}
    real_input: ClassVar[bool] = False
    real_output: ClassVar[bool] = False

    x: Operand
    """The axes that are not transformed are a batch."""
    axes: Ints | None = None
    """The axes to transform. The default is the last, or the last len(lengths). With
    `index_base=1` it is as in R and Julia, and with `matrices=true` as in MATLAB."""
    lengths: Ints | None = None
    """The length of the transform on each axis. x is cut, or padded with zeros, to fit."""
    norm: Norm = Norm.BACKWARD

    def check(self) -> Signature:
        if self.real_input:
            require_real(self.x, why="rfft takes real input. Use fft")
        dtype = floating_dtype([self.x])
        axes, lengths = self._axes_and_lengths()
        shape = _with_lengths(self.x.shape, dict(zip(axes, lengths, strict=True)))
        signal = Spec(dtype.real if self.real_input or self.real_output else dtype.complex, shape)
        spectrum = _spectrum(signal, axes)
        taken, result = (spectrum, signal) if self.real_output else (signal, spectrum)
        # The input is cut or padded, and a transform to real numbers overwrites its own.
        copies = (taken.shape != self.x.shape) + self.real_output
        return Signature(
            {"result": result},
            dtype if self.real_input else dtype.complex,
            options={"axes": axes, "lengths": lengths},
            scratch=_workspace(signal, axes, copies),
        )

    def warnings(self) -> dict[str, str]:
        is_last_alone = self.axes is None and len(self.lengths or [1]) == 1
        return default_axis_warnings(self.x, "axes=[{}]") if is_last_alone else {}

    def _axes_and_lengths(self) -> tuple[list[int], list[int]]:
        if self.axes == [] or self.lengths == []:
            field = "axes" if self.axes == [] else "lengths"
            raise InvalidRequest(f"{field} is empty. Name an axis, or leave it out.", field=field)
        if self.axes and self.lengths and len(self.axes) != len(self.lengths):
            raise InvalidRequest(
                f"lengths has {len(self.lengths)} entries, but axes has {len(self.axes)}.",
                field="lengths",
            )
        if self.axes:
            axes = axes_of(self.x, self.axes)
        else:
            last = range(-len(self.lengths or [1]), 0)
            axes = axes_of(self.x, last, "lengths" if self.lengths else "x")
        lengths = [self.x.shape[axis] for axis in axes]
        if self.lengths:
            lengths = [n if n != -1 else m for n, m in zip(self.lengths, lengths, strict=True)]
        elif self.real_output:
            lengths[-1] = 2 * (lengths[-1] - 1)
        if min(lengths) < 1:
            raise ShapeMismatch(
                f"A transform needs at least 1 point on each axis, but its lengths are {lengths}.",
                field="lengths" if self.lengths else "x",
            )
        return axes, lengths


class Ifft(Fft):
    """The inverse transform: result[j] = sum over k of x[k] * exp(2 pi i j k / n) / n."""

    name = "ifft"
    example = {"x": {"dtype": "complex128", "shape": [2], "data": [3, 1, -1, 1]}}
    answer = {"result": [1 + 1j, 2]}


class Rfft(Fft):
    """The forward transform of real input. The last of the axes keeps n // 2 + 1 values."""

    name = "rfft"
    dtypes = REAL
    real_input = True
    answer = {"result": [10, -2 + 2j, -2]}


class Irfft(Fft):
    """The inverse of rfft. From m values on the last of the axes it makes 2 * (m - 1), by default.

    As in NumPy, the part of x that no real signal could have is ignored.
    """

    name = "irfft"
    real_output = True
    example = {"x": {"dtype": "complex128", "shape": [3], "data": [10, 0, -2, 2, -2, 0]}}
    answer = {"result": [1, 2, 3, 4]}


class Mode(StrEnum):
    """All of a convolution, its middle as large as x, or the part that no padding touches."""

    FULL = "full"
    SAME = "same"
    VALID = "valid"


class Convolve(Op):
    """The convolution of x and kernel, by FFT, as scipy.signal.fftconvolve gives it."""

    name = "convolve"
    dtypes = FLOATING
    pure = True
    index_fields = ("axes",)
    example, answer = {"x": [1, 2, 3], "kernel": [1, 1]}, {"result": [1, 3, 5, 3]}

    x: Operand
    kernel: Operand
    """With as many axes as x."""
    axes: Ints | None = None
    """The axes to convolve; by default all. The others broadcast."""
    mode: Mode = Mode.FULL

    def check(self) -> Signature:
        x, kernel = self.x.shape, self.kernel.shape
        if len(x) != len(kernel):
            raise ShapeMismatch(
                f"kernel has {len(kernel)} axes, but x has {len(x)}.", field="kernel"
            )
        if self.axes == []:
            raise InvalidRequest("axes is empty. Name an axis, or leave it out.", field="axes")
        named = axes_of(self.x, self.axes or range(len(x)))
        for operand in (self.x, self.kernel):
            if any(operand.shape[axis] == 0 for axis in named):
                raise ShapeMismatch(
                    f"{operand.name} is empty on an axis that is convolved.", field=operand.name
                )
        # Convolving with one value is multiplying by it, which broadcasting does.
        axes = sorted(axis for axis in named if 1 not in (x[axis], kernel[axis]))
        rest = (tuple(1 if i in axes else n for i, n in enumerate(each)) for each in (x, kernel))
        full = list(broadcast("other axes", x=next(rest), kernel=next(rest)))
        valid = full.copy()
        for axis in axes:
            full[axis], valid[axis] = x[axis] + kernel[axis] - 1, abs(x[axis] - kernel[axis]) + 1
        differences = [x[axis] - kernel[axis] for axis in axes]
        if self.mode is Mode.VALID and min([0, *differences]) < 0 < max([0, *differences]):
            raise ShapeMismatch(
                'With mode="valid", x or kernel must be the larger on every convolved axis.',
                field="kernel",
            )
        same = [min(lengths) for lengths in zip(x, full, strict=True)]
        shape = {Mode.FULL: full, Mode.SAME: same, Mode.VALID: valid}[self.mode]
        dtype = floating_dtype([self.x, self.kernel])
        lengths = {axis: _fast_length(full[axis]) for axis in axes}
        padded = [Spec(dtype, _with_lengths(each, lengths)) for each in (x, kernel, tuple(full))]
        scratch = padded[-1].nbytes
        if axes:
            scratch += sum(_spectrum(each, axes).nbytes for each in padded)
            scratch += _workspace(padded[-1], axes, copies=not dtype.is_complex)
        return Signature(
            {"result": Spec(dtype, tuple(shape))},
            dtype,
            options={"axes": axes, "mode": None, "shape": shape},
            scratch=scratch,
        )
