"""A request that could be taken for something else is refused, or its job warns."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest

from teleflop.errors import InvalidRequest, TeleflopWarning, UnsupportedDtype

COLUMN = np.array([[4.0], [1], [3], [2]])
MASK = [True, False, True]


@contextmanager
def warns_with(*codes):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
    assert [w.message.code for w in caught if w.category is TeleflopWarning] == list(codes)


def walk(p, draw, passes=64):
    """The variance of where 1,024 walks end. Independent steps make it 1."""
    with p.repeat(passes, x=np.zeros((1024, 1))) as loop:
        loop.x += draw(loop) / passes**0.5
    return p.run(loop.x.var())


NORMAL = {"shape": [1024, 1], "distribution": "normal"}


def test_a_walk_on_sobol_blocks_warns_and_one_on_its_dimensions_is_right(client):
    p, sobol = client.pipeline(), NORMAL | {"generator": "scrambled_sobol32"}
    with warns_with("repeated_draws") as caught:
        assert walk(p, lambda loop: p.random(**sobol)) > 50
    assert "[points, passes]" in str(caught[0].message)
    p = client.pipeline()
    z = p.random(**sobol | {"shape": [1024, 64]})
    with warns_with():
        assert walk(p, lambda loop: z[:, loop.index, None]) == pytest.approx(1, abs=0.2)


def test_sobol_blocks_may_be_added_up(client):
    p = client.pipeline()
    with p.repeat(4, total=0.0) as loop:
        loop.total += p.random(shape=[256, 2], generator="sobol32").mean() / 4
    with warns_with():
        assert p.run(loop.total) == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "repeats"),
    [
        (lambda index: {}, True),
        (lambda index: {"subsequence": index}, True),
        (lambda index: {"seed": index % 2}, True),
        (lambda index: {"offset": index}, True),  # A double takes two words.
        (lambda index: {"subsequence": index * 1024}, False),
        (lambda index: {"offset": index * 4}, False),
        (lambda index: {"seed": index}, False),
    ],
)
def test_streams_warn_only_if_they_are_drawn_again(client, fields, repeats):
    p = client.pipeline()

    def draw(loop):
        return p.random_streams(**NORMAL | {"seed": 1} | fields(loop.index)).result

    with warns_with(*["repeated_draws"] * repeats):
        variance = walk(p, draw, passes=8)
    assert repeats or variance == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("op", "fields", "repeats"),
    [
        ("random_streams", lambda i, j: {"subsequence": 2 * j}, True),
        ("random_streams", lambda i, j: {"subsequence": 2 * i}, True),
        ("random_streams", lambda i, j: {"subsequence": 2 * (4 * i + j)}, False),
        ("random", lambda i, j: {"offset": 6 * j}, True),
        ("random", lambda i, j: {}, False),
    ],
)
def test_nested_loops_warn_just_where_their_values_repeat(client, op, fields, repeats):
    p = client.pipeline()
    with p.repeat(3) as outer:
        with p.repeat(4) as inner:
            draw = getattr(p, op)(shape=[2, 3], seed=1, **fields(outer.index, inner.index))
            rows = inner.collect(draw.result)
        everything = outer.collect(rows)
    with warns_with(*["repeated_draws"] * repeats):
        values = p.run(everything)
    assert (len(np.unique(values)) < values.size) == repeats


@pytest.mark.parametrize("op", ["random", "random_streams"])
def test_an_unseeded_lazy_array_has_one_value(client, op):
    p = client.pipeline()
    z, other = (getattr(p, op)(shape=[5, 2]).result for _ in range(2))
    assert p.run(z).max() == p.run(z.max()) != p.run(other.max())


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("take", {"x": [5, 6, 7], "indices": MASK}),
        ("take", {"x": [5, 6, 7], "indices": [True, 2]}),
        ("take", {"x": [5, 6, 7], "indices": True}),
        ("take", {"x": [5, 6, 7], "indices": {"data": MASK, "shape": [3]}}),
        ("lu_solve", {"lu": np.eye(2), "pivots": [True, True], "b": [1, 2]}),
        ("lu_solve", {"lu": np.eye(2), "pivots": np.ones(2, bool), "b": [1, 2]}),
        ("random", {"shape": [1], "offset": True}),
        ("random", {"shape": [2, True]}),
        ("arange", {"stop": True}),
        ("eye", {"n": True}),
        ("sum", {"x": COLUMN, "axes": True}),
        ("slice", {"x": [5, 6, 7], "start": np.True_}),
        ("bigint_shift", {"a": 1, "bits": True}),
    ],
)
def test_a_bool_is_not_taken_for_an_integer(client, op, fields):
    with pytest.raises((InvalidRequest, UnsupportedDtype), match=r"is bool|true or false"):
        getattr(client, op)(**fields)


def test_a_list_of_bools_stays_a_mask_when_it_is_stored_or_lazy(client, tmp_path):
    p, path = client.pipeline(), tmp_path / "mask.json"
    path.write_text("[true, false, true]")
    for mask in (p.array(MASK), p.array(client.upload(MASK)), p.array(path), [True, 2]):
        with pytest.raises(UnsupportedDtype, match="is bool"):
            p.array([5, 6, 7])[mask]


def test_bools_still_count_in_arithmetic_and_whole_floats_as_integers(client):
    assert client.sum(x=MASK) == 2
    assert client.bigint_mul(a=MASK, b=3) == [3, 0, 3]
    assert client.take(x=[5, 6, 7], indices=[2.0], axis=0.0).tolist() == [7]


@pytest.mark.parametrize(
    ("op", "fields", "axis"),
    [
        *((op, {}, "axes") for op in ("fft", "ifft", "rfft")),
        *((op, {"lengths": [8]}, "axes") for op in ("fft", "irfft")),
        *((op, {}, "axis") for op in ("sort", "cumsum", "argmin", "argmax")),
        ("slice", {"stop": 2}, "axis"),
        ("take", {"indices": 0}, "axis"),
        ("frame", {"length": 2}, "axis"),
    ],
)
def test_a_default_axis_of_length_one_warns(client, op, fields, axis):
    call = getattr(client, op)
    with warns_with("default_axis") as caught:
        call(x=COLUMN, **fields)
    assert ("axes=[0]" if axis == "axes" else "axis=0") in str(caught[0].message)
    with warns_with():
        call(x=COLUMN, **fields, **{axis: -1})
        call(x=COLUMN, **fields, **{axis: 0})
        call(x=COLUMN.T, **fields)


def test_long_integers_that_are_picked_as_floats_warn(client):
    long = [2**100 + 1, 3]
    with warns_with(*3 * ["rounded_integers"]):
        client.slice(x=long, stop=1)
        client.take(x=long, indices=0)
        client.concatenate(arrays=[long, [1]])
    with warns_with():
        assert client.take(x={"dtype": "bigint", "data": long}, indices=0) == long[0]
        assert client.take(x=[2**64 - 1, 3], indices=0) == 2**64 - 1
        client.concatenate(arrays=[long, [0.5]])
        client.concatenate(arrays=[[], [1]])


def test_a_transform_of_a_column_of_residues_warns(client):
    with warns_with("default_axis"):
        client.ntt(x=[[1], [2]])
