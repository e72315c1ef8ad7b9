"""Big-integer jobs through HTTP on a GPU, beside gmpy2 on one core. Every result is checked.

Run: python benchmarks/bigint.py
"""

import decimal
import io
import operator
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import gmpy2
from gmpy2 import mpz

from harness import Table, beside, service, wall_ms
from teleflop import Client, RemoteArray

# The work, the op, the bits of a and of b, the size of the batch, and the least ratio that holds.
ROWS = [
    ("One product, 786,432 bits", "bigint_mul", 786_432, 786_432, 1, 25),
    ("1,024 such products", "bigint_mul", 786_432, 786_432, 1024, 350),
    ("One product, 2^24 bits", "bigint_mul", 2**24, 2**24, 1, 300),
    ("One product, 2^28 bits", "bigint_mul", 2**28, 2**28, 1, 500),
    ("Division, 2^25 by 2^24 bits", "bigint_divmod", 2**25, 2**24, 1, 1),
]
ON_GMP = {"bigint_mul": operator.mul, "bigint_divmod": divmod}
DIGITS = 10**7

STATE = gmpy2.random_state(1)


def fetch(array: RemoteArray, format: str) -> bytes:
    file = io.BytesIO()
    array.save(file, format)
    return file.getvalue()


def report(table: Table, work: str, ours: float, theirs: float, least: int, equal: bool) -> None:
    ratio = theirs / ours if equal else "NOT equal"
    table.row(work, ours, theirs, ratio, str(least), holds=equal and theirs >= least * ours)


def compute(client: Client, table: Table, row: tuple[str, str, int, int, int, int]) -> None:
    work, op, a_bits, b_bits, count, least = row
    a, b = (
        [gmpy2.mpz_urandomb(STATE, bits).bit_set(bits - 1) for _ in range(count)]
        for bits in (a_bits, b_bits)
    )
    stored = {name: client.upload(x if count > 1 else x[0]) for name, x in (("a", a), ("b", b))}
    results: list[Any] = []

    def on_gmp() -> float:
        results.clear()
        return wall_ms(lambda: results.extend(map(ON_GMP[op], a, b)))

    is_short = a_bits * count <= 2**24  # GMP is timed only once where it takes long.
    peer, runs = (on_gmp, 31) if is_short else (cache(on_gmp), 5)
    ours, theirs, job = beside(lambda: client.submit(op, **stored), peer, runs)
    columns = [[mpz(line) for line in fetch(x, "hex").split()] for x in job.outputs.values()]
    equal = results == (columns[0] if len(columns) == 1 else list(zip(*columns, strict=True)))
    report(table, work, ours, theirs, least, equal)
    for remote in (job, *stored.values()):
        remote.delete()


def decimal_files(client: Client, table: Table, folder: Path) -> None:
    """From two files of digits to the digits of their product, all of it on the clock."""
    files, digits = [folder / "a.txt", folder / "b.txt"], {}
    for file in files:
        file.write_text(f"{gmpy2.mpz_random(STATE, mpz(10) ** DIGITS)}\n")

    def over_http() -> None:
        a, b = threads.map(client.upload, files)
        job = client.submit("bigint_mul", a=a, b=b).wait()
        digits["ours"] = fetch(job.outputs["result"], "decimal")

    def locally(number: Callable[[str], Any]) -> None:
        a, b = (number(file.read_text()) for file in files)
        digits["theirs"] = f"{a * b}\n".encode()

    with ThreadPoolExecutor(2) as threads:
        ours = statistics.median([wall_ms(over_http) for _ in range(10)][1:])
    decimal.setcontext(decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX))
    for name, number, least in (("gmpy2", mpz, 30), ("Python's `decimal`", decimal.Decimal, 1)):
        theirs = wall_ms(lambda number=number: locally(number))
        work = f"Two files of 10^7 digits, wall time, beside {name}"
        report(table, work, ours, theirs, least, digits["ours"] == digits["theirs"])


def main() -> bool:
    with service() as client, tempfile.TemporaryDirectory() as folder:
        table = Table("Work", "Teleflop, ms", "One core, ms", "Ratio", "At least")
        for row in ROWS:
            compute(client, table, row)
        decimal_files(client, table, Path(folder))
    return table.all_held


if __name__ == "__main__":
    sys.exit(not main())
