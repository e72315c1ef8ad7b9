"""Writes an array in a format other than the one it is stored in, a block at a time."""

import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from teleflop.arrays import (
    BIG_INTEGERS,
    DENSE,
    SPARSE,
    BigInts,
    Csr,
    DType,
    HostArray,
    Kind,
    Layout,
    Order,
    host_kind,
)
from teleflop.errors import InvalidRequest, UnsupportedDtype, about
from teleflop.formats import array_object, bigint, words
from teleflop.formats.binary import npy_header
from teleflop.formats.exports import MAX_BYTES, VARIABLE, check_exportable
from teleflop.formats.options import Format
from teleflop.formats.suffixes import DEFAULT_FORMATS, FILES
from teleflop.formats.table.header import header_line

_BLOCK_ELEMENTS = 2**18
_NOT_FINITE = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}


@about("format")
def check_writable(layout: Layout, format: Format) -> None:
    """Refuse a format that cannot hold the array."""
    kind, default, shape = layout.kind, DEFAULT_FORMATS[layout.kind], list(layout.shape)
    if format not in FILES:
        raise InvalidRequest(f"{format} is only read. A download is one of: {', '.join(FILES)}.")
    if (kind is DENSE and format in MAX_BYTES) or (kind is SPARSE and format is Format.MAT):
        check_exportable(layout.spec, format)
        return
    if kind is SPARSE:
        if format not in (Format.CSR, *_CONVERTERS[kind]):
            raise UnsupportedDtype(
                f"{format} cannot hold a sparse matrix. Use format=npz, format=mtx or format=mat, "
                "or convert it with sparse_to_dense."
            )
        return
    if format in (Format.CSV, Format.TSV, Format.MTX) and len(shape) > 2:
        raise UnsupportedDtype(
            f"{format} holds at most two axes, but the shape is {shape}. "
            "Use format=npy or format=json, or reshape the array."
        )
    if format is not default and format not in _CONVERTERS[kind]:
        others = ", ".join(other for other in _CONVERTERS[kind] if other is not default)
        advice = f"Use format={default}, or one of: {others}."
        raise UnsupportedDtype(f"{format} cannot hold {kind.name}. {advice}")
    if format in (Format.DECIMAL, Format.HEX) and (layout.dtype.is_inexact or len(shape) > 1):
        found = f"this is {layout.dtype} of shape {shape}"
        raise UnsupportedDtype(f"{format} holds a list of integers, but {found}. Use format=json.")


def prefix_of_stored_bytes(layout: Layout, format: Format, order: Order) -> bytes | None:
    """What turns the stored bytes, unchanged, into the file; None if they must be converted."""
    if format is Format.NPY:
        return npy_header(layout)
    if format is Format.CSR:
        return b""
    same_order = order is layout.order or sum(length > 1 for length in layout.shape) < 2
    if format is Format.RAW and layout.kind is DENSE and same_order:
        return b""
    return b"" if format is Format.WORDS and layout.radix == 2 else None


def is_a_copy(layout: Layout, format: Format) -> bool:
    """Whether converting costs little more than copying the bytes."""
    if layout.kind is DENSE:
        return format in (Format.RAW, Format.NPZ)
    if layout.kind is SPARSE:
        return format is Format.NPZ
    is_binary = format in (Format.HEX, Format.RAW, Format.WORDS)
    return layout.shape == () and (layout.radix == 2) == is_binary


def convert(
    array: HostArray, format: Format, order: Order, columns: Sequence[str] = ()
) -> Iterator[bytes]:
    """The file, for the formats that `prefix_of_stored_bytes` cannot serve.

    `columns` head a CSV or TSV file. A vector with several is a row.
    """
    if columns:
        yield header_line(columns, "," if format is Format.CSV else "\t")
        array = array.reshape(-1, len(columns)) if isinstance(array, np.ndarray) else array
    if order is Order.F and isinstance(array, np.ndarray):  # Only raw has an order.
        array = array.T
    yield from _CONVERTERS[host_kind(array)][format](array)


def _raw(array: NDArray[Any]) -> Iterator[bytes]:
    return (block.tobytes() for block in _blocks(array))


def _json(array: NDArray[Any]) -> Iterator[bytes]:
    exact = all(array_object.fits_json(array_object.flat_entries(b)) for b in _blocks(array))
    header = {"dtype": DType.of(array.dtype), "shape": array.shape}
    yield orjson.dumps(header | {"data" if exact else "text": ()}).removesuffix(b"]}")
    for index, block in enumerate(_blocks(array)):
        entries = array_object.flat_entries(block)
        items = entries if exact else array_object.as_text(entries)
        yield b"," * (index > 0) + orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    yield b"]}"


def _table(array: NDArray[Any], delimiter: str) -> Iterator[bytes]:
    """A vector is a column. A complex value is one cell, 1.0+2.0i, as R and MATLAB read it."""
    width, written = array.shape[1] if array.ndim == 2 else 1, 0
    for block in _blocks(array):
        cells = _numerals(block, "{}+{}i")
        rows = (delimiter.join(cells[at : at + width]) for at in range(0, len(cells), width))
        written += len(cells)
        yield ("\n".join(rows) + (delimiter if written % width else "\n")).encode()


def _matrix_market(array: NDArray[Any]) -> Iterator[bytes]:
    """The dense form, column by column. SciPy's writer would need the whole array in memory."""
    rows, columns = (*array.shape, 1, 1)[:2]
    field = {"f": "real", "c": "complex"}.get(array.dtype.kind, "integer")
    if array.dtype == "uint64" and array.max(initial=0) >= 2**63:
        field = "unsigned-integer"  # SciPy's word
    yield f"%%MatrixMarket matrix array {field} general\n{rows} {columns}\n".encode()
    for block in _blocks(array.T):
        yield ("\n".join(_numerals(block, "{} {}")) + "\n").encode()


def _coordinates(matrix: Csr) -> Iterator[bytes]:
    """Matrix Market's sparse form."""
    (rows, columns), field = matrix.shape, "complex" if matrix.data.dtype.kind == "c" else "real"
    yield f"%%MatrixMarket matrix coordinate {field} general\n".encode()
    yield f"{rows} {columns} {matrix.nnz}\n".encode()
    for start in range(0, matrix.nnz, _BLOCK_ELEMENTS):
        at = np.arange(start, min(start + _BLOCK_ELEMENTS, matrix.nnz), dtype=matrix.indptr.dtype)
        vectors = matrix.indptr.searchsorted(at, "right"), matrix.indices[at] + 1, matrix.data[at]
        entries = zip(*(_numerals(each, "{} {}") for each in vectors), strict=True)
        yield ("\n".join(map(" ".join, entries)) + "\n").encode()


def _sparse_npz(matrix: Csr) -> Iterator[bytes]:
    """As `scipy.sparse.save_npz` writes a `csr_array`."""
    return _npz({**vars(matrix), "format": b"csr", "_is_array": True})


def _npz(members: dict[str, Any]) -> Iterator[bytes]:
    """As `numpy.savez` writes them. Each download has the same bytes."""
    with zipfile.ZipFile(pipe := _Pipe(), "w") as archive:
        for name, value in members.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                array = np.asarray(value)
                header = np.lib.format.header_data_from_array_1_0(array)
                np.lib.format.write_array_header_1_0(member, header)
                for block in _raw(array.T if header["fortran_order"] else array):
                    member.write(block)
                    yield pipe.take()
    yield pipe.take()


class _Pipe(io.RawIOBase):
    """A file that keeps what is written only until it is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(data)
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _numerals(block: NDArray[Any], complex_form: str) -> list[str]:
    """The shortest text that reads back as each value. orjson is ten times as fast as repr."""
    entries = array_object.flat_entries(block)
    texts = orjson.dumps(entries, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    for index in np.flatnonzero(~np.isfinite(entries)).tolist():
        texts[index] = _NOT_FINITE[str(entries[index])]
    if block.dtype.kind != "c":
        return texts
    return [text.replace("+-", "-") for text in map(complex_form.format, texts[::2], texts[1::2])]


def _blocks(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views that cover the array in row-major order, none of them empty or large."""
    yield from np.lib.Arrayterator(np.atleast_1d(array), _BLOCK_ELEMENTS)


def _lines(numbers: BigInts, base: int = 10) -> Iterator[bytes]:
    return (piece for line in bigint.numerals(numbers, base) for piece in (line, b"\n"))


def _dense_lines(array: NDArray[Any], base: int = 10) -> Iterator[bytes]:
    return _lines(BigInts.of(array.ravel().tolist(), ()), base)


def _big_json(numbers: BigInts) -> Iterator[bytes]:
    header = {"dtype": DType.BIGINT, "shape": numbers.shape}
    yield orjson.dumps(header | array_object.write_values(numbers))


_CONVERTERS: dict[Kind, dict[Format, Callable[[Any], Iterator[bytes]]]] = {
    DENSE: {
        Format.RAW: _raw,
        Format.NPZ: lambda array: _npz({VARIABLE: array}),
        Format.JSON: _json,
        Format.CSV: partial(_table, delimiter=","),
        Format.TSV: partial(_table, delimiter="\t"),
        Format.MTX: _matrix_market,
        Format.DECIMAL: _dense_lines,
        Format.HEX: partial(_dense_lines, base=16),
    },
    BIG_INTEGERS: {
        **dict.fromkeys([Format.DECIMAL, Format.CSV, Format.TSV], _lines),
        Format.HEX: partial(_lines, base=16),
        Format.RAW: bigint.write_raw,
        Format.WORDS: words.write,
        Format.JSON: _big_json,
    },
    SPARSE: {Format.NPZ: _sparse_npz, Format.MTX: _coordinates},
}
