"""Throughput from 1 to 32 workers, and what a job costs Redis. It needs no GPU.

The queue is the real one, from the gateway's `Jobs` through a Redis server over TCP to
`LeasedWorker` and `Fleet`. Only the work is simulated: a job sleeps, so that few cores can hold
many workers. Redis's cost is its process's CPU time, and includes leases, results and expiry.
"""

import asyncio
import contextlib
import logging
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import psutil
import uvloop

from harness import Table
from teleflop.arrays import INLINE_BYTES, to_bytes
from teleflop.cli import valkey
from teleflop.errors import Unavailable, lost_array
from teleflop.gateway.planning import packed
from teleflop.gateway.service import Service
from teleflop.graph import Pipeline, make_plan
from teleflop.graph.call import Call
from teleflop.jobs import ARRAY_PREFIX, Device, Priority, Timings, new_id
from teleflop.ops import CATALOGUE
from teleflop.processes import spawn
from teleflop.queue.fleet import Fleet
from teleflop.queue.jobs import IdempotencyKey, Submission
from teleflop.queue.records import Output, Report
from teleflop.queue.worker import Claim, LeasedWorker, Outcome
from teleflop.settings import Durability, Settings
from teleflop.storage.records import StoredArray

JOB_SECONDS = 0.05
WINDOW_SECONDS = 3
TTL_SECONDS = 2  # After a warm-up as long as this, jobs expire as fast as they end.
RENEW_SECONDS = 0.2
LEAST_SHARE = 0.85


class Sleeper:
    """Copies its operand, slowly."""

    def perform(self, claim: Claim) -> Outcome:
        time.sleep(JOB_SECONDS)
        layout, pieces = to_bytes(np.frombuffer(claim.constants))
        array = StoredArray(new_id(ARRAY_PREFIX), layout, data=b"".join(pieces))
        timings = Timings(0.1, 1000 * JOB_SECONDS, 0.1)
        return Report({"result": Output(array.ref, layout)}, timings=timings), [array]

    def resident(self) -> list[str]:
        return []

    def forget(self, refs: Iterable[str]) -> None:
        pass

    def write(self, ref: str) -> StoredArray:
        raise lost_array(ref)

    def trim(self, persist: object) -> None:
        pass

    def take_counts(self) -> dict[str, int]:
        return {}


def add_worker(url: str, name: str) -> None:
    """With a supervisor of its own, as in a pod, which is the most that Redis can be asked."""
    fleet = Fleet(url)
    fleet.register(name, Device.CPU)

    def supervise() -> None:
        with contextlib.suppress(Unavailable):
            while fleet.renew(name).state != "kill":
                fleet.reap()
                time.sleep(RENEW_SECONDS)

    facts = {"device_name": "sleeper", "memory_bytes": str(2**30)}
    for loop in (supervise, LeasedWorker(url, name, Device.CPU, facts, Sleeper()).work):
        threading.Thread(target=loop, daemon=True).start()


async def cpu_share(server: psutil.Process) -> float:
    """Of one core, during a window."""
    start, used = time.perf_counter(), sum(server.cpu_times()[:4])
    await asyncio.sleep(WINDOW_SECONDS)
    return (sum(server.cpu_times()[:4]) - used) / (time.perf_counter() - start)


async def under_load(
    service: Service, server: psutil.Process, callers: int, nbytes: int
) -> tuple[float, float]:
    """Jobs a second, and Redis's share of a core. Each caller waits for one job at a time."""
    values = np.arange(nbytes / 8)
    op = CATALOGUE["copy"].parse({"x": {"dtype": "float64", "data": values.tolist()}})
    call = Call(op.name, Pipeline.of(op), {})
    plan, constants = packed(call, make_plan(call.pipeline, {}))
    how = Device.AUTO, Priority.NORMAL, 60, TTL_SECONDS, IdempotencyKey(), []
    submission, done, is_over = (
        Submission("lab", plan, constants, *how),
        0,
        False,
    )

    async def call() -> None:
        nonlocal done
        while not is_over:
            job = await service.jobs.submit(submission, wait=30)
            assert list(job.values.values()) == [values.tobytes()], job
            done += 1

    async with asyncio.TaskGroup() as tasks:
        for _ in range(callers):
            tasks.create_task(call())
        await asyncio.sleep(TTL_SECONDS)
        start, before = time.perf_counter(), done
        share = await cpu_share(server)
        rate, is_over = (done - before) / (time.perf_counter() - start), True
    return rate, share


async def measure(settings: Settings, server: psutil.Process) -> bool:
    service = Service(settings)
    chores = [
        asyncio.create_task(chore)
        for chore in (service.arrays.notices.listen(), service.maintenance.run())
    ]
    table = Table(
        *("Workers", "Operand and result", "Jobs a second", "Share of the ideal"),
        *("Redis, % of a core", "Redis, µs a job"),
    )
    workers, costs = 0, {}
    for count, nbytes in [*((2**power, 128) for power in range(6)), (32, INLINE_BYTES)]:
        for index in range(workers, workers := count):
            add_worker(settings.redis_url, f"sleeper-{index}")
        rate, share = await under_load(service, server, 2 * count, nbytes)
        of_ideal, costs[nbytes] = rate * JOB_SECONDS / count, share / rate
        table.row(
            *(str(count), f"{nbytes:,} bytes", rate, f"{of_ideal:.0%}"),
            *(100 * share, 1e6 * share / rate),
            holds=of_ideal >= LEAST_SHARE,
        )
    await asyncio.sleep(TTL_SECONDS + 1)
    idle = await cpu_share(server)
    print(f"\n{workers} idle workers take {idle:.1%} of a core of Redis.\n")
    print_capacity(costs, idle / workers)
    for chore in chores:
        chore.cancel()
    await asyncio.wait(chores)
    await service.redis.close()
    return table.all_held


def print_capacity(costs: dict[int, float], idle: float) -> None:
    """Calculated: the busy GPUs that would take half of the one core on which Redis works."""
    sizes = " | ".join(f"GPUs, with {nbytes:,} bytes" for nbytes in costs)
    print(f"| Time of a job | {sizes} |\n|{'--:|' * (len(costs) + 1)}")
    for milliseconds in (1, 10, 100, 1000):
        counts = (0.5 / (1000 * cost / milliseconds + idle) for cost in costs.values())
        print(f"| {milliseconds:,} ms | {' | '.join(f'{int(count):,}' for count in counts)} |")


@contextlib.contextmanager
def redis_server(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    """The server of `teleflop serve`, with its log of writes, but on TCP."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = valkey.command(folder, folder / "socket", Durability.PROCESS)
    with spawn([*command, "--bind", "127.0.0.1", "--port", str(port)], os.environ) as server:
        try:
            while not (folder / "socket").exists() and server.poll() is None:
                time.sleep(0.02)
            yield f"redis://127.0.0.1:{port}", psutil.Process(server.pid)
        finally:
            logging.disable()  # The workers never stop, and each would report the loss.
            server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as (url, server):
        print(f"Jobs of {1000 * JOB_SECONDS:g} ms, on {os.cpu_count()} cores\n")
        settings = Settings(redis_url=url, data_dir=Path(folder, "data"), bucket=None)
        sys.exit(not uvloop.run(measure(settings, server)))
