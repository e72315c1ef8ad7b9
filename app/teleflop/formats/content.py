"""What a file's bytes say of its format."""

import re
import struct

from teleflop.errors import UnreadableFile
from teleflop.formats.binary import NPY_MAGIC
from teleflop.formats.expansion import GZIP_MAGIC
from teleflop.formats.options import Format
from teleflop.formats.text import to_utf8

_MAGIC = {
    Format.NPZ: re.compile(rb"PK(\x03\x04|\x05\x06)"),
    Format.WAV: re.compile(rb"(RIFF|RIFX|RF64)....WAVE", re.DOTALL),
    Format.MAT: re.compile(rb"MATLAB \d\.\d MAT-file|.{124}(\0[\1\2]IM|[\1\2]\0MI)", re.DOTALL),
    Format.PNG: re.compile(rb"\x89PNG"),
    Format.JPEG: re.compile(rb"\xff\xd8\xff"),
    Format.TIFF: re.compile(rb"II[*+]\0|MM\0[*+]"),
    # It may follow a block of the user's, as it does in a .mat file.
    Format.HDF5: re.compile(rb"(?:.{512})*?\x89HDF\r\n", re.DOTALL),
}
_FOREIGN = {
    b"GIF87a": "a GIF. Save the image as PNG or TIFF",
    b"GIF89a": "a GIF. Save the image as PNG or TIFF",
    b"CDF\1": "classic netCDF. Convert it to HDF5 with nccopy -k nc4",
    b"CDF\2": "classic netCDF. Convert it to HDF5 with nccopy -k nc4",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    GZIP_MAGIC: "gzipped twice. Unpack it",
    b"\x80\x04\x95": "a pickle, which is never loaded. Save the array with numpy.save",
    b"\x80\x05\x95": "a pickle, which is never loaded. Save the array with numpy.save",
    b"RDX3\n": "R's own format. Save the matrix with write.csv",
    b"X\n\0\0": "R's own format. Save the matrix with write.csv",
    b"PAR1\x15": "Parquet. Save the table as CSV or .npy",
    b"%PDF-": "a PDF. Save the table as CSV",
}
_MATRIX_MARKET = re.compile(
    rb"%matrixmarket|% +matrixmarket\s+(matrix|vector)\s+(array|coordinate)", re.I
)
_JSON = re.compile(
    rb'\{\s*+"|\[\s*+(?:\[|(?:[-\d"][^],]*+|NaN|Infinity|true|false|null)(?:,(?!])|]\s*+$))'
)


def by_content(head: bytes, encoding: str | None) -> Format:
    """The format of the file that starts with `head`. Any other text is taken for a table."""
    if head.startswith(NPY_MAGIC[: len(head)]):
        return Format.NPY
    for format, magic in _MAGIC.items():
        if magic.match(head):
            return format
    if _is_mat_version_4(head):
        return Format.MAT
    for start, what in _FOREIGN.items():
        if head.startswith(start):
            raise UnreadableFile(f"The file is {what}.")
    if head.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise UnreadableFile(
            "The file is a tar archive. Unpack it, or pass format=stack to stack its files."
        )
    text = to_utf8(head, encoding).lstrip()
    if text.startswith((b"[", b"{")):
        return Format.JSON
    if _MATRIX_MARKET.search(text):  # Even if it is out of place, the rest is no table.
        return Format.MTX
    return Format.CSV


def is_surely_json(head: bytes, encoding: str | None) -> bool:
    """A table may start with a bracket too: a unit, a section's name, or R's [1]."""
    return bool(_JSON.match(to_utf8(head, encoding).lstrip()))


def _is_mat_version_4(head: bytes) -> bool:
    """It has no magic, only five small integers and then a name."""
    for order, machine in (("<", 0), (">", 1)) if len(head) > 20 else ():
        kind, rows, columns, is_complex, length = struct.unpack_from(f"{order}5i", head)
        fits = kind // 100 == 10 * machine and min(rows, columns) >= 0 and is_complex in (0, 1)
        if fits and re.fullmatch(rb"[A-Za-z_]\w*\0", head[20 : 20 + max(length, 0)]):
            return True
    return False
