"""One large job of each family through HTTP on a GPU: is it right, and how fast beside its peer?

Run: python benchmarks/families.py
"""

import sys

import cupy
import gmpy2
import numpy as np
import scipy.fft

from harness import Table, beside, device_ms, service, wall_ms
from teleflop import Client


def gemm(client: Client, table: Table) -> None:
    a, b = np.random.default_rng(1).standard_normal((2, 8192, 8192), np.float32)
    stored = {"a": client.upload(a), "b": client.upload(b)}
    left, right, out = cupy.asarray(a), cupy.asarray(b), cupy.empty_like(cupy.asarray(a))
    ours, bare, job = beside(
        lambda: client.submit("gemm", **stored),
        lambda: device_ms(lambda: cupy.matmul(left, right, out=out)),
    )
    exact = left.astype(float) @ right.astype(float)
    result = cupy.asarray(job.outputs["result"].numpy())
    error = float(cupy.linalg.norm(result - exact) / cupy.linalg.norm(exact))
    table.row(
        *("gemm, 8192² float32", ours, "cuBLAS", bare),
        f"{ours / bare:.3f}x its time (at most 1.1x); relative error {error:.1e}",
        holds=ours <= 1.1 * bare and error < 1e-5,
    )


def fft(client: Client, table: Table) -> None:
    x = np.random.default_rng(2).standard_normal((2048, 2048), np.float32)
    stored, on_device = client.upload(x), cupy.asarray(x)
    ours, peer, job = beside(
        lambda: client.submit("rfft", x=stored, axes=[0, 1]),
        lambda: device_ms(lambda: cupy.fft.rfft2(on_device)),
    )
    exact = scipy.fft.rfft2(x.astype(float))
    error = np.linalg.norm(job.outputs["result"].numpy() - exact) / np.linalg.norm(exact)
    table.row(
        *("rfft, 2048² float32", ours, "CuPy", peer),
        f"relative L2 error {error:.1e} (under 1e-6)",
        holds=error < 1e-6,
    )


def normals(client: Client, table: Table) -> None:
    count = 2**28
    fields = {"shape": [count], "distribution": "normal", "dtype": "float32", "seed": 3}
    generator = cupy.random.RandomState(3, cupy.cuda.curand.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    ours, peer, job = beside(
        lambda: client.submit("random", **fields),
        lambda: device_ms(lambda: generator.standard_normal(count, np.float32)),
        runs=3,
    )
    sample = cupy.asarray(job.outputs["result"].numpy())
    repeats = bool((cupy.asarray(client.random(**fields).result) == sample).all())
    # The k-th moment of a standard normal, and the variance of its k-th power.
    moments = {1: (0, 1), 2: (1, 2), 3: (0, 15), 4: (3, 96)}
    worst = max(
        abs(float((sample.astype(float) ** k).mean()) - mean) / (variance / count) ** 0.5
        for k, (mean, variance) in moments.items()
    )
    table.row(
        *("random, 2^28 float32 normals", ours, "CuPy", peer),
        f"four moments within {worst:.1f} standard errors (at most 4); "
        f"the seed {'repeats' if repeats else 'does NOT repeat'}",
        holds=worst < 4 and repeats,
    )


def product(client: Client, table: Table, name: str, bits: int, factor: int) -> None:
    state = gmpy2.random_state(bits)
    a, b = (gmpy2.mpz_urandomb(state, bits).bit_set(bits - 1) for _ in range(2))
    stored = {"a": client.upload(a), "b": client.upload(b)}
    ours, gmp, job = beside(
        lambda: client.submit("bigint_mul", **stored), lambda: wall_ms(lambda: a * b)
    )
    is_equal = job.outputs["result"].numpy().item() == a * b
    table.row(
        *(f"bigint_mul, {name} bits", ours, "GMP", gmp),
        f"{gmp / ours:.0f}x as fast (at least {factor}x); {'equal' if is_equal else 'NOT equal'}",
        holds=is_equal and gmp >= factor * ours,
    )


def main() -> int:
    with service() as client:
        table = Table("Job", "compute_ms", "Peer", "Peer's ms", "Result (target)")
        gemm(client, table)
        fft(client, table)
        normals(client, table)
        product(client, table, "786,432", 786_432, 10)
        product(client, table, "2^24", 2**24, 100)
    return 0 if table.all_held else 1


if __name__ == "__main__":
    sys.exit(main())
