"""Waits for any number of a client's jobs, with one thread and one stream of events.

A job that ended before the stream began has no event in it. So each is also looked up in a list,
a hundred to a request: once when it is first awaited, and again as each new stream begins.
"""

import os
import threading
import time
from concurrent.futures import Future
from typing import Any

from cachetools import FIFOCache

from teleflop.client._connection import paginate
from teleflop.client._events import LONGEST_STREAM, Events
from teleflop.client._http import Http
from teleflop.client._threads import SLICE_SECONDS
from teleflop.errors import NotFound, QuotaExceeded
from teleflop.jobs import Status

_IDS_IN_A_LIST = 100
_LINGER_SECONDS = 2  # The next job often follows at once.
_POLL_SECONDS = 1  # while the API key has no stream to spare

_lock = threading.Lock()
_watchers: dict[tuple[int, Http], "_Watcher"] = {}


def watch(http: Http, id: str) -> Future[Any]:
    """Gives the job's JSON once it has ended, or None if it is gone. Cancelling stops the wait."""
    future, key = Future[Any](), (os.getpid(), http)
    with _lock:
        if key not in _watchers:
            watcher = _Watcher(http)
            threading.Thread(None, watcher.run, "teleflop-events", daemon=True).start()
            _watchers[key] = watcher
        _watchers[key].add(id, future)
    return future


class _Idle(Exception):
    """Nobody waits any more."""


class _Watcher:
    def __init__(self, http: Http) -> None:
        self._http, self._key = http, (os.getpid(), http)
        self._waiting: dict[str, list[Future[Any]]] = {}
        self._unchecked: set[str] = set()
        self._ended = FIFOCache[str, bool](1000)  # An event may outrun the submission's reply.
        self._checked = self._needed = time.monotonic()

    def add(self, id: str, future: Future[Any]) -> None:
        """The caller holds the lock."""
        self._needed = time.monotonic()
        if id in self._ended:
            self._http.threads.submit(self._fetch, id, [future])
        else:
            self._waiting.setdefault(id, []).append(future)
            self._unchecked.add(id)

    def run(self) -> None:
        try:
            while True:
                try:
                    Events(self._http).read(LONGEST_STREAM, self._handle, self._tend)
                    time.sleep(SLICE_SECONDS)  # The gateway may be stopping.
                except QuotaExceeded:
                    self._check(everything=True)
                    time.sleep(_POLL_SECONDS)
                self._tend()
        except _Idle:
            pass
        except Exception as error:
            with _lock:
                del _watchers[self._key]
            for futures in self._waiting.values():
                for future in _uncancelled(futures):
                    future.set_exception(error)

    def _handle(self, event: str, data: Any) -> None:
        if event == "job":
            self._end(data["id"])
        elif event in ("ready", "missed"):
            self._check(everything=True)
        self._tend()

    def _tend(self) -> None:
        """Looks up the jobs that are new, and ends the thread once there has been none a while."""
        if (now := time.monotonic()) < self._checked + SLICE_SECONDS:
            return
        with _lock:
            for id in [id for id, each in self._waiting.items() if all(map(Future.done, each))]:
                del self._waiting[id]
            if self._waiting:
                self._needed = now
            elif now > self._needed + _LINGER_SECONDS:
                del _watchers[self._key]
                raise _Idle
        self._check(everything=False)

    def _check(self, *, everything: bool) -> None:
        with _lock:
            ids = [id for id in self._waiting if everything or id in self._unchecked]
            self._unchecked.clear()
        for start in range(0, len(ids), _IDS_IN_A_LIST):
            some = ids[start : start + _IDS_IN_A_LIST]
            listed = paginate(self._http, "jobs", ids=",".join(some))
            going = {job["id"] for job in listed if not Status(job["status"]).is_final}
            for id in some:
                if id not in going:
                    self._end(id)
        self._checked = time.monotonic()

    def _end(self, id: str) -> None:
        with _lock:
            self._ended[id] = True
            futures = self._waiting.pop(id, None)
        if futures:
            self._http.threads.submit(self._fetch, id, futures)

    def _fetch(self, id: str, futures: list[Future[Any]]) -> None:
        futures = _uncancelled(futures)
        try:
            fields = self._http.json("GET", f"/v1/jobs/{id}", {"values": "base64"})
        except NotFound:
            fields = None
        except Exception as error:
            for future in futures:
                future.set_exception(error)
            return
        for future in futures:
            future.set_result(fields)


def _uncancelled(futures: list[Future[Any]]) -> list[Future[Any]]:
    """These can then no longer be cancelled."""
    return [future for future in futures if future.set_running_or_notify_cancel()]
