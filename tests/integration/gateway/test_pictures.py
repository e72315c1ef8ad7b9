"""A picture keeps each cell's extremes as NumPy finds them, for any array, in bounded memory."""

import json
import math
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import sparse

from support import npy, problem
from teleflop.arrays import BigInts, Csr, DType, Layout, cut, to_bytes
from teleflop.errors import DamagedArray
from teleflop.gateway.pictures import elements
from teleflop.gateway.pictures.drawing import draw
from teleflop.gateway.queries import PictureQuery
from teleflop.gateway.schemas import Picture
from teleflop.jobs import new_id
from teleflop.settings import Settings
from teleflop.storage.context import StorageContext
from teleflop.storage.records import StoredArray

NOTHING_FINITE, NAN, PLUS_INFINITY, MINUS_INFINITY = 1, 2, 4, 8


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return StorageContext.open(Settings(data_dir=tmp_path_factory.mktemp("pictures")))


def store(storage, array, part_bytes):
    layout, pieces = to_bytes(array)
    ref, data = new_id("arr_"), b"".join(pieces)
    cuts = enumerate(cut(len(data), part_bytes))
    parts = [storage.blobs.write_part(ref, name, data[start:stop]) for name, (start, stop) in cuts]
    return StoredArray(ref, layout, parts)


def picture_of(storage, stored, **query):
    return checked(draw(storage, stored, PictureQuery(**query)))


def checked(text):
    """Strict JSON with just the schema's fields. A NaN would have become null."""
    picture = Picture.model_validate(json.loads(text), strict=True)
    assert not picture.model_extra
    assert {len(picture.low), len(picture.high), len(picture.flags)} == {
        picture.width * picture.height
    }
    return picture


def assert_shows(picture, seen, rtol=0.0):
    """`seen` has layers, rows and columns. Its cells are cut out one by one."""
    low, high, flags = [], [], []
    for top in range(0, seen.shape[1], picture.cell_rows):
        for left in range(0, seen.shape[2], picture.cell_columns):
            cell = seen[:, top : top + picture.cell_rows, left : left + picture.cell_columns]
            finite = cell[np.isfinite(cell)]
            low.append(finite.min() if finite.size else 0)
            high.append(finite.max() if finite.size else 0)
            has = [not finite.size, np.isnan(cell).any(), np.inf in cell, -np.inf in cell]
            flags.append(np.dot(has, [NOTHING_FINITE, NAN, PLUS_INFINITY, MINUS_INFINITY]))
    np.testing.assert_allclose([picture.low, picture.high], [low, high], rtol, atol=rtol)
    assert picture.flags == flags
    assert (picture.layers >= len(seen), picture.rows, picture.columns) == (True, *seen.shape[1:])
    assert (picture.sampled, picture.elements_read) == (False, seen.size)
    counts = picture.nans, picture.positive_infinities, picture.negative_infinities
    assert counts == (np.isnan(seen).sum(), np.isposinf(seen).sum(), np.isneginf(seen).sum())


@pytest.mark.parametrize("dtype", [each for each in DType if each is not DType.BIGINT])
@settings(max_examples=8)
@given(data=st.data())
def test_each_cell_has_the_extremes_that_numpy_finds(storage, dtype, data):
    shapes = hnp.array_shapes(min_dims=0, max_dims=4, max_side=6)
    array = np.array(
        data.draw(hnp.arrays(dtype.numpy, shapes)), order=data.draw(st.sampled_from("CF"))
    )
    stored = store(storage, array, array.nbytes // 3 + 5)  # Elements straddle the parts.
    width, height = data.draw(st.integers(1, 7)), data.draw(st.integers(1, 7))
    stack = array.reshape(-1, *(1, 1, *array.squeeze().shape)[-2:]).astype(np.complex128)
    with np.errstate(all="ignore"):
        larger = np.fmax(abs(stack.real), abs(stack.imag))
        scale = np.where(np.isfinite(larger) & (larger > 1), larger, 1)
        logs = np.log10(np.hypot(stack.real / scale, stack.imag / scale)) + np.log10(scale)
    views = {"real": stack.real, "log_magnitude": logs}
    for view, seen in (views | {"imaginary": stack.imag} if dtype.is_complex else views).items():
        picture = picture_of(storage, stored, view=view, width=width, height=height)
        assert picture.width <= width and picture.height <= height
        assert_shows(picture, seen, rtol=1e-14 if view == "log_magnitude" else 0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 2, 150, 201), (2, 2, 140_000), (70_000, 2, 3)])
def test_a_stack_is_overlaid_or_shown_a_layer_at_a_time(storage, shape, order):
    array = np.array(np.random.default_rng(0).normal(size=shape), np.float32, order=order)
    array.flat[::9973] = np.resize([np.nan, np.inf, -np.inf], len(array.flat[::9973]))
    stored, stack = store(storage, array, 300_001), array.reshape(-1, *shape[-2:])
    assert_shows(picture_of(storage, stored, width=9, height=7), stack)
    for layer in (1, len(stack) - 1):
        picture = picture_of(storage, stored, width=9, height=7, layer=layer)
        assert_shows(picture, stack[layer : layer + 1])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(70_001, 2), (150, 1, 301, 3, 1), (2, 2, 50, 301, 3)])
def test_a_channel_is_drawn_as_the_array_of_its_other_axes(storage, shape, order):
    array = np.array(np.random.default_rng(0).normal(size=shape), np.float32, order=order)
    stored = store(storage, array, 300_001)
    for channel, values in enumerate(np.moveaxis(array.squeeze(), -1, 0)):
        stack, asked = values.reshape(-1, *(1, *values.shape)[-2:]), {"width": 9, "height": 7}
        assert_shows(picture_of(storage, stored, channel=channel, **asked), stack)
        last = picture_of(storage, stored, channel=channel, layer=len(stack) - 1, **asked)
        assert_shows(last, stack[-1:])


def test_a_magnitude_past_the_largest_double_still_has_its_logarithm(storage):
    picture = picture_of(storage, store(storage, np.array([1.5e308 + 1.5e308j, 0, 5e-324j]), 99))
    assert picture.high == pytest.approx([308 + math.log10(1.5 * 2**0.5), 0, math.log10(5e-324)])
    assert picture.flags == [0, NOTHING_FINITE + MINUS_INFINITY, 0]


@pytest.mark.parametrize("radix", [2, 10])
@pytest.mark.parametrize(("bits", "count"), [(1023, 300), (9000, 300), (70, 20_000), (0, 3)])
def test_big_integers_are_shown_by_value_or_else_by_logarithm(storage, radix, bits, count):
    rng = np.random.default_rng(bits)
    values = [
        int(rng.choice([-1, 1])) * (int.from_bytes(rng.bytes(bits // 8 + 1)) % 2 ** int(length))
        for length in rng.integers(0, bits + 1, count - 2)
    ] + [0, 2**bits - 1]
    stored = store(storage, BigInts.of(values, (count,), radix), 10_007)
    logs = [math.log10(abs(value)) if value else -math.inf for value in values]
    picture = picture_of(storage, stored, view="log_magnitude", width=300)
    assert_shows(picture, np.array([[logs]]), rtol=1e-14)
    if bits > 1023:
        assert picture.views == ["log_magnitude"]
    else:
        assert_shows(
            picture_of(storage, stored, width=300), np.array([[values]], float), rtol=1e-15
        )


def repeated(storage, shape, order="C"):
    """A huge array of doubles that takes one part of disk: 0, 1, 2 ... 2^20 - 1, over and over."""
    one = store(storage, np.arange(2.0**20), 2**23)
    nbytes = 8 * math.prod(shape)
    return StoredArray(
        one.ref, Layout(DType.FLOAT64, shape, nbytes, order), one.parts * (nbytes >> 23)
    )


def test_memory_does_not_grow_with_the_array(storage):
    stored = repeated(storage, (2**13, 2**12))
    tracemalloc.start()
    try:
        picture = picture_of(storage, stored, width=64, height=64)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (picture.sampled, picture.elements_read) == (False, 2**25)
    assert peak < 32 * 2**20


@pytest.mark.parametrize("shape", [(2**34,), (2**17, 2**17), (2, 2**33), (2**33, 2)])
def test_a_huge_array_is_sampled_says_so_and_has_no_blank_cell(storage, shape):
    picture = picture_of(storage, repeated(storage, shape), max_bytes=2**25)
    assert (picture.sampled, picture.elements_read) == (True, 2**22)
    assert (min(picture.low), max(picture.high), set(picture.flags)) == (0, 2**20 - 1, {0})
    assert picture.width == math.ceil(picture.columns / picture.cell_columns)
    assert picture.height == math.ceil(picture.rows / picture.cell_rows)
    assert len(picture.low) >= 4


def test_a_sample_is_spread_from_end_to_end(storage):
    picture = picture_of(storage, store(storage, np.arange(6400.0), 800), max_bytes=6400, width=64)
    assert (picture.sampled, picture.low[0], picture.high[-1]) == (True, 0, 6399)
    for values in (picture.low, picture.high):
        assert [value // picture.cell_columns for value in values] == list(range(8))


def test_a_damaged_part_is_reported_and_not_drawn(storage):
    stored = store(storage, np.arange(100.0), 400)
    storage.blobs.write_part(stored.ref, 1, bytes(400))
    with pytest.raises(DamagedArray):
        picture_of(storage, stored)


def fetch(api, array, query=""):
    return api.request("GET", f"/v1/arrays/{array['ref']}/picture?{query}")


@pytest.mark.parametrize("shape", [(1_000_003,), (1001, 999)])
def test_a_single_spike_either_way_stays_in_the_picture(api, shape):
    array = np.ones(shape, np.float32, order="F")
    array.flat[[123_457, 876_543]] = 7, 0.5
    picture = checked(fetch(api, api.upload(npy(array)), "width=100&height=50").data)
    assert (picture.high.count(7), picture.low.count(0.5)) == (1, 1)
    assert_shows(picture, np.atleast_2d(array)[None])


def test_the_gateway_answers_during_a_picture_and_a_deletion_then_is_no_damage(service, api):
    array = api.upload(npy(np.zeros(2**16)))
    (part,) = (service.data_dir / "arrays" / array["ref"]).iterdir()
    part.unlink()
    os.mkfifo(part)  # The picture's read then lasts until this test ends it.
    with ThreadPoolExecutor() as threads:
        picture = threads.submit(fetch, api, array)
        with part.open("wb"):
            assert api.request("DELETE", f"/v1/arrays/{array['ref']}").status == 204
        assert problem(picture.result())["code"] == "not_found"


@pytest.mark.parametrize(
    ("body", "kind", "view", "high"),
    [
        (npy(np.float16(-2.5)), "scalar", "real", [-2.5]),
        (npy(np.zeros((3, 0, 2))), "empty", "real", []),
        (npy(np.zeros(0, complex)), "empty", "log_magnitude", []),
        (npy(np.array([[[10j], [1000]]])), "line", "log_magnitude", [1, 3]),
        (npy(np.eye(2, dtype=bool)), "heat_map", "real", [1, 0, 0, 1]),
        (b"-1" + b"0" * 200_000, "scalar", "log_magnitude", [200_000]),
    ],
    ids=["scalar", "empty", "empty complex", "complex", "bool", "big integer"],
)
def test_the_kind_and_the_view_follow_from_the_array(api, body, kind, view, high):
    picture = checked(fetch(api, api.upload(body)).data)
    assert (picture.kind, picture.view, picture.high) == (kind, view, high)


@pytest.mark.parametrize(
    ("query", "field", "words"),
    [
        ("view=imaginary", "view", "real, log_magnitude"),
        ("view=spectrum", "view", "log_magnitude"),
        ("layer=2", "layer", "below 2"),
        ("channel=4", "channel", "below 4"),
        ("width=0", "width", "1"),
        ("height=9999", "height", "512"),
        ("widht=3", "widht", "width"),
    ],
)
def test_a_picture_that_cannot_be_made_is_refused_with_the_way_out(api, query, field, words):
    refusal = problem(fetch(api, api.upload(npy(np.zeros((2, 3, 4)))), query))
    assert (refusal["status"], refusal["field"]) == (422, field)
    assert words in refusal["detail"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 23), (23, 17), (3, 2**40)])
def test_a_spy_plot_has_the_extremes_of_the_entries_in_each_cell(storage, shape, monkeypatch):
    monkeypatch.setattr(elements, "_CHUNK", 4)
    rng = np.random.default_rng(1)
    places = [rng.integers(length, size=31) for length in shape]
    matrix = sparse.coo_array((rng.integers(-2, 3, 31).astype("f"), places), shape).tocsr()
    picture = picture_of(storage, store(storage, Csr.of(matrix), 50), width=9, height=7)
    assert (picture.kind, picture.sampled, picture.elements_read) == ("spy", False, matrix.nnz)
    entries = matrix.tocoo()
    cells = entries.row // picture.cell_rows * picture.width + entries.col // picture.cell_columns
    for cell, found in enumerate(zip(picture.low, picture.high, picture.flags, strict=True)):
        values = entries.data[cells == cell]
        assert found == ((min(values), max(values), 0) if len(values) else (0, 0, NOTHING_FINITE))
