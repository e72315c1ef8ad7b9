"""The rows of number_theory.py that are made of long products: π, a factorial and a root."""

import math
import runpy
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gmpy2

from harness import wall_ms
from number_theory import Result
from teleflop import Client, Job

Y_CRUNCHER_MS = 1050
"""As reported for 10^8 decimals, on 8 cores. It is not run here."""

_PI = runpy.run_path(str(Path(__file__).parents[1] / "examples/pi.py"))["pi"]


def product_floor(bits: float) -> float:
    """Three transforms of 22 bits a point, at 12 instructions a point and level, 33e12 a second."""
    points = bits / 22
    return 3 * 12 * points * math.log2(points) / 33e9


def tree_floor(bits: float) -> float:
    """Only the levels that go through transforms count."""
    return sum(2**n * product_floor(bits / 2**n) for n in range(int(math.log2(bits)) - 15))


def timed(work: Callable[[], Job], runs: int) -> tuple[float, float, Job]:
    """The medians of wall and device time, after a run to warm up, and the last job."""
    jobs: list[Job] = []
    walls = []
    for _ in range(runs + 1):
        if jobs:
            jobs[-1].delete()
        walls.append(wall_ms(lambda: jobs.append(work())))
    device = statistics.median(job.timings["compute_ms"] for job in jobs[1:])
    return statistics.median(walls[1:]), device, jobs[-1]


def against_gmp(job: Job, peer: Callable[[], Any]) -> tuple[float, bool]:
    """The peer's time, and whether it agrees."""
    [ours], theirs = job.outputs.values(), []
    milliseconds = wall_ms(lambda: theirs.append(peer()))
    return milliseconds, bool(ours.numpy().item() == theirs[0])


def pi(client: Client) -> Result:
    def compute_and_save() -> Job:
        p = client.pipeline()
        job = p.submit(_PI(p, 10**8)).wait()
        [digits] = job.outputs.values()
        digits.save(path := folder / f"{job.id}.txt")
        saved.append(path)
        return job

    saved: list[Path] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wall, device, _ = timed(compute_and_save, 5)
        text = saved[-1].read_bytes()
    is_right = (len(text), text[:10], text[-11:]) == (10**8 + 2, b"3141592653", b"0187751592\n")
    # The series' four products at each level and the conversion, by the bits of each tree's top.
    # Then the power, the root and the division come to a dozen products of the digits' length.
    floor = sum(map(tree_floor, (8.3e8, 8.3e8, 6.7e8, 5.1e8, 3.3e8))) + 12 * product_floor(6.6e8)
    work = "10^8 decimals of π, in a file, beside y-cruncher's report for 8 cores"
    return Result(work, wall, device, floor, Y_CRUNCHER_MS, 2000, is_right)


def factorial(client: Client) -> Result:
    def compute() -> Job:
        p = client.pipeline()
        return p.submit(p.bigint_prod(a=p.arange(start=1, stop=10**7 + 1))).wait()

    wall, device, job = timed(compute, 9)
    peer, is_right = against_gmp(job, lambda: gmpy2.fac(10**7))
    floor = tree_floor(math.lgamma(10**7 + 1) / math.log(2))
    return Result("10^7!, left on the server", wall, device, floor, peer, peer / 30, is_right)


def root(client: Client) -> Result:
    a = gmpy2.mpz_urandomb(gmpy2.random_state(1), 2**26).bit_set(2**26 - 1)
    stored = client.upload(a)
    wall, device, job = timed(lambda: client.submit("bigint_isqrt", a=stored).wait(), 21)
    peer, is_right = against_gmp(job, lambda: gmpy2.isqrt(a))
    floor = 5.7 * product_floor(2**26)  # Newton's steps take 4, the root 1 and its square 2 / 3.
    work = "The root of a resident 2^26-bit number"
    return Result(work, wall, device, floor, peer, peer / 30, is_right)


ROWS = {"pi": pi, "factorial": factorial, "isqrt": root}
