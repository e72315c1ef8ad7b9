"""The little that the big-integer code needs of a GPU: arrays, kernels and fault flags."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teleflop.errors import InvalidRequest, TeleflopError

Array = Any
"""An array in device memory."""

Kernel = Callable[[tuple[int], tuple[int], tuple[Any, ...]], None]

THREADS = 256
NULL = 0


class Fault(IntEnum):
    """What a kernel can find wrong. It raises a flag, so that no step has to wait for it."""

    WRONG_PRODUCT = 0
    NOT_A_RESIDUE = 1

    def error(self) -> TeleflopError:
        if self is Fault.NOT_A_RESIDUE:
            return InvalidRequest(
                "x has a value that is not below p = 2^64 - 2^32 + 1. Reduce it modulo p first.",
                field="x",
            )
        return TeleflopError(
            "A product failed its check modulo a second prime, so it was not returned. "
            "The GPU may be faulty: submit the job again, and tell the operator if this repeats."
        )


class Gpu:
    """CuPy's current device and stream. The tests derive one that runs the kernels on the CPU."""

    def __init__(self) -> None:
        # Imported here, so that the rest of the package can be tested where CuPy is missing.
        import cupy

        from teleflop_worker.cuda.modules import kernel

        self.xp: Any = cupy
        self.kernel: Callable[..., Kernel] = kernel

    @cached_property
    def one(self) -> Array:
        """The words of the number 1, in either radix."""
        return self.xp.asarray(np.array([[1, 0]], np.uint32))

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())


class Faults:
    """A flag in device memory for each Fault."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._flags = gpu.xp.zeros(len(Fault), np.uint32)
        self._views = [self._flags[fault:] for fault in Fault]
        self._armed = False

    def arm(self, fault: Fault) -> Array:
        """The flag, for a kernel that may raise it."""
        self._armed = True
        return self._views[fault]

    def raise_any(self) -> None:
        """Wait for the kernels that were given a flag, and raise what they found."""
        if not self._armed:
            return
        self._armed = False
        if found := np.flatnonzero(self._gpu.to_host(self._flags)).tolist():
            self._flags.fill(0)
            raise Fault(found[0]).error()


def launch(kernel: Kernel, threads: int, *args: Any) -> None:
    """Run `kernel` on at least this many threads."""
    if threads:
        kernel((-(-threads // THREADS),), (THREADS,), args)
