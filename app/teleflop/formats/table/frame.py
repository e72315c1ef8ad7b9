"""Where in a text the numbers are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from teleflop.formats.table.cells import bare

JUDGED_COLUMNS = 200
"""Enough of a wide row to tell what it is."""


@dataclass
class Frame:
    """The numbers are in `columns`, from 0, of rows of `width` cells from line `start` on."""

    start: int
    width: int
    columns: Sequence[int]
    margin: int = 0
    """The empty columns at the left."""
    skipped: list[str] = field(default_factory=list)


def filled(cells: list[str]) -> int:
    """The length without trailing separators."""
    return len(cells) - sum(1 for _ in takewhile(lambda cell: not cell.strip(), reversed(cells)))


def picked_from(cells: list[str], frame: Frame) -> list[str]:
    return [cells[index] for index in frame.columns[:JUDGED_COLUMNS] if index < len(cells)]


def counts_up(cells: list[str], start: int) -> bool:
    return all(bare(cell) == str(number) for number, cell in enumerate(cells, start))
