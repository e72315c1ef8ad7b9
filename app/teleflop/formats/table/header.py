"""What a header says of the columns: which of them are labels, and which one a name means."""

import re
from itertools import takewhile

from teleflop.errors import InvalidRequest, UnreadableFile, nearest, quoted
from teleflop.formats.options import Delimiter
from teleflop.formats.table.cells import bare, has_digits
from teleflop.formats.table.frame import JUDGED_COLUMNS, Frame, filled, spans
from teleflop.formats.table.rows import QUOTED, Row, Text

_SPAN = re.compile(r"([0-9]{1,18})(-([0-9]{0,18}))?")
_UNNAMED = re.compile(r"|Unnamed: [\d.]+")
_ROW_NUMBER = re.compile(r'"\d+(\.\d+)?"')  # R numbers a repeated row 3.1
_HEADER_LINES = 3


def count_unnamed(names: list[str], width: int) -> int:
    """pandas and R leave the columns of row labels without a name."""
    if filled(names) != width:
        return 0
    return sum(1 for _ in takewhile(_UNNAMED.fullmatch, map(bare, names[: width - 1])))


def header_above(text: Text, width: int) -> Row | None:
    """The header of the lines that were asked for, which may be far below it."""
    rows = [row for row in text.rows_above() if filled(row[1]) >= max(width - 1, 1)]
    words = [row for row in rows if not any(map(has_digits, row[1][:JUDGED_COLUMNS]))]
    full = [row for row in rows if filled(row[1]) == width]
    if words and not (len(full) == 1 and full[0][0] > words[-1][0] and not full[0][1][0].strip()):
        return words[-1]
    return next(iter(full or rows), None)


def apply_header(header: Row | None, body: list[Row], frame: Frame, text: Text) -> None:
    """A column of numbers may turn out to be labels, and an empty column to be meant."""
    line, names = header or (0, [])
    named, is_spaced = filled(names), text.delimiter is Delimiter.SPACE
    if not is_spaced and frame.width < named <= min(len(cells) for _, cells in body):
        frame.width, frame.columns = named, [*frame.columns, *range(frame.width, named)]
    labels = count_unnamed(names, frame.width)
    if named != frame.width and _is_from_r(header, body, frame.width, text):
        labels = 1
    if frame.columns[-1] < labels:
        raise UnreadableFile(
            f"Line {frame.start}, column 1 is a row label, and no other column holds numbers. "
            "To read the labels, say columns=1."
        )
    frame.columns = [column for column in frame.columns if column >= labels]
    left = frame.margin
    if frame.columns[0] > left or text.is_cut or not 0 < named == frame.width - 1 > left:
        return
    may_be_index = all(bare(cells[left]).isdigit() for _, cells in body if len(cells) > left)
    may_be_index &= not text.line(line).endswith(("=", ":"))  # MATLAB's "A =" names no columns.
    is_prose = re.search(r", \w+ \w", text.line(line))
    is_names = named > 1 and not (is_spaced or is_prose)  # A title may have commas in it.
    is_doubtful = is_names or (may_be_index and line + 1 == frame.start)
    is_short = len(names) < len(body[0][1]) >= frame.width
    if is_doubtful and is_short and len(frame.columns) > 1:
        raise UnreadableFile(
            f"Line {line} names {named} columns, but line {frame.start} has {frame.width}. Say "
            f"columns={spans(frame.columns[1:], frame.width)} if column {left + 1} holds row "
            f"labels, or columns={spans(frame.columns, frame.width)} if it holds values."
        )


def _is_from_r(header: Row | None, body: list[Row], width: int, text: Text) -> bool:
    """write.table quotes row names and no number, and gives the row names no header."""
    lines = [text.line(line) for line, _ in body[:2] + body[-1:]]
    if not any(re.search(r"\d|NA|TRUE|FALSE", QUOTED.sub("", line)) for line in lines):
        return False
    if header and filled(header[1]) + 1 == width and text.line(header[0]).startswith('"'):
        return all(line.startswith('"') for line in lines)
    return width > 1 and all(map(_ROW_NUMBER.match, lines))


def chosen(
    choice: str, width: int, rows: list[Row], body: list[Row], text: Text
) -> tuple[list[int], int]:
    """The columns that were asked for, and the line that names them, or else 0."""
    items = [item.strip() for item in choice.split(",")]
    wanted = [item for item in items if not _SPAN.fullmatch(item)]
    line, names = _naming(wanted, width, rows, body, text) if wanted else (0, [])
    width = max(width, filled(names))
    columns: list[int] = []
    for item in items:
        if span := _SPAN.fullmatch(item):
            first, last = int(span[1]), int(span[3] or (width if span[2] else span[1]))
        else:
            first = last = names.index(item) + 1
        if not 1 <= first <= last <= width:
            raise InvalidRequest(
                f"columns has {quoted(item)}, but the columns are 1 to {width}.", field="columns"
            )
        columns += range(first - 1, last)
        if len(set(columns)) < len(columns):
            raise InvalidRequest(f"columns names {quoted(item)} twice.", field="columns")
    return columns, line


def _naming(wanted: list[str], width: int, rows: list[Row], body: list[Row], text: Text) -> Row:
    """The header that has the wanted names, each at the place of its cells."""

    def placed(header: Row) -> list[str] | None:
        named, length = filled(header[1]), len(body[0][1])
        if named <= length and (named >= width or len(header[1]) >= length):
            return header[1]
        is_short = named + 1 == width
        return ["", *header[1]] if is_short and _is_from_r(header, body, width, text) else None

    def found(header: Row) -> int:
        return sum(name in header[1] for name in wanted if name)

    candidates = [*reversed(text.rows_above()), *rows, *text.comments_above(body[0][0], width)]
    headers = [(line, list(map(bare, cells))) for line, cells in candidates]
    most = max(map(found, headers))
    headers = [header for header in headers if found(header) == most]
    for name in wanted:
        if not name or name not in headers[0][1]:
            known = [each for _, cells in headers[:_HEADER_LINES] for each in cells]
            known = [each for each in known[:JUDGED_COLUMNS] if each and not has_digits(each)]
            hint = nearest(name, [each[:40] for each in known])
            raise InvalidRequest(f"No column is named {quoted(name)}. {hint}", field="columns")
    fitting = [(header[0], names) for header in headers if (names := placed(header))]
    by_number = "Say columns by number, such as columns=2."
    if not fitting or (fitting[0][0] in text.comments and headers[0][0] not in text.comments):
        raise UnreadableFile(
            f"Line {headers[0][0]} names {filled(headers[0][1])} columns, but line {body[0][0]} "
            f"has {width}, so {quoted(wanted[0])} may mean more than one. {by_number}"
        )
    line, names = fitting[0]
    rivals = [
        cells
        for other, cells in fitting[1:]
        if abs(other - line) < _HEADER_LINES
        and (other in text.comments) == (line in text.comments)
        and not any(map(has_digits, cells))
    ]
    for name in wanted:
        places = {i + 1 for row in [names, *rivals] for i, cell in enumerate(row) if cell == name}
        if len(places) > 1:
            raise UnreadableFile(
                f"At line {line}, column {min(places)} and column {max(places)} are both headed "
                f"{quoted(name)}. {by_number}"
            )
    return line, names
