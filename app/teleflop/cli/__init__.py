"""The `teleflop` command. Only the command that is asked for is imported, to start quickly."""

import gc
import sys
from collections.abc import Sequence


def main(args: Sequence[str] | None = None) -> None:
    if args is None:
        gc.disable()  # until the imports are done: they make many objects, and no garbage
    try:
        from teleflop.cli.program import run  # In here, because Ctrl-C can come during imports.

        sys.exit(run(sys.argv[1:] if args is None else list(args)))
    except KeyboardInterrupt:
        sys.exit(130)
