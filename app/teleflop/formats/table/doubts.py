"""Refuses the tables that have two likely readings."""

import re
from itertools import pairwise

from teleflop.errors import UnreadableFile, quoted
from teleflop.formats.table.cells import bare, is_gap, is_label, is_number
from teleflop.formats.table.frame import Frame, counts_up, filled, picked_from, spans
from teleflop.formats.table.rows import Row, Text

_YEARS = range(1800, 2201)
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}( \d{3})*([.,]\d+)?")
_FRACTION = re.compile(r"[+-]?\d+(,\d+([eE][+-]?\d+)?)?")
_THOUSANDS = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+,\d+)", re.ASCII
)  # 1,234.5 or 1.234,5


def is_numeric_header(rows: list[Row], frame: Frame, text: Text) -> bool:
    """Whether a first row that reads as numbers is a header. A likely one is refused."""
    (line, cells), others = rows[0], [row[1] for row in rows[1:]]
    names = [bare(cell) for cell in picked_from(cells, frame) if cell.strip()]
    below = [bare(cell) for row in others for cell in picked_from(row, frame)]
    if not names or not all(map(is_number, names)) or frame.width == 1:
        return False
    top = text.line(line)
    is_quoted = top.endswith('"') and top.count('"') >= 2 * len(names) > 2
    if is_quoted and all(map(str.isdigit, names)) and not text.line(rows[1][0]).endswith('"'):
        return True  # R quotes its header, and never its numbers.
    has_labels = frame.columns[0] > frame.margin
    corner = cells[frame.margin].strip() if frame.margin < len(cells) else ""
    if not corner and filled(cells) == frame.width:
        index = [row[frame.margin] for row in others if frame.margin < len(row)]
        if has_labels or (counts_up(names, 0) and counts_up(index, 0)):
            return True  # as pandas writes a table without names
    years = [int(name) for name in names if _is_year(name)]
    are_years = len(years) == len(names) > (0 if has_labels else 1) and _is_sorted(years)
    are_counted = counts_up(names, 0) and len(names) > 1
    are_counted |= counts_up(names, 1) and len(names) > 2 and has_labels
    if (
        (are_years and not all(map(_is_year, below)))
        or (are_counted and not any(cell.lstrip("+-").isdigit() for cell in below))
        or (all(name.endswith("%") for name in names) and "%" not in "".join(below))
    ):
        raise UnreadableFile(
            f"Line {line}, from column {frame.columns[0] + 1}, may be a header of numbers: "
            f"{quoted(top)}. Say lines={line + 1}- if it is, or lines={line}- if not."
        )
    return False


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdecimal() and int(cell) in _YEARS


def _is_sorted(values: list[int]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def check_labels(body: list[Row], labels: range, frame: Frame) -> None:
    """A column that is left out may hold nothing that was perhaps meant as a number."""
    for column in labels:
        cells = [(line, row[column]) for line, row in body if column < len(row)]
        if all(is_label(cell) or is_gap(cell) for _, cell in cells):
            continue
        if odd := [(line, cell) for line, cell in cells if not (is_number(cell) or is_gap(cell))]:
            raise UnreadableFile(
                f"Line {odd[0][0]}, column {column + 1} is {quoted(odd[0][1].strip())}, which is "
                "not a number. If the column holds labels, say "
                f"columns={spans(frame.columns, frame.width)}."
            )


def check_commas(header: Row | None, body: list[Row], frame: Frame, text: Text) -> None:
    """Refuse a table whose every line may just as well be one number."""
    named = filled(header[1]) if header else 0
    if frame.columns[0] or frame.width < 2 or named == frame.width:
        return
    rows, first = [cells for _, cells in body], text.line(frame.start)
    if '"' in first or " " in first:
        return
    lines = [",".join(cells) for cells in rows]
    has_zeros = any(re.search(r",0\d|^-0,", line) for line in lines)
    under_one_name = named == 1 and header is not None and header[0] + 1 == frame.start
    signs = has_zeros or under_one_name
    may_be_fractions = signs or text.has_row_ends  # A semicolon may trail a column of them.
    if (may_be_fractions and all(map(_FRACTION.fullmatch, lines))) or (
        all(map(_THOUSANDS.fullmatch, lines)) and (signs or any(len(row[0]) != 3 for row in rows))
    ):
        raise UnreadableFile(
            f"Line {frame.start}, column 1: {quoted(first)} may be one number or several. Say "
            "delimiter=comma for several. For one a line, say delimiter=none, with decimal=comma "
            "or, if the commas group thousands, decimal=point."
        )


def check_spaces(header: Row | None, body: list[Row], frame: Frame) -> None:
    """Refuse a sentence that ends in a number, and what may be one number a line."""
    lines = [" ".join(cells) for _, cells in body]
    where = f"Line {frame.start}, column 1: {quoted(lines[0])}"
    if frame.columns[0] and len(lines) == len(frame.columns) == 1 and not header:
        raise UnreadableFile(f"{where} is no table. For its number, say columns={frame.width}.")
    if any(" 0" in line for line in lines) and all(map(_SPACED_THOUSANDS.fullmatch, lines)):
        raise UnreadableFile(
            f"{where} may be one number or several. Say delimiter=space for several, "
            "or delimiter=none if the spaces group thousands."
        )
