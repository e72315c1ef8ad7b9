"""Squarings modulo a Mersenne number, in a pipeline's loop."""

from functools import partial

import gmpy2
from gmpy2 import mpz

from harness import wall_ms
from number_theory import Result
from teleflop import Client, Job, RemoteArray
from teleflop_worker.backends.cuda.bigint.irrational_base import irrational_base
from teleflop_worker.backends.cuda.bigint.limbs import passes

# An H100's, in a millisecond. A transform takes about 12 instructions for each point and level.
INSTRUCTIONS, BYTES, CACHE_BYTES = 33e9, 3e9, 50e6


def floor_ms(n: int) -> float:
    """Of one squaring: two transforms, or else each pass's reading and writing of the points."""
    base = irrational_base(n, -1)
    assert base
    points, visits = 2**base.bits, 3 + 2 * len(passes(base.bits)[1])
    moved = 2 * visits * 8 * points if 8 * points > CACHE_BYTES else 0
    return max(2 * 12 * base.bits * points / INSTRUCTIONS, moved / BYTES)


def squarings(
    client: Client, start: RemoteArray, modulus: RemoteArray, times: int, less: int = 0
) -> tuple[float, Job]:
    """Wall time from writing the pipeline until its job has ended, and the job."""
    jobs = []

    def run() -> None:
        p = client.pipeline()
        with p.repeat(times, s=start) as loop:
            square = p.bigint_mulmod(a=loop.s, b=loop.s, modulus=modulus)
            loop.s = square - less if less else square
        jobs.append(p.submit(loop.s).wait())

    return wall_ms(run), jobs[0]


def result_of(job: Job) -> mpz:
    [array] = job.outputs.values()
    return mpz(array.numpy())


def on_gmp(s: mpz, n: int, times: int, less: int = 0) -> tuple[float, mpz]:
    """The time of one pass, reduced by shifts, and the last residue."""
    modulus = (mpz(1) << n) - 1

    def run() -> None:
        nonlocal s
        for _ in range(times):
            high, low = gmpy2.f_divmod_2exp(s * s, n)
            s = high + low
            s = (s - modulus if s >= modulus else s) - less

    return wall_ms(run) / times, s


def squaring(n: int, times: int, limit: float, client: Client) -> Result:
    """GMP checks a short run. The long one must agree with a run from twice its start."""
    x, m = gmpy2.mpz_urandomb(gmpy2.random_state(1), n - 1), (mpz(1) << n) - 1
    start, doubled, modulus = map(client.upload, (x, 2 * x, m))
    peer, expected = on_gmp(x, n, 3)
    is_right = result_of(squarings(client, start, modulus, 3)[1]) == expected
    _, other = squarings(client, doubled, modulus, times)
    wall, job = squarings(client, start, modulus, times)
    high, low = gmpy2.f_divmod_2exp(result_of(job) << pow(2, times, n), n)
    is_right &= result_of(other) == high + low != 0
    work = f"A squaring modulo 2^{n} - 1, in a loop of {times:,}"
    device = job.timings["compute_ms"] / times
    return Result(work, wall / times, device, floor_ms(n), peer, limit, is_right)


def lucas_lehmer(n: int, limit: float, client: Client) -> Result:
    """Of a known prime. GMP's time is scaled up from a sample of passes, which it checks too."""
    start, modulus = client.upload(mpz(4)), client.upload((mpz(1) << n) - 1)
    _, full = on_gmp(mpz(4), n, n.bit_length(), less=2)
    peer, expected = on_gmp(full, n, 200, less=2)
    _, sample = squarings(client, start, modulus, n.bit_length() + 200, less=2)
    wall, job = squarings(client, start, modulus, n - 2, less=2)
    is_right = result_of(sample) == expected and result_of(job) == 0
    work = f"2^{n} - 1 found prime, in {n - 2:,} passes (GMP on a sample of 200)"
    device = job.timings["compute_ms"]
    return Result(work, wall, device, (n - 2) * floor_ms(n), (n - 2) * peer, limit, is_right)


ROWS = {
    "squaring": partial(squaring, 136_279_841, 3000, 0.55),
    "lucas_lehmer": partial(lucas_lehmer, 756_839, 30_000),
}
