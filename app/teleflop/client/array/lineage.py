"""Remembers how each result was made, back to arrays that outlast a worker, to make it again.

A job that is sent again is the very same text, so it gives the very same bits.
"""

import weakref
from collections.abc import Iterable, Sequence
from itertools import count
from operator import attrgetter
from typing import Any

from teleflop.client.array.leases import Lease
from teleflop.client.array.stretches import Body
from teleflop.client.array.values import Value

_MAX_JOBS, _MAX_SECONDS = 200, 30
"""With a longer line of jobs behind them, results are written to the store."""

_MAX_BYTES, _STREAM_JOBS = 2**30, 4
"""So they are with more of earlier uploads behind them, once so many jobs have each added some."""

_numbers = count()


class Origin:
    """Where a value comes from, which holds none of its memory on the card."""

    __slots__ = ("__weakref__", "host", "kept", "nbytes", "recipe", "value")

    def __init__(self, value: Value, recipe: "Recipe | None" = None) -> None:
        self.value, self.recipe, self.host = weakref.ref(value), recipe, value.host
        self.nbytes = value.nbytes
        self.kept = value.lease if recipe is None and value.host is None else None

    def lease(self, epoch: int) -> Lease | None:
        """One that is not known to be lost."""
        lease = self.kept or ((value := self.value()) and value.lease)
        return lease if lease and lease.epoch in (None, epoch) else None


def origin_of(value: Value) -> Origin:
    origin: Origin = value.origin or Origin(value)
    value.origin = origin
    return origin


class Recipe:
    """A job that has been sent."""

    def __init__(self, body: Body, inputs: Sequence[Value]) -> None:
        self.body, self.inputs = body, [origin_of(value) for value in inputs]
        self.outputs: weakref.WeakValueDictionary[int, Origin] = weakref.WeakValueDictionary()
        self.number = next(_numbers)
        earlier = [origin.recipe for origin in self.inputs if origin.recipe]
        self.jobs: int = 1 + max((each.jobs for each in earlier), default=0)
        self.seconds: float = max((each.seconds for each in earlier), default=0)
        own = {origin for origin in self.inputs if origin.kept}
        self._kept: set[Origin] = own.union(*(each._kept for each in set(earlier)))
        adds = len(self._kept) > max((len(each._kept) for each in earlier), default=0)
        self._additions: int = adds + max((each._additions for each in earlier), default=0)
        is_stream = adds and self._additions >= _STREAM_JOBS
        self._holds_much = is_stream and sum(x.nbytes for x in self._kept - own) > _MAX_BYTES

    @property
    def is_long(self) -> bool:
        return self.jobs >= _MAX_JOBS or self.seconds >= _MAX_SECONDS or self._holds_much


def recipes_for(origins: Iterable[Origin], epoch: int) -> list[Recipe]:
    """Those that must run again for these values, in order."""
    pending, found = list(origins), set[Any]()
    while pending:
        origin = pending.pop()
        if (recipe := origin.recipe) and recipe not in found and not origin.lease(epoch):
            found.add(recipe)
            pending += recipe.inputs
    return sorted(found, key=attrgetter("number"))
