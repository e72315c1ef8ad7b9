"""Cuts a text into rows of cells, each with the number of its line."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from teleflop.errors import InvalidRequest, UnreadableFile, quoted
from teleflop.formats.options import DecimalMark, Delimiter, Format, ReadOptions
from teleflop.formats.table.cells import NARROW_SPACES, is_number
from teleflop.formats.table.comments import MARKS, Comments

Row = tuple[int, list[str]]

QUOTED = re.compile(r'"[^"]*"')

_CHARACTERS = {
    Delimiter.TAB: "\t",
    Delimiter.SEMICOLON: ";",
    Delimiter.PIPE: "|",
    Delimiter.COMMA: ",",
}
"""Those that are rarest within a cell come first."""

_SAMPLE_LINES, _SAMPLE_CHARACTERS, _SAMPLE_ABOVE = 300, 1000, 100
_EXCEL_HINT = re.compile(rb'"?sep=([\t;|, ])"?[;,]*(?:[\r\n]|$)', re.IGNORECASE)
_LINES = re.compile(r"([1-9][0-9]{0,17})(-([1-9][0-9]{0,17})?)?")
_NUMERAL = re.compile(r"\d|\b(?:nan|inf)\b", re.IGNORECASE)
_LABEL_BEFORE_NAN = re.compile(r"^\S+ (?=-?(?:nan|inf) )", re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_NARROW_GROUPS = re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[{NARROW_SPACES}]\d{{3}})++(?!\d)")
_SPACED_COMPLEX = re.compile(r" ([+-]) ++(?=(?:[\d.,][\d.,eE+-]*+|Inf|NaN)\*?[ij])")
_SWALLOWED_ROW = re.compile(r"\n[^\n]*[,;\t|] *[-+.]?\d")
_SCALE_FACTOR = re.compile(r"\s*+(?:1\.0*+e[+-]\d++ +\*|Common scale factor is \S++)\s*+$")
_OCTAVE_OTHERS = re.compile(
    rb"^# (?:ndims:|type: (?!(?:global )?(?:float )?(?:complex )?(?:matrix|scalar)\b))", re.M
)


class Text:
    """UTF-8 with any line ends. Its rows can be read any number of times, and are never kept."""

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data.replace(b"\r\r\n", b"\r\n").removesuffix(b"\x1a")
        self.first, self.last = _line_range(options.lines)
        self.is_cut = options.lines is not None
        self._comments = None
        if any(mark.encode() in data for mark in MARKS):
            self._comments = Comments(_sample(self._asked(), self.first).values())
        self.comments: set[int] = set()
        """The lines that have one, as far as the text has been read."""
        self.hint = _EXCEL_HINT.match(data)
        if options.lines is None:
            _refuse_octave_structures(data)
        if b" *" in data or b"Common scale" in data:
            self._refuse_scale_factor()
        self.is_spaced_by_default = False
        sample = _sample(self._uncommented(), self.first)
        self.has_row_ends = options.delimiter is not Delimiter.SEMICOLON and not self.hint
        """Whether a semicolon only ends rows, as in MATLAB."""
        self.has_row_ends &= _only_ends_lines(sample.values())
        if self.has_row_ends:
            sample = _sample(self._lines(), self.first)
        if options.delimiter or options.format is Format.TSV:
            self.delimiter = options.delimiter or Delimiter.TAB
        elif self.hint:
            named = (each for each, mark in _CHARACTERS.items() if mark.encode() == self.hint[1])
            self.delimiter = next(named, Delimiter.SPACE)
        else:
            self.delimiter = _likely_delimiter(sample, options.decimal)
            self.is_spaced_by_default = self.delimiter is Delimiter.SPACE

    def rows(self) -> Iterator[Row]:
        """A comment or a blank line is a row of no cells."""
        return self._split(self._lines(), self.first)

    def line(self, number: int) -> str:
        return next(islice(self._file(), number - 1, None), "").strip()

    def rows_above(self) -> list[Row]:
        """The first and the last of those above the lines that were asked for."""
        lines = enumerate(islice(self._file(), self.first - 1), 1)
        ends = [*islice(lines, _SAMPLE_ABOVE), *deque(lines, _SAMPLE_ABOVE)]
        return [(n, self._cells(line)) for n, line in ends if self._comment_in(line) != 0]

    def comments_above(self, number: int, width: int) -> list[Row]:
        """The last two, as rows: numpy.savetxt writes its header so, with any delimiter."""
        rows: deque[Row] = deque(maxlen=2)
        for line, text in enumerate(islice(self._file(), number - 1), 1):
            if text.lstrip().startswith(MARKS) and (words := text.strip().lstrip("#%/ ")):
                cells = self._cells(words)
                rows.append((line, cells if len(cells) == width else re.split(r"[,;\s]+", words)))
        return list(reversed(rows))

    def _cells(self, line: str) -> list[str]:
        line = _without_row_end(line) if self.has_row_ends else line
        try:
            return next(self._split([line], 1), (1, []))[1]
        except UnreadableFile:
            return []

    def _refuse_scale_factor(self) -> None:
        factor = 0
        for number, line in enumerate(islice(self._file(), self.last), 1):
            if _SCALE_FACTOR.match(line):
                factor = number
            elif number <= self.first and line.rstrip().endswith("="):  # another variable
                factor = 0
        if factor:
            raise UnreadableFile(
                f"Line {factor}, column 1 is {quoted(self.line(factor))}, a scale factor: the "
                "numbers below it are not the values, and have lost digits. Save the matrix with "
                "writematrix or save, or show it after format longG."
            )

    def _file(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._data), "utf-8", "replace")

    def _asked(self) -> Iterator[str]:
        return islice(self._file(), self.first - 1, self.last)

    def _lines(self) -> Iterator[str]:
        lines = self._uncommented()
        return map(_without_row_end, lines) if self.has_row_ends else lines

    def _uncommented(self) -> Iterator[str]:
        lines = self._asked()
        if self.hint and self.first == 1:
            next(lines)
            yield "\n"
        if not self._comments:
            yield from lines
            return
        for number, line in enumerate(lines, max(self.first, 2 if self.hint else 1)):
            may_have = "#" in line or "%" in line or "//" in line or "`" in line
            if may_have and (start := self._comment_in(line)) is not None:
                self.comments.add(number)
                line = line[:start] + "\n"
            yield line

    def _comment_in(self, line: str) -> int | None:
        return self._comments.start(line) if self._comments else None

    def _split(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        if self.delimiter is Delimiter.NONE:
            return enumerate(([line] if line.strip() else [] for line in lines), first)
        if self.delimiter is not Delimiter.SPACE:
            return _delimited(lines, _CHARACTERS[self.delimiter], first)
        is_plain = self._data.isascii() and not any(c in self._data for c in (b'"', b"+ ", b"- "))
        return enumerate(map(str.split if is_plain else _words, lines), first)


def _sample(lines: Iterable[str], first: int) -> dict[int, str]:
    """The first that are not blank. A long one keeps its two ends."""
    half = _SAMPLE_CHARACTERS // 2
    short = (line if len(line) < 2 * half else line[:half] + line[-half:] for line in lines)
    return dict(
        islice((each for each in enumerate(short, first) if each[1].strip()), _SAMPLE_LINES)
    )


def _without_row_end(line: str) -> str:
    return line.rstrip().rstrip("; ") + "\n" if ";" in line else line


def _only_ends_lines(lines: Iterable[str]) -> bool:
    having = [line for line in (QUOTED.sub("0", line) for line in lines) if ";" in line]
    return bool(having) and not any(";" in _without_row_end(line) for line in having)


def _delimited(lines: Iterable[str], delimiter: str, first: int) -> Iterator[Row]:
    reader, number = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first
    try:
        for cells in reader:
            following = first + reader.line_num
            if following > number + 1 and any(map(_SWALLOWED_ROW.search, cells)):
                raise csv.Error
            yield number, cells
            number = following
    except csv.Error:
        raise UnreadableFile(
            f"Line {number} has a quote that is not closed, or a cell of more than "
            f"{csv.field_size_limit()} characters. Mend it, or say lines={number + 1}-."
        ) from None


def _words(line: str) -> list[str]:
    if not line.isascii():
        line = _NARROW_GROUPS.sub(lambda match: "_".join(match[0].split()), line)
    line = _SPACED_COMPLEX.sub(r"\1", line)
    return _WORD.findall(line) if '"' in line else line.split()


def _likely_delimiter(sample: dict[int, str], decimal: DecimalMark | None) -> Delimiter:
    """The first that most lines with numbers have, and that leaves no cell of several numbers."""
    every = [line.strip() for line in sample.values()]
    sample = {n: line for n, line in sample.items() if _NUMERAL.search(line)} or sample
    has_quotes = any('"' in line for line in sample.values())
    lines = {n: QUOTED.sub("0", line).strip(" \n") for n, line in sample.items()}
    # Titles have digits too. They are at the top, and have words.
    lower = [
        line
        for index, line in enumerate(lines.values())
        if index >= len(lines) // 2 or not re.search(r"[^\W\deE]", line)
    ]
    for delimiter, character in _CHARACTERS.items():
        having = [line for line in lower if character in line]
        if delimiter is Delimiter.TAB:  # It may only pad cells that another delimiter parts.
            having = [line for line in having if not _is_padded(line)]
        if delimiter in (Delimiter.TAB, Delimiter.PIPE):  # It may only indent or end the rows.
            is_between = any(character in line.strip(character) for line in every)
            if not is_between and any(_crowded(line, character) for line in having):
                continue
        if not having or 2 * len(having) < len(lower):
            continue
        if delimiter is Delimiter.SEMICOLON and len(lines) == 1 and _is_matrix(having[0]):
            raise UnreadableFile(
                f"Line {min(lines)}, column 1: {quoted(having[0])} may be the rows of a matrix. "
                "Give each a line, or say delimiter=semicolon if its spaces group thousands."
            )
        if delimiter in (Delimiter.SEMICOLON, Delimiter.PIPE):
            return delimiter
        if delimiter is Delimiter.COMMA and decimal is DecimalMark.COMMA and not has_quotes:
            break
        crowded = {n: cells for n, line in lines.items() if (cells := _crowded(line, character))}
        if not all(is_number(cell) for cells in crowded.values() for cell in cells):
            # One such cell among plain ones is a typo, which is better reported than split.
            is_typo = (
                any(len(line.split()) == 1 for line in lower) or len(crowded) < len(lines) // 2
            )
            return delimiter if is_typo else Delimiter.SPACE
        if crowded and delimiter is Delimiter.COMMA:
            raise UnreadableFile(
                f"Line {min(crowded)}, column 1: {quoted(lines[min(crowded)])} can be cut in "
                "several ways. Say delimiter=comma if its spaces group thousands, delimiter=space "
                "if its commas are decimal marks, or delimiter=none if a line is one number."
            )
        return delimiter
    return Delimiter.SPACE


def _crowded(line: str, delimiter: str) -> list[str]:
    """The cells that hold numbers with blanks between them. No label ends in "NaN 0"."""
    cells = ((cell, _LABEL_BEFORE_NAN.sub("", cell).split()) for cell in line.split(delimiter))
    return [cell for cell, words in cells if len(words) > 1 and all(map(is_number, words))]


def _is_matrix(line: str) -> bool:
    """As MATLAB spells one: 100 200; 300 400."""
    rows = [row.split(" ") for row in map(str.strip, line.rstrip(";").split(";"))]
    return all(len(row) > 1 and all(map(is_number, row)) for row in rows)


def _is_padded(line: str) -> bool:
    inner = line.strip()
    return bool(re.search("[,;|]\t", inner) or ("\t" not in inner and re.search("[,;|]", inner)))


def _line_range(lines: str | None) -> tuple[int, int | None]:
    if lines is None:
        return 1, None
    match = _LINES.fullmatch(lines.strip())
    if not match or (match[3] and int(match[3]) < int(match[1])):
        raise InvalidRequest(
            f"lines is {quoted(lines)}. Write 3-20, or 3- for all from the third.", field="lines"
        )
    return int(match[1]), int(match[3]) if match[3] else None if match[2] else int(match[1])


def _refuse_octave_structures(data: bytes) -> None:
    """Octave's text keeps names and shapes in comments. Without them only one matrix is itself."""
    if b"#" not in data[:1] or b"# type: " not in data[:1000]:
        return
    if data.count(b"# name: ") > 1 or _OCTAVE_OTHERS.search(data):
        raise UnreadableFile(
            "This is Octave's text format, with several variables or one that is no plain matrix. "
            "Save it with save -v7, or pick the rows of one matrix with lines=."
        )
