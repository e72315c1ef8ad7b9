"""Reads the service's stream of events."""

from collections.abc import Callable
from http.client import HTTPResponse
from typing import Any

import orjson

from teleflop.client._http import Http

LONGEST_STREAM = 25  # seconds. A silent service is noticed as in any wait for a job.


class Events:
    """Each `read` goes on where the last one ended, as does a request that is sent again."""

    def __init__(self, http: Http, after: str | None = None) -> None:
        self._http = http
        self._headers = {"Last-Event-ID": after} if after else {}

    @property
    def last_id(self) -> str | None:
        return self._headers.get("Last-Event-ID")

    def read(
        self,
        seconds: float,
        handle: Callable[[str, Any], None],
        check: Callable[[], None] | None = None,
    ) -> None:
        """`handle` gets each event's name and data. `check` is called while there is none."""

        def parse(reply: HTTPResponse) -> None:
            if not reply.getheader("Content-Type", "").startswith("text/event-stream"):
                raise self._http.unexpected(reply)
            fields: dict[bytes, bytes] = {}
            for line in reply:
                if line != b"\n":
                    name, _, fields[name] = line.rstrip().partition(b": ")
                    continue
                if b"id" in fields:
                    self._headers["Last-Event-ID"] = fields[b"id"].decode()
                if b"data" in fields:
                    handle(fields[b"event"].decode(), orjson.loads(fields[b"data"]))
                fields.clear()

        query = {"wait": round(min(seconds, LONGEST_STREAM), 3)}
        self._http.request("GET", "/v1/events", query, None, self._headers, parse, check=check)
