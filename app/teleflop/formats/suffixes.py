"""The formats that can be downloaded, and the names of their files."""

from pathlib import PurePath

from teleflop.arrays import BIG_INTEGERS, DENSE, SPARSE, Spec
from teleflop.formats.options import Format

_BINARY, _TEXT = "application/octet-stream", "text/plain; charset=utf-8"
FILES = {
    Format.NPY: (_BINARY, "npy"),
    Format.RAW: (_BINARY, "bin"),
    Format.WORDS: (_BINARY, "words"),
    Format.CSR: (_BINARY, "csr"),
    Format.NPZ: (_BINARY, "npz"),
    Format.JSON: ("application/json", "json"),
    Format.CSV: ("text/csv; charset=utf-8", "csv"),
    Format.TSV: ("text/tab-separated-values; charset=utf-8", "tsv"),
    Format.MTX: (_TEXT, "mtx"),
    Format.DECIMAL: (_TEXT, "txt"),
    Format.HEX: (_TEXT, "txt"),
    Format.MAT: (_BINARY, "mat"),
    Format.WAV: ("audio/wav", "wav"),
    Format.PNG: ("image/png", "png"),
    Format.TIFF: ("image/tiff", "tiff"),
}
"""The media type and the suffix of each format that can be written."""
DEFAULT_FORMATS = {DENSE: Format.NPY, BIG_INTEGERS: Format.DECIMAL, SPARSE: Format.NPZ}

SUFFIXES = {f".{suffix}": format for format, (_, suffix) in FILES.items() if suffix != "bin"}
SUFFIXES |= {".txt": Format.DECIMAL, ".hex": Format.HEX, ".raw": Format.RAW, ".tif": Format.TIFF}
"""Those that name a format. A .bin file may hold anything."""


def format_by_suffix(path: PurePath, spec: Spec) -> Format | None:
    """The format in which to save this array at `path`; None if the suffix names none."""
    format = SUFFIXES.get(path.suffix.lower())
    if format is Format.DECIMAL and (spec.dtype.is_inexact or len(spec.shape) > 1):
        return Format.TSV
    return format
