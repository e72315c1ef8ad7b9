"""Launches kernels through the driver, which costs the host a third of what RawKernel does."""

from struct import Struct
from typing import Any

import cupy
import numpy as np

THREADS = 256
FILL_BLOCK = 4 * THREADS
"""The elements that one block of fill.cuh writes."""

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0  # The driver's CU_LAUNCH_PARAM_ keys.
_MOST_BYTES = 32 * 1024


def parameters(formats: str) -> Struct:
    """A kernel's parameters in the letters of `struct`. Each is a multiple of 8 bytes long."""
    return Struct(f"=Q{formats}")  # Their size comes first.


class Launcher:
    """For one thread and one stream."""

    def __init__(self, stream: int) -> None:
        self._stream = stream
        self._launch = cupy.cuda.driver.launchKernel
        buffer = np.zeros(8 + _MOST_BYTES, np.uint8)
        size = buffer.ctypes.data
        self._buffer = buffer.data
        self._extra = np.array([_BUFFER_POINTER, size + 8, _BUFFER_SIZE, size, _END], np.uintp)
        self._extra_address = self._extra.ctypes.data

    def __call__(self, kernel: int, blocks: int, layout: Struct, *values: Any) -> None:
        if blocks:
            layout.pack_into(self._buffer, 0, layout.size - 8, *values)
            self._launch(
                kernel, blocks, 1, 1, THREADS, 1, 1, 0, self._stream, 0, self._extra_address
            )
