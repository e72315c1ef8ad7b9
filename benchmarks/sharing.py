"""Two API keys on one card: what each waits for the other. Every answer is checked.

Times are the client's wall time. The long loop is the heat equation, and the long call an SVD.

Run: python benchmarks/sharing.py [--small]
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np

import teleflop
from harness import Table, stack, wall_ms
from teleflop import Client, Job, RemoteArray
from teleflop.db.api_keys import ApiKeys

SMALL = np.arange(16.0).reshape(4, 4)
SAMPLES, PROCESSES, THREADS, BUSY_SECONDS = 300, 4, 4, 2
FOREVER = 10**9


def small_job(gpu: Client) -> None:
    assert (gpu.gemm(a=SMALL, b=SMALL) == SMALL @ SMALL).all()


def percentile_99(work: Callable[[], object], beside: Job, samples: int = SAMPLES) -> float:
    """The calls come at random moments."""
    times = []
    for pause in np.random.default_rng(1).uniform(0, 0.02, samples):
        time.sleep(pause)
        times.append(wall_ms(work))
    assert beside.refresh().status == "running"
    return float(np.percentile(times, 99))


def count_small_jobs(url: str, key: str, start: float) -> int:
    gpu = Client(url, key)

    def count(_: int) -> int:
        done = 0
        while (now := time.time()) < start + BUSY_SECONDS:
            small_job(gpu)
            done += now >= start
        return done

    with ThreadPoolExecutor(THREADS) as threads:
        return sum(threads.map(count, range(THREADS)))


class Card:
    """`heavy` brings the long jobs, and `light` the short ones."""

    def __init__(self, url: str, keys: list[str], *, small: bool) -> None:
        self.url, self.keys = url, keys
        self.heavy, self.light = (Client(url, key) for key in keys)
        self.side, self.passes, self.order = (256, 10**4, 4000) if small else (4096, 50_000, 10_000)
        self.table = Table("Work", "Teleflop", "Target")

    def at_most(self, title: str, ms: float, target: float) -> None:
        self.table.row(f"{title}, ms", ms, target, holds=ms <= target)

    def loop(self, gpu: Client, passes: int, kept: RemoteArray | None = None) -> Job:
        """A plane is a steady state, and so checks itself. It runs where `kept` is."""
        p = gpu.pipeline()
        ramp = p.arange(stop=self.side, dtype="float32")
        with p.repeat(passes, u=ramp[:, None] + ramp) as loop:
            u = loop.u
            inner = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            rows = np.concatenate([u[1:-1, :1], inner, u[1:-1, -1:]], axis=1)
            loop.u = np.concatenate([u[:1], rows, u[-1:]])
        return under_way(p.submit(loop.u[5, 7] * (1 if kept is None else p.array(kept)[0] / 2)))

    def end_of(self, loop: Job) -> float:
        (output,) = loop.wait().outputs.values()
        ended = time.perf_counter()
        assert output.numpy() == 12
        return ended

    def call(self) -> Job:
        """It gives the sum of the squared singular values, over that of the squared elements."""
        p = self.heavy.pipeline()
        a = p.random(shape=[self.order] * 2, dtype="float32", seed=1).result
        return under_way(p.submit((p.svd(a=a).s ** 2).sum() / (a * a).sum()))

    def warm_up(self) -> None:
        """Until both processes have run a small job."""
        small_job(self.light)
        loop = self.loop(self.heavy, FOREVER)
        while self.light.submit("gemm", a=SMALL, b=SMALL).wait().worker == loop.worker:
            time.sleep(0.05)
        loop.cancel()
        self.settle()

    def settle(self) -> None:
        while any(each["state"] != "idle" for each in self.light.workers()):
            time.sleep(0.05)

    def beside_a_loop(self) -> None:
        loop = self.loop(self.heavy, FOREVER)
        ms = percentile_99(partial(small_job, self.light), loop)
        self.at_most("A small job beside another key's long loop, 99th percentile", ms, 30)
        loop.cancel()
        self.at_most("The next job after its cancel", wall_ms(partial(small_job, self.light)), 200)

    def in_the_loops_process(self) -> None:
        self.settle()
        teleflop.compute(x := self.heavy.asarray(np.ones(10**5)) + 1)
        keeper = next(self.heavy.jobs()).worker
        loop = self.loop(self.heavy, FOREVER, next(self.heavy.arrays()))

        def add_up() -> None:
            assert float(x.sum()) == 2 * 10**5

        assert loop.worker == keeper
        add_up()
        ms = percentile_99(add_up, loop, SAMPLES // 2)
        self.at_most("The same, on an array that only the loop's process has", ms, 30)
        loop.cancel()

    def beside_a_call(self) -> None:
        self.settle()
        call = self.call()
        time.sleep(2)  # It loads its library first.
        ms = percentile_99(partial(small_job, self.light), call)
        (ratio,) = call.wait().outputs.values()
        assert abs(ratio.numpy() - 1) < 1e-3
        self.at_most(f"The same beside an SVD of {call.timings['compute_ms'] / 1000:.0f} s", ms, 30)

    def loss(self) -> None:
        def seconds(*, is_disturbed: bool) -> float:
            self.settle()
            start, loop = time.perf_counter(), self.loop(self.heavy, self.passes)
            with ThreadPoolExecutor(1) as pool:
                ended = pool.submit(self.end_of, loop)
                while is_disturbed and not ended.done():
                    time.sleep(max(0, 0.1 - wall_ms(partial(small_job, self.light)) / 1000))
                return ended.result() - start

        alone, disturbed = (seconds(is_disturbed=each) for each in (False, True))
        lost = 100 * (disturbed / alone - 1)
        self.table.row(
            "What the loop loses to 10 small jobs a second, %", lost, 10, holds=lost < 10
        )

    def shares(self) -> None:
        self.settle()
        loops = [self.loop(gpu, FOREVER // 1000) for gpu in (self.heavy, self.light)]
        time.sleep(0.5)
        before = [loop.refresh().progress for loop in loops]
        time.sleep(3)
        done = [loop.refresh().progress - start for loop, start in zip(loops, before, strict=True)]
        share = 100 * done[0] / sum(done)
        title = "One key's share of the passes of two long loops, %"
        self.table.row(title, share, "40 to 60", holds=40 <= share <= 60)
        for loop in loops:
            loop.cancel()

    def throughput(self) -> None:
        with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as pool:
            count = partial(count_small_jobs, self.url, self.keys[1])
            for _ in range(2):  # The first starts the processes.
                rate = sum(pool.map(count, [time.time() + 0.5] * PROCESSES)) / BUSY_SECONDS
        title = f"Small jobs a second, {PROCESSES * THREADS} callers"
        self.table.row(title, rate, 4000, holds=rate >= 4000)

    def after_a_kill(self) -> None:
        self.call().cancel()
        ms = wall_ms(partial(small_job, self.light))
        self.at_most("The next job after the cancel of an SVD", ms, 200)
        time.sleep(2)  # The kill has come by then.
        self.warm_up()
        (worker,) = self.light.workers()
        os.kill(worker["pid"], signal.SIGKILL)
        ms = wall_ms(partial(small_job, self.light))
        self.at_most("The next job after a worker's death", ms, 200)


def under_way(job: Job) -> Job:
    while job.refresh().status == "queued":
        time.sleep(0.005)
    return job


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="small sizes, which need no GPU")
    small = parser.parse_args().small
    with stack(device="auto" if small else "cuda") as running:
        keys = [ApiKeys(running.redis_url).create(name, {}) for name in ("heavy", "light")]
        card = Card(running.url, keys, small=small)
        card.warm_up()
        card.end_of(card.loop(card.heavy, 100))
        card.throughput()
        card.beside_a_loop()
        card.in_the_loops_process()
        card.loss()
        card.shares()
        card.beside_a_call()
        card.after_a_kill()
    return card.table.all_held


if __name__ == "__main__":
    sys.exit(not main())
