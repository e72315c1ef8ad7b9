"""What a random step has drawn so far in a job, so that a loop which draws it again is noticed."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

# A loop that comes round to old values comes round to its first ones, so those are the ones kept.
_MAX_SEEDS = 4096
_MAX_BLOCKS = 16


class Block(NamedTuple):
    """The same positions on each of some subsequences."""

    first_row: int
    end_row: int
    start: int
    end: int

    def overlaps(self, other: "Block") -> bool:
        shares_rows = max(self.first_row, other.first_row) < min(self.end_row, other.end_row)
        return shares_rows and max(self.start, other.start) < min(self.end, other.end)

    def leads_to(self, other: "Block") -> bool:
        """Whether `other` goes on where this ends, so that the two make one block."""
        if self[:2] == other[:2]:
            return self.end == other.start
        return self[2:] == other[2:] and self.end_row == other.first_row


SavedDraws = tuple[int, list[tuple[int | None, list[Block]]], tuple[int | None, Block]]


@dataclass
class DrawHistory:
    count: int = 0
    """How often the step has run."""
    _blocks: dict[int | None, list[Block]] = field(default_factory=dict)
    _last: tuple[int | None, Block] = (None, Block(0, 0, 0, 0))

    def saved(self) -> SavedDraws:
        return self.count, list(self._blocks.items()), self._last

    @classmethod
    def of(cls, saved: SavedDraws) -> Self:
        count, blocks, last = saved
        return cls(count, dict(blocks), last)

    def skip(self, draws: int) -> None:
        """Record that so many more have gone on from the last one."""
        (seed, last), count = self._last, self.count
        self.add(
            seed, last._replace(start=last.end, end=last.end + draws * (last.end - last.start))
        )
        self.count = count + draws

    def add(self, seed: int | None, block: Block) -> bool:
        """Record a draw, and say whether it shares values with an earlier one."""
        self.count += 1
        self._last = seed, block
        if (earlier := self._blocks.get(seed)) is None:
            if len(self._blocks) == _MAX_SEEDS:
                self._blocks.popitem()
            self._blocks[seed] = [block]
            return False
        is_repeated = any(map(block.overlaps, earlier))
        if earlier[-1].leads_to(block):
            earlier[-1] = Block(earlier[-1].first_row, block.end_row, earlier[-1].start, block.end)
        else:
            earlier[_MAX_BLOCKS - 1 :] = [block]
        return is_repeated
