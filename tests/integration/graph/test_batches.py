"""Pipelines pick and join big integers, of equal lengths or not, inside loops and outside them."""

import math
import random

import numpy as np
import pytest

from cases.bigint import typed
from support.interpreter import calc, loop, step
from support.local import run_steps
from teleflop.errors import InvalidRequest
from teleflop.graph import Pipeline

EQUAL = [3**200, -(2**300), 5**130, 0, -1]
UNEQUAL = [*range(-20, 20), -(3**300_000), 7**1000]


def run(backend, steps, outputs, optimize=True):
    parsed = Pipeline.parse({"steps": steps}, 100).steps
    results = run_steps(backend, parsed, outputs=outputs, optimize=optimize)
    return [results[name].tolist() for name in outputs]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("values", [EQUAL, UNEQUAL], ids=["equal", "unequal"])
def test_a_batch_is_the_state_of_a_long_loop(backend, values, optimize):
    """Each pass rolls it, and flips the bits of the numbers that are less than the pass."""
    body = [
        step("tail", "slice", x="x", start=1),
        step("head", "slice", x="x", stop=1),
        step("rolled", "concatenate", arrays=["tail", "head"]),
        step("order", "bigint_compare", a="rolled", b="index"),
        calc("is_less", "order < 0", order="order"),
        step("flipped", "bigint_xor", a="rolled", b=5),
        calc("y", "where(c, a, b)", c="is_less", a="flipped", b="rolled"),
        calc("place", "-1 - i % 5", i="index"),
        step("one", "take", x="y", indices="place"),
        step("bits", "bigint_bit_length", a="one"),
    ]
    fields = {"state": {"x": typed(values)}, "next": {"x": "y"}, "collect": ["bits"]}
    results = run(backend, [loop("l", body, times=60, **fields)], ["l.x", "l.bits"], optimize)
    lengths = []
    for index in range(60):
        values = [x ^ 5 if x < index else x for x in (*values[1:], values[0])]
        lengths.append(values[-1 - index % 5].bit_length())
    is_right = results == [values, lengths]
    assert is_right


@pytest.mark.parametrize("values", [EQUAL, UNEQUAL], ids=["equal", "unequal"])
def test_a_computed_index_out_of_range_fails_the_job(backend, values):
    steps = [step("i", "arange", stop=50), step("y", "take", x=typed(values), indices="i")]
    with pytest.raises(InvalidRequest, match="out of range"):
        run(backend, steps, ["y"])


def test_a_factorial_is_a_tree_of_slices(client):
    p = client.pipeline()
    x = p.arange(start=1, stop=5001, dtype="int64").astype("bigint")
    while len(x) > 1:
        x = np.concatenate([x[:-1:2] * x[1::2], x[len(x) & -2 :]])
    is_right = p.run(x[0]) == math.factorial(5000)
    assert is_right


@pytest.mark.parametrize(
    ("count", "bits"), [(50_000, 2**24), pytest.param(10**6, 2**26, marks=pytest.mark.gpu)]
)
def test_one_long_number_among_many_is_stored_multiplied_and_sliced(client, count, bits):
    """As a rectangle they would pass the limit of an array."""
    values = list(range(-count // 2, count // 2))
    values.insert(1000, long := -random.Random(1).getrandbits(bits))
    x = client.upload(np.array(values, object))
    job = client.submit("bigint_mul", a=x, b=np.arange(count + 1), keep="device")
    product = job.wait().outputs["result"]
    is_right = (
        product[::2].persist().numpy().tolist()
        == [i * value for i, value in enumerate(values)][::2]
    )
    assert is_right
    assert int(x.bit_length().max()) == long.bit_length()
