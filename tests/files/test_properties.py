"""Whatever is written reads back, and whatever is damaged is read or refused."""

import csv
import gzip
import io
import random

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.io import wavfile

from files.readers import assert_same, mutated, read, written
from files.test_tables import SAME
from teleflop.arrays import DType, Order
from teleflop.errors import TeleflopError
from teleflop.formats import writing
from teleflop.formats.options import Format

SHAPES = arrays.array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=4)
DTYPES = st.sampled_from([dtype.value for dtype in DType if dtype is not DType.BIGINT])
SMALL = {"max_expanded_bytes": 2**20}


def download(array, format):
    return b"".join(writing.convert(array, format, Order.C))


@settings(max_examples=60)
@given(arrays.arrays(DTYPES, SHAPES))
@example(np.array([[5e-324, 1.0000000000000002, -0.0], [np.nan, -np.inf, 1.7976931348623157e308]]))
@example(np.array([[2**64 - 1, 0], [2**53 + 1, 1]], np.uint64))
def test_csv_and_matrix_market_keep_every_digit(array):
    text, matrix = download(array, Format.CSV), download(array, Format.MTX)
    kind = {"f": float, "c": lambda cell: complex(cell[:-1] + "j")}.get(array.dtype.kind, int)
    cells = [list(map(kind, row)) for row in csv.reader(io.StringIO(text.decode()))]
    assert_same(np.array(cells, array.dtype), array)
    np.testing.assert_array_equal(scipy.io.mmread(io.BytesIO(matrix)), array)
    assert_same(read(text, f"dtype={array.dtype}&delimiter=comma&lines=1-")[0], array)
    assert_same(read(matrix, f"dtype={array.dtype}")[0], array)


@pytest.mark.parametrize("shape", [(2, 2**18 + 1), (2**17, 3)])
def test_rows_stay_whole_in_a_large_csv(shape):
    array = np.arange(np.prod(shape)).reshape(shape)
    text = io.BytesIO(download(array, Format.CSV))
    np.testing.assert_array_equal(np.loadtxt(text, int, delimiter=","), array)


@settings(max_examples=150)
@given(
    arrays.arrays(float, SHAPES),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sets(st.sampled_from(["title", "header", "labels", "quotes", "trailing", "blank", "note"])),
)
@example(np.zeros((2, 3)), ",.", "\n", "utf-8", {"title"})
@example(np.full((2, 4), np.nan), ";,", "\n", "utf-8", {"title"})
@example(np.array([[np.nan, 0], [np.inf, -2]]), " ,", "\n", "utf-8", {"labels", "header"})
def test_any_mix_of_habits_gives_the_same_array(array, marks, newline, encoding, habits):
    delimiter, decimal = marks
    rows = [[f"{value:.16e}".replace(".", decimal) for value in row] for row in array]
    rows = [[f"é{n}" for n in range(len(rows[0]))]] * ("header" in habits) + rows
    rows = [[f"r{n}"] * ("labels" in habits) + row for n, row in enumerate(rows)]
    rows = [[f'"{cell}"' if "quotes" in habits else cell for cell in row] for row in rows]
    lines = [delimiter.join(row) + delimiter * ("trailing" in habits) for row in rows]
    lines[-1:-1] = [""] * ("blank" in habits) + ["# 1, 2; 3"] * ("note" in habits)
    text = newline.join(["Results of run 7, as of May"] * ("title" in habits) + lines)
    assert_same(read(text.encode(encoding))[0], array)


def survives(file, query=""):
    try:
        read(file, query, **SMALL)
    except TeleflopError as error:
        assert 400 <= error.status < 500, file
        assert len(error.detail) < 1000, file


def test_damaged_text_is_read_or_refused():
    chance = random.Random(1)
    queries = ["", "", "missing=nan", "lines=2-", "columns=2-", "columns=a", "dtype=int8"]
    for text, _ in SAME.values():
        file = text.encode() if isinstance(text, str) else text
        for _ in range(30):
            survives(mutated(file, chance, b'019,;.\t \n"-#%eix\xa0'), chance.choice(queries))


A = np.arange(6.0).reshape(2, 3)
FILES = {
    "npz": written(np.savez, a=A),
    "compressed npz": written(np.savez_compressed, a=A),
    "gzip": gzip.compress(written(np.save, A), mtime=0),
    "wav": written(wavfile.write, 8000, np.int16(A)),
    "array mtx": written(scipy.io.mmwrite, A * 1j),
    "coordinate mtx": written(scipy.io.mmwrite, scipy.sparse.coo_array(A @ A.T)),
    "json": b'{"dtype": "int8", "shape": [2], "data": [1, -0], "text": null}',
}


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name):
    """A .mat file may crash its reader, so test_service.py damages those."""
    chance = random.Random(name)
    for _ in range(200):
        survives(mutated(FILES[name], chance))


@pytest.mark.parametrize("name", ["npz", "compressed npz", "gzip", "wav"])
def test_a_binary_file_that_stops_early_is_never_read(name):
    for length in range(5, len(FILES[name])):
        with pytest.raises(TeleflopError):
            read(FILES[name][:length])
