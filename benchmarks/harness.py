"""What the benchmarks share: a real service, timers and a table."""

import contextlib
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from teleflop import Client, Job
from teleflop.cli.stack import Stack, running
from teleflop.jobs import Device
from teleflop.settings import Settings


@contextlib.contextmanager
def stack(**settings: Any) -> Iterator[Stack]:
    """The real gateway, Redis server and GPU worker, as `teleflop serve` starts them."""
    with tempfile.TemporaryDirectory() as folder:
        chosen = Settings(
            port=0, data_dir=Path(folder), workers=1, **{"device": Device.CUDA} | settings
        )
        with running(chosen, threading.Event()) as started:
            print(f"Device: {started.workers[0]['device_name']}\n", flush=True)
            yield started


@contextlib.contextmanager
def service(**settings: Any) -> Iterator[Client]:
    with stack(**settings) as started, Client(started.url) as client:
        yield client


def wall_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def device_ms(work: Callable[[], object]) -> float:
    """The time between two synchronisations of the GPU, which is how `compute_ms` is taken."""
    import cupy

    synchronize = cupy.cuda.get_current_stream().synchronize
    synchronize()
    return wall_ms(lambda: (work(), synchronize()))


def median_ms(work: Callable[[], object], runs: int, timer: Any = wall_ms) -> float:
    """After one run to warm up."""
    return statistics.median([timer(work) for _ in range(runs + 1)][1:])


def beside(
    submit: Callable[[], Job], peer_ms: Callable[[], float], runs: int = 7
) -> tuple[float, float, Job]:
    """The medians of a job's `compute_ms` and of a peer's time, and the last job.

    They take turns, after one run each to warm up, so that both meet the same clocks and heat, and
    both start from a GPU and a core that were doing something else.
    """
    ours, theirs, job = [], [], None
    for _ in range(runs + 1):
        if job:
            job.delete()
        job = submit().wait()
        ours.append(job.timings["compute_ms"])
        theirs.append(peer_ms())
    assert job
    return statistics.median(ours[1:]), statistics.median(theirs[1:]), job


class Table:
    """Prints Markdown rows as they come, and remembers whether every target held."""

    def __init__(self, *columns: str) -> None:
        self.all_held = True
        print(f"| {' | '.join(columns)} | Holds |\n|{'---|' * (len(columns) + 1)}", flush=True)

    def row(self, *cells: str | float, holds: bool) -> None:
        self.all_held &= bool(holds)
        texts = [cell if isinstance(cell, str) else _figure(cell) for cell in cells]
        print(f"| {' | '.join(texts)} | {'yes' if holds else 'NO'} |", flush=True)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
