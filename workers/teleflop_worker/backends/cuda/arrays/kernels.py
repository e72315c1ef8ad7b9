"""The CUDA backend's `arrays`: chooses a kernel and its share of threads for each line."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import cupy
import numpy as np

from teleflop.arrays import DType
from teleflop_worker.backends.cuda.arrays.fusion import FusedKernel
from teleflop_worker.backends.cuda.arrays.reducers import STATE_BYTES, Reducer, reducer_of
from teleflop_worker.backends.cuda.arrays.source import MAX_PARTED_BLOCKS
from teleflop_worker.backends.cuda.launcher import (
    FILL_BLOCK,
    THREADS,
    WARP,
    Kernel,
    blocks_for,
    power_of_two,
)
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.interface import Array, Flag, Part
from teleflop_worker.backends.lines import Lines, lines_of

_BATCH = 8  # The elements that a thread loads at once.
_MAX_PER_THREAD = 64
_BUSY_WARPS = 2**15  # Enough to keep any GPU busy to the end.
_SCATTER_RADIX = 16
_EXACT_SLOTS = 71
_EXACT_SPANS = (2**11, 2**24)


class _Tiling(NamedTuple):
    """As in tiling.cuh."""

    lines: int
    length: int
    inner: int
    parts: int
    span: int
    lanes: int
    width: int


class CudaArrays:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._tickets = cupy.zeros(MAX_PARTED_BLOCKS, np.uint32)
        self.compile = partial(FusedKernel, loader, self._tickets.data.ptr)

    def reduce(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        divisor = lines.length if kind == "mean" else 1
        return self._reduce(
            reducer_of(kind, DType.of(x.dtype)), x, lines, divisor, 0, _address(overflow)
        )

    def spread(self, kind: str, x: Array, lines: Lines, divisor: int) -> Array:
        wide = DType.COMPLEX128 if x.dtype.kind == "c" else DType.FLOAT64
        means = self._reduce(Reducer("Sum", DType.of(x.dtype), wide), x, lines, lines.length, 0, 0)
        return self._reduce(
            reducer_of(kind, DType.of(x.dtype)), x, lines, divisor, means.data.ptr, 0
        )

    def thin_product(
        self, a: Array, x: Array, *, trans: Flag = Flag.NO_TRANS, part: Part = Part.WHOLE
    ) -> Array:
        a, lines = lines_of(a, [a.ndim - (1 if trans is Flag.NO_TRANS else 2)])
        result, columns = cupy.ndarray((*lines.shape, x.shape[-1]), x.dtype), x.shape[-1]
        stride = lines.length if x.ndim > 2 else 0
        extras = (x.data.ptr, stride, lines.shape[-1], trans is Flag.CONJ_TRANS, part.value)
        kernels = partial(_thin_product, self._loader, a.dtype, columns)
        return self._passes(kernels, a, lines, result, extras)

    def scan(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        reducer, extras = (
            reducer_of(kind, DType.of(x.dtype)),
            (1, lines.length, 0, _address(overflow)),
        )
        result = _empty(lines, reducer.gives.numpy)

        def scan(source: int, target: int, length: int, of: str) -> None:
            blocks, tiling = _tiling(lines.number, length, lines.inner)
            before = 0
            if tiling.parts > 1:
                totals = _states(tiling)
                before = totals.ptr
                add_up = _pass(self._loader, "reduce", of, reducer)
                add_up(blocks, THREADS, source, before, *tiling, *extras)
                scan(before, before, tiling.parts, "states")
            kernel = _pass(self._loader, "scan", of, reducer)
            kernel(blocks, THREADS, source, target, before, *tiling, *extras)

        if x.size:
            scan(x.data.ptr, result.data.ptr, lines.length, "values")
        return result

    def sequential_sum(self, x: Array, lines: Lines) -> Array:
        result = _empty(lines, x.dtype)
        is_long = lines.length >= _BATCH * WARP and lines.number < _BUSY_WARPS // _BATCH
        lanes = WARP if is_long else 1
        variant = {"DTYPE": x.dtype.name, "LANES": lanes}
        kernel = self._loader.kernel("arrays/sequential.cu", "sequential_sum", **variant)
        blocks, sizes = blocks_for(lines.number * lanes), (lines.number, *lines[1:3])
        kernel(blocks, THREADS, x.data.ptr, result.data.ptr, *sizes)
        return result

    def exact_sum(self, x: Array, lines: Lines) -> Array:
        result, (shortest, longest) = _empty(lines, x.dtype), _EXACT_SPANS
        span = min(max(shortest, power_of_two(x.size // _BUSY_WARPS)), longest)
        parts = max(1, -(-lines.length // span))
        sums = cupy.zeros((lines.number, _EXACT_SLOTS), np.int64) if parts > 1 else None
        kernel = self._loader.kernel("arrays/exact.cu", "exact_sum", DTYPE=x.dtype.name)
        addresses = x.data.ptr, result.data.ptr, _address(sums)
        sizes = lines.number, lines.length, lines.inner, parts, span
        kernel(blocks_for(lines.number * parts * WARP), THREADS, *addresses, *sizes)
        return result

    def take(self, x: Array, lines: Lines, indices: Array, outside: Array | None) -> Array:
        result = _empty(lines, x.dtype)
        variant = {"DTYPE": DType.of(x.dtype), "INDEX": DType.of(indices.dtype)}
        kernel = self._loader.kernel("arrays/take.cu", "take", **variant)
        addresses = x.data.ptr, result.data.ptr, indices.data.ptr, _address(outside)
        sizes = lines.length, lines.inner, indices.size, result.size
        kernel(blocks_for(result.size, FILL_BLOCK), THREADS, *addresses, *sizes)
        return result

    def scatter(
        self, mode: str, x: Array, lines: Lines, places: Array, values: Array, outside: Array
    ) -> None:
        order = cupy.argsort(places, kind="stable")
        places = self.take(places, Lines(1, places.size, 1, places.shape, "C"), order, None)
        dtype = DType.of(x.dtype)
        wide = {"f": DType.FLOAT64, "c": DType.COMPLEX128}.get(x.dtype.kind, dtype)
        variant = {"DTYPE": dtype, "WIDE": wide, "PLACE": DType.of(places.dtype)}
        function = "add" if mode == "set" else str(mode)

        def launch(name: str, *arguments: int) -> None:
            kernel = self._loader.kernel(
                "arrays/scatter.cu", name, FUNCTION=function, RADIX=_SCATTER_RADIX, **variant
            )
            sizes = places.size, lines.inner, values.size
            kernel(blocks_for(values.size), THREADS, *arguments, *sizes)

        partials, gap = None, 1
        if mode != "set":
            partials = cupy.ndarray(values.shape, wide.numpy)
            launch("spread", *map(_address, (values, order, partials)))
            while gap < places.size:
                launch("fold", places.data.ptr, partials.data.ptr, gap)
                gap *= _SCATTER_RADIX
        launch(
            "update", *map(_address, (places, partials, values, order, x, outside)), lines.length
        )

    def searchsorted(self, x: Array, values: Array, side: str) -> Array:
        result = cupy.ndarray(values.shape, np.int64)
        kernel = self._loader.kernel("arrays/search.cu", "search", DTYPE=DType.of(x.dtype))
        arguments = *map(_address, (x, values, result)), side == "right", x.size, values.size
        kernel(blocks_for(values.size, FILL_BLOCK), THREADS, *arguments)
        return result

    def _reduce(
        self, reducer: Reducer, x: Array, lines: Lines, divisor: int, *addresses: int
    ) -> Array:
        """The addresses are those of the means and of the overflow flag, or 0."""
        result, extras = _empty(lines, reducer.gives.numpy), (divisor, lines.length, *addresses)
        kernels = partial(_pass, self._loader, "reduce", reducer=reducer)
        return self._passes(kernels, x, lines, result, extras)

    def _passes(
        self,
        kernels: Callable[[str], Kernel],
        x: Array,
        lines: Lines,
        result: Array,
        extras: Sequence[int],
    ) -> Array:
        """Reduce the values, and then the states of their parts until one is left for each line."""
        source, length, of = x.data, lines.length, "values"
        while True:
            blocks, tiling = _tiling(lines.number, length, lines.inner)
            target = result.data if tiling.parts == 1 else _states(tiling)
            kernels(of)(blocks, THREADS, source.ptr, target.ptr, *tiling, *extras)
            if tiling.parts == 1:
                return result
            source, length, of = target, tiling.parts, "states"


@cache
def _pass(loader: Loader, work: str, of: str, reducer: Reducer) -> Kernel:
    """The kernel that does `work`, "reduce" or "scan", on "values" or on "states"."""
    variant = {"REDUCER": reducer.name, "DTYPE": reducer.takes.value, "OUT": reducer.gives.value}
    return loader.kernel(f"arrays/{work}.cu", f"{work}_{of}", **variant)


@cache
def _thin_product(loader: Loader, dtype: np.dtype[Any], columns: int, of: str) -> Kernel:
    variant = {"REDUCER": "ThinProduct", "DTYPE": dtype.name, "OUT": f"Row<{columns}>"}
    return loader.kernel("arrays/reduce.cu", f"reduce_{of}", **variant)


@lru_cache(maxsize=1024)
def _tiling(lines: int, length: int, inner: int) -> tuple[int, _Tiling]:
    """The number of blocks, and how they share the lines."""
    width = min(power_of_two(inner), WARP)
    lanes = min(power_of_two(-(-length // _BATCH)), THREADS // width)
    span = lanes * _MAX_PER_THREAD
    parts = max(1, -(-length // span))
    tiling = _Tiling(lines, length, inner, parts, span, lanes, width)
    return blocks_for(lines * lanes) * parts, tiling


def _states(tiling: _Tiling) -> Any:
    return cupy.cuda.alloc(tiling.lines * tiling.parts * STATE_BYTES)


def _empty(lines: Lines, dtype: np.dtype[Any]) -> Array:
    return cupy.ndarray(lines.shape, dtype, None, None, lines.order)


def _address(array: Array | None) -> int:
    return 0 if array is None else int(array.data.ptr)
