"""Parses JSON exactly: long integers, -0, and Python's NaN and Infinity."""

import json
import re
from typing import Any

import numpy as np
import orjson

from teleflop.errors import InvalidRequest
from teleflop.formats.numerals import read_number

# Digits become 0, a point stays, and all else becomes a space, so that a long integer is one
# plain substring. A regular expression would take longer than the parse.
_SKELETON = bytes(48 if 48 <= byte <= 57 else byte if byte == 46 else 32 for byte in range(256))
_LONG_INTEGER = b" " + b"0" * 19
_MINUS_ZERO = re.compile(rb"-0[^.\deE]")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)
_SHORT_BYTES = 2048
_FEW_STRINGS = 64
_DEPTH_BLOCK = 2**16


def parse_json(text: bytes, max_depth: int | None = None) -> Any:
    """The value of a JSON text."""
    if b"\0" in text[:4]:  # UTF-16 or UTF-32, whose bytes cannot be scanned as they are
        try:
            text = text.decode(json.detect_encoding(text)).encode()
        except UnicodeError:
            raise InvalidRequest("The text is not valid JSON: it is not Unicode.") from None
    # A short text is scanned whole first, because its strings seldom raise a false alarm.
    is_short = len(text) <= _SHORT_BYTES
    bare = text if is_short else _without_strings(text)
    if max_depth is not None and len(bare) > 2 * max_depth:
        steps = bare.translate(_STEPS, _NOT_BRACKETS)
        if len(steps) > max_depth and steps.count(1) > max_depth:
            steps = _without_strings(text).translate(_STEPS, _NOT_BRACKETS) if is_short else steps
            _check_depth(steps, max_depth)
    if not _needs_care(bare):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass  # It may hold NaN or a byte order mark; if not, `json` says what is wrong.
    try:
        return json.loads(text, parse_int=read_number, parse_float=_read_float)
    except json.JSONDecodeError as error:
        raise InvalidRequest(
            f"The text is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from None
    except UnicodeDecodeError:
        raise InvalidRequest("The text is not valid JSON: it is not Unicode.") from None
    except RecursionError:
        raise InvalidRequest("The JSON is nested too deeply.") from None


def _without_strings(text: bytes) -> bytes:
    """What lies between the strings. A long one, such as base64, is skipped at memchr's pace."""
    pieces: list[bytes] = []
    start = 0
    if b"\\" not in text:
        for _ in range(_FEW_STRINGS):
            opening = text.find(b'"', start)
            if opening < 0 or (closing := text.find(b'"', opening + 1)) < 0:
                return b"".join([*pieces, text[start:]])
            pieces.append(text[start:opening])
            start = closing + 1
    return b"".join([*pieces, _STRING.sub(b"", text[start:])])


def _check_depth(steps: bytes, limit: int) -> None:
    depth = 0
    for start in range(0, len(steps), _DEPTH_BLOCK):
        depths = np.frombuffer(steps[start : start + _DEPTH_BLOCK], np.int8).cumsum() + depth
        if depths.max() > limit:
            raise InvalidRequest(
                f"The JSON is nested too deeply: the limit is {limit} levels "
                "(TELEFLOP_MAX_JSON_DEPTH)."
            )
        depth = int(depths[-1])


def _needs_care(text: bytes) -> bool:
    """Whether orjson would round a long integer, or drop the sign of -0."""
    text = b" %b " % text
    # From the right, the search skips further: few bytes of a list of numbers are spaces.
    return text.translate(_SKELETON).rfind(_LONG_INTEGER) >= 0 or bool(_MINUS_ZERO.search(text))


def _read_float(text: str) -> Any:
    value = float(text)
    return value if value - value == 0 else read_number(text)  # which refuses the overflow


def parse_form_value(name: str, text: bytes, max_depth: int | None = None) -> Any:
    """A value as it is typed into a form or a shell: JSON, or else a bare word."""
    word = text.decode(errors="replace").strip()
    if not (word.startswith(("[", "{", '"')) or word in ("true", "false", "null")):
        return word  # A number stays text too. Whatever reads the field reads it exactly.
    try:
        return parse_json(text, max_depth)
    except InvalidRequest as error:
        error.field = name
        raise
