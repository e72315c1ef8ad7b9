"""Parses JSON exactly: long integers, -0, and Python's NaN and Infinity."""

import json
import re
from typing import Any

import orjson

from teleflop.errors import InvalidRequest
from teleflop.formats.numerals import read_number

# Digits become 0, a point stays, and all else becomes a space, so that a long integer is one
# plain substring. A regular expression would take longer than the parse.
_SKELETON = bytes(48 if 48 <= byte <= 57 else byte if byte == 46 else 32 for byte in range(256))
_LONG_INTEGER = b"0" * 19
_MINUS_ZERO = re.compile(rb"-0(?![.\deE])")


def parse_json(text: bytes, max_depth: int | None = None) -> Any:
    """The value of a JSON text."""
    if not _needs_care(text):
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


def _needs_care(text: bytes) -> bool:
    """Whether orjson would round a long integer, or drop the sign of -0."""
    skeleton = text.translate(_SKELETON)
    return (
        skeleton.startswith(_LONG_INTEGER)
        or b" " + _LONG_INTEGER in skeleton
        or _MINUS_ZERO.search(text) is not None
    )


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
