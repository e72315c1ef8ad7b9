"""Parses JSON exactly: long integers, -0, and Python's NaN and Infinity."""

import json
import re
from typing import Any

import numpy as np
from pydantic_core import from_json

from teleflop.errors import InvalidRequest, about
from teleflop.formats.numerals import read_number

# The parser drops the sign of -0, takes 1e999 for infinity, and refuses an integer of more than
# 4,300 digits. Strings are matched too, so that the search skips what is inside them.
_STRING_OR_EXTREME = re.compile(
    rb'"(?:[^"\\]++|\\.)*+"?'
    rb"|(?<![\w.+-])(-0(?![\w.])|-?\d{200,}+[\w.+-]*+|-?[\d.]++[eE]\+?\d{3,}+)"
)
# That search takes longer than the parse. With every digit as 0, a substring rules it out.
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789E", b"000000000e")
_MINUS_ZERO = re.compile(rb"-0(?![\w.])")
_BRACKETS_TO_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_LONGEST_INTEGER = 4000
_FAST_DEPTH, _MAX_DEPTH = 200, 500  # pydantic-core stops at the first, the setting at the second.


def parse_json(data: bytes, max_depth: int = _MAX_DEPTH) -> Any:
    """The value of a JSON text. An integer of thousands of digits comes as a string of them."""
    try:
        text = data.decode(json.detect_encoding(data)).encode()
        unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
        outside_strings = b"".join(unescaped.split(b'"')[::2])
        parse = json.loads if _is_deep(outside_strings, max_depth) else from_json
        zeros = outside_strings.translate(_DIGITS_TO_ZERO, b"+")
        is_extreme = max(zeros.rfind(b"e000"), zeros.rfind(b"0" * 200)) >= 0  # faster than `in`
        if is_extreme or _MINUS_ZERO.search(outside_strings):
            text = _STRING_OR_EXTREME.sub(_respelled, text)
        return parse(text)
    except ValueError as error:
        raise InvalidRequest(f"The text is not valid JSON: {error}.") from None


def _is_deep(text: bytes, limit: int) -> bool:
    steps = np.frombuffer(text.translate(_BRACKETS_TO_STEPS, _NOT_BRACKETS), np.int8)
    # A depth overflows int16 only after it has passed any limit.
    depth = int(steps.cumsum(dtype=np.int16).max()) if len(steps) > min(limit, _FAST_DEPTH) else 0
    if depth > limit:
        raise InvalidRequest(
            f"The JSON is nested too deeply: the limit is {limit} levels (TELEFLOP_MAX_JSON_DEPTH)."
        )
    return depth > _FAST_DEPTH


def _respelled(match: re.Match[bytes]) -> bytes:
    if not (number := match[1]):
        return match[0]
    if not number.removeprefix(b"-").isdigit():
        read_number(number.decode())  # which refuses an overflow
    elif len(number) > _LONGEST_INTEGER:
        return b'"%b"' % number
    return b"-0.0" if number == b"-0" else number


def parse_form_value(name: str, text: bytes, max_depth: int = _MAX_DEPTH) -> Any:
    """A value as it is typed into a form or a shell: JSON, or else a bare word."""
    word = text.decode(errors="replace").strip()
    if not (word.startswith(("[", "{", '"')) or word in ("true", "false", "null")):
        return word  # A number stays text too. Whatever reads the field reads it exactly.
    with about(name):
        return parse_json(text, max_depth)
