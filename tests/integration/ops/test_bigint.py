"""Big integers that grow in a loop are refused before they outgrow a limit."""

import subprocess
import sys

import pytest

from support.local import run_steps
from teleflop.errors import TooLarge
from teleflop.graph import Pipeline

MIB = 2**20

PRODUCT_WITHOUT_MEMORY = """
import resource, numpy, psutil
from teleflop.arrays import BigInts
from teleflop_worker.backends.cpu.bigint import GmpIntegers

engine = GmpIntegers()
x = engine.upload(BigInts.of([2**2**28 - 1], ()))
limit = psutil.Process().memory_info().vms + 2**26
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
many = numpy.broadcast_to(1, 10**6)
for work in (lambda: engine.multiply(x, x), lambda: engine.from_integers(many)):
    try:
        work()
    except MemoryError:
        print("refused")
"""


def growing(op, fields, start=3, times=1000):
    body = {"steps": [{"id": "more", op: fields}], "state": {"n": start}, "next": {"n": "more"}}
    return Pipeline.parse({"steps": [{"id": "l", "repeat": body | {"times": times}}]}, 10).steps


@pytest.mark.parametrize(
    ("op", "fields", "start"),
    [
        ("bigint_mul", {"a": "n", "b": "n"}, 3),
        ("bigint_mul", {"a": "n", "b": "n"}, [3] * 100),
        ("bigint_shift", {"a": "n", "bits": 2**24}, 3),
    ],
)
def test_a_number_stops_growing_where_the_device_ends(backend, monkeypatch, op, fields, start):
    monkeypatch.setattr(backend, "memory_bytes", 32 * MIB)
    with pytest.raises(TooLarge, match=f"{op} needs .* has {32 * MIB}") as caught:
        run_steps(backend, growing(op, fields, start), poison=None)
    assert caught.value.step == "l/more"


def test_a_number_stops_growing_at_the_longest_operand(backend, monkeypatch):
    monkeypatch.setattr("teleflop.ops.bigint.MAX_BITS", 2**23)
    square = {"a": "n", "b": "n"}
    # 2^(2^k) has 2^k + 1 bits, so the 23rd square is the first that is too long to square again.
    steps = growing("bigint_mul", square, 2, 23)
    assert run_steps(backend, steps, outputs=["l.iterations"], poison=None)["l.iterations"] == 23
    with pytest.raises(TooLarge, match=f"a has {2**23 + 1} bits"):
        run_steps(backend, growing("bigint_mul", square, 2, 24), poison=None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_gmp_is_not_given_work_that_it_would_abort_on():
    command = [sys.executable, "-c", PRODUCT_WITHOUT_MEMORY]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (2 * "refused\n", "")
