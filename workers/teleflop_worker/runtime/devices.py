"""Finds the GPUs that workers can use, or the reason why there are none. Makes no CUDA context.

It asks the driver through ctypes, because its answer decides which CUDA packages to install.
"""

import ctypes
import importlib.util
import logging
import os
import socket
from typing import NamedTuple

from teleflop.errors import TeleflopError
from teleflop.jobs import Device

log = logging.getLogger(__name__)

_CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
_OLDEST_FOR_CUDA_13 = (7, 5)


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    bus_id: str


class Driver(NamedTuple):
    """What NVIDIA's driver says of itself. `status` is cuInit's, and 0 is success."""

    cuda: tuple[int, int]
    gpus: tuple[Gpu, ...]
    status: int = 0
    message: str = ""

    @property
    def usable_cuda(self) -> int:
        """The newest CUDA that Teleflop can use with this driver and these GPUs."""
        are_recent = all(gpu.capability >= _OLDEST_FOR_CUDA_13 for gpu in self.gpus)
        return 13 if self.cuda[0] >= 13 and are_recent else 12


def choose(device: Device) -> list[str]:
    """The CUDA_VISIBLE_DEVICES of each GPU to use; none means the CPU."""
    if device is Device.CPU:
        return []
    driver, visible = query_driver(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if driver is None:
        reason = "there is no NVIDIA driver here (libcuda.so.1 was not found)."
    elif driver.status:
        hint = "" if visible is None else f" CUDA_VISIBLE_DEVICES is {visible!r}."
        reason = f"the NVIDIA driver says: {driver.message}.{hint}"
    elif not driver.gpus:
        reason = "the NVIDIA driver finds no GPU."
    elif (major := driver.cuda[0]) < 12:
        reason = f"the driver has CUDA {major}, and 12 or newer is needed."
    elif missing := [name for name in ("cupy", "nvmath") if not importlib.util.find_spec(name)]:
        command = f'pip install ".[cuda{driver.usable_cuda}]"'
        reason = f"{missing[0]} is not installed. In Teleflop's checkout, run: {command}"
    else:
        names = visible.split(",") if visible else map(str, range(len(driver.gpus)))
        return [name.strip() for name in names][: len(driver.gpus)]
    if device is Device.CUDA:
        raise TeleflopError(
            f"The device is cuda, but no GPU can be used: {reason}\n"
            "`teleflop doctor` says how to fix that."
        )
    if driver and driver.gpus:  # Then an install would do.
        log.warning("Computing on the CPU, because %s", reason)
    return []


def card_name(ordinal: int | None) -> str:
    """What workers on the same GPU have in common, in whichever container; or on the same CPU."""
    if ordinal is None:
        return socket.gethostname()
    library, gpu, uuid = (
        ctypes.CDLL("libcuda.so.1"),
        ctypes.c_int(),
        ctypes.create_string_buffer(16),
    )
    library.cuInit(0)
    library.cuDeviceGet(ctypes.byref(gpu), ordinal)
    library.cuDeviceGetUuid_v2(uuid, gpu)
    return uuid.raw.hex()


def query_driver() -> Driver | None:
    """None where there is no driver."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None

    def number(function: str, *args: int) -> int:
        answer = ctypes.c_int()
        getattr(library, function)(ctypes.byref(answer), *args)
        return answer.value

    def string(function: str, device: int) -> str:
        answer = ctypes.create_string_buffer(256)
        getattr(library, function)(answer, len(answer), device)
        return answer.value.decode(errors="replace")

    def gpu(device: int) -> Gpu:
        major, minor = (number("cuDeviceGetAttribute", part, device) for part in _CAPABILITY)
        name, bus_id = string("cuDeviceGetName", device), string("cuDeviceGetPCIBusId", device)
        return Gpu(name, (major, minor), bus_id)

    version = number("cuDriverGetVersion")
    cuda = version // 1000, version % 1000 // 10
    if status := library.cuInit(0):
        text = ctypes.c_char_p()
        library.cuGetErrorString(status, ctypes.byref(text))
        return Driver(cuda, (), status, (text.value or b"unknown error").decode())
    count = number("cuDeviceGetCount")
    return Driver(cuda, tuple(gpu(number("cuDeviceGet", index)) for index in range(count)))


def why_unusable(device: Device, error: Exception) -> str:
    """What to tell the user when a backend fails as it starts."""
    advice = " Ask `teleflop doctor`, or run with --device cpu." if device is Device.CUDA else ""
    return f"The {device} backend cannot start: {type(error).__name__}: {error}.{advice}"
