"""WAV, through SciPy: the samples as they are stored, or between -1 and 1 as floats."""

import io
import struct
import warnings
from typing import IO

import numpy as np
from scipy.io import wavfile

from teleflop.arrays import DType, Spec
from teleflop.errors import UnreadableFile, UnsupportedDtype
from teleflop.formats.expansion import damage
from teleflop.formats.parsed import Parsed
from teleflop.settings import Limits

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_MAX_CHUNKS = 1000
_UNKNOWN_LENGTHS = (0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
"""What programs that write to a pipe give as the length. SoX rounds it down to whole frames."""


def read_wav(file: IO[bytes], dtype: DType | None, limits: Limits) -> Parsed:
    """Shape [frames] for one channel, else [frames, channels]."""
    with damage("WAV"), warnings.catch_warnings(action="ignore"):
        checked, bits = _with_true_length(file, dtype, limits)
        rate, samples = wavfile.read(io.BytesIO(checked))
    stored, notes = DType.of(samples.dtype), [f"The sample rate, {rate} Hz"]
    if bits == 24 and (samples & 0xFF).any():  # ALSA puts them in the low bytes of four.
        samples = samples << 8
    if dtype in (None, stored):
        if bits < 8 * samples.itemsize:
            notes.append(f"Each {bits}-bit sample is in the top bits of its {stored}")
        return Parsed(np.asarray(samples, stored.numpy), notes, sample_rate=rate)
    if dtype not in (DType.FLOAT32, DType.FLOAT64):
        raise UnsupportedDtype(
            f"The file holds {stored}, but dtype says {dtype}. Leave dtype out, or pass "
            "float32 or float64 for samples between -1 and 1.",
            field="dtype",
        )
    with np.errstate(over="ignore", invalid="ignore"):
        floats = samples.astype(dtype.numpy)
    if not stored.is_inexact:
        floats -= 128 * (stored is DType.UINT8)
        floats /= 2.0 ** (8 * samples.itemsize - 1)
        notes.append(f"The {stored} samples were scaled to lie between -1 and 1")
    return Parsed(floats, notes, sample_rate=rate)


def _with_true_length(file: IO[bytes], dtype: DType | None, limits: Limits) -> tuple[bytes, int]:
    """The file's format and samples under a header that is right, and the bits of a sample.

    SciPy reads a file that stops early without complaint, and a length of 0 as no samples.
    """
    riff, chunks = file.read(12), dict[bytes, bytes]()
    order = ">" if riff.startswith(b"RIFX") else "<"
    for _ in range(_MAX_CHUNKS):
        name, length = struct.unpack(f"{order}4sI", file.read(8))
        start, chunks[name] = file.tell(), file.read(min(length, 40))
        if name == b"data":
            break
        file.seek(start + length + length % 2)
    if riff[8:] != b"WAVE" or not {b"fmt ", b"data"} <= chunks.keys():
        raise ValueError("its header or its samples are missing")
    code, channels, _, _, frame, bits = struct.unpack_from(f"{order}HHIIHH", chunks[b"fmt "])
    if code not in (_PCM, _FLOAT, _EXTENSIBLE):
        raise UnreadableFile(f"The WAV file is compressed (format {code}). Save it as PCM.")
    width, rest = divmod(frame, channels)
    is_misread = (bits <= 8) != (width == 1) or (code == _FLOAT and bits != 8 * width)
    if rest or is_misread or not 0 < bits <= 8 * width <= 64:
        raise ValueError(f"{channels} channels of {bits} bits cannot take {frame} bytes a frame")
    (whole,), size = struct.unpack_from(f"{order}I", riff, 4), file.seek(0, io.SEEK_END)
    if b"ds64" in chunks:
        whole, length = struct.unpack_from("<QQ", chunks[b"ds64"])
    left = size - file.seek(start)
    is_unknown = length > left and any(0 <= each - length < frame for each in _UNKNOWN_LENGTHS)
    if is_unknown or (not length and whole + 8 != size):
        length = left - (left % frame == 1 and not left % 2)  # An odd length is padded.
    if length > left or length % frame:
        raise EOFError(f"its samples take {length} bytes in frames of {frame}, and {left} follow")
    stored = DType(f"int{8 << (width - 1).bit_length()}")
    limits.check("The sound", Spec(dtype or stored, (length // frame, channels)))
    form = struct.pack(f"{order}4sI40s", b"fmt ", 40, chunks[b"fmt "])
    if order == ">":
        head = struct.pack(">4sI4s48s4sI", b"RIFX", length + 60, b"WAVE", form, b"data", length)
    else:  # RF64 has room for any length.
        sizes = struct.pack("<4sIQQ", b"ds64", 16, length + 84, length)
        head = b"RF64\xff\xff\xff\xffWAVE" + sizes + form + b"data\xff\xff\xff\xff"
    return head + file.read(length), bits
