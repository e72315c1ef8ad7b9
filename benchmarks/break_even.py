"""From what size each family beats the local library. The two answers are compared at each size.

Both columns are measured: on loopback, and across relay.py's link of 1 Gbit/s and 20 ms. A size is
not sent across the link if its bytes alone, at the full rate, would take longer than the local
library does, since it cannot win.

Run: python benchmarks/break_even.py
"""

import operator
import statistics
from functools import partial
from math import inf

import gmpy2
import numpy as np

from harness import stack, wall_ms
from relay import bytes_ms, relay
from teleflop import Client

RNG = np.random.default_rng(2)
SIDES = [2**k for k in range(7, 14)]

# Each of these gives the local call, the remote call of a client, and the bytes that cross.


def gemm(gpu, n):
    a, b = RNG.random((2, n, n), np.float32)
    return lambda: a @ b, lambda via: via.gemm(a=a, b=b), 3 * a.nbytes


def resident_gemv(gpu, n):
    a = RNG.random((n, n))
    stored = gpu.upload(a)
    return lambda: a @ a[0], lambda via: via.gemv(a=stored, x=a[0]), 16 * n


def solve(gpu, n):
    a, b = RNG.random((n, n)), RNG.random(n)
    return lambda: np.linalg.solve(a, b), lambda via: via.solve(a=a, b=b).result, a.nbytes


def rfft(gpu, n):
    x = RNG.random((n, n), np.float32)
    return lambda: np.fft.rfft2(x), lambda via: via.rfft(x=x, axes=[0, 1]), 2 * x.nbytes


def normals(gpu, n):
    fields = {"shape": n, "distribution": "normal"}
    return lambda: RNG.standard_normal(n), lambda via: via.random(**fields).result, 8 * n


def product(gpu, bits):
    a, b = (gmpy2.mpz.from_bytes(RNG.bytes(bits // 8)) for _ in "ab")
    return lambda: a * b, lambda via: via.bigint_mul(a=a, b=b), bits // 2


def are_close(ours, theirs) -> bool:
    return np.linalg.norm(ours - theirs) <= 1e-5 * np.linalg.norm(theirs)


def are_alike(ours, theirs) -> bool:
    """Two samples of normals, within five standard errors in their first two moments."""
    gaps = [abs(np.mean(ours**k) - np.mean(theirs**k)) / (2 * k / len(ours)) ** 0.5 for k in (1, 2)]
    return ours.shape == theirs.shape and max(gaps) < 5


def timed(work, runs: int):
    """The answer of a run to warm up, and the median of the others."""
    return work(), statistics.median(wall_ms(work) for _ in range(runs))


FAMILIES = {
    "gemm, n by n float32": (gemm, SIDES, are_close),
    "gemv, resident n by n float64": (resident_gemv, SIDES, are_close),
    "solve, n by n float64": (solve, SIDES[:-1], are_close),
    "rfft, n by n float32": (rfft, SIDES[:-1], are_close),
    "random, n float64 normals": (normals, [4**k for k in range(7, 13)], are_alike),
    "bigint_mul, n bits": (product, [4**k for k in range(8, 14)], operator.eq),
}


def break_even(near: Client, far: Client) -> None:
    """`far` is across the slow link."""
    columns = "Loopback | 1 Gbit/s, 20 ms | Largest n | Local, ms | Loopback, ms | 1 Gbit/s, ms"
    print(f"| Work | {columns} |\n|{'---|' * 7}")
    for title, (family, sizes, agree) in FAMILIES.items():
        wins_from = dict.fromkeys((near, far))
        for n in sizes:
            local, remote, nbytes = family(near, n)
            runs = 1 if n == sizes[-1] else 3
            theirs, here = timed(local, runs)
            there = dict.fromkeys(wins_from, inf)
            for via in (near, far) if bytes_ms(nbytes) <= here else (near,):
                ours, there[via] = timed(partial(remote, via), runs)
                assert agree(ours, theirs), (title, n)
            wins_from = {via: (wins_from[via] or n) if there[via] < here else None for via in there}
        cells = [f"{size:,}" if size else "not yet" for size in (*wins_from.values(), n)]
        cells += [f"{ms:,.1f}" if ms < inf else "not sent" for ms in (here, *there.values())]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    with (
        stack() as started,
        relay(started.url) as (url,),
        Client(started.url) as near,
        Client(url) as far,
    ):
        break_even(near, far)


if __name__ == "__main__":
    main()
