"""Makes files, and reads them with or without a service."""

import io
import multiprocessing
import sys
import wave
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import parse_qsl

import h5py
import numpy as np
import pytest

from teleflop.arrays import BigInts
from teleflop.errors import TeleflopError
from teleflop.formats import reading
from teleflop.formats.options import ReadOptions
from teleflop.settings import Limits

_LIMITS = Limits()


def parsed(file, query="", **limits):
    data = file.encode() if isinstance(file, str) else file
    options = ReadOptions(**dict(parse_qsl(query)))
    return reading.read(io.BytesIO(data), options, _LIMITS.model_copy(update=limits))


def read(file, query="", **limits):
    """The array and what was skipped. Big integers come as a list of Python's."""
    array, skipped, *_ = parsed(file, query, **limits)
    return ([int(n) for n in array.numbers()] if isinstance(array, BigInts) else array), skipped


def refusal(file, query="", **limits):
    with pytest.raises(TeleflopError) as caught:
        print(read(file, query, **limits))
    assert 400 <= caught.value.status < 500
    assert len(caught.value.detail) < 1000
    return caught.value


def peak_bytes(path):
    """The file's array, and how far reading it raised the resident memory of a new process."""
    if sys.platform != "linux":
        pytest.skip("the peak is read from /proc")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_read_and_measure, path).result()


def _read_and_measure(path):
    def status(name):
        return 1024 * int(Path("/proc/self/status").read_text().split(name)[1].split()[0])

    read("1,2")  # What is loaded once is not counted.
    before = status("VmRSS:")
    with path.open("rb") as file:
        array = reading.read(file, ReadOptions(), _LIMITS).array
    return array, status("VmHWM:") - before


def survives(file, query=""):
    try:
        read(file, query, max_expanded_bytes=2**20)
    except TeleflopError as error:
        assert 400 <= error.status < 500, file
        assert len(error.detail) < 1000, file


def assert_same(found, expected):
    """The same dtype, shape and values, down to the sign of a zero."""
    expected = np.asarray(expected)
    assert (found.dtype.name, found.shape) == (expected.dtype.name, expected.shape)
    assert repr(found.tolist()) == repr(expected.tolist())


def written(write, *args, **options):
    file = io.BytesIO()
    write(file, *args, **options)
    return file.getvalue()


def mutated(file, chance, alphabet=bytes(range(256)) + b"\0\xff19 \n" * 30):
    """The file with a few bytes changed, put in or taken out."""
    for _ in range(chance.randint(1, 3)):
        at, (taken, put) = (
            chance.randrange(len(file)),
            chance.choice([(1, 1)] * 3 + [(0, 2), (2, 0)]),
        )
        file = file[:at] + bytes(chance.choices(alphabet, k=put)) + file[at + taken :]
    return file


def version_7_3(fill):
    """An HDF5 file behind MATLAB's header."""
    file = io.BytesIO()
    with h5py.File(file, "w", userblock_size=512) as root:
        fill(root)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:]


def variable(node, kind="double", **attributes):
    node.attrs.update({"MATLAB_class": np.bytes_(kind), **attributes})
    return node


def pcm(width, channels, frames):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, width, 8000, 0, "NONE", ""))
        sound.writeframes(frames)
    return file.getvalue()


def in_parts(api, file, query=""):
    reply = api.request("POST", f"/v1/uploads?size={len(file)}&{query}")
    if reply.status != 201:
        return reply
    path, size = f"/v1/uploads/{reply.json()['id']}", reply.json()["part_size"]
    for n in range(reply.json()["parts"]):
        assert api.request("PUT", f"{path}/parts/{n}", file[n * size :][:size]).status == 204
    return api.request("POST", f"{path}/complete")
