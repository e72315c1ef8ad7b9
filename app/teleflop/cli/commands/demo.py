"""`teleflop demo`: a throwaway service, and one checked job of each family."""

import math
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np

from teleflop.cli.options import DeviceOption, read_settings
from teleflop.client._client import Client
from teleflop.errors import TeleflopError, Unsupported
from teleflop.processes import stop_event

Check = Callable[[Any], tuple[bool, str]]
"""Whether a result is right, and the evidence."""


def command(device: DeviceOption = None) -> None:
    """Start a throwaway service, run and check one job of each family, and print the timings."""
    from teleflop.cli.stack import running

    stop = stop_event()
    with tempfile.TemporaryDirectory(prefix="teleflop-demo-") as folder:
        settings = read_settings(
            host="127.0.0.1", port=0, data_dir=Path(folder), device=device, workers=1, gateways=1
        )
        with running(settings, stop) as stack, Client(stack.url) as client:
            print(f"Device: {stack.workers[0]['device']}, {stack.workers[0]['device_name']}\n")
            print(f"{'Job':<40}{'Compute':>12}{'Over HTTP':>12}   Check", flush=True)
            passed = []
            for is_right in _jobs(client):
                if stop.is_set():
                    raise KeyboardInterrupt
                passed.append(is_right)
    if not all(passed):
        raise TeleflopError("A result was wrong.")
    print("\nEvery result is right. `teleflop serve` starts a service that lasts.")


def _jobs(client: Client) -> Iterator[bool]:
    run = partial(_run, client)
    a, b = np.random.default_rng(1).standard_normal((2, 1024, 1024), np.float32)
    exact = a.astype(np.float64)
    yield run("gemm", "1024 x 1024 float32", _near(exact @ b, 1e-5), a=a, b=b)
    yield run("rfft", "1024 x 1024 float32", _near(np.fft.rfft2(exact), 1e-6), x=a, axes=[0, 1])
    yield run("random", "2^20 normals", _is_normal, shape=[2**20], distribution="normal", seed=1)
    x, y = (random.Random(seed).getrandbits(786_432) for seed in (1, 2))
    gmp = gmpy2.mpz(x) * y
    yield run("bigint_mul", "786,432 bits", lambda z: (z.item() == gmp, "against GMP"), a=x, b=y)


def _run(client: Client, op: str, size: str, check: Check, **fields: Any) -> bool:
    title = f"{op}, {size}"
    try:
        client.submit(op, **fields).wait()  # The first run loads and compiles.
    except Unsupported as error:
        print(f"{title:<40}skipped: {error.detail}", flush=True)
        return True
    start = time.perf_counter()
    job = client.submit(op, **fields).wait()
    result = job.outputs["result"].numpy()
    wall_ms = 1000 * (time.perf_counter() - start)
    is_right, evidence = check(result)
    times = f"{job.timings['compute_ms']:>9.2f} ms{wall_ms:>9.1f} ms"
    print(f"{title:<40}{times}   {'ok' if is_right else 'WRONG'}: {evidence}", flush=True)
    return is_right


def _near(expected: Any, tolerance: float) -> Check:
    def check(result: Any) -> tuple[bool, str]:
        error = float(np.linalg.norm(result - expected) / np.linalg.norm(expected))
        return error < tolerance, f"relative error {error:.1e}"

    return check


def _is_normal(sample: Any) -> tuple[bool, str]:
    mean, variance, bound = sample.mean(), sample.var(), 5 / math.sqrt(sample.size)
    is_right = abs(mean) < bound and abs(variance - 1) < math.sqrt(2) * bound
    return is_right, f"mean {mean:.4f}, variance {variance:.4f}"
