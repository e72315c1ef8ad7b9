"""A worker's side of a call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from teleflop.storage.records import PARTS, Part


@dataclass(frozen=True)
class ClaimedCall:
    """What a claim has more if the job is a call."""

    carried: bytes | None
    """In JSON, where each input lies in the bytes that came with the call."""
    shares: str | None
    """The address of the shared memory in which its caller waits, if it is not durable."""
    buffer: str | None
    """The buffer there that has those bytes. Without one, they follow the job's constants."""
    _ask: Callable[[str], Any]

    def stored_parts(self) -> list[Part]:
        """The job's constants and those bytes, if it has become durable since it was claimed."""
        return PARTS.validate_json(self._ask("constant_parts") or b"[]")

    def hand_over(self) -> bool:
        """Whether the caller still waits, and now will until the outputs are in shared memory."""
        return bool(self._ask("hand_over"))
