"""What powers, roots and products of batches refuse, how soon, and that long ones give way."""

import math

import gmpy2
import numpy as np
import pytest

from support.local import LIMITS, call_op, run_locally
from teleflop.arrays import BigInts, DType, Spec
from teleflop.errors import Cancelled, InvalidRequest, TooLarge
from teleflop.graph import Pipeline, make_plan
from teleflop_worker.ops.context import Context

STORED = {"arr_long": Spec(DType.BIGINT, (), 1025), "arr_int": Spec(DType.INT64, ())}


def planned(op, **fields):
    steps = Pipeline.parse({"steps": [{"id": "step", op: fields}]}, 10)
    return make_plan(steps, STORED, LIMITS).plan


def run(context, op, **operands):
    def up(x):
        return context.bigint.upload(BigInts.of(np.ravel(np.array(x, object)), np.shape(x)))

    result = call_op(context, op, **{name: up(x) for name, x in operands.items()})
    return list(context.bigint.download(result).numbers())


@pytest.mark.parametrize(
    ("a", "longest"), [(2, 2**33 - 1), (-3, math.floor(2**33 / math.log2(3))), ([1, 4], 2**32 - 1)]
)
def test_written_power_is_refused_at_once_from_the_first_exponent_that_is_too_large(a, longest):
    assert planned("bigint_pow", a=a, exponent=longest).output_specs()["result"].bits >= 2**33 - 2
    for exponent in (longest + 1, 10**100):
        with pytest.raises(TooLarge, match="The power would have at least"):
            planned("bigint_pow", a=a, exponent=exponent)


def test_power_of_a_stored_number_is_refused_at_once_only_where_its_bits_are_known():
    with pytest.raises(TooLarge, match=f"at least {2**33 + 1} bits"):
        planned("bigint_pow", a="arr_long", exponent=2**23)
    assert planned("bigint_pow", a="arr_long", exponent=3).peak_bytes
    assert planned("bigint_pow", a="arr_int", exponent=2**40).peak_bytes is None
    assert planned("bigint_pow", a=3, exponent="arr_int").peak_bytes is None


@pytest.mark.parametrize(("a", "exponent"), [(2, 2**33), ([1, -3], 6 * 10**9), (2, [1, 10**30])])
def test_power_that_only_its_values_show_to_be_too_long_fails_at_once(backend, a, exponent):
    with pytest.raises(TooLarge, match="The power would have at least"):
        run(Context(backend), "bigint_pow", a=a, exponent=exponent)


def test_power_or_product_that_would_not_fit_the_device_fails_at_once(backend, monkeypatch):
    monkeypatch.setattr(backend, "memory_bytes", 2**25)
    with pytest.raises(TooLarge, match="bigint_pow needs"):
        run(Context(backend), "bigint_pow", a=3, exponent=10**9)
    with pytest.raises(TooLarge, match="bigint_prod needs"):
        run(Context(backend), "bigint_prod", a=[2**2**20] * 20)


def test_product_is_refused_by_its_length_and_not_by_a_bound(backend, monkeypatch):
    monkeypatch.setattr("teleflop_worker.ops.trees.MAX_BITS", 1000)
    assert run(Context(backend), "bigint_prod", a=[2**333] * 3 + [-1] * 50) == [2**999]
    assert run(Context(backend), "bigint_prod", a=[2**900, 0, 2**900]) == [0]
    with pytest.raises(TooLarge, match="The product would have 1001 bits"):
        run(Context(backend), "bigint_prod", a=[2**500, -(2**500)])


@pytest.mark.parametrize("negative", [-1, [4, -(10**30)], np.array([0, -4])])
def test_negative_input_is_named_whether_written_or_stored(backend, negative):
    for op, fields, field in (
        ("bigint_pow", {"a": 1, "exponent": negative}, "exponent"),
        ("bigint_isqrt", {"a": negative}, "a"),
    ):
        with pytest.raises(InvalidRequest, match=f"{field} is negative") as caught:
            run_locally(backend, op, fields)
        assert caught.value.field == field


def test_long_power_of_an_even_number_equals_gmps(backend):
    [power] = run(Context(backend), "bigint_pow", a=-12, exponent=2**21 + 1)
    assert not power - gmpy2.mpz(-12) ** (2**21 + 1)


@pytest.mark.parametrize("op", ["bigint_pow", "bigint_prod"])
def test_long_power_or_product_can_be_cancelled_on_its_way(backend, op):
    def cancel(fraction):
        raise Cancelled("It gave way.")

    operands = {"a": 3, "exponent": 10**9} if op == "bigint_pow" else {"a": [2**2**20 - 1] * 128}
    with pytest.raises(Cancelled):
        run(Context(backend, cancel), op, **operands)
