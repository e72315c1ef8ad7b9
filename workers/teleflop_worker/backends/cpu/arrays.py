"""The kernels of the array operations, in NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.ops.arrays.reductions import total_dtype
from teleflop_worker.backends.cpu import exact
from teleflop_worker.backends.cpu.fusion import FusedBlocks
from teleflop_worker.backends.cpu.reductions import (
    floating,
    join_parts,
    reduce_lines,
    reduce_part,
    scaled_down,
    squares,
    wide,
)
from teleflop_worker.backends.cpu.tiles import by_groups, groups, stretches, tiles
from teleflop_worker.backends.interface import Array, Flag, Part
from teleflop_worker.backends.lines import Lines

_SCANS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


class NumpyArrays:
    compile = staticmethod(FusedBlocks)

    def reduce(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        return _shaped(by_groups(partial(_reduce, kind, overflow), _cube(x, lines)), lines)

    def spread(self, kind: str, x: Array, lines: Lines, divisor: int) -> Array:
        return _shaped(by_groups(partial(_spread, kind, divisor), _cube(x, lines)), lines)

    def thin_product(
        self, a: Array, x: Array, *, trans: Flag = Flag.NO_TRANS, part: Part = Part.WHOLE
    ) -> Array:
        a = a if trans is Flag.NO_TRANS else a.swapaxes(-1, -2)
        a = a.conj() if trans is Flag.CONJ_TRANS and a.dtype.kind == "c" else a
        if part is Part.UNIT_LOWER:
            return np.tril(a, -1) @ x + x
        return (np.triu(a) if part is Part.UPPER else a) @ x

    def sequential_sum(self, x: Array, lines: Lines) -> Array:
        def total(group: NDArray[Any]) -> Any:
            for _, sums in _running(np.add, group, np.asarray):
                last = sums[:, -1:]
            return last.sum(axis=1) + 0

        return _shaped(by_groups(total, _cube(x, lines)), lines)

    def exact_sum(self, x: Array, lines: Lines) -> Array:
        each = (line for matrix in _cube(x, lines) for line in matrix.T)
        return _shaped(np.fromiter(map(exact.exact_sum, each), x.dtype, lines.number), lines)

    def scan(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        cube, is_total = _cube(x, lines), kind in ("sum", "prod")
        result = np.empty(cube.shape, total_dtype(DType.of(x.dtype)).numpy if is_total else x.dtype)
        convert = wide if is_total and x.dtype.kind in "fc" else partial(_cast, result.dtype)
        for index in groups(cube.shape) if x.size else ():
            group, target = cube[index], result[index]
            for along, values in _running(_SCANS[kind], group, convert):
                target[:, along] = values
            # A sum that is not finite stays so, to the end of its line.
            if kind == "sum" and not np.isfinite(values[:, -1]).all():
                _add_up_scaled(group, target)
            if overflow is not None:
                # A sum that wrapped is wrong by a multiple of 2^64, which even a rough one shows.
                for along, rough in _running(np.add, group, wide):
                    overflow |= np.any(np.abs(rough - target[:, along]) > 2.0**63)
        return _shaped(result, lines)

    def scatter(
        self, mode: str, x: Array, lines: Lines, places: Array, values: Array, outside: Array
    ) -> None:
        if places.max() >= lines.length:
            outside[...] = True
            return
        cube = x.reshape(lines[:3])
        values = values.reshape(lines.outer, -1, lines.inner)
        if mode == "set" or x.dtype.char not in "efF":
            _update(mode, cube, places, values)
            return
        touched: Any = slice(None)
        if 8 * places.size < lines.length:  # Then a sort is quicker than widening all of x.
            touched, places = np.unique(places, return_inverse=True)
        totals = np.ascontiguousarray(wide(cube[:, touched]))
        _update(mode, totals, places, values)
        cube[:, touched] = totals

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
        return _shaped(_cube(x, lines).take(_cast(np.intp, indices), axis=1), lines)


def _reduce(kind: str, overflow: Array | None, group: NDArray[Any]) -> Any:
    cut = stretches(group.shape)
    if kind in ("min", "max") or (kind in ("sum", "prod") and group.dtype.kind not in "fc"):
        return reduce_lines(kind, group, overflow)  # These copy nothing.
    if len(cut) == 1:
        return reduce_lines(kind, _rows(group))
    parts = (reduce_part(kind, _rows(group[:, along])) for along in cut)
    totals = join_parts(kind, parts, [along.stop - along.start for along in cut])
    return totals.astype(reduce_lines(kind, _rows(group[:1, :1, :1])).dtype)


def _spread(kind: str, divisor: int, group: NDArray[Any]) -> Any:
    """Each walk along the lines finds one more change to make to their values."""
    cut, changes = stretches(group.shape), list[Callable[[NDArray[Any]], Any]]()
    first = wide(_rows(group[:, cut[0]]))  # The only stretch that is kept, with its changes made.

    def walk(measure: Callable[[NDArray[Any]], Any]) -> NDArray[Any]:
        found = [measure(first)]
        for along in cut[1:]:
            rows = wide(_rows(group[:, along]))
            for change in changes:
                rows = change(rows)
            found.append(measure(rows))
        return np.stack(found, 1)

    def apply(change: Callable[[NDArray[Any]], Any]) -> None:
        nonlocal first
        first = change(first)
        changes.append(change)

    def normalise() -> Any:
        largest = walk(lambda rows: np.abs(rows.view(np.float64)).max(-1, initial=0)).max(-1)
        _, exponents = np.frexp(largest)
        apply(lambda rows: np.ldexp(rows.view(np.float64), -exponents[:, None]).view(rows.dtype))
        return exponents

    def centre() -> None:
        means = walk(lambda rows: rows.sum(-1)).sum(-1) / group.shape[1]
        apply(lambda rows: rows - means[:, None])

    exponents = normalise()
    centre()
    centre()  # What the rounding of the mean put in.
    exponents = exponents + normalise()
    values = walk(squares).sum(-1) / divisor
    values, power = (np.sqrt(values), 1) if kind == "std" else (values, 2)
    return np.ldexp(values, power * exponents).astype(np.finfo(floating(group)).dtype)


def _running(
    join: np.ufunc, group: NDArray[Any], convert: Callable[[NDArray[Any]], NDArray[Any]]
) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Each stretch, and the running results along it, in the dtype that `convert` gives."""
    last = None
    for along in stretches(group.shape):
        values = convert(group[:, along])
        joined = values if last is None else np.concatenate([last, values], 1)
        results = join.accumulate(joined, 1, values.dtype)
        yield along, results if last is None else results[:, 1:]
        last = results[:, -1:]


def _add_up_scaled(group: NDArray[Any], sums: NDArray[Any]) -> None:
    """Where a running sum has overflowed, that of the values scaled down stands in."""
    for along, scaled in _running(np.add, group, lambda x: scaled_down(np.ascontiguousarray(x))):
        for part in (np.real, np.imag) if sums.dtype.kind == "c" else (np.real,):
            target = part(sums[:, along])
            np.copyto(target, part(scaled) * 2.0**64, where=~np.isfinite(target))


def _update(mode: str, cube: NDArray[Any], places: NDArray[Any], values: NDArray[Any]) -> None:
    """NumPy is quickest with one index into a vector."""
    target, (_, length, width) = cube.reshape(-1), cube.shape
    for outer, along, inner in tiles(values.shape):
        rows = np.arange(outer.start, outer.stop)[:, None] * length + _cast(np.intp, places[along])
        flat = (rows[..., None] * width + np.arange(inner.start, inner.stop)).ravel()
        own = _cast(cube.dtype, values[outer, along, inner]).ravel()
        if mode == "set":
            target[flat] = own
        else:
            getattr(np, mode).at(target, flat, own)


def _cast(dtype: Any, x: NDArray[Any]) -> NDArray[Any]:
    return x.astype(dtype, copy=False)


def _cube(x: NDArray[Any], lines: Lines) -> NDArray[Any]:
    return x.ravel("K").reshape(lines[:3])


def _rows(cube: NDArray[Any]) -> NDArray[Any]:
    """Each line contiguous, because only then does NumPy add in a tree."""
    outer, length, inner = cube.shape
    return np.ascontiguousarray(cube.transpose(0, 2, 1)).reshape(outer * inner, length)


def _shaped(values: NDArray[Any], lines: Lines) -> NDArray[Any]:
    return values.ravel().reshape(lines.shape, order=lines.order)
