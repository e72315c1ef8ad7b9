"""Numbers that find faults, and their way to and from an engine."""

import bisect
import re

from gmpy2 import mpz

from support import outside_data
from teleflop.arrays import BigInts
from teleflop_worker.backends.cuda.bigint.limbs import cut


def up(engine, values, radix=2):
    """A number, or a list of them as a batch."""
    is_batch = isinstance(values, list)
    shape = (len(values),) if is_batch else ()
    return engine.upload(BigInts.of(values if is_batch else [values], shape, radix))


def down(engine, numbers):
    host = engine.download(numbers)
    values = list(host.numbers())
    normal = BigInts.of(values, host.shape, host.radix)
    assert host.sizes.tolist() == normal.sizes.tolist(), "no number has leading zeros"
    return values if host.shape else values[0]


def same(actual, expected):
    """Compares out of pytest's sight, which would print a million digits."""
    return actual == expected


def awkward(draw, radix, digits):
    """Numbers of about this length, in both signs: random, full, round and nearly empty."""
    top = mpz(radix) ** digits
    values = [draw.randrange(top), top - 1, top, top + 1, top - mpz(radix) ** (digits // 2)]
    return values + [-value for value in values]


def last_lengths(radix, stop):
    """Every length below `stop` after which equal operands change limb width, length or method."""

    def plan(digits):
        limbs = cut(radix, digits, digits)
        return -limbs.width, limbs.bits, not limbs.schoolbook

    digits = 1
    while (digits := bisect.bisect(range(stop + 1), plan(digits), lo=digits, key=plan)) <= stop:
        yield digits - 1


def openssl_vectors(file, key):
    """The columns A, B and `key` of every record that has `key`."""
    records = []
    for block in outside_data(f"bignum/{file}").read_text().split("\n\n"):
        if key in (record := dict(re.findall(r"^(\w+) = (\S+)$", block, re.MULTILINE))):
            names = ("A", "B" if "B" in record else "A", key)
            records.append([mpz(record[name], 16) for name in names])
    assert len(records) > 100
    return map(list, zip(*records, strict=True))
