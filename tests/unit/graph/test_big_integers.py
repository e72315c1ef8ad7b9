"""A plan counts a batch of big integers by its bits, and a tree of them by what it can come to."""

import pytest

from support.interpreter import calc, loop, step
from teleflop.arrays import BigInts, DType, Layout, Spec, to_bytes
from teleflop.errors import TooLarge, UnsupportedDtype
from teleflop.graph import Pipeline, Plan, make_plan
from teleflop.graph.cache import PlanCache
from teleflop.ops import CATALOGUE
from teleflop.settings import Limits

GIB, MIB, COUNT = 2**30, 2**20, 10**6 + 1
UNEQUAL = Layout(DType.BIGINT, (COUNT,), 16 * COUNT + 2**23, radix=2, bits=2**26).spec


def planned(steps, x=UNEQUAL, limits=None):
    pipeline = Pipeline.parse({"steps": steps}, 10_000)
    return make_plan(pipeline, {"arr_x": x}, limits or Limits()).plan


def level(name, count, sources):
    """Steps that cut each source into its even numbers, its odd ones and one that is left over."""
    cuts = {"even": (0, count & -2, 2), "odd": (1, count, 2), "left": (count & -2, count, 1)}
    return [
        step(f"{name}_{key}_{side}", "slice", x=source, start=start, stop=stop, step=by)
        for key, source in sources.items()
        for side, (start, stop, by) in cuts.items()
    ]


def tree(count, sources, is_series=False):
    """A product tree. In that of a series, t is t1 q2 + p1 t2."""
    steps = []
    while count > 1:
        n = f"n{count}"
        steps += level(n, count, sources)
        for key in sources:
            if key == "t" and is_series:
                steps.append(step(f"{n}_a", "bigint_mul", a=f"{n}_t_even", b=f"{n}_q_odd"))
                steps.append(step(f"{n}_b", "bigint_mul", a=f"{n}_p_even", b=f"{n}_t_odd"))
                steps.append(step(f"{n}_t_new", "bigint_add", a=f"{n}_a", b=f"{n}_b"))
            else:
                pair = {"a": f"{n}_{key}_even", "b": f"{n}_{key}_odd"}
                steps.append(step(f"{n}_{key}_new", "bigint_mul", **pair))
            arrays = [f"{n}_{key}_new", f"{n}_{key}_left"]
            steps.append(step(f"{n}_{key}", "concatenate", arrays=arrays))
        count, sources = -(-count // 2), {key: f"{n}_{key}" for key in sources}
    return steps


@pytest.mark.parametrize(
    "last",
    [
        step("y", "bigint_mul", a="arr_x", b="arr_x"),
        step("y", "bigint_sub", a=1, b="arr_x"),
        step("y", "bigint_xor", a="arr_x", b=-1),
        step("y", "bigint_shift", a="arr_x", bits=100),
        step("y", "bigint_divmod", a="arr_x", b=7),
        step("y", "bigint_mulmod", a="arr_x", b="arr_x", modulus=1000003),
        step("y", "bigint_powmod", a=2, exponent=5, modulus="arr_x"),
        step("y", "bigint_gcd", a="arr_x", b=6),
        step("y", "bigint_pow", a="arr_x", exponent=2),
        step("y", "bigint_isqrt", a="arr_x"),
        step("y", "bigint_sum", a="arr_x"),
        step("y", "bigint_prod", a="arr_x"),
        step("y", "bigint_radix", a="arr_x", radix=10),
        step("y", "bigint_bit_length", a="arr_x"),
        step("y", "bigint_compare", a="arr_x", b=0),
        step("y", "cast", x="arr_x", dtype="bigint"),
        step("y", "cast", x="arr_x", dtype="int64"),
        step("y", "slice", x="arr_x", step=-2),
        step("y", "take", x="arr_x", indices=[*range(10_000), -1]),
        step("y", "concatenate", arrays=["arr_x", [1], "arr_x"]),
        calc("y", "where(x, x, one)", x="arr_x", one=1),
    ],
    ids=lambda each: list(each)[1],
)
def test_one_long_number_among_a_million_is_counted_once(last):
    plan = planned([last])
    assert plan.output_bytes < 100 * MIB
    assert plan.peak_bytes < 5 * GIB
    assert plan.estimate.total < 10**6
    assert Plan.from_json(plan.json) == plan


@pytest.mark.parametrize("radix", [2, 10])
def test_a_stored_batch_has_a_total_only_if_it_is_very_unequal(radix):
    def spec(values):
        return to_bytes(BigInts.of(values, (len(values),), radix))[0].spec

    values = [10**5000 - 1, *[999] * 50]
    total = sum(value.bit_length() for value in values)
    assert total <= spec(values).total_bits <= total + 64 * len(values)
    assert spec([2**500, 3**300, 2**400]) == spec([2**500] * 3)
    assert b"total_bits" not in planned([step("y", "slice", x="arr_x")], spec([1, 2])).json


def test_a_plan_for_few_bits_does_not_serve_a_batch_of_many():
    cache, pipeline = (
        PlanCache(Limits()),
        Pipeline.parse({"steps": [step("y", "slice", x="arr_x")]}, 1),
    )
    cache.plan(pipeline, {"arr_x": UNEQUAL})
    with pytest.raises(TooLarge):
        cache.plan(pipeline, {"arr_x": Spec(DType.BIGINT, (COUNT,), 2**26)})


def test_a_state_may_grow_by_its_total_alone():
    body = [step("back", "slice", x="v", step=-1), calc("y", "where(v, v, w)", v="v", w="back")]
    assert (
        planned([loop("l", body, times=9, state={"v": "arr_x"}, next={"v": "y"})]).peak_bytes
        is None
    )
    kept = planned([loop("l", body[:1], times=9, state={"v": "arr_x"}, next={"v": "back"})])
    assert kept.peak_bytes < GIB


def test_the_tree_of_ten_million_factorial_is_planned():
    numbers = step("k", "cast", x="arr_x", dtype="bigint")
    plan = planned([numbers, *tree(10**7, {"k": "k"})], Spec(DType.INT64, (10**7,)))
    assert plan.output_specs()["result"].bits <= 2**30
    assert plan.peak_bytes < 4 * GIB


def test_the_tree_of_a_hundred_million_digits_of_pi_is_planned():
    terms = [
        step("square", "bigint_mul", a="arr_x", b="arr_x"),
        step("p", "bigint_mul", a="square", b="arr_x"),
        step("q", "bigint_mul", a="p", b=10939058860032000),
        step("t", "bigint_mul", a="p", b="arr_x"),
    ]
    steps = tree(7_051_367, {"p": "p", "q": "q", "t": "t"}, is_series=True)
    steps.append(step("y", "bigint_divmod", a="n2_q", b="n2_t"))
    assert planned([*terms, *steps], Spec(DType.INT64, (7_051_367,))).peak_bytes < 20 * GIB


def test_a_product_past_the_limit_is_refused_before_it_runs():
    square, x = [step("y", "bigint_mul", a="arr_x", b="arr_x")], Spec(DType.BIGINT, (), 3000)
    planned(square, x, Limits(max_digits=1807))
    with pytest.raises(TooLarge, match="TELEFLOP_MAX_DIGITS"):
        planned(square, x, Limits(max_digits=1800))
    with pytest.raises(TooLarge, match="TELEFLOP_MAX_ARRAY_BYTES"):
        planned(
            [step("one", "take", x="arr_x", indices=0), step("y", "bigint_mul", a="arr_x", b="one")]
        )


@pytest.mark.parametrize(
    "expr", ["x + x", "where(x, x, 1)", "where(x, x, -x)", "where(x, x, y)", "x"]
)
def test_an_expression_takes_big_integers_only_in_a_plain_where(expr):
    with pytest.raises(UnsupportedDtype, match="with three names"):
        planned([calc("y", expr, x="arr_x")])


def test_a_bound_that_only_the_places_of_long_numbers_inflate_is_left_to_the_worker():
    assert planned(tree(COUNT, {"k": "arr_x"})).peak_bytes is None
    order = step("order", "arange", stop=COUNT)
    assert planned([order, step("y", "take", x="arr_x", indices="order")]).peak_bytes is None
    few = step("order", "arange", stop=4)
    assert planned([few, step("y", "take", x="arr_x", indices="order")]).peak_bytes < GIB


@pytest.mark.parametrize(
    ("op", "field", "value"),
    [("random_streams", "seed", 1), ("random", "offset", 1), ("lu_solve", "pivots", [1, 1])],
)
def test_a_big_integer_is_refused_where_a_machine_integer_is_needed(op, field, value):
    fields = CATALOGUE[op].example | {field: "n"}
    with pytest.raises(UnsupportedDtype, match=rf"{field} is bigint, but must be u?int64"):
        planned([step("n", "bigint_add", a=value, b=0), step("s", op, **fields)])
