"""What one cell holds: a number in any usual spelling, a missing value, or text."""

import re
from enum import Enum

from gmpy2 import mpz

from teleflop.formats.options import DecimalMark

Kind = Enum("Kind", "NUMBER MISSING DATE WORD MALFORMED")

NARROW_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
COLOUR = r"#(?:[0-9a-fA-F]{8}|[0-9a-fA-F]{6}|[0-9A-F]{3})"
FORMULA_ERROR = (  # Excel's #N/A and #DIV/0!, in any language
    r"#(?:[¡¿]?[^\W\da-z](?:[^\Wa-z]|[/.]){1,20}+[!?]|[^\W\da-z]/[^\W\da-z]"
    r"|NV|YOK|BRAK|HIÁNYZIK|NENÍ_K_DISPOZICI|GETTING_DATA)"
)
_UNIT = r"(?:[pnµμumcdhkMG]?(?:[mgsLlVAWJK]|Pa|Hz|mol|bar|Wh|eV|B)|°[CF]?|min|h|in|ft|lb|ppm|%)"
UNIT = re.compile(rf"{_UNIT}(?:[/·*]{_UNIT}|\^?-?[1-3²³]){{0,4}}")

_GROUPING = f" _'\N{RIGHT SINGLE QUOTATION MARK}{NARROW_SPACES}"
_DASHES = "\N{MINUS SIGN}|\N{EN DASH}"
# One stray byte makes a file Windows-1252, and three letters of each minus sign in UTF-8.
_MINUS = re.compile(f"{_DASHES}|{_DASHES.encode().decode('cp1252')}")
_INVISIBLE = "\ufeff\N{ZERO WIDTH SPACE}\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}"
_SIGNS = str.maketrans({"\N{INFINITY}": "inf"} | dict.fromkeys(_INVISIBLE, ""))
_WORDS = {"NA": "nan", "true": "1", "True": "1", "TRUE": "1"}
_WORDS |= {"false": "0", "False": "0", "FALSE": "0"}
_MISSING = re.compile(
    r"(?i:|--?|\N{EM DASH}|\.\.?|[?:]|n/a|<na>|n\.[ad]\.|k\.a\.|null|none|missing)"
    rf"|{FORMULA_ERROR}|#{{3,}}|Err:5\d\d"
)
_NOT_FINITE = re.compile(
    r"(?ai)([+-]?)(?:(inf|infinity|\.inf|1\.#inf0*)|[qs]?nan(?:\(\w*\))?|\.nan|1\.#(?:ind|[qs]nan)0*)"
)
_HEX = re.compile(r"([+-]?)0[xX]([0-9a-fA-F]++)")
_DATE = re.compile(
    r"(?i)\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.,])|\d{1,2}:\d\d|\d{4}(?:[-/]\d\d|[- ]?[QWM]\d\d?)$"
    r"|\d{1,4}[-/. ]+(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])"
)
_INTERVAL = r"\([^,]++,[^,\]]++\]|\[[^,]++,[^,\])]++[\])]"  # a level of R's or pandas's cut
_MIXED = re.compile(rf"(?!(?:{COLOUR}|{_INTERVAL})$)[\W_]*\d")  # $5, 5 kg, 1.5x
_KINDS = {Kind.MISSING: _MISSING.fullmatch, Kind.DATE: _DATE.match, Kind.MALFORMED: _MIXED.match}


class _Spelling:
    """Numbers with one decimal mark. The other may group thousands."""

    def __init__(self, mark: str, other: str) -> None:
        whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})++|[0-9]++)"
        fraction = r"\.[0-9]*+" if mark == "." else ",[0-9]++"
        size = rf"(?:{whole}(?:{fraction})?|[{mark}][0-9]++)"
        real = rf"{size}(?:[eEdD][+-]?[0-9]++)?"
        part = rf"(?:{real}|(?i:inf|nan))"
        self.real = re.compile(rf"[+-]?{real}|([+-]?{size})\s?%")
        self.complex = re.compile(
            rf"\(?(?:([+-]?{part})\s*(\+-|[+-])\s*({part})?|([+-]?{real}))\*?(?:[ij]|im)\)?"
        )
        self.plain = str.maketrans(f"{mark}dD", ".ee", other + _GROUPING)


_SPELLINGS = {DecimalMark.POINT: _Spelling(".", ","), DecimalMark.COMMA: _Spelling(",", ".")}


def bare(cell: str) -> str:
    """Without blanks and quotes, and without the ="..." and ' that keep Excel from rounding."""
    cell = cell if cell.isascii() else _MINUS.sub("-", cell).translate(_SIGNS)
    return cell.strip().removeprefix('="').strip("\"'").strip()


def numeral(cell: str, mark: DecimalMark) -> str | None:
    """The cell's number as Python's int, float or complex reads it; None if it holds none."""
    cell, spelling = bare(cell), _SPELLINGS[mark]
    if match := spelling.real.fullmatch(cell):
        return (f"{match[1]}e-2" if match[1] else cell).translate(spelling.plain)
    if match := _NOT_FINITE.fullmatch(cell):
        return f"{match[1]}inf" if match[2] else "nan"
    if match := spelling.complex.fullmatch(cell):
        real, sign, imaginary, alone = match.groups()
        return f"{alone or real + sign[-1] + (imaginary or '1')}j".translate(spelling.plain)
    if match := _HEX.fullmatch(cell):
        return f"{match[1]}{mpz(match[2], 16)}"
    return _WORDS.get(cell)


def is_number(cell: str) -> bool:
    return any(numeral(cell, mark) for mark in _SPELLINGS)


def kind_of(cell: str) -> Kind:
    if is_number(cell):
        return Kind.NUMBER
    return next((kind for kind, matches in _KINDS.items() if matches(bare(cell))), Kind.WORD)
