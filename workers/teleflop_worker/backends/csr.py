"""A sparse matrix on a device."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class DeviceCsr:
    """As `teleflop.arrays.Csr`, with a backend's vectors."""

    shape: tuple[int, ...]
    data: Any
    indices: Any
    indptr: Any
    derived: dict[Any, Any] = field(default_factory=dict)
    """What a backend has worked out about it, and keeps for as long as it lives. Each has a
    `footprint`."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype  # type: ignore[no-any-return]

    @property
    def nnz(self) -> int:
        return len(self.data)

    @property
    def nbytes(self) -> int:
        return int(self.data.nbytes + self.indices.nbytes + self.indptr.nbytes)

    @property
    def footprint(self) -> int:
        """With what is derived from it."""
        return self.nbytes + sum(each.footprint for each in self.derived.values())


class BadPivot(Exception):
    """An incomplete factorisation broke down. `row` counts from 0.

    It is the first without a diagonal entry, whose `pivot` is 0. Failing that, it is the first
    whose pivot is 0, not finite or, under ic0, negative.
    """

    def __init__(self, row: int, pivot: complex) -> None:
        super().__init__(row, pivot)
        self.row, self.pivot = row, pivot


def check_pivots(pivots: NDArray[Any], *, definite: bool) -> None:
    is_bad = ~np.isfinite(pivots) | (pivots.real <= 0 if definite else pivots == 0)
    if is_bad.any():
        raise BadPivot(row := int(is_bad.argmax()), pivots[row].item())
