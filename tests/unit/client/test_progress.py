"""Progress in a notebook, with a stand-in for the little that it uses of IPython."""

import sys
from types import SimpleNamespace

from support import until
from teleflop.client import _progress


def test_a_notebook_shows_long_work_in_one_output_and_then_clears_it(monkeypatch):
    drawn = []

    def update(thing, raw=False):
        drawn.append((thing if raw else thing._repr_mimebundle_([], []))["text/plain"])

    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(
            DisplayHandle=lambda: SimpleNamespace(display=update, update=update)
        ),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    with _progress.progress("quick", 4):
        pass
    assert drawn == []
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    with _progress.progress("solve", 4, in_bytes=False) as report:
        report(3, "3 of 4 done")
        until(lambda: drawn and "3 of 4 done" in drawn[-1] and "75%" in drawn[-1])
    assert drawn[-1] == ""
