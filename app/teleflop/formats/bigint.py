"""Big integers as files: decimal or 0x text, one number a line, or raw bytes of equal width."""

import math
import re
from collections.abc import Iterator

import numpy as np
from gmpy2 import mpz

from teleflop.arrays import BigInts, Shape
from teleflop.errors import InvalidRequest, ShapeMismatch, UnreadableFile, quoted

_DIGITS = {10: b"0123456789", 16: b"0123456789abcdefABCDEF"}
_LEAD = re.compile(rb"\s*+([+-]?+)0*+")


def read_text(text: bytes, base: int = 10) -> BigInts:
    """Numbers in `base`, or in hexadecimal behind 0x. All-decimal text stays decimal."""
    if base == 10 and (number := _plain_number(text)):
        return number
    numbers = list(_numerals(text, base))
    if not numbers:
        raise UnreadableFile("The file holds no number.")
    shape = () if len(numbers) == 1 else (len(numbers),)
    if any(base == 16 for _, _, base in numbers):
        values = (sign * mpz(digits or b"0", base) for sign, digits, base in numbers)
        return BigInts.of(values, shape)
    sizes = np.array([sign * len(digits) for sign, digits, _ in numbers], np.int64)
    magnitudes = b"".join([digits for _, digits, _ in numbers])
    return BigInts(shape, 10, sizes, np.frombuffer(magnitudes, np.uint8))


def _plain_number(text: bytes) -> BigInts | None:
    """The usual large file, one decimal number with nothing between its digits, without a copy."""
    lead, tail = _LEAD.match(text), text[-16:]
    assert lead
    digits = np.frombuffer(text, np.uint8)[lead.end() : len(text) - len(tail) + len(tail.rstrip())]
    if not digits.size or digits.min() < ord("0") or digits.max() > ord("9"):
        return None
    return BigInts((), 10, np.array([-digits.size if lead[1] == b"-" else digits.size]), digits)


def _numerals(text: bytes, default_base: int) -> Iterator[tuple[int, bytes, int]]:
    """Each line's sign, its digits without leading zeros, and their base."""
    pieces: list[bytes] = []
    lines = text.replace("\N{MINUS SIGN}".encode(), b"-").splitlines()
    for line_number, line in enumerate([*lines, b""], 1):
        line = line.strip()
        pieces.append(line.removesuffix(b"\\"))
        if line.endswith(b"\\"):  # bc wraps a long number so.
            continue
        numeral, pieces = b"".join(pieces), []
        if not numeral:
            continue
        start = 1 if numeral[:1] in b"+-" else 0
        base = default_base
        if numeral[start : start + 2] in (b"0x", b"0X"):
            start, base = start + 2, 16
        digits = numeral[start:].replace(b"_", b"")
        if not digits or digits.translate(None, _DIGITS[base]):
            found = quoted(numeral[:100].decode(errors="replace"))
            raise UnreadableFile(
                f"Line {line_number} is not an integer: {found}. "
                "Write one number a line, in decimal or behind 0x."
            )
        yield -1 if numeral[:1] == b"-" else 1, digits.lstrip(b"0"), base


def numerals(array: BigInts, base: int) -> Iterator[bytes]:
    """Each number in decimal, or in hexadecimal behind 0x."""
    if array.radix == base:
        for negative, digits in array.pieces():
            yield b"".join([b"-" * negative, digits]) or b"0"
        return
    for number in array.numbers():
        yield (number.digits() if base == 10 else hex(number)).encode()


def read_raw(data: bytes, shape: Shape) -> BigInts:
    """Non-negative little-endian numbers of equal width."""
    count = math.prod(shape)
    width, rest = divmod(len(data), count) if count else (0, len(data))
    if rest or (count and not width):
        raise ShapeMismatch(f"{len(data)} bytes do not divide into {count} numbers of equal width.")
    pieces = (data[i * width : (i + 1) * width] for i in range(count))
    return BigInts.of((mpz.from_bytes(piece, "little") for piece in pieces), shape)


def write_raw(array: BigInts) -> Iterator[bytes]:
    """The same, each as wide as the largest."""
    if (array.sizes < 0).any():
        raise InvalidRequest(
            "Raw big integers have no sign, and one of these is negative. Use format=words or hex.",
            field="format",
        )
    width = max(1, -(-array.bits() // 8))
    return (number.to_bytes(width, "little") for number in array.numbers())
