"""The standard's Fourier transform extension: `np.fft`, with frequencies made on the service."""

from typing import TYPE_CHECKING, Any

import numpy as _numpy

from teleflop.array_api import _creation
from teleflop.client.array.core import Device

_NUMPYS = "fft ifft fftn ifftn rfft irfft rfftn irfftn hfft ihfft fftshift ifftshift"

_members = {name: getattr(_numpy.fft, name) for name in _NUMPYS.split()}
globals().update(_members)

__all__ = ["fftfreq", "rfftfreq", *_members]


def fftfreq(n: int, /, *, d: float = 1.0, dtype: Any = None, device: Device | None = None) -> Any:
    cycles = _creation.arange(n, device=device)
    return _frequencies((cycles + n // 2) % n - n // 2, n * d, dtype)


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: Any = None, device: Device | None = None) -> Any:
    return _frequencies(_creation.arange(n // 2 + 1, device=device), n * d, dtype)


def _frequencies(cycles: Any, period: float, dtype: Any) -> Any:
    if _numpy.dtype(dtype).kind != "f":
        raise ValueError(f"Frequencies have a real floating-point dtype, and not {dtype}.")
    return (cycles * (1 / period)).astype(_numpy.dtype(dtype), copy=False)


if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
