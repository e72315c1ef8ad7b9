"""Finds the tables that have two likely readings, and names the option for each."""

import re
from collections.abc import Iterator

from teleflop.errors import quoted
from teleflop.formats.options import Delimiter
from teleflop.formats.table.cells import is_number
from teleflop.formats.table.layout import Layout, SampleRow, counts_up
from teleflop.formats.table.rows import Text, are_numbers

_SCALE_FACTOR = re.compile(r"\s*+(?:1\.0*+e[+-]\d++ +\*|Common scale factor is \S++)\s*+$")
_OCTAVE_OTHERS = re.compile(
    rb"(?m)^# (?:ndims:|type: (?!(?:global )?(?:float )?(?:matrix|scalar)\b))"
)
YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
_FRACTION = re.compile(r"[+-]?\d+(,\d+([eE][+-]?\d+)?)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+,\d+)")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}( \d{3})*([.,]\d+)?")


def lookalikes(text: Text) -> Iterator[str]:
    """What Octave and MATLAB write that only looks like the matrix."""
    data, factor = text.data, 0
    is_octave = data.startswith(b"#") and b"# type: " in data[:1000] and not text.options.lines
    if is_octave and (data.count(b"# name: ") > 1 or _OCTAVE_OTHERS.search(data)):
        yield (
            "This is Octave's text format, with several variables or one that is no real matrix. "
            "Save it with save -v7, or pick the rows of one matrix with lines=."
        )
    lines = text.lines(1, text.last if b" *" in data or b"Common scale" in data else 0)
    for number, line in enumerate(lines, 1):
        is_new_variable = number <= text.first and line.rstrip().endswith("=")
        factor = number if _SCALE_FACTOR.match(line) else 0 if is_new_variable else factor
    if factor:
        yield (
            f"Line {factor}, column 1 is {quoted(text.line(factor))}, a scale factor: the numbers "
            "below it are not the values. Save the matrix with writematrix."
        )


def ambiguities(layout: Layout) -> Iterator[str]:
    text, options, header, columns = layout.text, layout.options, layout.header, layout.columns
    line, where = layout.start, f"Line {layout.start}, column 1: {quoted(text.line(layout.start))}"
    if layout.width == 1:
        return
    if (
        not (options.lines or layout.has_written_header)
        and layout.rows[1:]
        and _may_be_header(layout)
    ):
        yield (
            f"Line {line}, from column {columns[0] + 1}, may be a header of numbers. "
            f"Pass lines={line + 1}- if it is, or lines={line}- if not."
        )
    if not text.named and (_has_blanks(layout) or (not options.columns and _is_one_column(layout))):
        yield (
            f"{where} can be split in several ways. Pass delimiter={text.delimiter} or another, or "
            "for one number a line delimiter=none, with decimal=comma or decimal=point."
        )
    is_sentence = text.is_spaced and layout.labels and len(layout.rows) == len(columns) == 1
    if is_sentence and not (text.named or header):
        yield f"{where} is no table. For its number, pass columns={layout.width}."
    if header and not (options.lines or options.columns) and _may_have_index(layout, header):
        yield (
            f"Line {header.line} names {header.width} columns, but line {line} has {layout.width}. "
            f"Pass columns={layout.spans(columns[1:])} if column 1 holds row labels, or "
            f"columns={layout.spans(columns)} if it holds values."
        )


def _may_be_header(layout: Layout) -> bool:
    """Years, a count above floats, or percentages above other numbers, with no header above."""
    columns = layout.columns[:200]
    names, *rows = ([row.head[c] for c in columns if c < len(row.head)] for row in layout.rows)
    below = [cell for row in rows for cell in row]
    has_labels = any(layout.rows[0].head[: columns[0]])
    is_sorted = sorted(set(names)) in (names, names[::-1]) and len(names) + has_labels > 1
    is_count = counts_up(names, 0) or (has_labels and len(names) > 2 and counts_up(names, 1))
    return not (layout.header and not layout.header.head[0]) and (
        (is_sorted and all(map(YEAR.fullmatch, names)) and not all(map(YEAR.fullmatch, below)))
        or (is_count and len(names) > 1 and not any(cell.lstrip("+-").isdigit() for cell in below))
        or ({name[-1:] for name in names} == {"%"} and "%" not in "".join(below))
    )


def _has_blanks(layout: Layout) -> bool:
    """Those of 1 234,5 and of 100 200; 300 400 may group thousands or separate numbers."""
    text, rows = layout.text, layout.rows
    if text.delimiter is Delimiter.SEMICOLON:
        return len(rows) == 1 and all(map(are_numbers, rows[0].head))
    unquoted = (r for r in rows if any(map(are_numbers, r.head)) and '"' not in text.line(r.line))
    spaced = [cell for row in unquoted for cell in row.head if are_numbers(cell)]
    return text.delimiter is Delimiter.COMMA and bool(spaced) and all(map(is_number, spaced))


def _is_one_column(layout: Layout) -> bool:
    """Whether each line may be one number, which its delimiter only groups or divides."""
    text, header, rows = layout.text, layout.header, layout.rows
    if text.is_spaced:
        lines = [" ".join(row.head) for row in rows]
        return " 0" in "\n".join(lines) and all(map(_SPACED_THOUSANDS.fullmatch, lines))
    first, is_named = text.line(layout.start), header and header.width == layout.width
    if text.delimiter is not Delimiter.COMMA or is_named or re.search('[" ]', first):
        return False
    lines = [",".join(row.cells[:100]) for row in rows]
    has_one_name = header and header.width == 1 and header.line + 1 == layout.start
    is_likely = bool(has_one_name or re.search(r"(?m),0\d|^-0,", "\n".join(lines)))
    are_fractions = (is_likely or text.has_row_ends) and all(map(_FRACTION.fullmatch, lines))
    is_likely |= any(len(row.head[0]) != 3 for row in rows)
    return are_fractions or (is_likely and all(map(_THOUSANDS.fullmatch, lines)))


def _may_have_index(layout: Layout, header: SampleRow) -> bool:
    """Under a header with one name too few, the first column may be an index."""
    line, top = layout.text.line(header.line), layout.rows[0]
    is_short = header.width == layout.width - 1 and len(header.cells) < len(top.cells)
    is_prose = layout.text.is_spaced or header.width == 1 or re.search(r", \w+ \w", line)
    is_index = all(row.head[0].isdigit() for row in layout.rows) and header.line + 1 == top.line
    is_index &= not line.endswith(("=", ":"))  # MATLAB's "A =" names no columns.
    return is_short and layout.columns[0] == 0 < layout.columns[-1] and (is_index or not is_prose)
