"""Single numbers as people write them, read without losing a digit."""

import cmath
import re

from gmpy2 import mpz

from teleflop.errors import InvalidRequest, quoted

Number = int | float | complex

_INTEGER = re.compile(r"([+-]?)(?:0[xX]([0-9a-fA-F][0-9a-fA-F_]*+)|([0-9][0-9_]*+))")
_IMAGINARY = re.compile(r"([0-9]|[+-](inf|nan))[ij]$")


def read_number(text: str) -> Number | None:
    """The value of an integer (decimal or 0x), a float or a complex number; else None."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if match := _INTEGER.fullmatch(text):
        sign, hexadecimal, decimal = match.groups()
        # Python's own int() is quadratic, and refuses more than 4,300 digits.
        value = int(mpz((hexadecimal or decimal).replace("_", ""), 16 if hexadecimal else 10))
        return value if sign != "-" else -value or -0.0
    if not text.isascii():
        return None
    try:
        number = complex(f"{text[:-1]}j") if _IMAGINARY.search(text[-5:]) else float(text)
    except ValueError:
        return None
    if cmath.isinf(number) and "inf" not in text.lower():
        raise InvalidRequest(f"{quoted(text)} is too large for float64.")
    return number
