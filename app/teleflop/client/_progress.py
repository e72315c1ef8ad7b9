"""A progress bar at a terminal or in a notebook, which appears only once the work proves long."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0

_REDRAW_SECONDS = 0.25


@contextlib.contextmanager
def progress(
    title: str, total: float | None, *, in_bytes: bool = True
) -> Iterator[Callable[..., None]]:
    """Gives a function that takes how much is `done`, and perhaps a new `title`."""
    ipython = sys.modules.get("IPython")
    in_notebook = hasattr(ipython and ipython.get_ipython(), "kernel")
    if not (in_notebook or (sys.stderr and sys.stderr.isatty())):
        yield lambda *_: None
        return
    from rich import console, progress  # It is slow to import.

    amounts = (
        (progress.DownloadColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn())
        if in_bytes
        else (progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    )
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *amounts,
        console=console.Console(stderr=True, force_jupyter=False),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task(title, total=total)
    with _in_cell(bar) if in_notebook else _at_terminal(bar):
        yield lambda done, title=None: bar.update(task, completed=done, description=title)


@contextlib.contextmanager
def _at_terminal(bar: "Progress") -> Iterator[None]:
    (timer := threading.Timer(QUIET_SECONDS, bar.start)).start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        bar.stop()


@contextlib.contextmanager
def _in_cell(bar: "Progress") -> Iterator[None]:
    """One output that is replaced. Rich's own live display would need ipywidgets."""
    output, ended = sys.modules["IPython"].display.DisplayHandle(), threading.Event()

    def draw() -> None:
        if ended.wait(QUIET_SECONDS):
            return
        output.display(bar)
        while not ended.wait(_REDRAW_SECONDS):
            output.update(bar)
        output.update({"text/plain": ""}, raw=True)

    (thread := threading.Thread(None, draw, "teleflop-progress", daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
