"""Calls and transfers across a link of 20 ms and 1 Gbit/s, beside a bare socket across the same.

The link is relay.py. The floor is one round trip plus the time of the bytes. Times are medians of
the client's wall time, on connections that are already open. Every answer is checked.

Run: python benchmarks/slow_link.py [--device cpu]
"""

import argparse
import statistics
import sys
import time
from functools import partial

import numpy as np

from harness import Table, median_ms, stack, wall_ms
from relay import MIB, BareSocket, bare_server, bytes_ms, floor_ms, relay
from teleflop import Client

RNG = np.random.default_rng(3)
SMALL = np.arange(16.0).reshape(4, 4)
CALL_BYTES, LARGE_BYTES = 4 * MIB, 256 * MIB
ABOVE_FLOOR, OF_RATE = 0.1, 0.9


def checked_ms(work, is_right, runs: int) -> float:
    """The median. Checks are not timed."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        answer = work()
        times.append(1000 * (time.perf_counter() - start))
        assert is_right(answer)
        del answer
    return statistics.median(times)


def slow_link(far: Client, near: Client, bare: BareSocket) -> bool:
    """`far` is across the link. `near` is not, and only checks and prepares."""
    table = Table("Work", "Teleflop, ms", "Of the rate", "Bare socket", "Floor", "Target")

    def row(title, ours, theirs, nbytes, target, limit):
        share = f"{bytes_ms(nbytes) / ours:.1%}" if nbytes == LARGE_BYTES else ""
        cells = title, ours, share, theirs, floor_ms(nbytes), f"{target}: {limit:,.1f} ms"
        table.row(*cells, holds=ours <= limit)

    def call(title, work, expected, up, runs, target, limit):
        is_right = partial(np.array_equal, expected)
        checked_ms(work, is_right, 2)  # To warm up.
        ours = checked_ms(work, is_right, runs)
        theirs = median_ms(partial(bare.exchange, up, expected.nbytes), runs)
        row(title, ours, theirs, up + expected.nbytes, target, limit)

    def transfer(title, work, is_right, up, down):
        ours = checked_ms(work, is_right, 2)
        theirs = wall_ms(partial(bare.exchange, up, down))
        limit = bytes_ms(LARGE_BYTES) / OF_RATE
        row(title, ours, theirs, LARGE_BYTES, f"{OF_RATE:.0%} of the rate", limit)

    call(
        *("4x4 gemm", lambda: far.gemm(a=SMALL, b=SMALL), SMALL @ SMALL, 2 * SMALL.nbytes, 21),
        *("Under two round trips", 2 * floor_ms(0)),
    )
    x = RNG.random(CALL_BYTES // 4, np.float32)
    call(
        f"A call with {CALL_BYTES // MIB} MiB each way",
        *(lambda: far.scal(alpha=2, x=x), 2 * x, x.nbytes, 11),
        *(f"The floor plus {ABOVE_FLOOR:.0%}", (1 + ABOVE_FLOOR) * floor_ms(2 * x.nbytes)),
    )

    large = RNG.random(LARGE_BYTES // 4, np.float32)
    is_large = partial(np.array_equal, large)
    far.upload(large[: len(large) // 16]).numpy()  # To warm up.
    transfer(
        *(f"An upload of {LARGE_BYTES // MIB} MiB", lambda: far.upload(large)),
        *(lambda stored: is_large(near.array(stored.ref).numpy()), LARGE_BYTES, 0),
    )
    stored = far.array(near.upload(large).ref)
    transfer(f"A download of {LARGE_BYTES // MIB} MiB", stored.numpy, is_large, 0, LARGE_BYTES)
    return table.all_held


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    with (
        stack(device=parser.parse_args().device) as started,
        bare_server() as server,
        relay(started.url, server) as (service_url, bare_url),
        Client(service_url) as far,
        Client(started.url) as near,
        BareSocket(bare_url) as bare,
    ):
        return slow_link(far, near, bare)


if __name__ == "__main__":
    sys.exit(not main())
