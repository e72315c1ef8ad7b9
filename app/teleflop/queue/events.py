"""Reads an owner's events: the ends of its jobs."""

import contextlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from teleflop.db.client import AsyncRedisClient
from teleflop.db.notices import Notices
from teleflop.errors import TeleflopError, Unauthorized, over_quota
from teleflop.jobs import Status
from teleflop.queue.records import STATUS_OF_RQ


@dataclass(frozen=True)
class Event:
    job_id: str
    op: str
    status: Status
    finished_us: int
    label: str | None = None

    @staticmethod
    def from_json(text: bytes) -> "Event":
        """From what `add_event` in events.lua stores."""
        job_id, op, status, finished, *label = json.loads(text)
        return Event(job_id, op, STATUS_OF_RQ[status.encode()], int(finished), *label)


@dataclass(frozen=True)
class Batch:
    """Events that are numbered from `after` + 1. It `has_gap` if some before them were missed."""

    after: int
    events: list[Event]
    has_gap: bool


class EventReader:
    """One open stream. It holds a place among its owner's for as long as it keeps reading."""

    def __init__(
        self,
        redis: AsyncRedisClient,
        notices: Notices,
        owner: str,
        credentials: Mapping[str, Any],
        max_streams: int,
        after: int | None,
    ) -> None:
        """Each read checks the `credentials` again. Without `after`, it starts from now."""
        self._call, self._notices, self._credentials = redis.call, notices, credentials
        self._stream = {"owner": owner, "stream": secrets.token_hex(8)}
        self._max_streams, self._after = max_streams, after

    async def read(self, wait: float) -> Batch:
        """The next events, as soon as there are any or `wait` seconds are over."""
        topic = f"events:{self._stream['owner']}"
        return await self._notices.wait(
            topic, self._read, lambda batch: bool(batch.events or batch.has_gap), wait
        )

    async def close(self) -> None:
        with contextlib.suppress(TeleflopError):  # Its lease then runs out.
            await self._call("close_stream", **self._stream)

    async def _read(self) -> Batch:
        most = self._max_streams
        outcome, *found = await self._call(
            "read_events", after=self._after, max_streams=most, **self._stream, **self._credentials
        )
        if outcome == b"unauthorized":
            raise Unauthorized("The API key was revoked, or the service now needs one.")
        if outcome == b"over_streams":
            detail = f"The quota of {most} open streams of events is used up. Close one."
            raise over_quota("streams", most, detail)
        after, events = found
        has_gap, self._after = self._after not in (None, after), after + len(events)
        return Batch(after, list(map(Event.from_json, events)), has_gap)
