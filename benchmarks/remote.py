"""Does a remote GPU pay? Wall times at the client, NumPy in and NumPy out, beside each peer.

The peer is Dask distributed with one CuPy worker, or CuPy in this process. A second table gives
the size from which each family beats local NumPy or GMP.

Run: python benchmarks/remote.py
"""

import logging
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from break_even import break_even
from harness import Table, device_ms, median_ms, service
from teleflop import Client

RNG = np.random.default_rng(1)
SMALL = np.arange(16.0).reshape(4, 4)
PASSES, ROUNDS, BUSY_SECONDS = 500, 1000, 2


def cupy_matmul(a, b):
    import cupy

    return (cupy.asarray(a) @ cupy.asarray(b)).get()


def cupy_rfft2(x):
    import cupy

    return cupy.fft.rfft2(cupy.asarray(x)).get()


def cupy_array(x):
    import cupy

    return cupy.asarray(x)


def on_dask(dask, function, *args):
    """Small arguments travel in the task, and large ones straight to the worker."""
    large = [a for a in args if getattr(a, "nbytes", 0) > 2**20]
    if large:
        args = dask.scatter(large, direct=True, hash=False)
    return dask.gather(dask.submit(function, *args, pure=False), direct=True)


def keep_busy(url: str, start: float) -> int:
    """Small jobs from four threads, for BUSY_SECONDS from `start`."""
    client = Client(url)

    def count(_: int) -> int:
        done = 0
        client.gemm(a=SMALL, b=SMALL)
        time.sleep(max(0, start - time.time()))
        while time.time() < start + BUSY_SECONDS:
            client.gemm(a=SMALL, b=SMALL)
            done += 1
        return done

    with ThreadPoolExecutor(4) as threads:
        return sum(threads.map(count, range(4)))


def against_dask(gpu: Client, dask, table: Table) -> None:
    def row(title, ours, theirs, runs, must, aim):
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-3, atol=0.05)
        mine, peer = median_ms(ours, runs), median_ms(theirs, min(runs, 50))
        figures = f"{mine:.3g} ms", f"Dask {peer:.3g} ms", f"{peer / mine:.1f}x faster"
        table.row(title, *figures, f"{must}x / {aim}x", holds=peer >= must * mine)

    row(
        "4x4 gemm, median round trip",
        lambda: gpu.gemm(a=SMALL, b=SMALL),
        lambda: on_dask(dask, cupy_matmul, SMALL, SMALL),
        *(500, 4, 10),
    )
    with multiprocessing.get_context("spawn").Pool(4) as clients:
        counts = clients.starmap(keep_busy, [(gpu._http.url, time.time() + 2)] * 4, chunksize=1)
    ours, many = sum(counts) / BUSY_SECONDS, [SMALL] * 300
    peer = 3e5 / median_ms(lambda: dask.gather(dask.map(cupy_matmul, many, many, pure=False)), 1)
    figures = f"{ours:,.0f}", f"Dask {peer:,.0f}", f"{ours / peer:.1f}x as many", "4x / 20x"
    table.row("Small jobs a second, 16 clients", *figures, holds=ours >= 4 * peer)

    a, b = RNG.standard_normal((2, 8192, 8192), np.float32)
    row(
        "8192² float32 gemm, both operands up, result down",
        lambda: gpu.gemm(a=a, b=b)[::64],
        lambda: on_dask(dask, cupy_matmul, a, b)[::64],
        *(5, 2.5, 4),
    )
    x = RNG.standard_normal((2048, 2048), np.float32)
    row(
        "2048² real FFT, up and down",
        lambda: gpu.rfft(x=x, axes=[0, 1]),
        lambda: on_dask(dask, cupy_rfft2, x),
        *(30, 2, 4),
    )
    ours, theirs = gpu.upload(a), dask.submit(cupy_array, dask.scatter(a, direct=True, hash=False))
    row(
        "gemv on a resident 8192² float32 matrix",
        lambda: gpu.gemv(a=ours, x=b[0]),
        lambda: on_dask(dask, cupy_matmul, theirs, b[0]),
        *(200, 4, 8),
    )


def against_cupy(gpu: Client, table: Table) -> None:
    import cupy

    def row(title, ours, theirs, factor, targets):
        mine, peer = median_ms(ours, 3), median_ms(theirs, 3, device_ms)
        figures = f"{mine:.3g} ms", f"CuPy in-process {peer:.3g} ms", f"{mine / peer:.2f}x its time"
        table.row(title, *figures, targets, holds=mine <= factor * peer)

    n = 8192
    matrix, b = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1), RNG.standard_normal(n)
    stored, local = gpu.upload(matrix), cupy.asarray(matrix)

    def one_pass(a, x, r, d, size):
        image = a @ d
        step = size / (d @ image)
        x, r = x + step * d, r - step * image
        new_size = r @ r
        return x, r, r + new_size / size * d, new_size

    def remote_gradient():
        p = gpu.pipeline()
        a = p.array(stored)
        with p.repeat(PASSES, x=np.zeros(n), r=b, d=b, size=b @ b) as loop:
            loop.x, loop.r, loop.d, loop.size = one_pass(a, loop.x, loop.r, loop.d, loop.size)
            loop.until(loop.size < 1e-30)
        with warnings.catch_warnings(action="ignore"):  # It is not meant to converge.
            return p.run(loop.x)

    def local_gradient():
        r = cupy.asarray(b)
        state = (cupy.zeros(n), r, r, r @ r)
        for _ in range(PASSES):
            if (state := one_pass(local, *state))[-1] < 1e-30:
                break
        return state[0].get()

    ours, theirs = remote_gradient(), local_gradient()
    assert np.linalg.norm(ours - theirs) < 1e-8 * np.linalg.norm(theirs)
    title = f"{PASSES} conjugate-gradient passes, resident 8192² float64"
    row(title, remote_gradient, local_gradient, 1, "1x / 105 ms")

    def remote_rounds():
        p = gpu.pipeline()
        with p.repeat(ROUNDS) as loop:
            noise = p.random(shape=[2048, 2048], dtype="float32", generator="mt19937", seed=1)
            p.rfft(x=noise.result, axes=[0, 1])
        return p.run(loop.iterations)

    def local_rounds():
        curand, noise = cupy.cuda.curand, cupy.empty((2048, 2048), np.float32)
        generator = curand.createGenerator(curand.CURAND_RNG_PSEUDO_MT19937)
        curand.setPseudoRandomGeneratorSeed(generator, 1)
        for _ in range(ROUNDS):
            curand.generateUniform(generator, noise.data.ptr, noise.size)
            cupy.fft.rfft2(noise)
        curand.destroyGenerator(generator)

    title = f"{ROUNDS:,} x (2048² MT19937 uniforms, real FFT), one job"
    row(title, remote_rounds, local_rounds, 1.25, "1.25x / 1x")


def main() -> int:
    from distributed import Client as Dask

    options = {
        "n_workers": 1,
        "threads_per_worker": 4,
        "memory_limit": 0,
        "dashboard_address": None,
    }
    with service() as gpu:
        table = Table("Work", "Teleflop", "Peer", "Ratio", "Must reach / aim")
        with Dask(**options, host="127.0.0.1", silence_logs=logging.ERROR) as dask:
            against_dask(gpu, dask, table)
        against_cupy(gpu, table)
        print()
        break_even(gpu)
    return 0 if table.all_held else 1


if __name__ == "__main__":
    sys.exit(main())
