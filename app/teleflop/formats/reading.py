"""Settles an upload's format, and hands the file to its reader."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import SPARSE_DTYPES, BigInts, Csr, DType, HostArray, Order, Shape, Spec
from teleflop.errors import InvalidRequest, UnreadableFile, UnsupportedDtype
from teleflop.formats import bigint, csr
from teleflop.formats.binary import HEAD_BYTES, BinaryHeader, read_npy_header
from teleflop.formats.content import by_content, is_surely_json
from teleflop.formats.expansion import (
    GZIP_MAGIC,
    check_array,
    check_bytes,
    damage,
    gunzip,
    gunzip_head,
)
from teleflop.formats.inline import Inline
from teleflop.formats.json_file import read_json
from teleflop.formats.npz import read_npy, read_npz
from teleflop.formats.options import Format, ReadOptions
from teleflop.formats.parsed import Parsed
from teleflop.formats.stack import read_stack
from teleflop.formats.table.reader import note_lines, read_table
from teleflop.formats.text import to_utf8, utf8_pieces
from teleflop.settings import Limits

HEADLESS = (Format.RAW, Format.WORDS, Format.CSR)
"""These may begin with any bytes, or have none."""
_IMAGES = (Format.PNG, Format.JPEG, Format.TIFF)
PACKED = (Format.NPZ, Format.MAT, Format.WAV, Format.HDF5, Format.STACK, *_IMAGES)
"""The binary files that a library reads."""

_TABLES = (Format.CSV, Format.TSV)
_TABLE_OPTIONS = ("delimiter", "decimal", "lines", "columns", "missing")
_APPLIES_TO = {
    "shape": HEADLESS,
    "nnz": (Format.CSR,),
    "order": (Format.RAW,),
    **dict.fromkeys(_TABLE_OPTIONS, _TABLES),
    "missing": (*_TABLES, Format.JSON),
    "encoding": (*_TABLES, Format.JSON, Format.MTX, Format.DECIMAL, Format.HEX),
    "name": (Format.NPZ, Format.MAT, Format.HDF5, Format.TIFF),
    "sparse": (Format.MAT, Format.MTX, Format.NPZ),
    "squeeze": (Format.MAT, Format.MTX),
}
_FLOAT64_BITS = 1024
_INTEGER_BYTES = b"0123456789+-\r\n"
_NUMERAL_BYTES = _INTEGER_BYTES + b"abcdefABCDEFxX_\\ \t\v\f" + "\N{MINUS SIGN}".encode()


def detect(head: bytes, options: ReadOptions) -> Format:
    """The format of the file that starts with `head`; for a gzip file, of what it holds."""
    if options.format is Format.RAW and options.dtype is None:
        raise InvalidRequest("format=raw needs a dtype.", field="dtype")
    if options.format is Format.WORDS:
        _require_dtype(DType.BIGINT, options)
    if is_gzipped(head, options):
        head = gunzip_head(head, HEAD_BYTES)
    if not head and options.format not in HEADLESS:
        raise UnreadableFile("The file is empty.")
    if (format := options.format) is Format.STACK:  # The other options are its files'.
        return format
    if not (format or options.shape or options.order):
        format = by_content(head, options.encoding)
    is_guess = format is Format.JSON and not options.format
    if is_guess and _has_table_option(options) and not is_surely_json(head, options.encoding):
        format = Format.CSV
    for name, formats in _APPLIES_TO.items():
        if getattr(options, name) is not None and format not in formats:
            found = f", and this file is {format}" if format else ""
            raise InvalidRequest(
                f"{name} applies only to format={' or '.join(formats)}{found}.", field=name
            )
    if options.sparse and options.squeeze:
        raise InvalidRequest("A sparse matrix has two axes. Leave squeeze out.", field="squeeze")
    if options.sparse and options.dtype not in (None, *SPARSE_DTYPES):
        detail = f"A sparse matrix is {', '.join(SPARSE_DTYPES)}, not {options.dtype}."
        raise UnsupportedDtype(detail, field="dtype")
    assert format
    return format


def _has_table_option(options: ReadOptions) -> bool:
    return any(getattr(options, name) for name in _TABLE_OPTIONS)


def is_gzipped(head: bytes, options: ReadOptions) -> bool:
    return head.startswith(GZIP_MAGIC) and options.format not in HEADLESS


def size_limit(format: Format) -> str:
    """The setting that limits the length of a file that is not stored as it arrives."""
    if format in (Format.NPY, Format.CSR, *PACKED):
        return "max_array_bytes"
    return "max_json_bytes" if format is Format.JSON else "max_text_bytes"


def binary_header(format: Format, head: bytes, options: ReadOptions) -> BinaryHeader | None:
    """The header of a file whose values can be stored as they arrive, else None."""
    if format is Format.NPY and not is_gzipped(head, options):
        header = read_npy_header(head)
        _require_dtype(header.dtype, options)
        return header
    if format is Format.RAW and options.dtype and options.dtype is not DType.BIGINT:
        return BinaryHeader(options.dtype, options.lengths(), options.order or Order.C)
    return None


def read(file: IO[bytes], options: ReadOptions, limits: Limits) -> Parsed:
    """The array in a file that is not stored as it arrives."""
    head = file.read(HEAD_BYTES)
    format = detect(head, options)
    if is_gzipped(head, options):
        if format is Format.NPY:
            header = read_npy_header(gunzip_head(head, HEAD_BYTES))
            check_array(Spec(header.dtype, header.shape or ()), limits, expands=True)
        file = gunzip(file, limits, size_limit(format))
        if format is not Format.MTX:  # which alone is read in pieces
            with damage("gzip"):
                file = io.BytesIO(file.read())
    file.seek(0)
    if format is Format.STACK:
        each = options.model_copy(update={"format": None})
        return read_stack(file, lambda member: _read_member(member, each, limits), limits)
    parsed = _read_format(format, file, options, limits)
    return parsed._replace(array=_checked(parsed.array, options, limits))


def _read_member(file: IO[bytes], options: ReadOptions, limits: Limits) -> Parsed:
    setting = size_limit(detect(file.read(HEAD_BYTES), options))
    check_bytes(file.seek(0, io.SEEK_END), limits, setting)
    file.seek(0)
    return read(file, options, limits)


def _checked(array: HostArray, options: ReadOptions, limits: Limits) -> HostArray:
    """In the layout that was asked for, and within the limits."""
    if isinstance(array, BigInts):
        check_integers(array.shape, array.bits(), limits)
        return array
    if options.sparse and not isinstance(array, Csr):
        from teleflop.formats.sparse import compressed

        array = compressed(array)
    if isinstance(array, Csr):
        if options.sparse is False:
            detail = "The file holds a sparse matrix. Leave sparse out, and use sparse_to_dense."
            raise InvalidRequest(detail, field="sparse")
        _require_dtype(dtype := DType.of(array.data.dtype), options)
        limits.check("The matrix", Spec(dtype, array.shape, nnz=array.nnz))
        return array
    array = array.squeeze() if options.squeeze else array
    _require_dtype(DType.of(array.dtype), options)
    limits.check("The array", Spec(DType.of(array.dtype), array.shape))
    return array


def check_integers(shape: Shape, bits: int, limits: Limits) -> None:
    limits.check("The array", Spec(DType.BIGINT, (), bits))
    # A batch is not padded to its longest number, so its bytes are counted once it is stored.
    limits.check("The array", Spec(DType.BIGINT, shape, 0))


def _read_format(format: Format, file: IO[bytes], options: ReadOptions, limits: Limits) -> Parsed:
    """A reader's library is imported when a file needs it: SciPy takes half a second."""
    match format:
        case Format.NPY:
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            return Parsed(read_npy(file, size, limits, expands=False), [])
        case Format.CSR:
            data = memoryview(file.read())
            return Parsed(csr.read(csr.declared(options, len(data)), data), [])
        case Format.NPZ:
            return Parsed(*read_npz(file, options.name, limits))
        case Format.MAT:
            from teleflop.formats.matlab import read_mat

            return Parsed(*read_mat(file, options.name, limits, sparse=bool(options.sparse)))
        case Format.HDF5:
            from teleflop.formats.hdf5 import read_hdf5

            return read_hdf5(file, options.name, limits)
        case Format.PNG | Format.JPEG:
            from teleflop.formats.images import read_jpeg, read_png

            return (read_png if format is Format.PNG else read_jpeg)(file, limits)
        case Format.TIFF:
            from teleflop.formats.tiff import read_tiff

            return read_tiff(file, options.name, limits)
        case Format.MTX:
            from teleflop.formats.matrix_market import read_mtx

            pieces = utf8_pieces(file, options.encoding)
            matrix, notes = read_mtx(pieces, limits, sparse=bool(options.sparse))
            return Parsed(_cast(matrix, options.dtype) if options.dtype else matrix, notes)
        case Format.WAV:
            from teleflop.formats.wav import read_wav

            return read_wav(file, options.dtype, limits)
        case Format.RAW:
            if shape := options.lengths() or ():
                limits.check("The array", Spec(DType.BIGINT, shape, 0))
            return Parsed(bigint.read_raw(file.read(), shape), [])
    text = to_utf8(file.read(), options.encoding)
    match format:
        case Format.JSON:
            return Parsed(_from_json(text, options, limits.max_json_depth), [])
        case Format.DECIMAL | Format.HEX:
            numbers = bigint.read_text(text, 16 if format is Format.HEX else 10)
            return Parsed(_narrowed(numbers, options.dtype), [])
    return _from_text(text, options, limits)


def _cast(array: NDArray[Any] | Csr, dtype: DType) -> HostArray:
    if isinstance(array, Csr):
        return replace(array, data=Inline(array.data).as_dtype(dtype))
    return Inline(array).to_host(dtype)


def _from_text(text: bytes, options: ReadOptions, limits: Limits) -> Parsed:
    """A table, or integers one a line: those may be of any length, and go on after a backslash."""
    head = text[:HEAD_BYTES]
    is_table = _has_table_option(options)
    if options.dtype is DType.BIGINT and not (is_table or options.format):
        return Parsed(bigint.read_text(text), [])  # A space in a number must not make two of it.
    if is_table or head.translate(None, _NUMERAL_BYTES):
        return read_table(text, options, limits)
    are_short = len(head) == HEAD_BYTES and 0 < max(map(len, head.split()), default=0) < 19
    if are_short and not options.dtype and not text.translate(None, _INTEGER_BYTES):
        return read_table(text, options, limits)  # which gives the same, sooner
    with suppress(UnreadableFile):
        numbers = bigint.read_text(text)
        return Parsed(
            _narrowed(numbers, options.dtype), _blank_lines(text) if numbers.shape else []
        )
    return read_table(text, options, limits)


def _blank_lines(text: bytes) -> list[str]:
    blanks = [number for number, line in enumerate(text.splitlines(), 1) if not line.strip()]
    return [note_lines("Blank rows", blanks)] if blanks else []


def _from_json(data: bytes, options: ReadOptions, max_depth: int) -> HostArray:
    try:
        inline = read_json(data, options.missing, max_depth)
    except InvalidRequest as error:
        may_be_table = not (options.format or is_surely_json(data[:HEAD_BYTES], "utf-8"))
        advice = " If the file is a table, pass format=csv." if may_be_table else ""
        raise UnreadableFile(error.detail + advice) from None
    if inline.dtype:
        _require_dtype(inline.dtype, options)
    dtype = inline.dtype or options.dtype
    if dtype is None and inline.values.dtype.kind == "O":
        dtype = DType.FLOAT64 if inline.has_floats else DType.BIGINT
    return inline.to_host(dtype or DType.of(inline.values.dtype))


def _narrowed(numbers: BigInts, dtype: DType | None) -> HostArray:
    """Integers from text as the dtype that was asked for; by default int64 where they fit."""
    if dtype is DType.BIGINT or (dtype is None and numbers.bits() > 64):
        return numbers
    if numbers.bits() > _FLOAT64_BITS:  # which spares a long conversion
        raise InvalidRequest(f"An integer is too large for {dtype}. Pass dtype=bigint.")
    values = np.array([int(number) for number in numbers.numbers()], object)
    if dtype is None and not -(2**63) <= values.min() <= values.max() < 2**63:
        return numbers
    return Inline(values).to_host(dtype or DType.INT64)


def _require_dtype(found: DType, options: ReadOptions) -> None:
    if options.dtype not in (None, found):
        raise UnsupportedDtype(
            f"The file holds {found}, but dtype says {options.dtype}. Leave dtype out.",
            field="dtype",
        )
