"""Cuts a text into rows of cells, each with the number of its line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from teleflop.errors import InvalidRequest, UnreadableFile, quoted
from teleflop.formats.options import DecimalMark, Delimiter, Format, ReadOptions
from teleflop.formats.table.cells import NARROW_SPACES, is_number

Row = tuple[int, list[str]]

_CHARACTERS = {
    Delimiter.TAB: "\t",
    Delimiter.SEMICOLON: ";",
    Delimiter.PIPE: "|",
    Delimiter.COMMA: ",",
}
"""Those that are rarest within a cell come first."""

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 300, 1000
_EXCEL_HINT = re.compile(rb'"?sep=([\t;|, ])"?[;,]*(?:[\r\n]|$)', re.IGNORECASE)
_LINES = re.compile(r"([1-9][0-9]{0,17})(-([1-9][0-9]{0,17})?)?")
# Excel's #N/A, #DIV/0! and #### are cells, and so is the sign in "12 %".
_COMMENT = re.compile(
    r"^\s*+(?:#(?!N/[AV]\b|[A-Z/0]{3,8}[!?]|#++[,;\t])|%|//|```)"
    r"|(?<=[\d.,;ijfnN])\s++(?:#(?= |[a-z]|[A-Z][a-z])|//|%(?= ?[A-Za-z][^,;\t]{0,200}+$))"
)
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_NARROW_GROUPS = re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[{NARROW_SPACES}]\d{{3}})++(?!\d)")
_SPACED_COMPLEX = re.compile(r" ([+-]) ++(?=(?:[\d.,][\d.,eE+-]*+|Inf|NaN)\*?[ij])")
_SWALLOWED_ROW = re.compile(r"\n[^\n]*[,;\t|] *[-+.]?\d")
_OCTAVE_OTHERS = re.compile(
    rb"^# (?:ndims:|type: (?!(?:global )?(?:float )?(?:complex )?(?:matrix|scalar)\b))", re.M
)


class Text:
    """UTF-8 with any line ends. Its rows can be read any number of times, and are never kept."""

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data.replace(b"\r\r\n", b"\r\n").removesuffix(b"\x1a")
        self._has_comments = any(mark in data for mark in (b"#", b"%", b"//", b"```"))
        self.first, self.last = _line_range(options.lines)
        self.comments: set[int] = set()
        """The lines that have one, as far as the text has been read."""
        self.hint = _EXCEL_HINT.match(data)
        if options.lines is None:
            _refuse_octave_structures(data)
        self.is_spaced_by_default = False
        if options.delimiter or options.format is Format.TSV:
            self.delimiter = options.delimiter or Delimiter.TAB
        elif self.hint:
            named = (each for each, mark in _CHARACTERS.items() if mark.encode() == self.hint[1])
            self.delimiter = next(named, Delimiter.SPACE)
        else:
            numbered = enumerate((line[:_SAMPLE_CHARACTERS] for line in self._lines()), self.first)
            sample = dict(islice((each for each in numbered if each[1].strip()), _SAMPLE_LINES))
            self.delimiter = _likely_delimiter(sample, options.decimal)
            self.is_spaced_by_default = self.delimiter is Delimiter.SPACE

    def rows(self) -> Iterator[Row]:
        """A comment or a blank line is a row of no cells."""
        return self._split(self._lines(), self.first)

    def line(self, number: int) -> str:
        return next(islice(self._file(), number - 1, None), "").strip()

    def row_above(self) -> Row | None:
        """The line just above those that were asked for."""
        if self.first == 1:
            return None
        return next(self._split([self.line(self.first - 1) + "\n"], self.first - 1), None)

    def _file(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._data), "utf-8", "replace")

    def _lines(self) -> Iterator[str]:
        lines = islice(self._file(), self.first - 1, self.last)
        if self.hint and self.first == 1:
            next(lines)
            yield "\n"
        if not self._has_comments:
            yield from lines
            return
        for number, line in enumerate(lines, max(self.first, 2 if self.hint else 1)):
            may_have = "#" in line or "%" in line or "//" in line or "`" in line
            match = _COMMENT.search(line) if may_have else None
            if match and not line.count('"', 0, match.start()) % 2:
                self.comments.add(number)
                line = line[: match.start()] + "\n"
            yield line

    def _split(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        if self.delimiter is Delimiter.NONE:
            return enumerate(([line] if line.strip() else [] for line in lines), first)
        if self.delimiter is not Delimiter.SPACE:
            return _delimited(lines, _CHARACTERS[self.delimiter], first)
        is_plain = self._data.isascii() and not any(c in self._data for c in (b'"', b"+ ", b"- "))
        return enumerate(map(str.split if is_plain else _words, lines), first)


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
    """The first that most lines with digits have, and that leaves no cell of several numbers."""
    sample = {n: line for n, line in sample.items() if re.search(r"\d", line)} or sample
    has_quotes = any('"' in line for line in sample.values())
    lines = {n: _QUOTED.sub("0", line).strip(" \n") for n, line in sample.items()}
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
        if not having or 2 * len(having) < len(lower):
            continue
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
    """The cells that hold numbers with blanks between them."""
    cells = ((cell, cell.split()) for cell in line.split(delimiter))
    return [cell for cell, words in cells if len(words) > 1 and all(map(is_number, words))]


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
