"""Finds a table's numbers among its titles, header and labels, from its first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

from teleflop.errors import InvalidRequest, UnreadableFile, nearest, quoted
from teleflop.formats.options import Delimiter, ReadOptions
from teleflop.formats.table.cells import bare, is_gap, is_label, is_number
from teleflop.formats.table.doubts import (
    check_commas,
    check_labels,
    check_spaces,
    is_numeric_header,
)
from teleflop.formats.table.frame import JUDGED_COLUMNS, Frame, counts_up, filled, picked_from
from teleflop.formats.table.rows import Row, Text

_SAMPLE_ROWS, _SAMPLE_CELLS = 300, 10_000
_JUDGED_HEADERS = 30
_SPAN = re.compile(r"([0-9]{1,18})(-([0-9]{0,18}))?")
_UNNAMED = re.compile(r"|Unnamed: [\d.]+")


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
    width = max(filled(cells) for cells in numeric if len(cells) == length)
    alike = [cells for cells in numeric if filled(cells) <= width <= len(cells)]
    margin = 0 if options.missing else _margin(rows, alike)
    columns: Sequence[int]
    if options.columns:
        columns, named_at = _chosen(options.columns, width, rows, text)
    else:
        labels = _commonest(_count_labels(cells[margin:]) for cells in alike)
        columns, named_at = _without_remarks(range(margin + labels, width), rows, alike), None
    frame = Frame(0, width, columns, margin)
    first = 0 if options.lines else named_at or _first_of_numbers(rows, frame, text)
    if not options.lines and first + 1 < len(rows) and is_numeric_header(rows[first:], frame, text):
        first += 1
    above, body = rows[:first], rows[first:]
    if not body:
        raise _no_numbers(rows, options)
    frame.start = body[0][0]
    header = text.row_above() if options.lines else above[-1] if above else None
    if not options.columns:
        if text.delimiter is Delimiter.COMMA and not (options.delimiter or text.hint):
            check_commas(header, body, frame, text)
        if text.is_spaced_by_default:
            check_spaces(header, body, frame)
        unnamed = _count_unnamed(header[1], width) if header else 0
        check_labels(body, range(max(margin, unnamed), frame.columns[0]))
        if header:
            frame.columns = [c for c in frame.columns if c >= unnamed] or frame.columns
            _apply_header(header, body, frame, text, options)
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


def _without_remarks(columns: range, rows: list[Row], alike: list[list[str]]) -> Sequence[int]:
    """Under a header, a column of nothing but words is left out wherever it stands."""
    has_header = any(
        filled(cells) == columns.stop and all(map(is_label, cells[columns.start :]))
        for _, cells in rows[:_JUDGED_HEADERS]
    )
    if len(alike) < 2 or not has_header:
        return columns
    return [
        column
        for column in columns
        if not all(is_label(row[column]) or not row[column].strip() for row in alike)
        or not any(row[column].strip() for row in alike)
    ] or columns


def _has_digits(cell: str) -> bool:
    """A header may well say "inf" or "true"."""
    return is_number(cell) and any(map(str.isdigit, cell))


def _first_of_numbers(rows: list[Row], frame: Frame, text: Text) -> int:
    """The first row that is no title or header. A damaged row counts, so that it gets reported."""
    first, below_header = None, False
    for index, (_, cells) in enumerate(rows):
        picked, fits = picked_from(cells, frame), filled(cells) <= frame.width <= len(cells)
        values = [cell for cell in picked if cell.strip()]
        if values and all(is_number(cell) or is_gap(cell) for cell in values):
            if fits or not any(map(is_label, cells)):
                return index if first is None else first
            is_suspect = True
        elif not any(map(_has_digits, cells)) and sum(map(is_label, cells)) > min(
            frame.width - 1, 1
        ):
            first, below_header = None, fits  # A header: what is above it describes the table.
            continue
        elif frame.width == 1 and any(map(_has_digits, cells)):  # "about 1.5", but not "Sample 1"
            is_suspect = below_header or any(is_number(c) and not c.isdigit() for c in cells)
        elif not values:
            is_suspect = fits and below_header
        elif filled(cells) == frame.width:
            is_suspect = any(map(_has_digits, values)) or not any(map(is_label, cells))
            is_suspect &= any(map(str.isdigit, "".join(values)))
        else:
            words = "".join(cell for cell in cells if not is_number(cell))
            is_prose = text.delimiter is Delimiter.SPACE and any(map(str.isalpha, words))
            is_suspect = _has_digits(cells[0]) and not is_prose
        if is_suspect and first is None:
            first = index
    numeric = (i for i, row in enumerate(rows) if any(map(is_number, row[1][:JUDGED_COLUMNS])))
    return next(numeric) if first is None else first


def _count_unnamed(names: list[str], width: int) -> int:
    """pandas and R leave the columns of row labels without a name."""
    if filled(names) != width:
        return 0
    return sum(1 for _ in takewhile(_UNNAMED.fullmatch, map(bare, names[: width - 1])))


def _apply_header(
    header: Row, body: list[Row], frame: Frame, text: Text, options: ReadOptions
) -> None:
    """A header can show that a column of numbers is labels, or that an empty column is meant."""
    (line, names), left = header, frame.margin
    named, is_spaced = filled(names), text.delimiter is Delimiter.SPACE
    if not is_spaced and frame.width < named <= min(len(cells) for _, cells in body):
        frame.width, frame.columns = named, [*frame.columns, *range(frame.width, named)]
    if frame.columns[0] > left or frame.width - left < 2:
        return
    if named + 1 == frame.width == filled(body[0][1]) and not options.lines:
        row = text.line(frame.start)
        index = [cells[0] for _, cells in body]
        if row.startswith('"') and not row.endswith('"') and text.line(line).startswith('"'):
            frame.columns = frame.columns[1:] or frame.columns  # R's write.table
        elif (named > 1 and not is_spaced) or (
            len(index) > 1
            and line + 1 == frame.start
            and (counts_up(index, 0) or counts_up(index, 1))
        ):
            raise UnreadableFile(
                f"Line {line} names {named} columns, but line {frame.start} has {frame.width}. Say "
                f"columns={left + 2}- if column {left + 1} holds row labels, "
                f"or columns={left + 1}- if it holds values."
            )


def _chosen(choice: str, width: int, rows: list[Row], text: Text) -> tuple[list[int], int | None]:
    """The columns that were asked for, and the row below the header that names them."""
    items = [item.strip() for item in choice.split(",")]
    wanted = [item for item in items if not _SPAN.fullmatch(item)]
    names: list[str] = []
    below = None
    if wanted:
        above = text.row_above()
        headers = [[bare(cell) for cell in row[1]] for row in ([above] if above else []) + rows]
        index = max(range(len(headers)), key=lambda i: sum(name in headers[i] for name in wanted))
        names, below = headers[index], index + 1
        names = [""] * (filled(names) == width - 1) + names  # R names no column of labels.
    columns: list[int] = []
    for item in items:
        if span := _SPAN.fullmatch(item):
            first, last = int(span[1]), int(span[3] or (width if span[2] else span[1]))
        elif item and item in names:
            first = last = names.index(item) + 1
        else:
            known = nearest(item, [name[:40] for name in names[:JUDGED_COLUMNS] if name])
            raise InvalidRequest(f"No column is named {quoted(item)}. {known}", field="columns")
        if not 1 <= first <= last <= width:
            raise InvalidRequest(
                f"columns has {quoted(item)}, but the columns are 1 to {width}.", field="columns"
            )
        columns += range(first - 1, last)
        if len(set(columns)) < len(columns):
            raise InvalidRequest(f"columns names {quoted(item)} twice.", field="columns")
    return columns, below


def _notes(
    above: list[Row], body: list[Row], frame: Frame, text: Text, options: ReadOptions
) -> list[str]:
    notes = [f"Line 1, which names the delimiter: {quoted(text.line(1))}"] if text.hint else []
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
