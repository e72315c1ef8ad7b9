"""The two forms of the log. No text in a record can start a line of its own."""

import json
import logging
from datetime import UTC, datetime

from teleflop.errors import plain

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def _facts(record: logging.LogRecord) -> dict[str, object]:
    return {k: v for k, v in vars(record).items() if k not in _STANDARD and v is not None}


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts = "".join(f" {name}={value}" for name, value in _facts(record).items())
        head = f"{self.formatTime(record)} {record.levelname} {record.name}"
        lines = [f"{head}: {record.getMessage().rstrip()}{facts}"]
        if record.exc_info:
            lines += self.formatException(record.exc_info).split("\n")
        return "\n    ".join(map(plain, lines))


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_facts(record),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
