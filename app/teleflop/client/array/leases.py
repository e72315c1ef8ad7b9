"""Keeps on the service the arrays that Python holds, and deletes those that it has dropped.

They are stored for a short time and renewed, so those of a client that has died soon expire.
"""

import atexit
import contextlib
import threading
import time
import weakref
from itertools import islice
from queue import Empty, SimpleQueue

import orjson

from teleflop.client._http import JSON, Http
from teleflop.client._remote_array import RemoteArray
from teleflop.errors import TeleflopError

TTL = 300
_RENEW_SECONDS, _GATHER_SECONDS = TTL / 5, 0.01
_MAX_REFS = 10_000


class Lease:
    """A stored array. If `leases` is given, it is ours, and is deleted once this is dropped."""

    __slots__ = ("_leases", "array", "epoch")

    def __init__(self, array: RemoteArray, leases: "Leases | None", epoch: int | None) -> None:
        self.array, self._leases = array, leases
        self.epoch = epoch
        """The session's count of losses when it was made, or None if it is kept for good."""
        if leases:
            leases.hold(array.ref)

    def __del__(self) -> None:
        if self._leases:
            self._leases.dropped.put(self.array.ref)  # which is safe even inside the collector


class Leases:
    def __init__(self, http: Http) -> None:
        self._http, self._held = http, set[str]()
        self.dropped: SimpleQueue[str] = SimpleQueue()
        self._thread: threading.Thread | None = None
        atexit.register(_release, weakref.ref(self))

    def reset_after_fork(self) -> None:
        """A forked child leaves its parent's arrays alone."""
        self._held, self._thread, self.dropped = set(), None, SimpleQueue()

    def hold(self, ref: str) -> None:
        self._held.add(ref)
        if self._thread is None:
            arguments = weakref.ref(self), self.dropped
            self._thread = threading.Thread(None, _tend, "teleflop-leases", arguments, daemon=True)
            self._thread.start()

    def delete_dropped(self, *more: str) -> None:
        refs = {*more}
        with contextlib.suppress(Empty):
            while True:
                refs.add(self.dropped.get_nowait())
        refs &= self._held
        self._held -= refs
        self._send("delete", refs)

    def renew(self) -> None:
        self._send("renew", self._held.copy(), ttl=TTL)

    def release(self) -> None:
        self.delete_dropped(*self._held.copy())

    def _send(self, action: str, refs: set[str], **more: int) -> None:
        remaining = iter(refs)
        while batch := list(islice(remaining, _MAX_REFS)):
            with contextlib.suppress(TeleflopError):  # They expire, or are renewed next time.
                body = orjson.dumps({"refs": batch, **more})
                self._http.json("POST", f"/v1/arrays/{action}", None, body, JSON)


def _tend(owner: "weakref.ref[Leases]", dropped: SimpleQueue[str]) -> None:
    due = time.monotonic() + _RENEW_SECONDS
    while True:
        refs = []
        with contextlib.suppress(Empty):
            refs.append(dropped.get(timeout=max(0, due - time.monotonic())))
            time.sleep(_GATHER_SECONDS)
        if (leases := owner()) is None:
            return
        leases.delete_dropped(*refs)
        if time.monotonic() >= due:
            leases.renew()
            due = time.monotonic() + _RENEW_SECONDS
        del leases


def _release(owner: "weakref.ref[Leases]") -> None:
    """As Python exits. A service that does not answer at once is not waited for."""
    if leases := owner():
        with contextlib.suppress(RuntimeError):
            thread = threading.Thread(target=leases.release, daemon=True)
            thread.start()
            thread.join(1)
