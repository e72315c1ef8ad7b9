"""Finds a table's numbers among its titles, header and labels, from its first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

from teleflop.errors import UnreadableFile, quoted
from teleflop.formats.options import Delimiter, ReadOptions
from teleflop.formats.table.cells import bare, has_digits, is_date, is_gap, is_label, is_number
from teleflop.formats.table.doubts import (
    check_commas,
    check_labels,
    check_spaces,
    is_numeric_header,
)
from teleflop.formats.table.frame import JUDGED_COLUMNS, Frame, filled, picked_from
from teleflop.formats.table.header import apply_header, chosen, count_unnamed, header_above
from teleflop.formats.table.rows import Row, Text

_SAMPLE_ROWS, _SAMPLE_CELLS = 300, 10_000
_JUDGED_HEADERS = 30
_OPENS_MATRIX = re.compile(r"\w++ ?= ?\[ ?[-+.]?\d[^]]*+$")


def find_frame(text: Text, options: ReadOptions) -> Frame:
    rows = _sample(text)
    numeric, lengths = [], Counter[int]()
    for _, cells in rows:
        if count := sum(map(is_number, cells[:JUDGED_COLUMNS])):
            numeric.append(cells)
            lengths[len(cells)] += count
    if not numeric:
        raise _no_numbers(rows, options)
    counts = Counter(map(len, numeric))
    length = max(reversed(lengths), key=lambda n: (lengths[n], counts[n]))  # the most numbers
    if options.missing and text.delimiter is not Delimiter.SPACE:  # Most rows may be short.
        headers = [cells for _, cells in rows[:_JUDGED_HEADERS] if all(map(is_label, cells))]
        length = max([length, *(len(cells) for cells in headers if len(cells) in counts)])
    width = max(filled(cells) for cells in numeric if len(cells) == length)
    alike = [cells for cells in numeric if filled(cells) <= width <= len(cells)]
    margin = 0 if options.missing else _margin(rows, alike)
    columns: Sequence[int]
    named_at = 0
    if options.columns:
        fitting = [row for row in rows if any(row[1] is cells for cells in alike)]
        columns, named_at = chosen(options.columns, width, rows, fitting, text)
        width = max(width, max(columns) + 1)
    else:
        labels = _commonest(_count_labels(cells[margin:]) for cells in alike)
        headers = [cells for _, cells in text.rows_above() + rows[:_JUDGED_HEADERS]]
        columns = _without_remarks(range(margin + labels, width), headers, alike)
    frame = Frame(0, width, columns, margin)
    first = 0
    if not options.lines:
        first = sum(line <= named_at for line, _ in rows)
        first += _first_of_numbers(rows[first:], alike[-1], frame, text, below_header=first > 0)
    if not options.lines and first + 1 < len(rows) and is_numeric_header(rows[first:], frame, text):
        first += 1
    above, body = rows[:first], rows[first:]
    if not body:
        raise _no_numbers(rows, options)
    frame.start = body[0][0]
    frame.top = above[-1][0] + 1 if above else max(text.first, 2 if text.hint else 1)
    frame.is_under_title = bool(above) and (filled(above[-1][1]) == 1) != (width == 1)
    header = header_above(text, width) if options.lines else above[-1] if above else None
    if not options.columns:
        if text.delimiter is Delimiter.COMMA and not (options.delimiter or text.hint):
            check_commas(header, body, frame, text)
        if text.is_spaced_by_default:
            check_spaces(header, body, frame)
        unnamed = count_unnamed(header[1], width) if header else 0
        check_labels(body, range(max(margin, unnamed), frame.columns[0]), frame)
        apply_header(header, body, frame, text)
    frame.skipped = _notes(above, body, frame, text, options)
    return frame


def _sample(text: Text) -> list[Row]:
    rows: list[Row] = []
    count = 0
    for row in text.rows():
        if filled(row[1]):
            rows.append(row)
            count += len(row[1])
            if len(rows) == _SAMPLE_ROWS or (count > _SAMPLE_CELLS and len(rows) > 5):
                break
    return rows


def _commonest(values: Iterable[int]) -> int:
    """In a tie the last wins, because titles come first."""
    return Counter(reversed(list(values))).most_common(1)[0][0]


def _margin(rows: list[Row], alike: list[list[str]]) -> int:
    """A lone cell further left is a title."""
    others = [cells for _, cells in rows if sum(map(bool, cells)) > 1]
    return min(sum(1 for _ in takewhile(lambda c: not c.strip(), row)) for row in alike + others)


def _count_labels(cells: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda cell: not (is_number(cell) or is_gap(cell)), cells))


def _without_remarks(
    columns: range, headers: list[list[str]], alike: list[list[str]]
) -> Sequence[int]:
    """Under a header, a column of nothing but words is left out wherever it stands."""
    width = columns.stop
    for cells in headers:
        named, unnamed = filled(cells), count_unnamed(cells, width)
        has_index = unnamed or named + 1 == width > 2  # as R and pandas write them
        names = cells[max(unnamed, columns.start if named == width else 0) : named]
        if (has_index or (named == width and len(alike) > 1)) and all(map(is_label, names)):
            return [c for c in columns if not _are_words([row[c] for row in alike])] or columns
    return columns


def _are_words(cells: list[str]) -> bool:
    absent = ("NA", "NaN", "nan")
    given = (cell for cell in cells if not is_gap(cell) and bare(cell) not in absent)
    return is_label(next(given, "")) and all(map(is_label, given))


def _kind(cell: str) -> str:
    return "number" if is_number(cell) else "date" if is_date(cell) else "word"


def _first_of_numbers(
    rows: list[Row], model: list[str], frame: Frame, text: Text, *, below_header: bool
) -> int:
    """The first row that is no title or header. A damaged row counts, so that it gets reported."""
    first, usual = None, list(map(_kind, model[:JUDGED_COLUMNS]))
    for index, (_, cells) in enumerate(rows):
        picked, fits = picked_from(cells, frame), filled(cells) <= frame.width <= len(cells)
        values = [cell for cell in picked if cell.strip()]
        kinds = [(_kind(c), kind) for c, kind in zip(cells, usual, strict=False) if not is_gap(c)]
        if values and all(is_number(cell) or is_gap(cell) for cell in values):
            if fits or not any(map(is_label, cells)):
                return index if first is None else first
            is_suspect = True
        elif not values and kinds and all(found == kind for found, kind in kinds):
            is_suspect = fits or below_header or kinds[0][0] != "word"  # labels, and then gaps
        elif fits and ("date", "date") in kinds and frame.width > 1:
            is_suspect = True
        elif not any(map(has_digits, cells)) and sum(map(is_label, cells)) > min(
            frame.width - 1, 1
        ):
            first, below_header = None, fits  # A header: what is above it describes the table.
            continue
        elif frame.width == 1 and any(map(has_digits, cells)):  # "about 1.5", but not "Sample 1"
            is_suspect = below_header or any(is_number(c) and not c.isdigit() for c in cells)
        elif not values:
            is_suspect = fits and below_header
        elif filled(cells) == frame.width:
            is_suspect = any(map(has_digits, values)) or not any(map(is_label, cells))
            is_suspect &= any(map(str.isdigit, "".join(values)))
            is_suspect |= ("number", "number") in kinds and any(map(has_digits, cells))
        else:
            words = "".join(cell for cell in cells if not is_number(cell))
            is_prose = text.delimiter is Delimiter.SPACE and any(map(str.isalpha, words))
            is_suspect = has_digits(cells[0]) and not is_prose
        is_suspect |= bool(_OPENS_MATRIX.match(" ".join(cells[:JUDGED_COLUMNS])))
        if is_suspect and first is None:
            first = index
    numeric = (i for i, row in enumerate(rows) if any(map(is_number, row[1][:JUDGED_COLUMNS])))
    return next(numeric, len(rows)) if first is None else first


def _notes(
    above: list[Row], body: list[Row], frame: Frame, text: Text, options: ReadOptions
) -> list[str]:
    notes = [f"Line 1, which names the delimiter: {quoted(text.line(1))}"] if text.hint else []
    notes += ["Semicolons that end the lines"] if text.has_row_ends else []
    if len(above) > 4:
        notes.append(f"Lines {above[0][0]} to {above[-2][0]}, above the numbers")
        above = above[-1:]
    notes += [f"Line {n}, a title or header: {quoted(text.line(n), 80)}" for n, _ in above]
    if not options.columns:
        cells = body[0][1]
        notes += [f"Empty columns at the left: {frame.margin}"] if frame.margin else []
        left_out = sorted({*range(frame.margin, min(frame.width, len(cells)))} - {*frame.columns})
        for column in left_out[:10]:
            kind = "row labels" if column < frame.columns[0] else "words"
            notes.append(f"Column {column + 1}, {kind} such as {quoted(bare(cells[column]))}")
        notes += [f"More columns of words: {len(left_out) - 10}"] if len(left_out) > 10 else []
    return notes


def _no_numbers(rows: list[Row], options: ReadOptions) -> UnreadableFile:
    found = ""
    if rows:
        line, cells = rows[min(1, len(rows) - 1)]
        found = f" Line {line}, column 1 is {quoted(cells[0].strip())}."
    return UnreadableFile(
        f"No number was found in {f'lines {options.lines}' if options.lines else 'the file'}."
        f"{found} For a table, say its delimiter= and lines=. For bare bytes, say format=raw "
        "and dtype."
    )
