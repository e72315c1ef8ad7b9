"""Batches of modular powers and of gcds, from Python's ints to Python's ints."""

import random
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import gmpy2
from gmpy2 import mpz

from harness import wall_ms
from number_theory import Result
from teleflop import Client

# An H100 has 132 multiprocessors, which start 32 wide multiply-adds a cycle, at up to 1.98 GHz.
MULTIPLY_ADDS_A_MS = 132 * 32 * 1.98e6
LIMB_BITS, LANE_LIMBS, WINDOW = 29, 18, 6
LEAST_RATIO = 400


def power_multiply_adds(bits: int) -> float:
    """Montgomery's product of n limbs has 2 n^2. A square leaves out nearly a quarter of them."""
    limbs = -(-(bits + 2) // (LIMB_BITS * LANE_LIMBS)) * LANE_LIMBS
    square = 1.5 + 0.5 / LANE_LIMBS
    return limbs**2 * (square * bits + 2 * (bits / WINDOW + 2**WINDOW))


def gcd_multiply_adds(bits: int) -> float:
    """Random pairs take about 2.1 division steps a bit, and 29 steps take 4 for each limb."""
    return 4 * 2.1 * (bits / LIMB_BITS) ** 2


def batch(
    client: Client, op: str, fields: dict[str, list[int]], peer: Callable[..., Any], sample: int
) -> tuple[float, float, float, bool]:
    """Wall time, device time, GMP's time as scaled up from a sample, and whether that agrees."""
    results: list[Any] = []
    walls = [wall_ms(lambda: results.append(getattr(client, op)(**fields))) for _ in range(4)]
    job = client.submit(op, **fields).wait()
    job.delete()
    count, expected = len(results[0]), list[Any]()
    rows = list(zip(*(map(mpz, x[:: count // sample]) for x in fields.values()), strict=True))
    theirs = wall_ms(lambda: expected.extend(peer(*row) for row in rows)) * count / len(rows)
    is_right = all(x == results[0] and x[:: count // sample] == expected for x in results)
    return statistics.median(walls[1:]), job.timings["compute_ms"], theirs, is_right


def operands(names: str, count: int, bits: int, odd: bool) -> dict[str, list[int]]:
    draw, ones = random.Random(bits).getrandbits, 1 << bits - 1 | odd
    return {name: [draw(bits) | ones for _ in range(count)] for name in names.split()}


def powers(count: int, bits: int, sample: int, client: Client, odd: bool = True) -> Result:
    fields = operands("a exponent modulus", count, bits, odd)
    wall, device, peer, is_right = batch(client, "bigint_powmod", fields, gmpy2.powmod, sample)
    moduli = "its own odd modulus" if odd else "its own modulus, half of them even"
    work = f"{count:,} powers of {bits:,} bits, each with {moduli} (GMP on a sample of {sample})"
    floor = count * power_multiply_adds(bits) / MULTIPLY_ADDS_A_MS
    return Result(work, wall, device, floor, peer, peer / LEAST_RATIO, is_right)


def gcds(count: int, bits: int, client: Client) -> Result:
    fields = operands("a b", count, bits, odd=False)
    wall, device, peer, is_right = batch(client, "bigint_gcd", fields, gmpy2.gcd, count)
    floor = count * gcd_multiply_adds(bits) / MULTIPLY_ADDS_A_MS
    return Result(f"{count:,} gcds of {bits:,} bits", wall, device, floor, peer, peer, is_right)


ROWS = {
    "powmod2048": partial(powers, 100_000, 2048, 200),
    "powmod4096": partial(powers, 20_000, 4096, 40),
    "powmod2048even": partial(powers, 100_000, 2048, 200, odd=False),
    "gcd2048": partial(gcds, 100_000, 2048),
}
