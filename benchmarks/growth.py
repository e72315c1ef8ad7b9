"""Memory and time as the work grows tenfold, and a gateway's memory under 8 GiB. Needs no GPU.

Run: python benchmarks/growth.py
"""

import contextlib
import sys
import threading

import numpy as np
import psutil

from harness import Table, service, wall_ms
from teleflop import Client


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


def main() -> int:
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
    return 0 if table.all_held else 1


if __name__ == "__main__":
    sys.exit(main())
