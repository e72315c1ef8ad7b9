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
    top: int = 0
    """The first line below any title or header. Empty rows may lie between it and `start`."""
    is_under_title: bool = False
    """Then those are only spacing."""
    skipped: list[str] = field(default_factory=list)


def filled(cells: list[str]) -> int:
    """The length without trailing separators."""
    return len(cells) - sum(1 for _ in takewhile(lambda cell: not cell.strip(), reversed(cells)))


def picked_from(cells: list[str], frame: Frame) -> list[str]:
    return [cells[index] for index in frame.columns[:JUDGED_COLUMNS] if index < len(cells)]


def spans(columns: Sequence[int], width: int | None = None) -> str:
    """As the option `columns` takes them: 1-3,5, or with the table's `width` 2-."""
    runs: list[list[int]] = []
    for column in columns:
        if runs and runs[-1][1] == column:
            runs[-1][1] = column + 1
        else:
            runs.append([column + 1, column + 1])
    items = [f"{a}-" if b == width else str(a) if a == b else f"{a}-{b}" for a, b in runs]
    return ",".join(items[:20]) + "..." * (len(items) > 20)


def counts_up(cells: list[str], start: int) -> bool:
    return all(bare(cell) == str(number) for number, cell in enumerate(cells, start))
