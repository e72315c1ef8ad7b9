"""What a reader makes of a file."""

from typing import NamedTuple

from teleflop.arrays import HostArray


class Parsed(NamedTuple):
    array: HostArray
    skipped: list[str]
    """What the file had besides, and how its values are to be understood."""
    columns: tuple[str, ...] = ()
    sample_rate: int | None = None
