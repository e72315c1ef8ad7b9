"""Copies between host and device through pinned memory, which is six times as fast as pageable."""

import contextlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from teleflop.arrays import PART_BYTES
from teleflop_worker.backends.cuda.launcher import THREADS, WARP, Kernel
from teleflop_worker.backends.cuda.loader import Loader
from teleflop_worker.backends.interface import Array, Backend
from teleflop_worker.backends.recorder import Unrecordable

T = TypeVar("T")

_ALIGNMENT = 256  # That of an allocation, because cuBLAS chooses its kernels by it.
_UP, _DOWN = runtime.memcpyHostToDevice, runtime.memcpyDeviceToHost


def refuse_while_recording() -> None:
    """Called before any wait for the device, or any copy from the host."""
    if cupy.cuda.get_current_stream().is_capturing():
        raise Unrecordable("A step needs the host.")


class _Pinned:
    """A buffer from CuPy's pool, which keeps it for the next of its size."""

    def __init__(self, nbytes: int) -> None:
        self.buffer = cupyx.empty_pinned(nbytes, np.uint8)
        self.address: int = self.buffer.ctypes.data


class _Slot(_Pinned):
    """Where a kernel writes one scalar for the host."""

    def __init__(self) -> None:
        super().__init__(16)
        self.written = cupy.cuda.Event(disable_timing=True)


class StagedBackend(Backend):
    """The part of the CUDA backend that moves arrays."""

    def __init__(self, stream: Any, loader: Loader) -> None:
        self._stream, self._loader = stream, loader
        self._small = _Pinned(2**20)
        self._idle_slots = [_Slot()]
        self._put = loader.kernel("put.cu", "put")

    def upload_all(self, arrays: Sequence[NDArray[Any]]) -> list[Array]:
        """Small arrays in one copy, which must have ended before the next transfer."""
        starts, stop = [], 0
        for array in arrays:
            starts.append(stop)
            stop += array.nbytes + -array.nbytes % _ALIGNMENT
        if not 0 < stop <= len(self._small.buffer):
            return super().upload_all(arrays)
        memory, staged, views = cupy.cuda.alloc(stop), self._small.buffer.data, []
        for array, start in zip(arrays, starts, strict=True):
            staged[start : start + array.nbytes] = array.tobytes("A")
            order = "C" if array.flags.c_contiguous else "F"
            place = memory + start if array.size else None
            views.append(cupy.ndarray(array.shape, array.dtype, place, None, order))
        runtime.memcpyAsync(memory.ptr, self._small.address, stop, _UP, self._stream.ptr)
        return views

    def upload(self, array: NDArray[Any]) -> Array:
        target = cupy.empty(array.shape, array.dtype, "C" if array.flags.c_contiguous else "F")
        if array.size == 1:
            self.put(target.data.ptr, array)
        elif array.size:
            refuse_while_recording()
            target.set(array, self._stream)
        return target

    def put(self, address: int, scalar: NDArray[Any]) -> None:
        self._put(1, WARP, address, scalar.tobytes(), scalar.nbytes)

    def download(self, array: Array) -> NDArray[Any]:
        if isinstance(array, np.ndarray):
            return array
        flags, nbytes, small = array.flags, array.nbytes, self._small
        refuse_while_recording()
        runtime.deviceSynchronize()  # Whichever stream makes the array.
        if not (0 < nbytes <= len(small.buffer) and (flags.c_contiguous or flags.f_contiguous)):
            return np.asarray(array.get(order="A"))
        runtime.memcpyAsync(small.address, array.data.ptr, nbytes, _DOWN, self._stream.ptr)
        staged: NDArray[Any] = np.ndarray(
            array.shape, array.dtype, small.buffer, 0, None, "C" if flags.c_contiguous else "F"
        )
        self._stream.synchronize()
        return staged.copy("K")

    def download_later(self, scalar: Array) -> Callable[[], NDArray[Any]]:
        if isinstance(scalar, np.ndarray):
            return super().download_later(scalar)
        # A kernel writes it to the host, because a copy engine would hold up the next kernel.
        dtype, slot = scalar.dtype, self._idle_slots.pop() if self._idle_slots else _Slot()
        _copier(self._loader, dtype)(1, THREADS, scalar.data.ptr, slot.address, 1)
        slot.written.record(self._stream)

        def download() -> NDArray[Any]:
            slot.written.synchronize()
            self._idle_slots.append(slot)
            return np.ndarray((), dtype, slot.buffer).copy()

        return download

    def fence(self) -> Callable[[], None]:
        event = cupy.cuda.Event(disable_timing=True)
        event.record(self._stream)
        return event.synchronize  # type: ignore[no-any-return]

    def fill(self, raw: Array, start: int, stop: int, read: Callable[[memoryview], object]) -> None:
        staged = _Pinned(max(stop - start, PART_BYTES))
        read(staged.buffer.data[: stop - start])
        _copy(raw.data.ptr + start, staged.address, stop - start, _UP)

    def drain(self, raw: Array, start: int, stop: int, write: Callable[[memoryview], T]) -> T:
        staged = _Pinned(max(stop - start, PART_BYTES))
        _copy(staged.address, raw.data.ptr + start, stop - start, _DOWN)
        return write(staged.buffer.data[: stop - start])

    def copy(self, target: Array, source: Array) -> None:
        if isinstance(source, np.ndarray):
            ends = target.data.ptr, source.ctypes.data, len(source), _UP
        else:
            ends = target.ctypes.data, source.data.ptr, len(source), _DOWN
        runtime.memcpyAsync(*ends, self._stream.ptr)

    def staged(self, vector: NDArray[Any]) -> NDArray[Any]:
        if vector.nbytes <= len(self._small.buffer):
            return vector.copy()
        pinned = _Pinned(vector.nbytes).buffer.view(vector.dtype)
        pinned[:] = vector
        return np.asarray(pinned)

    def pin(self, memory: NDArray[np.uint8]) -> None:
        with contextlib.suppress(runtime.CUDARuntimeError):  # Copies are then only slower.
            runtime.hostRegister(memory.ctypes.data, memory.nbytes, 0)


def _copy(target: int, source: int, nbytes: int, direction: int) -> None:
    """On the calling thread's own stream, so that parts move side by side."""
    runtime.memcpyAsync(target, source, nbytes, direction, cupy.cuda.Stream.ptds.ptr)
    cupy.cuda.Stream.ptds.synchronize()


@cache
def _copier(loader: Loader, dtype: np.dtype[Any]) -> Kernel:
    return loader.kernel("cast.cu", "cast", FROM=dtype.name, TO=dtype.name)
