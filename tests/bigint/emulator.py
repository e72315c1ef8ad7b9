"""Runs the real kernels on the CPU, under the real host code, so that CI can test their logic."""

import ctypes
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

import teleflop_worker.cuda
from teleflop_worker.cuda.bigint.device import Gpu

COMPILER = shutil.which("c++")
KERNELS = Path(teleflop_worker.cuda.__file__).parent / "kernels"


class Poisoning:
    """NumPy, except that new memory is never zero by luck."""

    def __getattr__(self, name):
        return getattr(np, name)

    def empty(self, shape, dtype):
        array = np.empty(shape, dtype)
        array.view(np.uint8).fill(0xA5)
        return array


class EmulatedGpu(Gpu):
    def __init__(self, folder):
        self.xp = Poisoning()
        self.folder = folder

    def address(self, array):
        return array.ctypes.data

    def to_host(self, array):
        return array.copy()

    def kernel(self, source, name, **defines):
        function = _build(self.folder, KERNELS / source, **defines)[f"launch_{name}"]
        function.restype = ctypes.c_bool

        def launch(grid, block, arguments):
            values = [_by_value(argument) for argument in arguments]
            pointers = np.array([value.ctypes.data for value in values], np.uintp)
            assert function(*grid, *block, pointers.ctypes, len(values)), f"bad launch of {name}"

        return launch


def _by_value(argument):
    """As CuPy passes it: an int in 64 bits, a structure as it is, and an array by its address."""
    if type(argument) is int:
        return np.array(argument, np.int64)
    return argument if argument.dtype.names else np.array(argument.ctypes.data, np.uintp)


@cache
def _build(folder, source, **defines):
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    library = folder / f"{source.stem}{''.join(flags)}.so"
    names = re.findall(r"__global__ void (?:__launch_bounds__\(.*\)\s+)?(\w+)", source.read_text())
    program = f'#include "emulator.h"\n#include "{source}"\n'
    program += "".join(f"EXPORT({name})\n" for name in names)
    flags += ["-std=c++17", "-O1", "-fno-strict-aliasing", "-fvisibility=hidden", "-fPIC"]
    flags += ["-shared", f"-I{KERNELS}", f"-I{Path(__file__).parent}", "-o", library]
    subprocess.run([COMPILER, *flags, "-x", "c++", "-"], input=program, text=True, check=True)
    return ctypes.CDLL(str(library))
