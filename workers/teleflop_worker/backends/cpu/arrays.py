"""The kernels of the array operations, in NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop_worker.backends.cpu import exact
from teleflop_worker.backends.cpu.fusion import FusedBlocks
from teleflop_worker.backends.cpu.reductions import (
    add_up,
    floating,
    means,
    multiply_up,
    normalised,
    reduce_lines,
    squares,
    wide,
)
from teleflop_worker.backends.interface import Array, Flag, Part
from teleflop_worker.backends.lines import Lines


class NumpyArrays:
    compile = staticmethod(FusedBlocks)

    def reduce(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        is_extreme = kind.endswith(("min", "max"))
        lined = _cube(x, lines) if is_extreme else _rows(x, lines)
        return _shaped(reduce_lines(kind, lined, overflow), lines)

    def spread(self, kind: str, x: Array, lines: Lines, divisor: int) -> Array:
        rows, exponents = normalised(wide(_rows(x, lines)))
        deviations = rows - means(rows)[:, None]
        deviations -= means(deviations)[:, None]  # What the rounding of the mean put in.
        deviations, more = normalised(deviations)
        values, exponents = squares(deviations) / divisor, exponents + more
        if kind == "std":
            values = np.ldexp(np.sqrt(values), exponents)
        else:
            values = np.ldexp(values, 2 * exponents)
        return _shaped(values.astype(np.finfo(floating(x)).dtype), lines)

    def thin_product(
        self, a: Array, x: Array, *, trans: Flag = Flag.NO_TRANS, part: Part = Part.WHOLE
    ) -> Array:
        a = a if trans is Flag.NO_TRANS else a.swapaxes(-1, -2)
        a = a.conj() if trans is Flag.CONJ_TRANS and a.dtype.kind == "c" else a
        if part is Part.UNIT_LOWER:
            return np.tril(a, -1) @ x + x
        return (np.triu(a) if part is Part.UPPER else a) @ x

    def sequential_sum(self, x: Array, lines: Lines) -> Array:
        last = np.add.accumulate(_cube(x, lines), axis=1)[:, -1:]
        return _shaped(last.sum(axis=1) + 0, lines)

    def exact_sum(self, x: Array, lines: Lines) -> Array:
        return _shaped(np.array(list(map(exact.exact_sum, _rows(x, lines))), x.dtype), lines)

    def scan(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        cube = _cube(x, lines)
        if kind == "sum":
            return _shaped(add_up(np.cumsum, cube, 1, overflow), lines)
        if kind == "prod":
            return _shaped(multiply_up(np.cumprod, cube), lines)
        return _shaped((np.minimum if kind == "min" else np.maximum).accumulate(cube, 1), lines)

    def scatter(
        self, mode: str, x: Array, lines: Lines, places: Array, values: Array, outside: Array
    ) -> None:
        if places.max() >= lines.length:
            outside[...] = True
            return
        # NumPy is quickest with one index into a vector.
        rows = np.arange(lines.outer)[:, None] * lines.length + places.astype(np.intp)
        flat = (rows[..., None] * lines.inner + np.arange(lines.inner)).ravel()
        target = x.reshape(-1)
        if mode == "set":
            target[flat] = values
            return
        totals, values = (wide(each) if x.dtype.kind in "fc" else each for each in (target, values))
        getattr(np, mode).at(totals, flat, values)
        target[...] = totals

    def searchsorted(self, x: Array, values: Array, side: str) -> Array:
        return x.searchsorted(values, "left" if side == "left" else "right")

    def take(self, x: Array, lines: Lines, indices: Array, outside: Array | None) -> Array:
        if (
            indices.size
            and not -lines.length <= int(indices.min()) <= int(indices.max()) < lines.length
        ):
            assert outside is not None
            outside[...] = True
            return np.zeros(lines.shape, x.dtype)
        return _shaped(_cube(x, lines).take(indices.astype(np.intp), axis=1), lines)


def _cube(x: NDArray[Any], lines: Lines) -> NDArray[Any]:
    return x.ravel("K").reshape(lines[:3])


def _rows(x: NDArray[Any], lines: Lines) -> NDArray[Any]:
    """Each line contiguous, because only then does NumPy add in a tree."""
    rows = np.ascontiguousarray(_cube(x, lines).transpose(0, 2, 1))
    return rows.reshape(lines.number, lines.length)


def _shaped(values: NDArray[Any], lines: Lines) -> NDArray[Any]:
    return values.ravel().reshape(lines.shape, order=lines.order)
