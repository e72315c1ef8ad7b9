"""The file formats, and what an upload may say about its file."""

import codecs
import re
from contextlib import suppress
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

from teleflop.arrays import DType, Order, check_shape
from teleflop.errors import InvalidRequest, quoted

_LINES = re.compile(r"([1-9][0-9]{0,17})(-([1-9][0-9]{0,17})?)?")


class Format(StrEnum):
    """A file format. `decimal` and `hex` are integers, one a line. `csv` reads any table in text.
    `words` is big integers in binary, with their signs, and `csr` a sparse matrix in binary.
    `stack` is a tar archive of files that are alike. It, `jpeg` and `hdf5` are only read."""

    NPY = "npy"
    RAW = "raw"
    WORDS = "words"
    CSR = "csr"
    JSON = "json"
    DECIMAL = "decimal"
    HEX = "hex"
    CSV = "csv"
    TSV = "tsv"
    MTX = "mtx"
    NPZ = "npz"
    MAT = "mat"
    WAV = "wav"
    PNG = "png"
    TIFF = "tiff"
    JPEG = "jpeg"
    HDF5 = "hdf5"
    STACK = "stack"


class Delimiter(StrEnum):
    """A table's delimiter. `space` is any run of blanks; `none` is one value a line."""

    COMMA = "comma"
    SEMICOLON = "semicolon"
    TAB = "tab"
    SPACE = "space"
    PIPE = "pipe"
    NONE = "none"


class DecimalMark(StrEnum):
    """What comes before a fraction. The other mark may then group thousands."""

    POINT = "point"
    COMMA = "comma"


class Missing(StrEnum):
    """What stands in for an empty cell."""

    NAN = "nan"
    ZERO = "zero"


class ReadOptions(BaseModel):
    """What a file's content cannot say."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    format: Format | None = None
    """Forces a format. By default it is read from the content; `raw`, `words`, `csr` and
    `stack` must be named."""
    dtype: DType | None = None
    """The dtype of raw bytes, or the one to read text or untyped JSON as."""
    shape: str | None = None
    """The lengths of a raw array, such as `2,3`. The default is a vector, or one big integer."""
    order: Order | None = None
    """The memory order of a raw array. The default is C."""
    nnz: int | None = Field(None, ge=0, lt=2**63)
    """The number of entries in a `csr` file."""
    name: str | None = Field(None, max_length=1000)
    """The array to take from an .npz, .mat, HDF5 or TIFF file that holds several."""
    squeeze: bool | None = None
    """Drops the axes of length 1 of a .mat or Matrix Market file, so that n by 1 is a vector."""
    sparse: bool | None = None
    """Stores a .mat or Matrix Market file as a sparse matrix. SciPy's .npz is one by itself."""
    delimiter: Delimiter | None = None
    """The delimiter of a table. By default it is read from the content."""
    decimal: DecimalMark | None = None
    """The decimal mark of a table. By default it is read from the content."""
    lines: str | None = Field(None, max_length=40)
    """The lines of a table that hold its numbers, from 1: `3-20`, or `3-` for all from the third.
    By default, titles and headers are skipped."""
    columns: str | None = Field(None, max_length=1000)
    """The columns of a table to read, by number from 1 or by header: `2-`, `1,3-5` or `x,y`.
    By default, row labels are skipped."""
    missing: Missing | None = None
    """What a table's empty cells become, and `null` and `"NA"` in JSON. By default they are
    refused."""
    encoding: str | None = Field(None, max_length=40)
    """The encoding of a text file, such as `shift_jis`. By default UTF-8, UTF-16, UTF-32 and
    Windows-1252 are detected."""

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, name: str | None) -> str | None:
        with suppress(LookupError, ValueError):
            # Punycode is for host names, and takes quadratic time.
            if name is None or (
                codecs.lookup(name).name != "punycode" and bytes(4).decode(name, "replace")
            ):
                return name
        raise PydanticCustomError("encoding", "must name a text encoding, such as windows-1251")

    def line_range(self) -> tuple[int, int | None]:
        match = _LINES.fullmatch("1-" if self.lines is None else self.lines.strip())
        if not match or (match[3] and int(match[3]) < int(match[1])):
            raise InvalidRequest(
                f"lines is {quoted(self.lines)}. Write 3-20, or 3- for all from the third.",
                field="lines",
            )
        return int(match[1]), int(match[3]) if match[3] else None if match[2] else int(match[1])

    def lengths(self) -> tuple[int, ...] | None:
        if self.shape is None:
            return None
        try:
            lengths = [int(n) for n in self.shape.strip("[]() ").split(",") if n.strip()]
        except ValueError:
            raise InvalidRequest(
                f"shape is {quoted(self.shape)}. Write lengths such as 2,3.", field="shape"
            ) from None
        return check_shape(lengths, self.dtype)
