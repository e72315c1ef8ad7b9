"""`np.fft`."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from teleflop.client.array.core import Array
from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.products import conjugated
from teleflop.client.array.ops import apply

_OPPOSITES = {None: "forward", "backward": "forward", "forward": "backward"}


def transform(
    op: str, a: Array, s: Sequence[Any] | None, axes: Sequence[int] | None, norm: str | None
) -> Array:
    """In `s`, None stands for an axis's usual length, and -1 for that of the input."""
    if axes is None:
        axes = range(a.ndim) if s is None else range(-len(s), 0)
    axes = [normalize_axis_index(operator.index(axis), a.ndim) for axis in axes]
    s = [None] * len(axes) if s is None else s
    if len(s) != len(axes):
        raise ValueError(f"s has {len(s)} lengths, but there are {len(axes)} axes.")
    if not axes and op in ("fft", "ifft"):
        return a
    lengths = [
        a.shape[axis] if n is None or n == -1 else operator.index(n)
        for n, axis in zip(s, axes, strict=True)
    ]
    if axes and op == "irfft" and s[-1] is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if min(lengths, default=1) < 1:
        raise ValueError(f"A transform needs at least 1 point, but the lengths are {lengths}.")
    if len(set(axes)) == len(axes):
        return apply(op, x=a, axes=axes, lengths=lengths, norm=norm or "backward")
    # An axis that is named again is transformed again, in NumPy's order.
    plain = "ifft" if op.startswith("i") else "fft"
    passes = list(zip([plain] * (len(axes) - 1) + [op], lengths, axes, strict=True))
    for each, n, axis in passes if op == "irfft" else reversed(passes):
        a = transform(each, a, [n], [axis], norm)
    return a


def _along_one(op: str) -> Callable[..., Array]:
    def function(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
        if n is not None and n < 1:
            raise ValueError(f"A transform needs at least 1 point, but n is {n}.")
        return transform(op, a, [n], [axis], norm)

    return implements(getattr(np.fft, op))(function)


def _along_several(op: str, suffix: str, usual: Any = None) -> Callable[..., Array]:
    def function(a: Array, s: Any = None, axes: Any = usual, norm: str | None = None) -> Array:
        return transform(op, a, s, axes, norm)

    return implements(getattr(np.fft, op + suffix))(function)


_OPS = ("fft", "ifft", "rfft", "irfft")
fft, ifft, rfft, irfft = map(_along_one, _OPS)
fft2, ifft2, rfft2, irfft2 = (_along_several(op, "2", (-2, -1)) for op in _OPS)
fftn, ifftn, rfftn, irfftn = (_along_several(op, "n") for op in _OPS)


@implements(np.fft.hfft)
def hfft(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    return irfft(conjugated(a), n, axis, _OPPOSITES.get(norm, norm))


@implements(np.fft.ihfft)
def ihfft(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None) -> Any:
    return conjugated(rfft(a, n, axis, _OPPOSITES.get(norm, norm)))


@implements(np.fft.fftshift)
def fftshift(x: Array, axes: Any = None) -> Any:
    return _rolled_by_half(x, axes, 1)


@implements(np.fft.ifftshift)
def ifftshift(x: Array, axes: Any = None) -> Any:
    return _rolled_by_half(x, axes, -1)


def _rolled_by_half(x: Any, axes: Any, sign: int) -> Any:
    axes = tuple(range(x.ndim) if axes is None else axes if np.iterable(axes) else [axes])
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes) if axes else x.copy()
