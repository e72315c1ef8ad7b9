"""Counts a pipeline's steps in its text, which would take twenty times the memory once parsed."""

import json
import re

from teleflop.graph.pipeline import too_many_steps

_STRING = rb'"(?:[^"\\]++|\\.)*+"?+'
# The next member's name, or brace. It matches whatever the text, so nothing is searched twice.
_TOKEN = re.compile(rb'(?:[^"{}]++|%b(?!\s*+:))*+(%b|[{}]|\Z)' % (_STRING, _STRING), re.DOTALL)
_INNER = {("pipeline", "steps"): "step", ("step", "repeat"): "pipeline"}
"""What an object is, by what holds it and under which name."""
_LONGEST_NAME = 2 + 6 * len("repeat")  # with every letter escaped


def most_steps(body: bytes) -> int:
    """A quick upper bound: each step is an object, and so are its op's fields."""
    return body.count(b"{") // 2


def check_step_count(body: bytes, limit: int) -> None:
    """Refuse more than `limit` steps, those in loops included. All else is left to the parser."""
    if body.count(b"{") <= limit:
        return
    if (encoding := json.detect_encoding(body)) != "utf-8":
        body = body.decode(encoding, "replace").encode()
    around: list[tuple[str, str]] = []
    kind, name, ignored, steps = "", "", 0, 0
    for match in _TOKEN.finditer(body):
        if (token := match[1]) == b"{":
            inner = _INNER.get((kind, name)) if around else "pipeline"
            if ignored or not inner:
                ignored += 1
                continue
            if (steps := steps + (inner == "step")) > limit:
                raise too_many_steps(limit)
            around.append((kind, name))
            kind, name = inner, ""
        elif ignored:
            ignored -= token == b"}"
        elif token != b"}":
            name = _name(token)
        elif len(around) > 1:
            kind, name = around.pop()
        else:
            return


def _name(token: bytes) -> str:
    try:
        return str(json.loads(token)) if len(token) <= _LONGEST_NAME else ""
    except ValueError:
        return ""
