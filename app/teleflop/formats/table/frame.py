"""Finds a table's numbers among its titles, header and labels, from its first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from teleflop.errors import InvalidRequest, UnreadableFile, nearest, quoted
from teleflop.formats.options import Delimiter, ReadOptions
from teleflop.formats.table.cells import bare, is_gap, is_label, is_number
from teleflop.formats.table.rows import Row, Text

_SAMPLE_ROWS, _SAMPLE_CELLS = 300, 10_000
_JUDGED_COLUMNS, _JUDGED_HEADERS = 200, 30
_YEARS = range(1800, 2201)
_SPAN = re.compile(r"([0-9]{1,18})(-([0-9]{0,18}))?")
_UNNAMED = re.compile(r"|Unnamed: [\d.]+")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}( \d{3})*([.,]\d+)?")
_THOUSANDS = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+,\d+)", re.ASCII
)  # 1,234.5 or 1.234,5


@dataclass
class Frame:
    """The numbers are in `columns`, from 0, of rows of `width` cells from line `start` on."""

    start: int
    width: int
    columns: Sequence[int]
    margin: int = 0
    """The empty columns at the left."""
    skipped: list[str] = field(default_factory=list)


def find_frame(text: Text, options: ReadOptions) -> Frame:
    rows = _sample(text)
    numeric, lengths = [], Counter[int]()
    for _, cells in rows:
        if count := sum(map(is_number, cells[:_JUDGED_COLUMNS])):
            numeric.append(cells)
            lengths[len(cells)] += count
    if not numeric:
        raise _no_numbers(rows, options)
    counts = Counter(map(len, numeric))
    length = max(reversed(lengths), key=lambda n: (lengths[n], counts[n]))  # the most numbers
    width = max(_filled(cells) for cells in numeric if len(cells) == length)
    alike = [cells for cells in numeric if _filled(cells) <= width <= len(cells)]
    margin = 0 if options.missing else _margin(rows, alike)
    columns: Sequence[int]
    if options.columns:
        columns, named_at = _chosen(options.columns, width, rows, text)
    else:
        labels = _commonest(_count_labels(cells[margin:]) for cells in alike)
        columns, named_at = _without_remarks(range(margin + labels, width), rows, alike), None
    frame = Frame(0, width, columns, margin)
    first = 0 if options.lines else named_at or _first_of_numbers(rows, frame, text)
    if (
        not options.lines
        and first + 1 < len(rows)
        and _is_numeric_header(rows[first:], frame, text)
    ):
        first += 1
    above, body = rows[:first], rows[first:]
    if not body:
        raise _no_numbers(rows, options)
    frame.start = body[0][0]
    header = text.row_above() if options.lines else above[-1] if above else None
    if not options.columns:
        if text.delimiter is Delimiter.COMMA and not (options.delimiter or text.hint):
            _check_commas(header, body, frame, text)
        if text.is_spaced_by_default:
            _check_spaces(header, body, frame)
        unnamed = _count_unnamed(header[1], width) if header else 0
        _check_labels(body, range(max(margin, unnamed), frame.columns[0]))
        if header:
            frame.columns = [c for c in frame.columns if c >= unnamed] or frame.columns
            _apply_header(header, body, frame, text, options)
    frame.skipped = _notes(above, body, frame, text, options)
    return frame


def _sample(text: Text) -> list[Row]:
    rows: list[Row] = []
    count = 0
    for row in text.rows():
        if _filled(row[1]):
            rows.append(row)
            count += len(row[1])
            if len(rows) == _SAMPLE_ROWS or (count > _SAMPLE_CELLS and len(rows) > 5):
                break
    return rows


def _filled(cells: list[str]) -> int:
    """The length without trailing separators."""
    return len(cells) - sum(1 for _ in takewhile(lambda cell: not cell.strip(), reversed(cells)))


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
        _filled(cells) == columns.stop and all(map(is_label, cells[columns.start :]))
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


def _picked(cells: list[str], frame: Frame) -> list[str]:
    return [cells[index] for index in frame.columns[:_JUDGED_COLUMNS] if index < len(cells)]


def _has_digits(cell: str) -> bool:
    """A header may well say "inf" or "true"."""
    return is_number(cell) and any(map(str.isdigit, cell))


def _first_of_numbers(rows: list[Row], frame: Frame, text: Text) -> int:
    """The first row that is no title or header. A damaged row counts, so that it gets reported."""
    first, below_header = None, False
    for index, (_, cells) in enumerate(rows):
        picked, fits = _picked(cells, frame), _filled(cells) <= frame.width <= len(cells)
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
        elif _filled(cells) == frame.width:
            is_suspect = any(map(_has_digits, values)) or not any(map(is_label, cells))
            is_suspect &= any(map(str.isdigit, "".join(values)))
        else:
            words = "".join(cell for cell in cells if not is_number(cell))
            is_prose = text.delimiter is Delimiter.SPACE and any(map(str.isalpha, words))
            is_suspect = _has_digits(cells[0]) and not is_prose
        if is_suspect and first is None:
            first = index
    numeric = (i for i, row in enumerate(rows) if any(map(is_number, row[1][:_JUDGED_COLUMNS])))
    return next(numeric) if first is None else first


def _is_numeric_header(rows: list[Row], frame: Frame, text: Text) -> bool:
    """Whether a first row that reads as numbers is a header. A likely one is refused."""
    (line, cells), others = rows[0], [row[1] for row in rows[1:]]
    names = [bare(cell) for cell in _picked(cells, frame) if cell.strip()]
    below = [bare(cell) for row in others for cell in _picked(row, frame)]
    if not names or not all(map(is_number, names)) or frame.width == 1:
        return False
    top = text.line(line)
    is_quoted = top.endswith('"') and top.count('"') >= 2 * len(names) > 2
    if is_quoted and all(map(str.isdigit, names)) and not text.line(rows[1][0]).endswith('"'):
        return True  # R quotes its header, and never its numbers.
    has_labels = frame.columns[0] > frame.margin
    corner = cells[frame.margin].strip() if frame.margin < len(cells) else ""
    if not corner and _filled(cells) == frame.width:
        index = [row[frame.margin] for row in others if frame.margin < len(row)]
        if has_labels or (_counts(names, 0) and _counts(index, 0)):
            return True  # as pandas writes a table without names
    years = [int(name) for name in names if _is_year(name)]
    are_years = len(years) == len(names) > (0 if has_labels else 1) and _is_sorted(years)
    are_counted = _counts(names, 0) and len(names) > 1
    are_counted |= _counts(names, 1) and len(names) > 2 and has_labels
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


def _counts(cells: list[str], start: int) -> bool:
    return all(bare(cell) == str(number) for number, cell in enumerate(cells, start))


def _count_unnamed(names: list[str], width: int) -> int:
    """pandas and R leave the columns of row labels without a name."""
    if _filled(names) != width:
        return 0
    return sum(1 for _ in takewhile(_UNNAMED.fullmatch, map(bare, names[: width - 1])))


def _apply_header(
    header: Row, body: list[Row], frame: Frame, text: Text, options: ReadOptions
) -> None:
    """A header can show that a column of numbers is labels, or that an empty column is meant."""
    (line, names), left = header, frame.margin
    named, is_spaced = _filled(names), text.delimiter is Delimiter.SPACE
    if not is_spaced and frame.width < named <= min(len(cells) for _, cells in body):
        frame.width, frame.columns = named, [*frame.columns, *range(frame.width, named)]
    if frame.columns[0] > left or frame.width - left < 2:
        return
    if named + 1 == frame.width == _filled(body[0][1]) and not options.lines:
        row = text.line(frame.start)
        index = [cells[0] for _, cells in body]
        if row.startswith('"') and not row.endswith('"') and text.line(line).startswith('"'):
            frame.columns = frame.columns[1:] or frame.columns  # R's write.table
        elif (named > 1 and not is_spaced) or (
            len(index) > 1 and line + 1 == frame.start and (_counts(index, 0) or _counts(index, 1))
        ):
            raise UnreadableFile(
                f"Line {line} names {named} columns, but line {frame.start} has {frame.width}. Say "
                f"columns={left + 2}- if column {left + 1} holds row labels, "
                f"or columns={left + 1}- if it holds values."
            )


def _check_labels(body: list[Row], labels: range) -> None:
    """A column that is left out may hold nothing that was perhaps meant as a number."""
    for column in labels:
        cells = [(line, row[column]) for line, row in body if column < len(row)]
        if all(is_label(cell) or is_gap(cell) for _, cell in cells):
            continue
        if odd := [(line, cell) for line, cell in cells if not (is_number(cell) or is_gap(cell))]:
            raise UnreadableFile(
                f"Line {odd[0][0]}, column {column + 1} is {quoted(odd[0][1].strip())}, which is "
                f"not a number. If the column holds labels, say columns={labels.stop + 1}-."
            )


def _check_commas(header: Row | None, body: list[Row], frame: Frame, text: Text) -> None:
    """Refuse a table whose every line may just as well be one number."""
    named = _filled(header[1]) if header else 0
    if frame.columns[0] or frame.width < 2 or named == frame.width:
        return
    rows, first = [cells for _, cells in body], text.line(frame.start)
    if '"' in first or " " in first:
        return
    lines = [",".join(cells) for cells in rows]
    has_zeros = any(re.search(r",0\d|^-0,", line) for line in lines)
    under_one_name = named == 1 and header is not None and header[0] + 1 == frame.start
    signs = has_zeros or under_one_name
    if (signs and all(re.fullmatch(r"[+-]?\d+(,\d+([eE][+-]?\d+)?)?", line) for line in lines)) or (
        all(map(_THOUSANDS.fullmatch, lines)) and (signs or any(len(row[0]) != 3 for row in rows))
    ):
        raise UnreadableFile(
            f"Line {frame.start}, column 1: {quoted(first)} may be one number or several. Say "
            "delimiter=comma for several. For one a line, say delimiter=none, with decimal=comma "
            "or, if the commas group thousands, decimal=point."
        )


def _check_spaces(header: Row | None, body: list[Row], frame: Frame) -> None:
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
        names = [""] * (_filled(names) == width - 1) + names  # R names no column of labels.
    columns: list[int] = []
    for item in items:
        if span := _SPAN.fullmatch(item):
            first, last = int(span[1]), int(span[3] or (width if span[2] else span[1]))
        elif item and item in names:
            first = last = names.index(item) + 1
        else:
            known = nearest(item, [name[:40] for name in names[:_JUDGED_COLUMNS] if name])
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
