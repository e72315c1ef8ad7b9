"""Copies whole numbers from one batch to another, which may be wider or narrower."""

from teleflop_worker.backends.cuda.bigint.arithmetic import signs
from teleflop_worker.backends.cuda.bigint.gpu import NULL, Gpu
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.cuda.launcher import THREADS, blocks_for
from teleflop_worker.backends.interface import Array

Rows = range | Array
"""Rows of a batch: evenly spaced ones, or a contiguous vector of int64 on the device."""


def copy(out: Numbers, into: Rows, a: Numbers, rows: Rows) -> Numbers:
    """out[into] = a[rows], where those numbers fit."""
    kernel = a.gpu.kernel("bigint/picking.cu", "copy_rows", RADIX=a.radix)
    sides = *out.fields, *_fields(a.gpu, into), *a.fields, *_fields(a.gpu, rows)
    kernel(blocks_for(len(rows) * out.size), THREADS, *sides, len(rows))
    return out


def picked(a: Numbers, rows: Rows) -> Numbers:
    """a[rows]. It is a copy, because a view would keep all of `a` in memory."""
    out = Numbers.empty(a.gpu, len(rows), a.radix, a.digits, a.signed)
    return copy(out, range(len(rows)), a, rows)


def where(condition: Numbers, a: Numbers, b: Numbers) -> Numbers:
    """`a` where the condition is not zero, and `b` elsewhere. The condition may have any radix."""
    count = next((x.count for x in (condition, a, b) if x.count != 1), 1)
    out = Numbers.empty(a.gpu, count, a.radix, max(a.digits, b.digits), a.signed or b.signed)
    chosen = a.gpu.memory_of(signs(condition))
    sides = *a.fields, *b.fields
    return out.each_word("bigint/picking.cu", "choose", chosen.ptr, condition.count > 1, *sides)


def _fields(gpu: Gpu, rows: Rows) -> tuple[int, int, int]:
    """The kernel's `struct Rows`."""
    if isinstance(rows, range):
        return NULL, rows.start, rows.step
    return gpu.memory_of(rows).ptr, 0, 0
