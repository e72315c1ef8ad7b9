"""The one way to launch a kernel: `kernel(blocks, threads, *arguments)`, on the kernel's stream.

The arguments are numbers and addresses. They are packed into one buffer, which the driver copies as
it launches. So a launch neither allocates nor waits, and a CUDA graph can capture it.
"""

from array import array
from collections.abc import Callable
from struct import Struct
from typing import Any

import numpy as np

THREADS, WARP = 256, 32
FILL_BLOCK = 4 * THREADS
"""The elements that one block of fill.cuh writes."""

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0  # the driver's CU_LAUNCH_PARAM_ keys


class Kernel:
    """A loaded kernel, for one thread at a time. `launch` is the driver's cuLaunchKernel.

    `parameters` are in the letters of `struct`, which refuses a wrong count or type of arguments.
    """

    def __init__(
        self, launch: Callable[..., None], function: int, parameters: list[str], stream: int
    ) -> None:
        self._launch, self._function, self._stream = launch, function, stream
        layout = Struct("=" + "".join(parameters))
        self._pack = layout.pack_into
        self._arguments, self._size = array("Q", bytes(layout.size)), array("Q", [layout.size])
        arguments, size = self._arguments.buffer_info()[0], self._size.buffer_info()[0]
        self._options = array("Q", [_BUFFER_POINTER, arguments, _BUFFER_SIZE, size, _END])
        self._extra = self._options.buffer_info()[0]

    def __call__(self, blocks: int, threads: int, *arguments: float | bytes) -> None:
        if blocks:
            self._pack(self._arguments, 0, *arguments)
            self._launch(
                self._function, blocks, 1, 1, threads, 1, 1, 0, self._stream, 0, self._extra
            )


def scalar(x: Any) -> tuple[int, bytes]:
    """The arguments for a kernel's Scalar, from an array of shape () on the host or the device."""
    return (0, x.tobytes()) if isinstance(x, np.ndarray | np.generic) else (x.data.ptr, b"")


def blocks_for(count: int, per_block: int = THREADS) -> int:
    return -(-count // per_block)


def power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()


def strided_blocks(count: int) -> int:
    """The blocks for a kernel with a grid-stride loop over `count` items."""
    return min(blocks_for(count), 2**20)


def c_real(dtype: Any) -> str:
    """The C name of the real part of a floating-point NumPy dtype, for a kernel's REAL."""
    return "float" if dtype.char in "fF" else "double"
