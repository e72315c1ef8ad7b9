"""Does a remote GPU pay? Wall times at the client, with the device's time beside each.

The peers are PyTorch RPC and Dask distributed, CuPy in this process, and GMP on one core. Every
answer is checked.

Run: python benchmarks/remote.py
"""

import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import gmpy2
import numpy as np

from harness import Table, device_ms, median_ms, service, wall_ms
from services import CALLERS, Dask, Rpc, Teleflop, dask_cluster, rpc_server
from teleflop import Client, Job

RNG = np.random.default_rng(1)
SMALL = np.arange(16.0).reshape(4, 4)
SIDE, ROUNDS, BITS = 8192, 1000, 2**28
THREADS, BUSY_SECONDS, TURNS = 4, 2, 3


def connect(addresses: list[str], rank: int) -> tuple[Teleflop, Rpc, Dask]:
    return Teleflop(addresses[0]), Rpc(addresses[1], rank), Dask(addresses[2])


def caller(addresses: list[str], rank: int, barrier, counts) -> None:
    """Keeps each service in turn busy with small jobs, once the main process says so."""
    services, expected = connect(addresses, rank), SMALL @ SMALL

    def count(each, end: float) -> int:
        done = 0
        while time.perf_counter() < end:
            assert (each.matmul(SMALL, SMALL) == expected).all()
            done += 1
        return done

    with ThreadPoolExecutor(THREADS) as threads:
        for each in services:
            for seconds in (0.3, BUSY_SECONDS):  # The first warms up.
                barrier.wait()
                ends = [time.perf_counter() + seconds] * THREADS
                done = sum(threads.map(count, [each] * THREADS, ends))
            counts.put(done)
    services[1].close()


def compute_ms(submit) -> float:
    jobs: list[Job] = [submit().wait() for _ in range(3)]
    return statistics.median(job.timings["compute_ms"] for job in jobs)


def beside_services(services: tuple[Teleflop, Rpc, Dask], jobs_a_second) -> bool:
    table = Table("Work", "Teleflop, ms", "On the device", "PyTorch RPC", "Dask", "Target")
    gpu = services[0].client

    def row(title, work, expected, runs, submit, times_dask, of_rpc=None):
        for each in services:
            np.testing.assert_allclose(work(each)[: len(expected)], expected, 1e-3, 0.05)
        times = {each: [] for each in services}
        for each in services * TURNS:
            count = min(runs, 20) if isinstance(each, Dask) else runs
            times[each] += [wall_ms(lambda each=each: work(each)) for _ in range(count)]
        ours, rpc, dask = map(statistics.median, times.values())
        target = f"{times_dask}x Dask" + (", and level with RPC" if of_rpc else "")
        holds = dask >= times_dask * ours and (not of_rpc or ours <= of_rpc * rpc)
        table.row(title, ours, compute_ms(submit), rpc, dask, target, holds=holds)

    row(
        *("4x4 gemm, round trip", lambda each: each.matmul(SMALL, SMALL), SMALL @ SMALL, 500),
        *(lambda: gpu.submit("gemm", a=SMALL, b=SMALL), 4, 1.05),
    )
    ours, rpc, dask = jobs_a_second()
    title = f"Small jobs a second, {CALLERS * THREADS} callers"
    table.row(title, ours, "", rpc, dask, "4x Dask", holds=ours >= 4 * dask)

    a, b = RNG.standard_normal((2, SIDE, SIDE), np.float32)
    kept, stored = {each: each.keep(a) for each in services}, gpu.upload(b)
    row(
        *(f"{SIDE}² float32 gemm, up and down", lambda each: each.matmul(a, b), a[:64] @ b, 2),
        *(lambda: gpu.submit("gemm", a=kept[services[0]], b=stored), 2.5),
    )
    x = RNG.standard_normal((2048, 2048), np.float32)
    row(
        *("2048² real FFT, up and down", lambda each: each.rfft2(x), np.fft.rfft2(x), 10),
        *(lambda: gpu.submit("rfft", x=x, axes=[0, 1]), 2),
    )
    row(
        f"gemv on a resident {SIDE}² float32 matrix",
        *(lambda each: each.matvec(kept[each], b[0]), a @ b[0], 100),
        *(lambda: gpu.submit("gemv", a=kept[services[0]], x=b[0]), 4),
    )
    return table.all_held


def remote_services(url: str) -> bool:
    spawn = multiprocessing.get_context("spawn")
    barrier, counts = spawn.Barrier(CALLERS + 1), spawn.Queue()

    def jobs_a_second():
        for _ in services:
            barrier.wait(60)
            barrier.wait(60)
            yield sum(counts.get(timeout=60) for _ in range(CALLERS)) / BUSY_SECONDS

    with rpc_server() as rpc, dask_cluster() as dask:
        addresses = [url, rpc, dask]
        for rank in range(2, CALLERS + 2):
            spawn.Process(
                None, caller, args=(addresses, rank, barrier, counts), daemon=True
            ).start()
        services = connect(addresses, 1)
        held = beside_services(services, jobs_a_second)
        services[1].close()
        services[2].client.close()
    return held


def fft_rounds(gpu: Client, row) -> None:
    """Each round adds the power in one row of its spectrum."""
    import cupy

    side = 2048
    start = np.zeros(side // 2 + 1, np.float32)

    def remote(how="run"):
        p = gpu.pipeline()
        with p.repeat(ROUNDS, power=start) as loop:
            noise = p.random(shape=[side, side], dtype="float32", generator="mt19937", seed=1)
            loop.power += abs(p.rfft(x=noise.result, axes=[0, 1])[1]) ** 2
        return getattr(p, how)(loop.power)

    def in_process():
        curand, noise = cupy.cuda.curand, cupy.empty((side, side), np.float32)
        generator = curand.createGenerator(curand.CURAND_RNG_PSEUDO_MT19937)
        curand.setPseudoRandomGeneratorSeed(generator, 1)
        power = cupy.asarray(start)
        for _ in range(ROUNDS):
            curand.generateUniform(generator, noise.data.ptr, noise.size)
            power += abs(cupy.fft.rfft2(noise)[1]) ** 2
        curand.destroyGenerator(generator)
        return power.get()

    for power in (remote(), in_process()):  # White noise, whose variance is 1/12.
        np.testing.assert_allclose(power.mean() / ROUNDS, side**2 / 12, 0.01)
    title = f"{ROUNDS:,} x ({side}² MT19937 uniforms, real FFT), one job"
    row(title, remote, lambda: remote("submit"), "CuPy", median_ms(in_process, 3, device_ms), 1.25)


def product(gpu: Client, row) -> None:
    a, b = (int.from_bytes(RNG.bytes(BITS // 8)) for _ in "ab")
    products = []
    peer = wall_ms(lambda: products.append(int(gmpy2.mpz(a) * gmpy2.mpz(b))))
    stored = {"a": gpu.upload(a), "b": gpu.upload(b)}
    title = f"A product of two 2^{BITS.bit_length() - 1}-bit integers, from int to int"

    def remote():
        products.append(gpu.bigint_mul(a=a, b=b))

    row(title, remote, lambda: gpu.submit("bigint_mul", **stored), "GMP", peer, 1)
    assert products.count(products[0]) == len(products)


def local_libraries(gpu: Client) -> bool:
    table = Table("Work", "Teleflop, ms", "On the device", "Peer", "Its ms", "Target")

    def row(title, remote, submit, peer, peer_ms, factor):
        ours, target = median_ms(remote, 3), f"{factor}x its time"
        cells = title, ours, compute_ms(submit), peer, peer_ms, target
        table.row(*cells, holds=ours <= factor * peer_ms)

    for work in (fft_rounds, product):
        work(gpu, row)
    return table.all_held


def main() -> bool:
    with service() as gpu:
        held = remote_services(gpu._http.url)
        print()
        return local_libraries(gpu) and held


if __name__ == "__main__":
    sys.exit(not main())
