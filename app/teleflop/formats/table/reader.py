"""Converts a table's cells to an array, without rounding an integer."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from teleflop.arrays import BigInts, DType, Spec
from teleflop.errors import InvalidRequest, UnreadableFile, UnsupportedDtype, listed
from teleflop.formats.expansion import check_bytes
from teleflop.formats.inline import EXACT_INTEGERS, Inline
from teleflop.formats.options import DecimalMark, Delimiter, Missing, ReadOptions
from teleflop.formats.parsed import Parsed
from teleflop.formats.table.ambiguity import ambiguities, lookalikes
from teleflop.formats.table.body import Block, blocks, lines_without
from teleflop.formats.table.cells import Kind, bare, is_number, kind_of, numeral
from teleflop.formats.table.layout import Layout
from teleflop.formats.table.names import column_names
from teleflop.formats.table.rows import Text
from teleflop.settings import Limits

_LONG_DIGITS = 1000
_ASK = "Pass decimal=point or decimal=comma for the decimal mark."
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}\s?%?")


def read_table(data: bytes, options: ReadOptions, limits: Limits) -> Parsed:
    """The array in a UTF-8 text."""
    for problem in lookalikes(text := Text(data, options)):
        raise UnreadableFile(problem)
    for problem in ambiguities(layout := Layout(text)):
        raise UnreadableFile(problem)
    names, unnamed = column_names(layout)
    notes, width = [*layout.notes(), *unnamed], len(layout.columns)
    layout.rows.clear()  # They may be very wide.
    values = _values(layout, limits, as_floats=bool(options.dtype and options.dtype.is_inexact))
    notes += [note_lines(what, sorted(lines)) for what, lines in text.skipped.items() if lines]
    is_vector = width in (1, len(values))
    if values.dtype.kind != "O":
        return Parsed(values if is_vector else values.reshape(-1, width), notes, names)
    if is_vector:
        numbers = BigInts.of(values.tolist(), () if len(values) == 1 else values.shape)
        return Parsed(numbers, notes, names if width == 1 else ())
    cause, rest = "The table has several columns", iter(values)
    places = ((block, index) for block in blocks(layout) for index in range(len(block.cells)))
    if big := next((place for place in places if not -(2**63) <= next(rest) < 2**63), None):
        cause = f"{Block.describe(*big)}, which overflows int64"
    raise UnreadableFile(
        f"{cause}, and big integers can only be one row or column. "
        "Pass columns= for one, dtype=uint64, or dtype=float64 to round."
    )


def note_lines(what: str, lines: list[int]) -> str:
    return f"{what}, on line{'s' * (len(lines) > 1)} {listed(lines, 5)}"


def _values(layout: Layout, limits: Limits, *, as_floats: bool) -> NDArray[Any]:
    """Integers, unless a cell holds another number: then it starts again with floats."""
    pieces, count = list[NDArray[Any]](), 0
    for block in blocks(layout):
        values = _floats(block, layout) if as_floats else _integers(block, layout, limits)
        if values is None:
            pieces.clear()
            break  # which lets go of the row before it is read again
        pieces.append(values := _cast(values, layout.options.dtype, block))
        dtype = DType.INT64 if values.dtype.kind == "O" else DType.of(values.dtype)
        limits.check("The table so far", spec := Spec(dtype, (count := count + len(values),)))
        if layout.options.missing:  # Short rows that are filled make it a sparse file.
            check_bytes(spec.nbytes, limits)
    return np.concatenate(pieces) if pieces else _values(layout, limits, as_floats=True)


def _integers(block: Block, layout: Layout, limits: Limits) -> NDArray[Any] | None:
    with suppress(ValueError, OverflowError):
        return np.fromiter(map(int, _plain(block, layout)), np.int64)
    numbers: list[int | float] = []
    for index, text in enumerate(_numerals(block, layout)):
        if text.lstrip("+-").isdigit():
            if len(text) > _LONG_DIGITS:  # Checked before the conversion, which is slow.
                bits = int((len(text.lstrip("+-0")) - 1) * math.log2(10))
                limits.check("A number", Spec(DType.BIGINT, (), bits))
            numbers.append(int(mpz(text.removeprefix("+"))))
        elif layout.options.dtype is None:
            return None
        elif text.endswith("j"):
            raise UnreadableFile(f"{block.describe(index)}, which is not an integer.")
        else:
            numbers.append(float(text))
    is_narrow = not layout.options.dtype and -(2**63) <= min(numbers) <= max(numbers) < 2**63
    return np.array(numbers, np.int64 if is_narrow else object)


def _floats(block: Block, layout: Layout) -> NDArray[Any]:
    try:
        values = np.fromiter(map(float, texts := _plain(block, layout)), np.float64)
    except ValueError:
        texts = list(_numerals(block, layout))
        kind = complex if any(text[-1] == "j" for text in texts) else float
        values = np.fromiter(map(kind, texts), kind)
    for index in np.flatnonzero((abs(values.real) >= EXACT_INTEGERS) | np.isinf(values)).tolist():
        text, value = texts[index].strip().lstrip("+-"), values[index]
        if np.isinf(value) and "inf" not in text.lower():
            raise UnreadableFile(f"{block.describe(index)}, too large for float64.")
        if not layout.options.dtype and text.isdigit() and mpz(text) != abs(int(value.real)):
            raise UnreadableFile(
                f"{block.describe(index)}, an integer that would be rounded to join the table's "
                "floats. Pass dtype=float64 to round it, or leave it out with columns=."
            )
    return values


def _plain(block: Block, layout: Layout) -> list[str]:
    """The cells, if Python either reads them right or fails on them. Most blocks are such."""
    joined = "".join(block.cells)
    if not layout.mark and ("." in joined or "," in joined):
        layout.mark = _decimal_mark(block, layout)
    is_comma = layout.mark is DecimalMark.COMMA
    if "_" in joined or not joined.isascii() or (is_comma and "." in joined):
        raise ValueError
    return [cell.replace(",", ".") for cell in block.cells] if is_comma else block.cells


def _numerals(block: Block, layout: Layout) -> Iterator[str]:
    for index, cell in enumerate(block.cells):
        if (text := numeral(cell, layout.mark or DecimalMark.POINT)) is None:
            if not (layout.options.missing and kind_of(cell) is Kind.MISSING):
                raise UnreadableFile(block.describe(index) + _advice(block, index, layout))
            text = "nan" if layout.options.missing is Missing.NAN else "0"
        elif "%" in cell:
            line = block.lines[index // len(block.columns)]
            layout.text.skipped["Percent signs, as hundredths"].add(line)
        yield text


def _advice(block: Block, index: int, layout: Layout) -> str:
    kind, width = kind_of(block.cells[index]), len(block.columns)
    lines = lines_without(block.lines[index // width], layout)
    if kind is Kind.MISSING:
        return f". Fill it in, or pass missing=nan or missing=zero, or {lines}."
    if kind is Kind.NUMBER:
        return f", which is no number with decimal={layout.mark}. Use only one mark. {_ASK}"
    row = zip(block.columns, block.cells[index - index % width :], strict=False)
    if kept := layout.spans([c for c, cell in row if is_number(cell)]):
        lines = f"columns={kept} to leave out the column, or {lines}"
    return f", which is not a number. Fix the cell, or pass {lines}."


def _decimal_mark(first: Block, layout: Layout) -> DecimalMark:
    """That of the first cell that shows it. 1,234 and 1.234 show nothing."""
    text, ambiguous = layout.text, dict[str, str]()
    is_lone = layout.width == 1 and text.is_spaced and not text.named
    for block in chain([first], blocks(layout)):  # The first mostly spares a second reading.
        for index, cell in enumerate(block.cells):
            if not (sign := "," if "," in cell else "." if "." in cell else ""):
                continue
            if is_lone and sign == "," and '"' not in cell:
                raise UnreadableFile(
                    f"{block.describe(index)}, but most lines have no comma. {_ASK}"
                )
            if _EITHER_MARK.fullmatch(bare(cell)):
                ambiguous[sign] = ambiguous.get(sign) or block.describe(index)
            elif numeral(cell, DecimalMark.POINT):
                return DecimalMark.POINT
            elif sign == "," and numeral(cell, DecimalMark.COMMA):  # 1.234.567 may be an address.
                return DecimalMark.COMMA
    is_comma = text.delimiter is Delimiter.SEMICOLON  # which is why it is the delimiter
    if where := ambiguous.get("." if is_comma else ","):
        raise UnreadableFile(f"{where}, whose mark may start a fraction or group thousands. {_ASK}")
    return DecimalMark.COMMA if is_comma else DecimalMark.POINT


def _cast(values: NDArray[Any], dtype: DType | None, block: Block, at: int = 0) -> NDArray[Any]:
    if dtype is None:
        return values
    is_real = values.dtype.kind == "c" and not dtype.is_complex and not values.imag.any()
    try:
        return Inline(values.real if is_real else values).as_dtype(dtype)
    except (InvalidRequest, UnsupportedDtype) as error:
        for index in range(len(values)) if len(values) > 1 else ():  # to find the cell
            _cast(values[index : index + 1], dtype, block, index)
        raise UnreadableFile(f"{block.describe(at)}. {error.detail}") from None
