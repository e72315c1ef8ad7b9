"""Splits a text into rows of cells with the csv module, leaving out its comments."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice
from typing import Any

from teleflop.errors import UnreadableFile, quoted
from teleflop.formats.options import DecimalMark, Delimiter, Format, ReadOptions
from teleflop.formats.table.cells import COLOUR, FORMULA_ERROR, NARROW_SPACES, is_number

Row = tuple[int, Sequence[str]]
"""The number of a line, and its cells. A comment or a blank line has none."""

SAMPLE_ROWS = 300
QUOTED = re.compile(r'"[^"]*"?')

# Those that are rarest within a cell come first.
_SIGNS = {Delimiter.TAB: "\t", Delimiter.SEMICOLON: ";", Delimiter.PIPE: "|", Delimiter.COMMA: ","}
_NAMES = {sign: name for name, sign in _SIGNS.items()}
_EXCEL_HINT = re.compile(rb'(?i)"?sep=([\t;|, ])"?[;,]*(?=[\r\n]|$)')
_HASH_CELL = (  # a first cell that starts as a comment does
    rf"{FORMULA_ERROR}(?![^\s,;|]| +[a-z])|#++[,;\t|]|#(?:[A-Z]{{2,}}+|Error|\w++!)[,;\t|][-+.#\d]"
    rf"|(?=#\d*+[a-fA-F]){COLOUR}(?:[,;\t|]| ++[-+.]?\d)|#{{3,}}+(?: ++[-+.#\d][#\d.,eE+-]*+)++\s*$"
)
_TRAILING_COMMENT = (
    r"(?<=[\d.,;ijfnN])\s++(?:#(?= |[A-Z]?[a-z])|//|%(?= ?[A-Za-z][^,;\t]{0,200}+$))"
)
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_NARROW_GROUPS = re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[{NARROW_SPACES}]\d{{3}})++(?!\d)")
_SPACED_COMPLEX = re.compile(r" ([+-]) ++(?=(?:[\d.,][\d.,eE+-]*+|Inf|NaN)\*?[ij])")
_SWALLOWED_ROW = re.compile(r"\n[^\n]*[,;\t|] *[-+.]?\d")
_PADDED = re.compile(r"[,;|]\t|^\t*+[^\t]*[,;|][^\t]*+\t*+$")  # Its tabs only pad other cells.
_LONG_LINE, _PACK_CELLS = 2**20, 2**12


class Text:
    """UTF-8 with any line ends. Its rows can be read any number of times, and are never kept."""

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self.data, self.options = data.replace(b"\r\r\n", b"\r\n"), options
        self.first, self.last = options.line_range()
        self.skipped = defaultdict[str, set[int]](set)
        """The lines of each kind that are left out, as far as the text has been read."""
        self.named = options.delimiter or (Delimiter.TAB if options.format is Format.TSV else None)
        if hint := _EXCEL_HINT.match(data):
            self.skipped[f"The delimiter's name, {quoted(hint[0].decode())}"].add(1)
            self.first = max(self.first, 2)
            self.named = self.named or _NAMES.get(hint[1].decode(), Delimiter.SPACE)
        self._is_wide = any(len(x) > _LONG_LINE for x in self.lines(self.first, self.first + 30))
        self._top = dict(enumerate(map(_shortened, self.lines(1, 30)), 1))
        self.comment = _comment_pattern(_sample(self.lines(self.first, self.last)))
        self.has_row_ends = False
        """Whether a semicolon only ends rows, as in MATLAB."""
        ends = {";" not in line.rstrip("; \t") for line in _sample(self._cleaned()) if ";" in line}
        self.has_row_ends = ends == {True} and self.named is not Delimiter.SEMICOLON
        self.delimiter = self.named or _likely_delimiter(_sample(self._cleaned()), options.decimal)
        self.is_spaced = self.delimiter is Delimiter.SPACE

    def lines(self, first: int, last: int | None) -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(self.data), "utf-8"), first - 1, last)

    def line(self, number: int) -> str:
        return (self._top.get(number) or _shortened(next(self.lines(number, number)))).strip()

    def rows(self) -> Iterator[Row]:
        if self._is_wide or self.delimiter not in _SIGNS:
            return enumerate(map(self.split, self._cleaned()), self.first)
        return self._parsed(self._cleaned())

    def split(self, line: str) -> Sequence[str]:
        """One line, in pieces if it is long."""
        if self.delimiter is Delimiter.NONE:
            return [line] if line.strip() else []
        split = _words if self.is_spaced else lambda part: next(self._parsed([part]))[1]
        if len(line) <= _LONG_LINE:
            return split(line)
        sign = re.escape(_SIGNS.get(self.delimiter, " "))
        piece = rf'((?:[^"]{{1,256}}+|"[^"]*+"?){{1,256}}+(?:"[^"]*+"|[^{sign}])*+){sign}?'
        return _PackedCells(cell for match in re.finditer(piece, line) for cell in split(match[1]))

    def _cleaned(self) -> Iterator[str]:
        lines = self.lines(self.first, self.last)
        is_clean = not (self.has_row_ends or any(sign in self.data for sign in b"#%/`"))
        return lines if is_clean else map(self._without_comment, count(self.first), lines)

    def _without_comment(self, number: int, line: str) -> str:
        may_have_one = "#" in line or "%" in line or "//" in line or "`" in line
        match = may_have_one and self.comment.search(line)
        if match and not line.count('"', 0, match.start()) % 2:
            self.skipped["Comments"].add(number)
            line = line[: match.start()] + "\n"
        return line.rstrip("; \t\n") + "\n" if self.has_row_ends and ";" in line else line

    def _parsed(self, lines: Iterable[str]) -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=_SIGNS[self.delimiter], skipinitialspace=True)
        number = self.first
        try:
            for cells in reader:
                following = self.first + reader.line_num
                if following > number + 1 and any(map(_SWALLOWED_ROW.search, cells)):
                    raise csv.Error
                yield number, cells
                number = following
        except csv.Error:
            raise UnreadableFile(
                f"Line {number} has a quote that is not closed, or a cell of more than "
                f"{csv.field_size_limit()} characters. Fix it, or pass lines={number + 1}-."
            ) from None


class _PackedCells(Sequence[str]):
    """The cells of a long line. A list of strings would take ten times their memory."""

    def __init__(self, cells: Iterator[str]) -> None:
        batches = iter(lambda: list(islice(cells, _PACK_CELLS)), [])
        packs = ["\r".join(batch) for batch in batches] or [""]  # No line holds a \r.
        self._pack = lru_cache(1)(lambda index: packs[index].split("\r"))
        self._places = range(_PACK_CELLS * (len(packs) - 1) + len(self._pack(-1)))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in self._places[index]]
        return self._pack(index // _PACK_CELLS)[index % _PACK_CELLS]


def _shortened(line: str) -> str:
    return line if len(line) < 1000 else line[:500] + line[-500:]


def _sample(lines: Iterable[str]) -> list[str]:
    """The first that are not blank, with a 0 for what is quoted."""
    filled = islice(filter(str.strip, map(_shortened, lines)), SAMPLE_ROWS)
    return [QUOTED.sub('"0"', line).strip(" \n") for line in filled]


def _comment_pattern(sample: list[str]) -> re.Pattern[str]:
    cell = _HASH_CELL
    if not any(re.match(r"[-+.]?\d[-+.\deE]*+(?![^\s,;|])", line) for line in sample):
        cell += r"|#\d++(?:[,;\t|]| ++[-+.]?\d)"  # a label such as #1, and no row commented out
    if all(is_number(line) or not line.strip("#") for line in sample[1:]):
        cell += r"|#{3,}+\s*$"  # as Excel shows a number that is too wide, and no ruled line
    return re.compile(rf"^\s*+(?!{cell})(?:#|%|//|```)|{_TRAILING_COMMENT}")


def _words(line: str) -> list[str]:
    if not line.isascii():
        line = _NARROW_GROUPS.sub(lambda match: "_".join(match[0].split()), line)
    if "+ " in line or "- " in line:
        line = _SPACED_COMPLEX.sub(r"\1", line)
    return _WORD.findall(line) if '"' in line else line.split()


def _likely_delimiter(sample: list[str], decimal: DecimalMark | None) -> Delimiter:
    """The first that most lines of numbers have, unless blanks are left between numbers."""
    lines = [line for line in sample if re.search(r"(?i)\d|\b(?:nan|inf)\b", line)] or sample
    half = len(lines) // 2  # Titles have digits too. They are at the top, and have words.
    lines = [line for line in lines[:half] if not re.search(r"[^\W\deE]", line)] + lines[half:]
    for delimiter, sign in _SIGNS.items():
        having = [x for x in lines if sign in x and not (sign == "\t" and _PADDED.search(x))]
        is_decimal = sign == "," and decimal is DecimalMark.COMMA and '"' not in "".join(sample)
        if not having or 2 * len(having) < len(lines) or is_decimal:
            continue
        spaced = [cell for line in having for cell in line.split(sign) if are_numbers(cell)]
        is_inner = any(sign in line.strip(sign) for line in sample)  # Else it indents or ends rows.
        # Among plain cells one with blanks is a typo, which is better reported than split.
        is_typo = len(spaced) < half or any(len(line.split()) == 1 for line in lines)
        if not spaced or (is_inner and (is_typo or sign in ";|" or all(map(is_number, spaced)))):
            return delimiter
    return Delimiter.SPACE


def are_numbers(cell: str) -> bool:
    """Whether blanks split it into several."""
    words = re.sub(r"(?i)^\S+ (?=-?(?:nan|inf) )", "", cell.strip()).split()  # as in "a NaN 0"
    return len(words) > 1 and all(map(is_number, words))
