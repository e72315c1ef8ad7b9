"""From what size each family beats the local library. remote.py prints this table.

Loopback is measured. For a network, the time of the bytes at its full rate is added to that.
"""

import gmpy2
import numpy as np

from harness import median_ms
from teleflop import Client

RNG = np.random.default_rng(2)
NETWORKS = {"Loopback": float("inf"), "10 Gbit/s": 10e9, "1 Gbit/s": 1e9}
SIDES = [2**k for k in range(7, 14)]

# Each of these gives the local call, the remote call and the bytes that cross.


def gemm(gpu, n):
    a, b = RNG.random((2, n, n), np.float32)
    return lambda: a @ b, lambda: gpu.gemm(a=a, b=b), 3 * a.nbytes


def resident_gemv(gpu, n):
    a = RNG.random((n, n))
    stored = gpu.upload(a)
    return lambda: a @ a[0], lambda: gpu.gemv(a=stored, x=a[0]), 16 * n


def solve(gpu, n):
    a, b = RNG.random((n, n)), RNG.random(n)
    return lambda: np.linalg.solve(a, b), lambda: gpu.solve(a=a, b=b), a.nbytes


def rfft(gpu, n):
    x = RNG.random((n, n), np.float32)
    return lambda: np.fft.rfft2(x), lambda: gpu.rfft(x=x, axes=[0, 1]), 2 * x.nbytes


def normals(gpu, n):
    return lambda: RNG.standard_normal(n), lambda: gpu.random(shape=n, distribution="normal"), 8 * n


def product(gpu, bits):
    a, b = (gmpy2.mpz.from_bytes(RNG.bytes(bits // 8)) for _ in "ab")
    return lambda: a * b, lambda: gpu.bigint_mul(a=a, b=b), bits // 2


FAMILIES = {
    "gemm, n by n float32": (gemm, SIDES),
    "gemv, resident n by n float64": (resident_gemv, SIDES),
    "solve, n by n float64": (solve, SIDES[:-1]),
    "rfft, n by n float32": (rfft, SIDES[:-1]),
    "random, n float64 normals": (normals, [4**k for k in range(7, 13)]),
    "bigint_mul, n bits": (product, [4**k for k in range(8, 14)]),
}


def break_even(gpu: Client) -> None:
    print(
        f"| Work | {' | '.join(NETWORKS)} | Largest n | Local, ms | Loopback, ms |\n|{'---|' * 7}"
    )
    for title, (family, sizes) in FAMILIES.items():
        wins_from = dict.fromkeys(NETWORKS)
        for n in sizes:
            local, remote, nbytes = family(gpu, n)
            here, there = (median_ms(work, 1 if n == sizes[-1] else 3) for work in (local, remote))
            for name, rate in NETWORKS.items():
                wins_from[name] = (
                    (wins_from[name] or n) if there + 8e3 * nbytes / rate < here else None
                )
        cells = [f"{n:,}" if n else "not yet" for n in wins_from.values()]
        print(f"| {title} | {' | '.join(cells)} | {n:,} | {here:.3g} | {there:.3g} |", flush=True)
