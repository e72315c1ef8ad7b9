"""A sparse matrix on a device."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class DeviceCsr:
    """As `teleflop.arrays.Csr`, with a backend's vectors."""

    shape: tuple[int, ...]
    data: Any
    indices: Any
    indptr: Any
    derived: dict[Any, Any] = field(default_factory=dict)
    """What a backend has worked out about it, and keeps for as long as it lives."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype  # type: ignore[no-any-return]

    @property
    def nnz(self) -> int:
        return len(self.data)

    @property
    def nbytes(self) -> int:
        return int(self.data.nbytes + self.indices.nbytes + self.indptr.nbytes)
