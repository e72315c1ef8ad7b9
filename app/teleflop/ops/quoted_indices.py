"""The indices that errors and warnings quote, for a job that counts from 1.

Checks and workers see only what counts from 0, and write their messages that way.
"""

import re

_QUOTED = re.compile(
    "|".join(
        [
            r"\b[a-z]\w*\[(?P<element>\d+(, \d+)*)\]",
            r"\b(axis[ =]|axes=\[|in row |singular: pivot |singular: entry )(?P<one>\d+)",
            r"(twice: |step follow )\[(?P<axes>[-\d, ]+)\]",
            r"(goes from|lie between) (?P<ends>\d+ (to|and) -?\d+)",
            r"axes, counted from (?P<base>0)",
        ]
    )
)
_NEGATIVE_RANGE = re.compile(r"Use -(\d+) to \d+\.")
_COORDINATE = re.compile(r"\] is -?\d+, but (the matrix has \d+ \w+), counted from 0")
"""The worker has only what the plan made of the value."""


def counting_from_one(message: str) -> str:
    message = _COORDINATE.sub(r"] is out of range: \1, counted from 1", message)
    return _NEGATIVE_RANGE.sub(r"Use 1 to \1.", _QUOTED.sub(_one_more, message))


def _one_more(match: re.Match[str]) -> str:
    name = match.lastgroup or ""
    # A negative axis counts from the end, in either way.
    number = r"(?<![-\d])\d+" if name == "axes" else r"-?\d+"
    raised = re.sub(number, lambda found: str(int(found[0]) + 1), match[name])
    text = match.string
    return text[match.start() : match.start(name)] + raised + text[match.end(name) : match.end()]
