"""Batches as groups of numbers of like length, each of which is a rectangle."""

from collections.abc import Callable
from typing import Any


def groups_of(batch: Any) -> list[Any]:
    """Its numbers as one or more DeviceBigInts, in no particular order."""
    return [batch]


def elementwise(method: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a method of the engine that may be called once for each group of a batch.

    It returns big integers, a dense vector or a tuple of those, with an entry for each number.
    """
    return method
