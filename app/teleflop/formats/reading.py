"""Tells an upload's format from its first bytes, and reads the formats that must be parsed."""

import codecs
import json

import numpy as np

from teleflop.arrays import BigInts, DType, HostArray, Order
from teleflop.errors import InvalidRequest, UnreadableFile, UnsupportedDtype
from teleflop.formats import array_object, bigint
from teleflop.formats.binary import NPY_MAGIC, BinaryHeader, read_npy_header
from teleflop.formats.inline import Inline, from_nested
from teleflop.formats.json_text import parse_json
from teleflop.formats.options import Format, ReadOptions

__all__ = ["Format", "ReadOptions", "binary_header", "detect", "parse"]


def detect(head: bytes, options: ReadOptions) -> Format:
    """The format of the file that starts with `head`."""
    if options.format is Format.RAW:
        if options.dtype is None:
            raise InvalidRequest("format=raw needs a dtype.", field="dtype")
        return Format.RAW
    for name in ("shape", "order"):
        if getattr(options, name) is not None:
            raise InvalidRequest(f"{name} applies only to format=raw.", field=name)
    if not head:
        raise UnreadableFile("The file is empty.")
    if options.format:
        return options.format
    if head.startswith(NPY_MAGIC[: len(head)]):
        return Format.NPY
    start = _utf8(head, partial=True).lstrip()
    if start.startswith((b"[", b"{")):
        return Format.JSON
    if start[:1] in b"+-0123456789" or start.startswith("\N{MINUS SIGN}".encode()):
        return Format.DECIMAL
    raise UnreadableFile(
        "The file is not .npy, JSON or integers in text. For bare bytes, say format=raw and dtype."
    )


def binary_header(format: Format, head: bytes, options: ReadOptions) -> BinaryHeader | None:
    """The header of a file whose values can be stored as they arrive, else None."""
    if format is Format.NPY:
        header = read_npy_header(head)
        _require_dtype(header.dtype, options)
        return header
    if format is Format.RAW and options.dtype and options.dtype is not DType.BIGINT:
        return BinaryHeader(options.dtype, options.lengths(), options.order or Order.C)
    return None


def parse(format: Format, data: bytes, options: ReadOptions) -> HostArray:
    """The array in a file that has no binary header."""
    if format is Format.RAW:
        return bigint.read_raw(data, options.lengths() or ())
    if format is Format.JSON:
        return _from_json(data, options)
    numbers = bigint.read_text(_utf8(data), 16 if format is Format.HEX else 10)
    return _narrowed(numbers, options.dtype)


def _from_json(data: bytes, options: ReadOptions) -> HostArray:
    try:
        value = parse_json(data)
        inline = array_object.read_values(value) if isinstance(value, dict) else from_nested(value)
    except InvalidRequest as error:
        raise UnreadableFile(error.detail) from None
    if inline is None:
        raise UnreadableFile("The JSON object has no data, text or base64.")
    if inline.dtype:
        _require_dtype(inline.dtype, options)
    dtype = inline.dtype or options.dtype
    if dtype is None and inline.values.dtype.kind == "O":
        integers = all(type(value) is int for value in inline.values.flat)
        dtype = DType.BIGINT if integers else DType.FLOAT64
    return inline.to_host(dtype or DType.of(inline.values.dtype))


def _narrowed(numbers: BigInts, dtype: DType | None) -> HostArray:
    """Integers from text as the dtype that was asked for; by default int64 where they fit."""
    if dtype is DType.BIGINT or (dtype is None and numbers.bits() > 64):
        return numbers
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


def _utf8(text: bytes, *, partial: bool = False) -> bytes:
    encoding = json.detect_encoding(text)
    if encoding == "utf-8":
        return text
    return codecs.getincrementaldecoder(encoding)("replace").decode(text, not partial).encode()
