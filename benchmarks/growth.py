"""Memory and time as the work grows tenfold, and a gateway's memory under 8 GiB. Needs no GPU.

Run: python benchmarks/growth.py [files]
"""

import contextlib
import multiprocessing
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import scipy.io
import scipy.sparse

from harness import Table, service, wall_ms
from teleflop import Client
from teleflop.formats.options import ReadOptions
from teleflop.formats.reading import read
from teleflop.settings import Limits

WRITERS = {
    "Matrix Market": scipy.io.mmwrite,
    "Matrix Market, symmetric": lambda file, a: scipy.io.mmwrite(file, a, symmetry="symmetric"),
    ".mat": lambda file, a: scipy.io.savemat(file, {"a": a}),
    ".npz": partial(scipy.sparse.save_npz, compressed=False),
}


def process(word: str) -> psutil.Process:
    return next(p for p in psutil.Process().children(True) if word in " ".join(p.cmdline()))


@contextlib.contextmanager
def watched(*processes: psutil.Process):
    """Gives a list whose one item becomes the peak of these processes' resident megabytes."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], sum(p.memory_info().rss for p in processes) / 1e6)

    (watcher := threading.Thread(target=watch)).start()
    yield peak
    done.set()
    watcher.join()


def array(gpu: Client, mebibytes: int) -> None:
    gpu.copy(x=np.ones(mebibytes * 2**17))


def steps(gpu: Client, count: int) -> None:
    p = gpu.pipeline()
    x = p.array(np.ones(4))
    for _ in range(count):
        x = p.copy(x=x)
    p.run(x)


def backlog(gpu: Client, count: int) -> None:
    """All of them are queued behind a job that is then cancelled."""
    p = gpu.pipeline()
    with p.repeat(10**9, x=0.0) as loop:
        loop.x += 1
    blocker = p.submit(loop.x)
    jobs = [gpu.submit("copy", x=[1], ttl=1, priority="low") for _ in range(count)]
    blocker.cancel()
    jobs[-1].wait()


def reading(warm_up: Path, path: Path) -> tuple[float, float]:
    """In a new process: the processor's seconds, and the rise of memory over the matrix's own."""

    def status(name: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split(name)[1].split()[0])

    for each in (warm_up, path):
        before, start = status("VmRSS:"), time.process_time()
        with each.open("rb") as file:
            matrix = read(file, ReadOptions(sparse=True), Limits()).array
    return time.process_time() - start, (status("VmHWM:") - before) / matrix.nbytes


def sparse_files() -> bool:
    """Ten entries in a row, at random places, with all their digits. Medians of three."""
    table = Table("Sparse file", "Seconds, 10^6 entries", "10^7", "Peak memory / matrix", "10^7")
    rng, spawn = np.random.default_rng(1), multiprocessing.get_context("spawn")
    sides = (10, 10**5, 10**6)
    halves = [scipy.sparse.random_array((n, n), density=5 / n, rng=rng) for n in sides]
    matrices = [half + half.T for half in halves]
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes,
    ):
        paths = [Path(folder, str(side)) for side in sides]
        for title, write in WRITERS.items():
            for path, matrix in zip(paths, matrices, strict=True):
                with path.open("wb") as file:
                    write(file, matrix)
            runs = np.reshape(
                [*processes.map(partial(reading, paths[0]), paths[1:] * 3)], (3, 2, 2)
            )
            seconds, peaks = np.median(runs, axis=0).T
            table.row(title, *seconds, *peaks, holds=seconds[1] <= 12 * seconds[0] and peaks[1] < 5)
    return table.all_held


def jobs() -> bool:
    with service(device="auto", gateways=1, resident_bytes=0, spare=False) as gpu:
        table = Table("Work", "Seconds", "Tenfold", "Peak MB of the service", "Tenfold")
        for title, work, size in [
            ("An array of 100 MiB, up and down", array, 100),
            ("A pipeline of 1,000 steps", steps, 1000),
            ("A backlog of 1,000 jobs", backlog, 1000),
        ]:
            seconds, megabytes = [], []
            for each in (size // 10, size, 10 * size):  # The first warms up.
                stable = [process(word) for word in ("teleflop.gateway", "redis.sock")]
                worker = [process("-m teleflop_worker")] * (work is not backlog)
                with watched(*stable, *worker) as peak:
                    seconds.append(wall_ms(lambda: work(gpu, each)) / 1000)  # noqa: B023
                megabytes += peak
            holds = seconds[2] < 15 * seconds[1] and megabytes[2] < 10 * megabytes[1]
            table.row(title, *seconds[1:], *megabytes[1:], holds=holds)
        with watched(process("teleflop.gateway")) as peak:
            gpu.upload(np.zeros(2**29), ttl=600).numpy()
        table.row(
            "4 GiB up and 4 GiB down: the gateway alone", "", "", *peak, "", holds=peak[0] < 300
        )
    return table.all_held


def main() -> int:
    parts = [sparse_files] if sys.argv[1:] == ["files"] else [sparse_files, jobs]
    held = [part() for part in parts]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
