"""Times big-integer jobs on a running service, beside gmpy2 on one core, and checks each result.

scripts/teleflop serve &
.venv/bin/python benchmarks/bigint.py
"""

import decimal
import io
import operator
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gmpy2
from gmpy2 import mpz

from teleflop import Client

# The work, the op, the bits of a and of b, and the size of the batch.
ROWS = [
    ("One product, 786,432 bits", "bigint_mul", 786_432, 786_432, 1),
    ("1,024 such products", "bigint_mul", 786_432, 786_432, 1024),
    ("One product, 2^24 bits", "bigint_mul", 2**24, 2**24, 1),
    ("One product, 2^28 bits", "bigint_mul", 2**28, 2**28, 1),
    ("Division, 2^25 by 2^24 bits", "bigint_divmod", 2**25, 2**24, 1),
    ("Sum, 2^28 bits", "bigint_add", 2**28, 2**28, 1),
]
ON_GMP = {"bigint_mul": operator.mul, "bigint_divmod": divmod, "bigint_add": operator.add}
DIGITS = 10**7

random = gmpy2.random_state(1)


def timed(function, repeats):
    """The median time in milliseconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), result


def report(work, ours, theirs):
    print(f"| {work} | {ours:,.3f} | {theirs:,.1f} | {theirs / ours:,.0f} |", flush=True)


def fetch(array, format):
    file = io.BytesIO()
    array.save(file, format)
    return file.getvalue()


def compute(client, folder, work, op, a_bits, b_bits, count):
    operands, stored = [], {}
    for name, bits in (("a", a_bits), ("b", b_bits)):
        operands.append([gmpy2.mpz_urandomb(random, bits).bit_set(bits - 1) for _ in range(count)])
        (folder / name).write_text("\n".join(map(hex, operands[-1])))
        stored[name] = client.upload(folder / name)
    is_short = a_bits * count < 2**26
    times, job = [], None
    for _ in range(31 if is_short else 6):
        if job:
            job.delete()
        job = client.submit(op, **stored).wait()
        times.append(job.timings["compute_ms"])

    theirs, results = timed(lambda: list(map(ON_GMP[op], *operands)), 5 if is_short else 1)
    expected = zip(*results, strict=True) if len(job.outputs) > 1 else [results]
    for output, values in zip(job.outputs.values(), expected, strict=True):
        assert [mpz(line, 0) for line in fetch(output, "hex").split()] == list(values), work
    report(work, statistics.median(times[1:]), theirs)  # The first job compiles its kernels.
    for remote in (job, *stored.values()):
        remote.delete()


def decimal_files(client, folder):
    """From two files of digits to the digits of their product, all of it on the clock."""
    files = [folder / "a", folder / "b"]
    for file in files:
        file.write_text(f"{gmpy2.mpz_random(random, mpz(10) ** DIGITS)}\n")

    def over_http():
        a, b = threads.map(client.upload, files)
        return fetch(client.submit("bigint_mul", a=a, b=b).wait().outputs["result"], "decimal")

    def locally(number):
        a, b = (number(file.read_text()) for file in files)
        return f"{a * b}\n".encode()

    with ThreadPoolExecutor(2) as threads:
        over_http()
        ours, digits = timed(over_http, 9)
    decimal.setcontext(decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX))
    for name, number in (("gmpy2", mpz), ("Python's `decimal`", decimal.Decimal)):
        theirs, expected = timed(partial(locally, number), 1)
        assert digits == expected, name
        report(f"Two files of 10^7 digits, wall time, against {name}", ours, theirs)


def main():
    with Client() as client, tempfile.TemporaryDirectory() as folder:
        device = client.submit("bigint_mul", a=2, b=3).wait().device_name
        print(f"{device}, against {gmpy2.mp_version()}\n")
        print("| Work | Teleflop, ms | One core, ms | Ratio |\n|---|--:|--:|--:|")
        for row in ROWS:
            compute(client, Path(folder), *row)
        decimal_files(client, Path(folder))


if __name__ == "__main__":
    main()
