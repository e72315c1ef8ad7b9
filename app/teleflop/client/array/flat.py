"""`x.flat`: an array's elements in row-major order, whatever view it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np


class Flat:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return int(self._array.size)

    def __iter__(self) -> Iterator[Any]:
        yield from self._array.reshape(-1)

    def __getitem__(self, key: Any) -> Any:
        return self._array.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        """As in NumPy, values that are too few are repeated."""
        elements = self._array.flatten()
        value = elements.device.asarray(value, elements.dtype)
        if value.size > 1 and value.shape != (shape := elements[key].shape):
            value = np.resize(value, shape)
        if value.size:
            elements[key] = value.reshape(()) if value.size == 1 else value
            self._array[...] = elements.reshape(self._array.shape)
