"""Tells comments from the cells that start with the same sign."""

import re
from collections.abc import Iterable

from teleflop.formats.table.cells import COLOUR, FAILED_FORMULA, is_number

MARKS = ("#", "%", "//", "```")

# The sign in "12 %" starts none.
_COMMENT = re.compile(
    r"^\s*+(?:#|%|//|```)"
    r"|(?<=[\d.,;ijfnN])\s++(?:#(?= |[a-z]|[A-Z][a-z])|//|%(?= ?[A-Za-z][^,;\t]{0,200}+$))"
)
_NEXT_NUMBER = r"(?: *+[,;\t|] *+| ++)[-+.]?\d"
_CELLS = (
    rf"{FAILED_FORMULA}(?![^\s,;|]| +[a-z])",
    r"#++[,;\t|]",
    r"#(?:[^\W\da-z]{2,}+|Error|[^\W\d]++!)[,;\t|](?:#|[-+.]?\d)",  # any other program's failure
    rf"(?=#\d*+[a-fA-F]){COLOUR}(?:[,;\t|]|{_NEXT_NUMBER})",
    r"#{3,}+(?: ++(?:#{3,}+|[-+.]?\d[\d.,eE+-]*+))++\s*+$",
)
_CELL = re.compile(rf"\s*+(?:{'|'.join(_CELLS)})")
_NUMBERED = re.compile(rf"\s*+#\d++(?:[,;\t|]|{_NEXT_NUMBER})")
_TOO_NARROW = re.compile(r"\s*+#{3,}+\s*+$")  # as Excel shows a number that does not fit
_FIRST_CELL = re.compile(r"[^\s,;|]*")


class Comments:
    def __init__(self, sample: Iterable[str]) -> None:
        lines = [line.strip() for line in sample if not _CELL.match(line)]
        remarks = [line for line in lines if line.startswith(MARKS)]
        rows = [line for line in lines if not line.startswith(MARKS) and re.search(r"\d", line)]
        self._cells = [_CELL]
        # Among rows that start with numbers, "#1,2" is one of them, commented out.
        if not any(is_number(cell[0]) for row in rows if (cell := _FIRST_CELL.match(row))):
            self._cells.append(_NUMBERED)
        # Beside other comments, or across a wider table, "#####" is a rule.
        if all(map(_TOO_NARROW.match, remarks)) and all(map(is_number, rows[1:] or rows)):
            self._cells.append(_TOO_NARROW)

    def start(self, line: str) -> int | None:
        """Where the line's comment starts, if it has one."""
        match = _COMMENT.search(line)
        if match and not match.start() and any(cell.match(line) for cell in self._cells):
            match = _COMMENT.search(line, match.end())
        return match.start() if match and not line.count('"', 0, match.start()) % 2 else None
