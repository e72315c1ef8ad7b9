"""Recent inputs and outputs, kept on the device by ref. The least recently used make room.

Most are copies of stored arrays. One that is not durable is written before it goes.

Arrays never change and refs are never reused, so an entry cannot go stale. A job gets here only
with refs that its claim has just checked, so a deleted array cannot be used from here.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from teleflop_worker.backends.csr import DeviceCsr

_MAX_ARRAYS = 4096

Persist = Callable[[str], None]
"""Writes an array that is not durable. If it raises, the array stays."""


class ResidentArrays:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._nbytes = max_bytes, 0
        self._entries = OrderedDict[str, tuple[Any, int]]()
        self._growing: set[str] = set()
        self.unwritten: set[str] = set()
        """The refs of those that are not durable."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def get(self, ref: str) -> Any:
        if ref not in self._entries:
            return None
        self._entries.move_to_end(ref)
        return self._entries[ref][0]

    def offer(self, ref: str, value: Any, persist: Persist) -> None:
        """Keep the copy of a stored array, unless it is too large."""
        if (nbytes := _size(value)) <= self._max_bytes:
            self._shrink(self._max_bytes - nbytes, _MAX_ARRAYS - 1, persist)
            self._add(ref, value)

    def fitting(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the values that can be kept together."""
        room, chosen = self._max_bytes, {}
        for name, value in values.items():
            if (nbytes := _size(value)) <= room:
                room, chosen[name] = room - nbytes, value
        return chosen

    def keep(self, values: Mapping[str, Any], persist: Persist) -> None:
        """Take the only copies of arrays that are `fitting`: all of them, or none."""
        nbytes = sum(map(_size, values.values()))
        self._shrink(self._max_bytes - nbytes, _MAX_ARRAYS - len(values), persist)
        for ref, value in values.items():
            self._add(ref, value)
        self.unwritten.update(values)

    def recount(self, persist: Persist) -> None:
        """Make room for what jobs have derived from sparse matrices, and left on them."""
        for ref in self._growing:
            value, counted = self._entries[ref]
            self._entries[ref] = value, (nbytes := _size(value))
            self._nbytes += nbytes - counted
        self._shrink(self._max_bytes, _MAX_ARRAYS, persist)

    def forget(self, ref: str) -> None:
        self._nbytes -= self._entries.pop(ref, (None, 0))[1]
        self.unwritten.discard(ref)
        self._growing.discard(ref)

    def clear(self, persist: Persist) -> None:
        self._shrink(0, 0, persist)

    def _add(self, ref: str, value: Any) -> None:
        self._entries[ref] = value, (nbytes := _size(value))
        self._nbytes += nbytes
        if isinstance(value, DeviceCsr):
            self._growing.add(ref)

    def _shrink(self, nbytes: int, count: int, persist: Persist) -> None:
        while self._nbytes > nbytes or len(self._entries) > count:
            if (oldest := next(iter(self._entries))) in self.unwritten:
                persist(oldest)
            self.forget(oldest)


def _size(value: Any) -> int:
    if isinstance(value, DeviceCsr):
        return value.footprint
    whole = getattr(value, "base", None)  # A view keeps all of its base alive.
    return int(max(value.nbytes, getattr(whole, "nbytes", 0)))
