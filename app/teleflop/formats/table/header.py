"""A row of column names, written so that a spreadsheet and our own reader both take it for text.

Quotes do not keep a spreadsheet from running a formula. An apostrophe in front does.
"""

import re
from collections.abc import Sequence

from teleflop.formats.table.cells import Kind, bare, kind_of

_FORMULA = r"""[\s"']*?[-=+@\t\r\uff0b\uff0d\uff1d\uff20]"""
# Where the comma is the decimal mark, a spreadsheet starts a cell at a semicolon.
_BEFORE_FORMULA = re.compile(rf"(?<=;)(?={_FORMULA})")
_MARK_BEFORE_FORMULA = re.compile(rf"(?<=;)'(?={_FORMULA})")
_QUOTED_CELL = re.compile(r'(?:"[^"]*+")++')
_QUOTED_ROW = re.compile(rb'(?:"[^"\r\n]{0,1024}+"[,\t]?){1,65536}+(?=[\r\n])')


def header_line(names: Sequence[str], delimiter: str) -> bytes:
    """Without a byte order mark, Excel reads UTF-8 as its own code page."""
    cells = (_marked(name).replace('"', '""') for name in names)
    line = delimiter.join(f'"{cell}"' for cell in cells) + "\n"
    return line.encode("ascii" if line.isascii() else "utf-8-sig")


def written_header(data: bytes) -> list[str]:
    """The cells of the first line, if it is all quoted text and no other line has quotes."""
    row = _QUOTED_ROW.match(data)
    if not row or data.find(b'"', row.end()) >= 0:
        return []
    cells = [cell[1:-1].replace('""', '"') for cell in _QUOTED_CELL.findall(row[0].decode())]
    is_text = (cell.startswith("'") or not _needs_mark(cell) for cell in cells)
    return cells if all(is_text) else []


def unmarked(cell: str) -> str:
    name = _MARK_BEFORE_FORMULA.sub("", cell)
    return name[1:] if name.startswith("'") and _needs_mark(name) else name


def _marked(name: str) -> str:
    return "'" * _needs_mark(name) + _BEFORE_FORMULA.sub("'", name)


def _needs_mark(name: str) -> bool:
    """Whether it would be read as a formula or as a value. Marks change nothing in this."""
    name = name.replace("'", "")
    is_value = kind_of(name) in (Kind.NUMBER, Kind.MISSING, Kind.DATE)
    return is_value or bool(re.match(_FORMULA, name)) or not any(map(str.isalpha, bare(name)))
