"""Finds a table's numbers among its titles, header and labels, from its first rows."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice, takewhile, zip_longest
from statistics import mode

from teleflop.errors import InvalidRequest, UnreadableFile, nearest, quoted
from teleflop.formats.table.cells import UNIT, Kind, bare, kind_of
from teleflop.formats.table.header import written_header
from teleflop.formats.table.rows import QUOTED, SAMPLE_ROWS, Text

UNNAMED = r"|Unnamed: [\d.]+"
"""How pandas heads an index."""

_SAMPLE_CELLS = 10_000
_LABELS, _EMPTY = {Kind.WORD, Kind.DATE}, {Kind.MISSING, None}
_SPAN = re.compile(r"([0-9]{1,18})(-([0-9]{0,18}))?")
_OPENS_MATRIX = re.compile(r"\w++ ?= ?\[ ?[-+.]?\d[^]]*+$")


class SampleRow:
    def __init__(self, line: int, cells: Sequence[str]) -> None:
        self.line, self.cells = line, cells
        self.width = len(cells) - _count_leading(r"\s*", reversed(cells))
        """Its length without trailing delimiters."""
        self.head = [bare(cell) for cell in cells[: min(self.width, _SAMPLE_CELLS)]]
        self.kinds = list(map(kind_of, self.head))
        self.words = sum(kind in _LABELS for kind in self.kinds)
        pairs = zip(self.head, self.kinds, strict=True)
        self.has_digits = any(k is Kind.NUMBER and re.search(r"\d", c) for c, k in pairs)
        """Whether it has a number in digits. A header may well say "inf" or "true"."""

    def fits(self, width: int) -> bool:
        return self.width <= width <= len(self.cells)


class Layout:
    """The numbers are in `columns`, from 0, of rows of `width` cells from line `start` on."""

    def __init__(self, text: Text) -> None:
        self.text, self.options = text, (options := text.options)
        rows = list(_sample(text))
        may_be_headed = rows[1:] and rows[0].line == 1 and not options.lines
        names = written_header(text.data) if may_be_headed else []
        self.has_written_header = bool(names) and len(names) == len(rows[1].cells)
        """Whether it is headed as a download is, so that its first line is no row of values."""
        if self.has_written_header:
            rows[0] = SampleRow(1, names)
        # In a tie the last row wins, because titles come first.
        if not (numeric := [row for row in reversed(rows) if Kind.NUMBER in row.kinds]):
            where = f"lines {options.lines}" if options.lines else "the file"
            cell = "".join(f" Line {r.line}, column 1 is {quoted(r.head[0])}." for r in rows[-1:])
            raise UnreadableFile(
                f"No number was found in {where}.{cell} For a table, pass its delimiter=, "
                "lines= or encoding=. For bare bytes, pass format=raw and dtype."
            )
        length = mode(len(row.cells) for row in numeric for k in row.kinds if k is Kind.NUMBER)
        self.width = max(row.width for row in numeric if len(row.cells) == length)
        columns = zip_longest(*(row.kinds for row in numeric if row.fits(self.width)))
        given = ([kind for kind in kinds if kind not in _EMPTY] for kinds in columns)
        self._usual = [mode(kinds or [Kind.NUMBER]) for kinds in given]
        first = 0 if options.lines else self._first_row(rows)
        first += bool(not options.lines and rows[first + 1 :] and self._is_header(*rows[first:]))
        first = max(first, int(self.has_written_header))
        self.above, self.rows, self.start = rows[:first], rows[first:], rows[first].line
        self.header = header = next(iter(self.headers()), None)
        longest = max(len(row.cells) for row in self.rows)
        if header and self.width < header.width <= longest and not self.text.is_spaced:
            self.width = header.width  # The last columns are empty so far.
        is_title = first and (rows[first - 1].width == 1) != (self.width == 1)
        self.top = self.start if is_title else rows[first - 1].line + 1 if first else 1
        """The first line that may be a row of empty cells. Below a title, those are spacing."""
        self.mark = options.decimal
        """The decimal mark, once a cell has needed it."""
        self.labels: list[int] = []
        """The columns that are left out because they hold no number."""
        self.columns = self._chosen(options.columns) if options.columns else self._unlabelled()

    def notes(self) -> Iterator[str]:
        if len(self.above) > 4:
            yield f"Lines {self.above[0].line} to {self.above[-2].line}, above the numbers"
        for row in self.above[-1:] if len(self.above) > 4 else self.above:
            yield f"Line {row.line}, a title or header: {quoted(self.text.line(row.line), 80)}"
        left = 0 if self.options.columns else self.columns[0]
        left_out = sorted({*range(left), *self.labels})
        for column in left_out[:10]:
            kind = "row labels" if column < left else "words"
            cell = next(filter(None, ("".join(r.head[column:][:1]) for r in self.rows)), "")
            yield f"Column {column + 1}, " + (f"{kind} such as {quoted(cell)}" if cell else "empty")
        yield from [f"More columns without numbers: {len(left_out) - 10}"] * (len(left_out) > 10)

    def spans(self, columns: Sequence[int]) -> str:
        """As the option takes them: 1-3,5,7-."""
        spans = []
        for _, run in groupby(enumerate(columns), lambda each: each[1] - each[0]):
            first, *rest = ends = [column + 1 for _, column in run]
            last = "-" if ends[-1] == self.width else f"-{rest[-1]}" if rest else ""
            spans.append(f"{first}{last}")
        return ",".join(spans[:20]) + "..." * (len(spans) > 20)

    def _first_row(self, rows: list[SampleRow]) -> int:
        """The first that is no title or header. A damaged one counts, so that it gets reported."""
        damaged, header = list[int](), None
        for index, row in enumerate(rows):
            if self._value_kinds(row) == {Kind.NUMBER}:
                return min([*damaged, index])
            if self._is_damaged(row, header, rows[index - 1].line):
                damaged.append(index)
            elif not row.has_digits and row.words >= min(2, self.width - (not row.head[0])):
                damaged = []  # What is above a header describes the table.
                is_title = re.match(r"\w+, \w+ \w", self.text.line(row.line))
                fits = row.fits(self.width) or (self.width == 1 and self._has_units(row))
                header = row if fits and not is_title else None
        return min(damaged or [i for i, row in enumerate(rows) if Kind.NUMBER in row.kinds])

    def _value_kinds(self, row: SampleRow) -> set[Kind | None]:
        pairs = zip_longest(row.kinds, self._usual if row.fits(self.width) else ())
        return {kind for kind, usual in pairs if usual not in _LABELS} - _EMPTY

    def _has_units(self, row: SampleRow) -> bool:
        pairs = zip(row.head, self._usual if row.fits(self.width) else (), strict=False)
        has_symbol = any(usual is Kind.NUMBER and UNIT.fullmatch(cell) for cell, usual in pairs)
        return has_symbol or any(cell.startswith(("(", "[")) for cell in row.head)

    def _is_damaged(self, row: SampleRow, header: SampleRow | None, last_line: int) -> bool:
        """Whether a row that is not all numbers is one of the table's, and no title or header."""
        fits, is_spaced = row.fits(self.width), self.text.is_spaced
        alike = [kind for kind, usual in zip(row.kinds, self._usual, strict=False) if kind is usual]
        is_labelled = 0 < sum(k in _LABELS for k in self._usual) == sum(k in _LABELS for k in alike)
        if header and (is_labelled or self.width == 1):  # A word there is a bad cell, or a unit.
            is_header = self._has_units(row) or row.line > last_line + 1
            is_filled = row.words >= self.width - (not row.head[0])
            return not (is_filled and is_header) or Kind.DATE in alike
        is_below_header = header and row.words < 2 and (fits or not is_spaced)
        is_full = row.has_digits and row.width == self.width
        return bool(
            (fits and (not row.words or (is_labelled and not self._value_kinds(row))))
            or (is_labelled and Kind.DATE in alike)
            or (Kind.NUMBER in alike and (is_below_header or is_full))
            or (row.has_digits and row.kinds[0] is Kind.NUMBER and not is_spaced)
            or _OPENS_MATRIX.match(" ".join(row.head))
        )

    def _is_header(self, row: SampleRow, *below: SampleRow) -> bool:
        """Whether a first row with numbers is a header, as R and pandas write them."""
        chosen = {name.strip() for name in (self.options.columns or "").split(",")}
        kinds = zip(row.head, row.kinds, self._usual, strict=False)
        words = {c for c, k, usual in kinds if (k, usual) == (Kind.WORD, Kind.NUMBER)}
        numbers = [c for c, k in zip(row.cells, row.kinds, strict=False) if k is Kind.NUMBER]
        is_marked = numbers and all(re.match("\"?'[^']*$", cell) for cell in numbers)  # as text
        if words & chosen or (words and is_marked and "'" not in self.text.line(below[0].line)):
            return True
        names, line = list(filter(None, row.head)), self.text.line(row.line)
        if line.endswith('"') and line.count('"') >= min(2 * len(names), 100) > 2:
            return all(map(str.isdigit, names)) and not self.text.line(below[0].line).endswith('"')
        is_counted = counts_up(names, 0) and counts_up([each.head[0] for each in below], 0)
        has_index = is_counted or (self._usual[0] in _LABELS and row.kinds[-1] is Kind.NUMBER)
        return not row.head[0] and row.width == self.width and has_index

    def headers(self) -> list[SampleRow]:
        """Nearest first. For `lines`, the rows of words above them, or else the file's first."""
        lines, rows = enumerate(self.text.lines(1, self.text.first - 1), 1), []
        for number, line in [*islice(lines, 100), *deque(lines, 100)] if self.options.lines else []:
            with suppress(UnreadableFile):
                if not self.text.comment.match(line):
                    rows.append(SampleRow(number, self.text.split(line)))
        rows = [row for row in rows if row.width >= max(self.width - 1, 1)]
        return self.above[::-1] or [row for row in rows[::-1] if not row.has_digits] or rows[:1]

    def _has_r_row_names(self, header: SampleRow | None) -> bool:
        """write.table quotes row names and no number, and gives the row names no header."""
        lines = [self.text.line(row.line)[:400] for row in self.rows[:2] + self.rows[-1:]]
        unnamed = self.width - (header.width if header else 0)
        is_quoted = header and unnamed == 1 and self.text.line(header.line).startswith('"')
        return (
            unnamed != 0
            and all(re.match('"' if is_quoted else r'"\d+(\.\d+)?"', line) for line in lines)
            and any(re.search(r"\d|NA|TRUE|FALSE", QUOTED.sub("", line)) for line in lines)
        )

    def _unlabelled(self) -> Sequence[int]:
        """All columns but an index, those of labels, and empty ones at the left."""
        header, left = self.header, int(self._has_r_row_names(self.header))
        if header and header.width == self.width:
            left = _count_leading(UNNAMED, header.head[:-1])
        rows = self.rows + [row for row in self.above if sum(map(bool, row.head)) > 1]
        if not self.options.missing:
            self.labels += range(min(_count_leading("", row.head) for row in rows))
        left = max(left, len(self.labels))
        may_be_anywhere = header and header.width >= self.width - 1 and (left or self.rows[1:])
        by_column = zip_longest(*(zip(row.head, row.kinds, strict=True) for row in self.rows))
        for column, cells in islice(enumerate(by_column), left, self.width):
            kinds = {kind for cell, kind in filter(None, cells) if cell not in ("NA", "NaN", "nan")}
            if (column == left or may_be_anywhere) and set() < kinds - {Kind.MISSING} <= _LABELS:
                self.labels.append(column)
                left += column == left
        if left >= self.width:
            raise UnreadableFile(
                f"Line {self.start}, column 1 is a row label, and no other column holds numbers. "
                "To read the labels, pass columns=1."
            )
        columns, words = range(left, self.width), {c for c in self.labels if c > left}
        return [c for c in columns if c not in words] if words else columns

    def _chosen(self, choice: str) -> Sequence[int]:
        spans: list[range] = []
        for item in map(str.strip, choice.split(",")):
            if span := _SPAN.fullmatch(item):
                first, last = int(span[1]), int(span[3] or (self.width if span[2] else span[1]))
            else:
                first = last = self._column_named(item)
            if not 1 <= first <= last <= self.width:
                problem = f"columns has {quoted(item)}, but the columns are 1 to {self.width}."
                raise InvalidRequest(problem, field="columns")
            if any(each.start < last and first <= each.stop for each in spans):
                raise InvalidRequest(f"columns names {quoted(item)} twice.", field="columns")
            spans.append(range(first - 1, last))
        return spans[0] if len(spans) == 1 else [column for span in spans for column in span]

    def commented_headers(self) -> list[SampleRow]:
        """Nearest first. numpy.savetxt writes its header as a comment, with any delimiter."""
        headers, lines = [], enumerate(self.text.lines(1, self.start - 1), 1)
        for number, line in reversed(deque((e for e in lines if self.text.comment.match(e[1])), 2)):
            cells = self.text.split(line := line.strip().lstrip("#%/ "))
            cells = cells if len(cells) == self.width else re.split(r"[,;\s]+", line)
            headers.append(SampleRow(number, cells))
        return headers

    def _column_named(self, name: str) -> int:
        """From 1."""
        headers = self.headers() + self.commented_headers()
        if not (header := next((r for r in headers if name and name in map(bare, r.cells)), None)):
            known = [c[:40] for r in headers[:2] if not r.has_digits for c in r.head[:200] if c]
            advice = nearest(name, known) if known else "The table has no header: pass numbers."
            raise InvalidRequest(f"No column is named {quoted(name)}. {advice}", field="columns")
        shift = int(header.width == self.width - 1 and self._has_r_row_names(header))
        length = max(self.width, len(self.rows[0].cells))
        places = [c + shift for c, cell in enumerate(header.cells, 1) if bare(cell) == name]
        if places[1:]:
            problem = f"has {quoted(name)} in column {places[0]} and column {places[1]}"
        elif shift or header.fits(length) or self.width <= header.width <= length:
            return places[0]
        else:
            problem = f"names {header.width} columns, but line {self.start} has {self.width}"
        raise UnreadableFile(f"Line {header.line} {problem}. Pass a number, such as columns=2.")


def _sample(text: Text) -> Iterator[SampleRow]:
    rows, cells = (SampleRow(*row) for row in text.rows() if any(map(str.strip, row[1]))), 0
    for count, row in enumerate(islice(rows, SAMPLE_ROWS)):
        yield row
        if (cells := cells + len(row.cells)) > _SAMPLE_CELLS and count > 4:
            return


def _count_leading(pattern: str, cells: Iterable[str]) -> int:
    return sum(1 for _ in takewhile(re.compile(pattern).fullmatch, cells))


def counts_up(cells: list[str], start: int) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))
