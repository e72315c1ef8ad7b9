"""What one cell holds: a number in any usual spelling, a gap, or a label."""

import re

from gmpy2 import mpz

from teleflop.formats.options import DecimalMark

NARROW_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"

FAILED_FORMULA = (
    r"#(?:[¡¿]?[^\W\da-z](?:[^\Wa-z]|[/.]){1,20}+[!?]|[^\W\da-z]/[^\W\da-z]"
    r"|NV|YOK|BRAK|HIÁNYZIK|NENÍ_K_DISPOZICI|GETTING_DATA)"
)
"""Excel's #N/A and #DIV/0!, in any language."""
COLOUR = r"#(?:[0-9a-fA-F]{8}|[0-9a-fA-F]{6}|[0-9A-F]{3})"

_GROUPING = f" _'\N{RIGHT SINGLE QUOTATION MARK}{NARROW_SPACES}"
_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{INFINITY}": "inf"}
    | dict.fromkeys("\ufeff\N{ZERO WIDTH SPACE}\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}", "")
)
_WORDS = {"NA": "nan"} | {
    spelling(word): value
    for word, value in (("true", "1"), ("false", "0"))
    for spelling in (str.lower, str.title, str.upper)
}
_GAPS = {"", "-", "--", "\N{EM DASH}", ".", "?", "n/a", "<na>", "null", "none", "missing"}
_GAPS |= {"..", ":", "n.a.", "n.d.", "k.a."}  # as statistical offices and laboratories write them
_NOT_FINITE = re.compile(
    r"([+-]?)(?:(inf|infinity|\.inf|1\.#inf0*)|[qs]?nan(?:\(\w*\))?|\.nan|1\.#(?:ind|[qs]nan)0*)",
    re.IGNORECASE | re.ASCII,
)
_HEX = re.compile(r"([+-]?)0[xX]([0-9a-fA-F]++)")
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.,])|\d{1,2}:\d\d|\d{4}(?:[-/]\d\d|[- ]?[QWM]\d\d?)$"
    r"|\d{1,4}[-/. ]+(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])",
    re.IGNORECASE,
)
_LIKE_A_NUMBER = re.compile(r"[\W_]*\d")
_NO_VALUE = re.compile(rf"{FAILED_FORMULA}|#{{3,}}|Err:5\d\d")
_INTERVAL = r"\([^,]++,[^,\]]++\]|\[[^,]++,[^,\])]++[\])]"  # a level of R's or pandas's cut
_CODE = re.compile(f"{COLOUR}|{_INTERVAL}")


class _Spelling:
    """Numbers with one of the decimal marks."""

    def __init__(self, mark: str, other: str) -> None:
        whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})++|[0-9]++)"
        fraction = r"\.[0-9]*+" if mark == "." else ",[0-9]++"
        size = rf"(?:{whole}(?:{fraction})?|[{mark}][0-9]++)"
        real = rf"{size}(?:[eEdD][+-]?[0-9]++)?"
        part = rf"(?:{real}|(?i:inf|nan))"
        self.usual = re.compile(rf"-?[0-9]++(?:{fraction})?(?:[eE][+-]?[0-9]++)?")
        self.real = re.compile(rf"[+-]?{real}")
        self.percentage = re.compile(rf"([+-]?{size})\s?%")
        self.complex = re.compile(
            rf"\(?(?:([+-]?{part})\s*(\+-|[+-])\s*({part})?|([+-]?{real}))\*?(?:[ij]|im)\)?"
        )
        self.plain = str.maketrans(f"{mark}dD", ".ee", other + _GROUPING)


_SPELLINGS = {DecimalMark.POINT: _Spelling(".", ","), DecimalMark.COMMA: _Spelling(",", ".")}


def bare(cell: str) -> str:
    """Without blanks and quotes, and without the ="..." and ' that keep Excel from rounding."""
    cell = cell if cell.isascii() else cell.translate(_SIGNS)
    return cell.strip().removeprefix('="').strip("\"'").strip()


def numeral(cell: str, mark: DecimalMark) -> str | None:
    """The cell's number as Python's int, float or complex reads it; None if it holds none."""
    spelling = _SPELLINGS[mark]
    if spelling.usual.fullmatch(cell):
        return cell.replace(",", ".")
    cell = bare(cell)
    if spelling.real.fullmatch(cell):
        return cell.translate(spelling.plain)
    if cell in _WORDS:
        return _WORDS[cell]
    if match := _NOT_FINITE.fullmatch(cell):
        return f"{match[1]}inf" if match[2] else "nan"
    if match := spelling.percentage.fullmatch(cell):
        return f"{match[1].translate(spelling.plain)}e-2"
    if match := spelling.complex.fullmatch(cell):
        real, sign, imaginary, alone = match.groups()
        return f"{alone or real + sign[-1] + (imaginary or '1')}j".translate(spelling.plain)
    if match := _HEX.fullmatch(cell):
        return f"{match[1]}{mpz(match[2], 16)}"
    return None


def is_number(cell: str) -> bool:
    """Whether it is one with either decimal mark."""
    return any(numeral(cell, mark) for mark in _SPELLINGS)


def has_digits(cell: str) -> bool:
    """Whether it is a number in digits. A header may well say "inf" or "true"."""
    return is_number(cell) and any(map(str.isdigit, cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.match(bare(cell))) and not is_number(cell)


def is_gap(cell: str) -> bool:
    """Whether the cell is empty, or says that it has no value."""
    return bare(cell).lower() in _GAPS or bool(_NO_VALUE.fullmatch(bare(cell)))


def is_label(cell: str) -> bool:
    """Words, dates and times are labels. A price, a measure with its unit or a typo is not."""
    if is_number(cell) or is_gap(cell):
        return False
    return is_date(cell) or bool(_CODE.fullmatch(bare(cell))) or not _LIKE_A_NUMBER.match(cell)
