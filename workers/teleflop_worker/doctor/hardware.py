"""Checks the driver, and which GPUs it shows."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from teleflop_worker.doctor import Finding, Verdict
from teleflop_worker.runtime.devices import Driver

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_VISIBLE = "CUDA_VISIBLE_DEVICES"

_NO_DEVICE, _INVALID_DEVICE = 100, 101
# What cuInit's other failures mean, and the way out.
_FAILURES = {
    34: (
        "The libcuda.so.1 that is found is the toolkit's stub, which is only for linking. Take "
        "the stubs folder out of LD_LIBRARY_PATH.",
        "unset LD_LIBRARY_PATH",
    ),
    802: (
        "GPUs joined by NVSwitch need NVIDIA's fabric manager to be running.",
        "sudo systemctl start nvidia-fabricmanager",
    ),
    803: (
        "The driver's library and its kernel module differ, as they do after an update.",
        "sudo reboot",
    ),
    804: (
        "A cuda-compat library is found before the driver's own, and this GPU cannot use it. "
        "Take the compat folder out of LD_LIBRARY_PATH.",
        "unset LD_LIBRARY_PATH",
    ),
    999: (
        "The module nvidia_uvm is missing or stuck, as it can be after a suspend.",
        "sudo modprobe -r nvidia_uvm; sudo modprobe nvidia_uvm",
    ),
}
_DRIVER_INSTALLS = {
    "ubuntu": "sudo ubuntu-drivers install",
    "debian": "sudo apt install nvidia-driver",
    "fedora": "sudo dnf install cuda-drivers",
    "arch": "sudo pacman -S nvidia-open",
}


def check(driver: Driver | None) -> Iterator[Finding]:
    if driver is None:
        yield _no_driver()
    elif driver.status not in (0, _NO_DEVICE, _INVALID_DEVICE):
        cause, command = _FAILURES.get(driver.status, ("", "nvidia-smi"))
        detail = f"It fails with error {driver.status}: {driver.message}. {cause}"
        yield Finding("driver", Verdict.PROBLEM, detail.strip(), command)
    elif driver.cuda[0] < 12:
        detail = "It has CUDA {}.{}, and Teleflop needs CUDA 12: driver 525 or newer."
        yield install_driver(detail.format(*driver.cuda))
    else:
        yield Finding("driver", Verdict.OK, "CUDA {}.{}".format(*driver.cuda))
        yield from _gpus(driver)


def _no_driver() -> Finding:
    missing = "There is no NVIDIA driver (libcuda.so.1)"
    if not _has_card():
        detail = f"{missing}, and no NVIDIA GPU on the PCI bus. Jobs will run on the CPU."
        return Finding("driver", Verdict.NOTE, detail)
    if _is_container():
        detail = f"{missing} in this container. Its host must have NVIDIA's Container Toolkit."
        return Finding("driver", Verdict.PROBLEM, detail, "docker run --gpus all ...")
    return install_driver(f"{missing}, though this machine has an NVIDIA GPU.")


def install_driver(detail: str) -> Finding:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    family = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    install = next((_DRIVER_INSTALLS[name] for name in family if name in _DRIVER_INSTALLS), None)
    where = " on this container's host" if _is_container() else ""
    detail += f" Install a current one{where}, from the system's or NVIDIA's packages."
    return Finding("driver", Verdict.PROBLEM, detail, install and f"{install} && sudo reboot")


def _gpus(driver: Driver) -> Iterator[Finding]:
    for gpu in driver.gpus:
        detail = "{}, compute capability {}.{}".format(gpu.name, *gpu.capability)
        yield Finding("gpu", Verdict.OK, detail)
    visible, count = os.environ.get(_VISIBLE), len(driver.gpus)
    setting = f"{_VISIBLE} is {visible!r}"
    if visible is None and not count:
        detail = "The driver finds no GPU. Its module may not be loaded, or /dev/nvidia* be shut."
        yield Finding("gpu", Verdict.PROBLEM if _has_card() else Verdict.NOTE, detail, "nvidia-smi")
    elif not count:
        detail = f"{setting}, which leaves no GPU. `nvidia-smi -L` lists what it can name."
        yield Finding("gpu", Verdict.PROBLEM, detail, f"unset {_VISIBLE}")
    elif visible and count < len(names := visible.rstrip(",").split(",")):
        detail = f"{setting}, but {names[count]!r} is no GPU, so it and all after it are left out."
        yield Finding("gpu", Verdict.NOTE, detail, f"unset {_VISIBLE}")
    elif visible is not None:
        yield Finding("gpu", Verdict.OK, f"{setting}, so any others are left alone.")


def _has_card() -> bool:
    return any(
        vendor.read_text().startswith(_NVIDIA)
        and vendor.with_name("class").read_text().startswith(_DISPLAY_CLASS)
        for vendor in _PCI_DEVICES.glob("*/vendor")
    )


def _is_container() -> bool:
    return any(mark.exists() for mark in _CONTAINER_MARKS)
