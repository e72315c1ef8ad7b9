"""Does a remote GPU pay? Wall times at the client, with the device's time beside each.

Every answer is checked. The sections, and their peers:

    calls      one call, up and down: PyTorch RPC, CuPy in this process, and GMP on one core
    services   PyTorch RPC and Dask distributed
    libraries  one long job: CuPy in this process, and GMP on one core

Run: python benchmarks/remote.py [SECTION ...]
"""

import argparse
import contextlib
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gmpy2
import numpy as np

from harness import Table, device_ms, median_ms, service, wall_ms
from services import CALLERS, Dask, Rpc, Teleflop, dask_cluster, rpc_server
from teleflop import Client, Job

RNG = np.random.default_rng(1)
SMALL = np.arange(16.0).reshape(4, 4)
SECTIONS = ["calls", "services", "libraries"]
SIDE, ROUNDS, BITS, CALL_BITS = 8192, 1000, 2**28, 2**26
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


def bystander(address: str, rank: int) -> None:
    """RPC starts only once every rank has joined, so this takes the place of a caller."""
    Rpc(address, rank).close()


def compute_ms(submit) -> float:
    jobs: list[Job] = [submit().wait() for _ in range(3)]
    return statistics.median(job.timings["compute_ms"] for job in jobs)


def in_turns(works: list, is_right, runs: int) -> list[float]:
    """The median time of each, after a run that warms it up and whose answer is checked."""
    for work in works:
        assert is_right(work())
    times = {work: [] for work in works}
    for work in works * TURNS:
        times[work] += [wall_ms(work) for _ in range(runs)]
    return [statistics.median(each) for each in times.values()]


def is_close(expected, answer) -> bool:
    error = np.linalg.norm(answer - expected)
    return answer.shape == expected.shape and error <= 1e-4 * np.linalg.norm(expected)


def calls_beside_rpc(ours: Teleflop, rpc: Rpc, row) -> None:
    gpu = ours.client
    works = [partial(each.matmul, SMALL, SMALL) for each in (ours, rpc)]
    times = in_turns(works, partial(np.array_equal, SMALL @ SMALL), 300)
    submit = partial(gpu.submit, "gemm", a=SMALL, b=SMALL)
    row("4x4 gemm", submit, "PyTorch RPC", *times, "No slower", 1)

    x = RNG.standard_normal((2048, 2048), np.float32)
    works = [partial(each.rfft2, x) for each in (ours, rpc)]
    times = in_turns(works, partial(is_close, np.fft.rfft2(x)), 10)
    submit = partial(gpu.submit, "rfft", x=gpu.upload(x), axes=[0, 1])
    row("2048² real FFT", submit, "PyTorch RPC", *times, "1.4x faster", 1 / 1.4)


def call_beside_cupy(gpu: Client, row) -> None:
    """CuPy has two ordinary ways to the card, and the faster one counts."""
    import cupy

    a, b = RNG.standard_normal((2, SIDE, SIDE), np.float32)
    probe = RNG.standard_normal(SIDE, np.float32)  # Through it, every element is checked.
    expected = a @ (b @ probe)

    def by_set(x):
        on_card = cupy.empty(x.shape, x.dtype)
        on_card.set(x)
        return on_card

    def in_process(to_card):
        return (to_card(a) @ to_card(b)).get()

    works = [partial(gpu.gemm, a=a, b=b), *(partial(in_process, f) for f in (cupy.asarray, by_set))]
    ours, *theirs = in_turns(works, lambda c: is_close(expected, c @ probe), 2)
    submit = partial(gpu.submit, "gemm", a=gpu.upload(a), b=gpu.upload(b))
    row(f"{SIDE}² float32 gemm", submit, "CuPy", ours, min(theirs), "0.8x its time", 0.8)


def call_beside_gmp(gpu: Client, row, sign: int) -> None:
    """GMP only multiplies. Python's conversions are those of both operands and of the product."""
    a, b = (int.from_bytes(RNG.bytes(CALL_BITS // 8)) | 1 << (CALL_BITS - 1) for _ in "ab")
    a *= sign
    x, y = gmpy2.mpz(a), gmpy2.mpz(b)
    expected = int(x * y)
    works = [partial(gpu.bigint_mul, a=a, b=b), lambda: x * y]
    times = in_turns(works, lambda answer: answer == expected, 1)
    raw = expected.to_bytes(CALL_BITS // 4 + 1, "little", signed=True)

    def convert():
        for operand in (a, b):
            operand.to_bytes(CALL_BITS // 8 + 1, "little", signed=True)
        int.from_bytes(raw, "little", signed=True)

    signs = "both positive" if sign > 0 else "one negative"
    title = f"A product of two 2^{CALL_BITS.bit_length() - 1}-bit integers, int to int, {signs}"
    submit = partial(gpu.submit, "bigint_mul", a=gpu.upload(a), b=gpu.upload(b))
    row(title, submit, "GMP", *times, "6x faster", 1 / 6, median_ms(convert, 3))


def calls(ours: Teleflop, rpc: Rpc) -> bool:
    table = Table(
        *("Up and down", "Teleflop, ms", "On the device", "Peer", "Its ms"),
        *("to_bytes and from_bytes", "Target"),
    )

    def row(title, submit, peer, our_ms, peer_ms, target, factor, conversions_ms=""):
        cells = title, our_ms, compute_ms(submit), peer, peer_ms, conversions_ms, target
        table.row(*cells, holds=our_ms <= factor * peer_ms)

    calls_beside_rpc(ours, rpc, row)
    call_beside_cupy(ours.client, row)
    for sign in (1, -1):
        call_beside_gmp(ours.client, row, sign)
    return table.all_held


def beside_services(services: tuple[Teleflop, Rpc, Dask], jobs_a_second) -> bool:
    table = Table("Work", "Teleflop, ms", "On the device", "PyTorch RPC", "Dask", "Target")
    gpu = services[0].client

    def row(title, work, expected, runs, submit, times_dask):
        for each in services:
            np.testing.assert_allclose(work(each)[: len(expected)], expected, 1e-3, 0.05)
        times = {each: [] for each in services}
        for each in services * TURNS:
            count = min(runs, 20) if isinstance(each, Dask) else runs
            times[each] += [wall_ms(lambda each=each: work(each)) for _ in range(count)]
        ours, rpc, dask = map(statistics.median, times.values())
        target, holds = f"{times_dask}x Dask", dask >= times_dask * ours
        table.row(title, ours, compute_ms(submit), rpc, dask, target, holds=holds)

    row(
        *("4x4 gemm, round trip", lambda each: each.matmul(SMALL, SMALL), SMALL @ SMALL, 500),
        *(lambda: gpu.submit("gemm", a=SMALL, b=SMALL), 4),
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


def beside_rpc(url: str, sections: list[str]) -> bool:
    """The sections that need RPC share one group, which this process joins once."""
    spawn = multiprocessing.get_context("spawn")
    barrier, counts = spawn.Barrier(CALLERS + 1), spawn.Queue()

    def jobs_a_second():
        for _ in (Teleflop, Rpc, Dask):
            barrier.wait(60)
            barrier.wait(60)
            yield sum(counts.get(timeout=60) for _ in range(CALLERS)) / BUSY_SECONDS

    with_dask, held = "services" in sections, True
    with rpc_server() as rpc, dask_cluster() if with_dask else contextlib.nullcontext() as dask:
        for rank in range(2, CALLERS + 2):
            busy = partial(caller, [url, rpc, dask], rank, barrier, counts)
            target = busy if with_dask else partial(bystander, rpc, rank)
            spawn.Process(target=target, daemon=True).start()
        ours, theirs = Teleflop(url), Rpc(rpc, 1)
        if "calls" in sections:
            held &= calls(ours, theirs)
            print()
        if with_dask:
            cluster = Dask(dask)
            held &= beside_services((ours, theirs, cluster), jobs_a_second)
            print()
        theirs.close()
        if with_dask:
            cluster.client.close()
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
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help="by default all")
    sections, held = parser.parse_args().sections or SECTIONS, True
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"There is no section {min(unknown)}. The sections are {', '.join(SECTIONS)}.")
    with service() as gpu:
        if {"calls", "services"} & set(sections):
            held &= beside_rpc(gpu._http.url, sections)
        if "libraries" in sections:
            held &= local_libraries(gpu)
    return held


if __name__ == "__main__":
    sys.exit(not main())
