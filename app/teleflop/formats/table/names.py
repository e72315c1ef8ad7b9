"""Finds the names of the columns that a table's numbers are in."""

import re

from teleflop.formats.table.ambiguity import YEAR
from teleflop.formats.table.cells import UNIT, bare
from teleflop.formats.table.header import unmarked
from teleflop.formats.table.layout import UNNAMED, Layout, SampleRow

MAX_COLUMNS, MAX_NAME_LENGTH, MAX_TOTAL_LENGTH = 4096, 256, 65_536

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+")


def column_names(layout: Layout) -> tuple[tuple[str, ...], list[str]]:
    """Each on one line, and none empty; or no names, with a note if they are past a limit."""
    if not (header := _header(layout)):
        return (), []
    shift = int(header.width == layout.width - 1 and layout.columns[0] > 0)
    cells = ((c, header.cells[c - shift]) for c in layout.columns[: MAX_COLUMNS + 1])
    keeps_quotes = layout.text.is_spaced and not layout.has_written_header
    names = tuple(_name(cell, c, keeps_quotes) for c, cell in cells)
    lengths = list(map(len, names))
    if (
        len(names) > MAX_COLUMNS
        or max(lengths) > MAX_NAME_LENGTH
        or sum(lengths) > MAX_TOTAL_LENGTH
    ):
        return (), [
            f"The names of the columns, which are kept only up to {MAX_COLUMNS} of "
            f"{MAX_NAME_LENGTH} characters each, and {MAX_TOTAL_LENGTH} in all"
        ]
    return names, []


def _header(layout: Layout) -> SampleRow | None:
    """The nearest row with a cell for each column, unless that has the units of the one above."""
    rows = layout.headers()[:2]
    if layout.options.lines:  # What they leave out may be values.
        rows = [
            row for row in rows if row.words or all(map(YEAR.fullmatch, row.head[1:] or row.head))
        ]
    if not rows:
        comments = layout.commented_headers()[:1]
        rows = [row for row in comments if row.line == layout.start - 1 and _is_words(row, layout)]
    if rows[1:] and _fits(rows[1], layout) and all(map(_is_unit, rows[0].head)):
        return rows[1]
    return rows[0] if rows and _fits(rows[0], layout) else None


def _fits(row: SampleRow, layout: Layout) -> bool:
    """R gives its row names no header. A title that a spreadsheet has padded has one cell."""
    is_short = row.width == layout.width - 1 and layout.columns[0] > 0
    is_title = row.width == 1 < len(layout.columns)
    return (is_short or row.fits(layout.width)) and not is_title


def _is_words(row: SampleRow, layout: Layout) -> bool:
    """Whether a comment may be a header, and is no remark or row of numbers."""
    return row.words == row.width == layout.width and not re.search(r"[:=]|\s", "".join(row.head))


def _is_unit(cell: str) -> bool:
    return not cell or cell == "-" or cell.startswith(("(", "[")) or bool(UNIT.fullmatch(cell))


def _name(cell: str, column: int, keeps_quotes: bool) -> str:
    if keeps_quotes and len(cell) > 1 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"')
    name = _BLANKS.sub(" ", unmarked(cell)).strip()
    return f"Column {column + 1}" if re.fullmatch(UNNAMED, bare(name)) else name
