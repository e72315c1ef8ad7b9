"""Number theory through HTTP on a GPU, beside gmpy2 on one core. Every answer is checked.

Run: python benchmarks/number_theory.py [ROW ...]

Each module `number_theory_*.py` beside this file has `ROWS`: by name, a function that takes the
client and gives a Result. Without names, all of them run.
"""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Table, service
from teleflop import Client


@dataclass(frozen=True)
class Result:
    """Times are in milliseconds."""

    work: str
    wall: float
    """At the client."""
    device: float
    floor: float
    """Calculated for an H100, from the operations or the bytes that the method needs."""
    peer: float
    limit: float
    """The longest wall time that holds."""
    is_right: bool


def rows() -> dict[str, Callable[[Client], Result]]:
    paths = sorted(Path(__file__).parent.glob("number_theory_*.py"))
    modules = [importlib.import_module(path.stem) for path in paths]
    return {name: row for module in modules for name, row in module.ROWS.items()}


def main(names: list[str]) -> bool:
    known = rows()
    if unknown := set(names) - known.keys():
        sys.exit(f"There is no row {min(unknown)}. The rows are: {', '.join(known)}.")
    with service() as client:
        columns = "Wall, ms", "Device, ms", "Floor, ms", "One core, ms", "Ratio", "At most, ms"
        table = Table("Work", *columns)
        for name in names or known:
            x = known[name](client)
            ratio = x.peer / x.wall if x.is_right else "NOT equal"
            holds = x.is_right and x.wall <= x.limit
            table.row(x.work, x.wall, x.device, x.floor, x.peer, ratio, x.limit, holds=holds)
    return table.all_held


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
