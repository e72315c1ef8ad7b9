"""Matrix Market, through SciPy.

SciPy stops reading a number at the first character that it does not expect, so that 1.5D+03 and
1,5 would come out as 1.5 and 1. Every entry is therefore checked, and respelled, before it reads.
"""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

from teleflop.arrays import Csr, DType, Shape, Spec
from teleflop.errors import UnreadableFile, quoted
from teleflop.formats.expansion import check_array, damage
from teleflop.formats.sparse import check_matrix
from teleflop.settings import Limits

_INDEX = rb"\+?+\d++"
_REAL = rb"[+-]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:[ed][+-]?+\d++)?+|inf(?:inity)?+|nan)"
_FIELDS: dict[str, tuple[DType, list[bytes]]] = {
    "real": (DType.FLOAT64, [_REAL]),
    "double": (DType.FLOAT64, [_REAL]),
    "complex": (DType.COMPLEX128, [_REAL, _REAL]),
    "integer": (DType.INT64, [rb"[+-]?+\d++"]),
    "unsigned-integer": (DType.UINT64, [_INDEX]),
    "pattern": (DType.FLOAT64, []),
}
_BANNER = re.compile(
    rb"\s*+%%? *+matrixmarket[ \t]+(matrix|vector)[ \t]+(array|coordinate)[ \t]+(\S+)"
    rb"[ \t]+(general|symmetric|skew-symmetric|hermitian)[ \t]*+(?=\n)"
)
_NOTHING = rb"[ \t]*+(?:%[^\n]*+)?+\n"
_SIZES = re.compile(rb"(?:%b)*+([^\n]*+)\n" % _NOTHING)
_FILLER = re.compile(rb"(?<![ \t])[ \t]*+(?:%[^\n]*+)?+\n\s*+(?:%[^\n]*+\s*+)*+")
_ENTRY = re.compile(rb"^[ \t]*+[^%\s]", re.MULTILINE)
_MINUS_ZERO = re.compile(rb"-0++\.?0*+[e\s]")  # SciPy adds it to zero, which drops its sign.
_RESPELLED = bytes.maketrans(b"d\t", b"e ")


class _Block(NamedTuple):
    """Whole lines of the file, in lower case. The first has the number `line`."""

    data: bytes
    line: int

    def quote(self, position: int) -> str:
        text = self.data[position : position + 200].partition(b"\n")[0]
        number = self.line + self.data.count(b"\n", 0, position)
        return f"Line {number} is {quoted(text.decode(errors='replace').strip(), 80)}"

    def after(self, position: int) -> "_Block":
        return _Block(self.data[position:], self.line + self.data.count(b"\n", 0, position))


class _Header(NamedTuple):
    form: str
    field: str
    symmetry: str
    shape: Shape
    listed: int
    """How many entries the file has."""

    @property
    def dtype(self) -> DType:
        return _FIELDS[self.field][0]

    @property
    def matrix_shape(self) -> Shape:
        return (*self.shape, 1)[:2]


def read_mtx(
    pieces: Iterable[bytes], limits: Limits, *, sparse: bool
) -> tuple[NDArray[Any] | Csr, list[str]]:
    """The matrix in pieces of UTF-8 that end with their lines, and remarks on it."""
    with damage("Matrix Market"):
        header, blocks = _read_header(_blocks(pieces))
        if header.form == "array":
            check_array(Spec(header.dtype, header.shape), limits, expands=False)
            values = _read_array(header, blocks)
            return values.reshape(header.matrix_shape if sparse else header.shape), []
        shape = header.matrix_shape if sparse else header.shape
        check_matrix(header.dtype, shape, header.listed, limits, sparse=sparse)
        if not (sparse or header.listed):
            return _read_array(header, blocks).reshape(shape), []
        matrix, notes = _read_coordinates(header, blocks, sparse=sparse)
        return Csr.of(matrix) if sparse else matrix.toarray().reshape(shape), notes


def _blocks(pieces: Iterable[bytes]) -> Iterator[_Block]:
    line = 1
    for piece in pieces:
        data = piece.lower()
        if not data.isascii():
            data = data.replace("\N{MINUS SIGN}".encode(), b"-")
            data = data.replace("\N{NO-BREAK SPACE}".encode(), b" ")
        yield _Block(data, line)
        line += data.count(b"\n")


def _read_header(blocks: Iterator[_Block]) -> tuple[_Header, Iterator[_Block]]:
    """It gives what follows the header too."""
    block = next(blocks, _Block(b"", 1))
    banner = _BANNER.match(block.data)
    if not banner or banner[3].decode(errors="replace") not in _FIELDS:
        raise UnreadableFile(
            f"{block.quote(0)}, which is no Matrix Market banner. One is: "
            "%%MatrixMarket matrix coordinate real general"
        )
    kind, form, field, symmetry = (word.decode() for word in banner.groups())
    axes, is_sparse = 1 if kind == "vector" else 2, form == "coordinate"
    sizes = _SIZES.match(block.data, banner.end())
    while not sizes and (following := next(blocks, None)):
        sizes = _SIZES.match((block := following).data)
    words = sizes[1].split() if sizes else []
    if not sizes or len(words) != axes + is_sparse or not all(map(_is_size, words)):
        where = block.quote(sizes.start(1)) if sizes else "The file ends after its banner"
        wanted = ["rows", "columns"][:axes] + ["entries"] * is_sparse
        raise UnreadableFile(f"{where}, but the sizes must come next: {', '.join(wanted)}.")
    shape = tuple(map(int, words[:axes]))
    rows, columns = (*shape, 1)[:2]
    if (symmetry != "general" and rows != columns) or (field == "pattern" and not is_sparse):
        raise UnreadableFile(f"A {symmetry} {field} {form} cannot be {rows} by {columns}.")
    count = int(words[-1]) if is_sparse else _stored(rows, columns, symmetry)
    return _Header(form, field, symmetry, shape, count), chain([block.after(sizes.end())], blocks)


def _is_size(word: bytes) -> bool:
    return word.isdigit() and len(word) < 30


def _stored(rows: int, columns: int, symmetry: str) -> int:
    if symmetry == "general":
        return rows * columns
    return rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2


def _read_array(header: _Header, blocks: Iterator[_Block]) -> NDArray[Any]:
    kept = list(_entries(header, blocks))
    shape, dtype = header.matrix_shape, header.dtype
    if not kept:
        return np.zeros(shape, dtype.numpy)
    entries = b"".join(entries for _, entries in kept)
    matrix = _parsed(header, entries, [block for block, _ in kept])
    if header.symmetry == "general" and dtype.is_inexact and _MINUS_ZERO.search(entries):
        return np.fromstring(entries, sep=" ").view(dtype.numpy).reshape(shape, order="F")
    return np.asarray(matrix, dtype.numpy)


def _read_coordinates(
    header: _Header, blocks: Iterator[_Block], *, sparse: bool
) -> tuple[Any, list[str]]:
    """The text is far larger than its matrix, so only one block of it is held at a time."""
    dtype = DType.FLOAT64 if sparse and not header.dtype.is_inexact else header.dtype
    parts = [scipy.sparse.coo_array(header.matrix_shape, dtype=dtype.numpy)]
    for block, entries in _entries(header, blocks):
        if len(header.shape) == 1:
            entries = re.sub(rb"(?m)^\d++", rb"\g<0> 1", entries)
        parts.append(_parsed(header._replace(symmetry="general"), entries, [block]))
    listed = _joined(parts, dtype.numpy)
    may_overflow = not dtype.is_inexact and np.abs(listed.data, dtype=float).sum() >= 2**63
    matrix = listed.tocsr()
    del listed
    if (repeats := header.listed - matrix.nnz) and may_overflow:
        raise UnreadableFile(
            "Entries share a place, and their sum may overflow. Add them up first."
        )
    notes = [f"Entries that repeat a place, and were added to it: {repeats}"] if repeats else []
    if header.symmetry != "general":
        parts = [matrix := matrix.tocoo(copy=False), _mirrored(matrix, header.symmetry)]
        del matrix
        matrix = _joined(parts, dtype.numpy).tocsr()
    return matrix, notes


def _joined(parts: list[Any], dtype: np.dtype[Any]) -> Any:
    """One matrix with the entries of all. The list is emptied, to free them."""
    data = np.concatenate([part.data for part in parts], dtype=dtype)
    places = tuple(np.concatenate([part.coords[axis] for part in parts]) for axis in (0, 1))
    shape = parts[0].shape
    parts.clear()
    return scipy.sparse.coo_array((data, places), shape)


def _mirrored(matrix: Any, symmetry: str) -> Any:
    """The entries that a file leaves out. Were it to list them, they would be doubled."""
    off = matrix.row != matrix.col
    data, rows, columns = matrix.data[off], matrix.row[off], matrix.col[off]
    if (rows < columns).any() and (rows > columns).any():
        side = np.int64(matrix.shape[0])
        if len(both := np.intersect1d(rows * side + columns, columns * side + rows, True)):
            row, column = (index + 1 for index in divmod(int(both[0]), int(side)))
            raise UnreadableFile(
                f"The file has entries at both ({row}, {column}) and ({column}, {row}), but a "
                f"{symmetry} matrix lists one triangle. If it lists both, its banner must say "
                "general."
            )
    if symmetry == "skew-symmetric":
        if data.dtype.kind == "u":
            raise UnreadableFile("A skew-symmetric matrix cannot be unsigned.")
        data = -data
    data = data.conj() if symmetry == "hermitian" else data
    return scipy.sparse.coo_array((data, (columns, rows)), matrix.shape)


def _entries(header: _Header, blocks: Iterator[_Block]) -> Iterator[tuple[_Block, bytes]]:
    """Each block that has entries, and those, one on each line, as SciPy reads them right."""
    parts = [_INDEX] * (len(header.shape) * (header.form == "coordinate")) + _FIELDS[header.field][
        1
    ]
    lines = re.compile(rb"(?:(?:[ \t]*+%b)?+%b)*+" % (rb"[ \t]++".join(parts), _NOTHING))
    found = 0
    for block in blocks:
        valid = lines.match(data := block.data)
        assert valid
        if (stop := valid.end()) < len(data):
            words = data[stop : data.index(b"\n", stop)].split(maxsplit=len(parts))
            right = [bool(re.fullmatch(*pair)) for pair in zip(parts, words, strict=False)]
            raise UnreadableFile(
                f"{block.quote(stop)}, which goes wrong in column "
                f"{[*right, False].index(False) + 1}. An entry of this {header.field} matrix is "
                f"{len(parts)} number{'s' * (len(parts) > 1)}, with spaces between them and a "
                "point as the decimal mark."
            )
        data = b"\n" + data
        if any(sign in data for sign in (b"%", b"\n\n", b"\n ", b"\n\t")):
            data = _FILLER.sub(b"\n", data)
        entries = data.translate(_RESPELLED, b"+")[1:]
        found += entries.count(b"\n")
        if entries and found <= header.listed:
            yield block, entries
    if found != header.listed:
        raise UnreadableFile(
            f"The file is {'truncated' if found < header.listed else 'too long'}: "
            f"its sizes promise {header.listed} entries, but {found} follow."
        )


def _parsed(header: _Header, entries: bytes, blocks: list[_Block]) -> Any:
    """What SciPy makes of the entries of these blocks."""
    (rows, columns), is_sparse = header.matrix_shape, header.form == "coordinate"
    field, count = header.field.replace("double", "real"), entries.count(b"\n")
    head = (
        f"%%MatrixMarket matrix {header.form} {field} {header.symmetry}\n"
        f"{rows} {columns}{f' {count}' * is_sparse}\n"
    )
    try:
        matrix = scipy.io.mmread(io.BytesIO(head.encode() + entries), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise _located(str(error), blocks) from None
    if np.isinf(matrix.data if is_sparse else matrix).any() and b"inf" not in entries:
        raise UnreadableFile("A value of the matrix is too large for float64.")
    return matrix


def _located(message: str, blocks: list[_Block]) -> UnreadableFile:
    """SciPy counts the lines that it was given: two, and then the entries."""
    if match := re.match(r"Line (\d+): (.*)", message):
        lines = ((block, line) for block in blocks for line in _ENTRY.finditer(block.data))
        for number, (block, line) in enumerate(lines, 3):
            if number == int(match[1]):
                return UnreadableFile(f"{block.quote(line.start())}: {match[2].rstrip('.')}.")
    return UnreadableFile(f"The Matrix Market file is damaged: {message[:200]}")
