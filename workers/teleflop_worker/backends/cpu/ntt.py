"""The number-theoretic transform modulo P in NumPy, whose uint64 arithmetic wraps around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.ops.bigint import P
from teleflop_worker.backends.cpu.tiles import TILE, cuts, tiles

Residues = NDArray[np.uint64]

_LOW = np.uint64(2**32 - 1)  # A mask, and also 2^64 modulo P.


def transform(x: NDArray[Any], *, inverse: bool) -> Residues:
    """Along the last axis, in natural order."""
    n = x.shape[-1]
    powers = _powers(pow(7, (P - 1) // n * (-1 if inverse else 1), P), n // 2)
    # Column c holds the transform of every value whose index is c modulo the count of columns.
    table: Residues = x.astype(np.uint64, "C").reshape(-1, 1, n)
    spare: Residues = np.empty_like(table)
    while columns := table.shape[2] // 2:
        count, rows = table.shape[:2]
        halves = spare.reshape(count, 2, rows, columns)
        for index in tiles((count, rows, columns)):
            even = table[:, :, :columns][index]
            odd = _multiply(table[:, :, columns:][index], powers[::columns, None][index[1]])
            halves[:, 0][index] = _subtract(even, P - odd)
            halves[:, 1][index] = _subtract(even, odd)
        table, spare = halves.reshape(count, 2 * rows, columns), table
    values = table.reshape(-1)
    for each in cuts(x.size) if inverse else ():
        values[each] = _multiply(values[each], _residue(pow(n, -1, P)))
    return values.reshape(x.shape)


def _powers(root: int, count: int) -> Residues:
    powers, known = np.ones(count, np.uint64), 1
    while known < count:
        step = min(known, TILE)
        powers[known : known + step] = _multiply(powers[:step], _residue(pow(root, known, P)))
        known += step
    return powers


def _residue(value: int) -> Residues:
    return np.array([value], np.uint64)


def _subtract(a: Residues, b: Residues) -> Residues:
    """For a below P, and b up to P."""
    return a - b - (a < b) * _LOW


def _multiply(a: Residues, b: Residues) -> Residues:
    a_low, a_high, b_low, b_high = a & _LOW, a >> 32, b & _LOW, b >> 32
    cross = a_low * b_high + (a_low * b_low >> 32)
    high = a_high * b_high + (cross >> 32) + (a_high * b_low + (cross & _LOW) >> 32)
    # The high word's halves weigh 2^64 = 2^32 - 1 and 2^96 = -1.
    return _subtract(_subtract(a * b % P, high >> 32), P - (high & _LOW) * _LOW)
