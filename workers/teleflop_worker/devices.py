"""Finds the GPUs that workers can use, or the reason why there are none. Makes no CUDA context."""

import ctypes
import importlib.util
import logging
import os

from teleflop.errors import TeleflopError
from teleflop.jobs import Device

log = logging.getLogger(__name__)


class NoGpu(Exception):
    """Why no GPU can be used. `is_mendable` where there is one, and an install would do."""

    def __init__(self, why: str, *, is_mendable: bool = False) -> None:
        super().__init__(why)
        self.is_mendable = is_mendable


def choose(device: Device) -> list[str]:
    """The CUDA_VISIBLE_DEVICES of each GPU to use; none means the CPU."""
    if device is Device.CPU:
        return []
    try:
        return usable_gpus()
    except NoGpu as reason:
        if device is Device.CUDA:
            raise TeleflopError(f"The device is cuda, but no GPU can be used: {reason}") from None
        if reason.is_mendable:
            log.warning("Computing on the CPU, because %s", reason)
        return []


def usable_gpus() -> list[str]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise NoGpu("there is no NVIDIA driver here (libcuda.so.1 was not found).") from None
    count, version, text = ctypes.c_int(), ctypes.c_int(), ctypes.c_char_p()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        driver.cuGetErrorString(status, ctypes.byref(text))
        hint = "" if visible is None else f" CUDA_VISIBLE_DEVICES is {visible!r}."
        raise NoGpu(f"the NVIDIA driver says: {(text.value or b'unknown error').decode()}.{hint}")
    if count.value == 0:
        raise NoGpu("the NVIDIA driver finds no GPU.")
    driver.cuDriverGetVersion(ctypes.byref(version))
    major = version.value // 1000
    if major < 12:
        raise NoGpu(f"the driver has CUDA {major}, and 12 or newer is needed.", is_mendable=True)
    if missing := [name for name in ("cupy", "nvmath") if not importlib.util.find_spec(name)]:
        raise NoGpu(
            f"{missing[0]} is not installed. In Teleflop's checkout, run: "
            f'pip install ".[cuda{min(major, 13)}]"',
            is_mendable=True,
        )
    names = visible.split(",") if visible else map(str, range(count.value))
    return [name.strip() for name in names][: count.value]


def why_unusable(device: Device, error: Exception) -> str:
    """What to tell the user when a backend fails as it starts."""
    advice = " Mend that, or run with --device cpu." if device is Device.CUDA else ""
    return f"The {device} backend cannot start: {type(error).__name__}: {error}.{advice}"
